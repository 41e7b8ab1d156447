import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import recall_score
from xgboost import XGBClassifier

from cvxprune import adapt, compare, prune
from cvxprune.data.dataset import Dataset
from cvxprune.data.rows import Rows
from cvxprune.guards import Measure
from cvxprune.guards.held_out import HeldOut, Part

RNG = np.random.default_rng(0)
X, WEIGHT = RNG.normal(size=(3000, 3)), RNG.uniform(-0.2, 1, 3000)
VALUES = X[:, :2] + X[:, 2:] ** 2 + RNG.normal(size=(3000, 2))
BINARY, THREE = 1 * (VALUES[:, 0] > 1.5), np.digitize(VALUES[:, 0], [0, 2])
LIGHT = {"num_leaves": 4, "n_jobs": 1, "verbose": -1}


@pytest.mark.parametrize(
    ("kind", "y", "options", "threshold"),
    [
        (LGBMClassifier, BINARY, LIGHT, 0.3),
        (LGBMClassifier, THREE, LIGHT, None),
        (RandomForestRegressor, VALUES, {"max_depth": 3}, 1.0),
        (XGBClassifier, 1 * (VALUES > 1), {"max_depth": 2, "n_jobs": 1}, None),
    ],
)
def test_every_reported_figure_can_be_demanded(kind, y, options, threshold):
    big, small = (kind(n_estimators=n, random_state=0, **options).fit(X, y) for n in (20, 8))
    rows = HeldOut([Part(Rows.read(adapt(big), X, y, WEIGHT), Dataset(X, y))])
    score, report = (
        Rows.read(adapt(small), X).original,
        compare(big, small, X, y, WEIGHT, threshold),
    )
    for name, change in report.metrics["change"].items():
        gain = not any(word in name for word in ("loss", "error", "Brier"))
        (risk,) = Measure(name, 0.01, threshold).risks(rows, score)
        assert risk.excess == pytest.approx((-change if gain else change) - 0.01, abs=1e-5), name
    for name, change in report.rates["change"].items():
        risks = Measure(name, 0, threshold).risks(rows, score)
        assert [risk.excess for risk in risks] == pytest.approx([change, -change])
    table = compare(big, small, X, None, WEIGHT, threshold, segments=0).segments
    for name in ("flips", "mean change"):
        found = {r.name: r.excess for r in Measure(name, 0, threshold, by=0).risks(rows, score)}
        expected = {f"{name} where {where}": value for where, value in table[name].items()}
        assert found == pytest.approx(expected, abs=1e-6)


def test_prune_keeps_the_recall_at_a_threshold():
    model = LGBMClassifier(n_estimators=60, **LIGHT).fit(X[:1000], BINARY[:1000])
    options = {"validation": (X[1000:], BINARY[1000:]), "cv": None, "method": "truncate"}

    def lost(*guards):
        small = prune(model, X[:1000], BINARY[:1000], tolerance=0.2, guards=guards, **options).model
        passes = (m.predict_proba(X[1000:])[:, 1] >= 0.7 for m in (model, small))
        return np.subtract(*(recall_score(BINARY[1000:], p) for p in passes))

    assert lost() > 0.05 > lost(Measure("recall", 0.05, threshold=0.7))
    with pytest.raises(ValueError, match="reports no 'R²'"):
        lost(Measure("R²", 0.05))
