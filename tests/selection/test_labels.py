"""Labels that are not the model's, rows that miss a part of its data, and honest look-alikes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_squared_error

from cvxprune import adapt, prune
from cvxprune.data.rows import Rows
from cvxprune.selection.balance import implied_weights
from tests.families import data, trained, untrained

QUICK = {"max_trees": 3, "method": "truncate"}
MISTAKES = {
    "shuffled": ("regression", lambda y: y[::-1], "unrelated"),
    "negated": ("regression", np.negative, "run against"),
    "not logged": ("regression", lambda y: np.exp(y + 3), "another scale"),
    "in other units": ("regression", lambda y: y / 100, "another scale"),
    "times ten": ("regression", lambda y: 10 * y, "another scale"),
    "shifted": ("regression", lambda y: y + 273, "another scale"),
    "shuffled classes": (2, lambda y: y[::-1], "unrelated"),
    "flipped": (2, lambda y: 1 - y, "run against"),
    "recoded": (3, lambda y: np.array([2, 1, 0])[y], "run against"),
}


@pytest.mark.parametrize("where", ["X", "validation"])
@pytest.mark.parametrize("family", ["forest", "xgboost"])
@pytest.mark.parametrize("mistake", MISTAKES)
def test_wrong_labels_are_named_before_any_search(mistake, family, where, monkeypatch):
    monkeypatch.delattr("cvxprune.selection.search.SizeSearch.run")
    task, spoil, cause = MISTAKES[mistake]
    (model, X, y), (new, labels) = trained(family, task), data(task, seed=1)
    rows = {"y": spoil(y)} if where == "X" else {"y": y, "validation": (new, spoil(labels))}
    with pytest.raises(ValueError, match=f"labels of {where} .*{cause}"):
        prune(model, X, **rows)


def test_an_index_that_the_model_sides_with():
    model, X, y = trained("gb")
    frame, order = pd.DataFrame(X), np.r_[49:-1:-1, 50:400]
    with pytest.raises(ValueError, match=r"labels of X have its index in another order"):
        prune(model, frame, pd.Series(y).iloc[order], **QUICK)
    by_position = prune(model, frame, pd.Series(y, index=order), **QUICK)
    assert by_position.loss == prune(model, X, y, **QUICK).loss


@pytest.mark.parametrize("cv", ["auto", None])
@pytest.mark.parametrize("seed", range(3))
def test_weak_models_and_drift_are_no_mistakes(seed, cv):
    rng = np.random.default_rng(seed)
    (X, y), (new, labels) = data(n=600, seed=seed), data(n=1500, seed=seed + 9)
    noisy, noisy_new = (v + 8 * rng.normal(size=len(v)) for v in (y, labels))
    honest = [
        (untrained("xgboost", rounds=30, max_depth=6), noisy, noisy_new),
        (untrained("xgboost", True, rounds=30, max_depth=6), noisy > 0, noisy_new > 0),
        (untrained("gb", rounds=3, learning_rate=0.02), y, labels),
        (untrained("xgboost", rounds=4, learning_rate=0.1, base_score=0.5), y + 50, labels + 50),
        (untrained("gb", loss="quantile", alpha=0.95), y, labels),
        (untrained("gb"), y, 1.3 * labels + 0.5),
    ]
    for model, own, later in honest:
        result = prune(model.fit(X, own), X, own, validation=(new, later), cv=cv, max_trees=1)
        assert result.n_trees == 1


@pytest.mark.parametrize("family", ["forest", "hist", "xgboost", "catboost"])
def test_rows_that_cover_only_a_part(family):
    model, X, y = trained(family, n=2000)
    head = np.argsort(X[:, 0])[:700]
    result = prune(model, X[head], y[head], tolerance=0.2)
    assert result.method == "original"
    assert "cover only a part" in result.evidence
    with pytest.raises(ValueError, match="cover only a part"):
        prune(model, X[head], y[head], max_leaves=30)
    assert "cover only" not in prune(model, X[:700], y[:700], max_leaves=30).evidence


def test_validation_rows_that_repeat_the_training_rows_prove_nothing():
    model, X, y = trained("gb", n=1000, rounds=30)
    result = prune(model, X, y, validation=(X, y), tolerance=0.1)
    assert "not pooled" in result.evidence
    assert result.n_leaves == prune(model, X, y, tolerance=0.1).n_leaves


@pytest.mark.parametrize("family", ["xgboost", "lightgbm"])
def test_without_labels_a_regressor_asks_for_what_it_needs(family):
    model, X, _ = trained(family)
    with pytest.raises(ValueError, match=r"labels y, a size .* or a guard .*Deviation"):
        prune(model, X)


@pytest.mark.parametrize("family", ["gb", "forest"])
def test_without_labels_an_accurate_regressor_stays_accurate(family):
    (X, y), (new, labels) = data(n=1500), data(n=10_000, seed=1)
    y, labels = y + 100 * (X[:, 3] > 0), labels + 100 * (new[:, 3] > 0)
    model = untrained(family, rounds=40).fit(X, y)
    small = prune(model, X, tolerance=0.2)
    before, after = (mean_squared_error(labels, m.predict(new)) for m in (model, small.model))
    assert small.method != "original"
    assert after < 1.2 * before


@pytest.mark.parametrize("given", [[1, 1], [1, 6], [1, 1, 1], [5, 1, 2]], ids=str)
def test_the_weights_that_a_booster_was_trained_with_are_recovered(given):
    X, y = data(len(given), 2000)
    model = untrained("lightgbm", True, rounds=20).fit(X, y, sample_weight=np.take(given, y))
    found = implied_weights(Rows.read(adapt(model.booster_), X, y))
    if len(set(given)) == 1:
        assert found is None
    else:
        np.testing.assert_allclose(found / found.sum(), given / np.sum(given), rtol=0.1)


@pytest.mark.parametrize("levels", [0.05, [0.05, 0.5, 0.95]], ids=str)
def test_quantiles_that_follow_only_the_spread_are_no_mistake(levels):
    rng = np.random.default_rng(0)
    X = rng.random((1500, 3))
    y = X[:, 0] * rng.normal(size=1500)
    model = untrained("xgboost", objective="reg:quantileerror", quantile_alpha=levels).fit(X, y)
    assert prune(model, X, y, tolerance=0.1).method != "original"


def test_validation_rows_with_the_same_gap_do_not_close_it():
    model, X, y = trained("hist", n=2000)
    new, labels = data(n=1000, seed=1)
    rows, held = (X[X[:, 0] < 0], y[X[:, 0] < 0]), (new[new[:, 0] < 0], labels[new[:, 0] < 0])
    assert "cover only a part" in prune(model, *rows, validation=held).evidence
    with pytest.raises(ValueError, match="cover only a part"):
        prune(model, *rows, validation=(new, labels), max_leaves=30)
