"""Class weights, measures, synthetic rows and the choice among candidates."""

import numpy as np
import pytest
from sklearn.metrics import f1_score, log_loss

from cvxprune import adapt, prune
from cvxprune.candidate import Candidate
from cvxprune.data.rows import Rows
from cvxprune.data.scoring import Scoring
from cvxprune.data.synthetic import NeighbourSampler
from cvxprune.selection.balance import class_weights
from cvxprune.selection.judge import Verdict
from cvxprune.selection.ledger import Ledger
from cvxprune.selection.measure import LossMeasure, MetricMeasure
from tests.adapters.cases_boosters import rows_for
from tests.families import data, trained, untrained


def read(model, *arrays):
    ensemble = adapt(model)
    return Rows.read(ensemble, *arrays), Scoring(ensemble)


@pytest.mark.parametrize("given", [[1, 1], [1, 6], [1, 1, 1], [5, 1, 2]], ids=str)
def test_class_weights_are_recovered_from_a_booster(given):
    X, y = data(len(given), 2000)
    model = untrained("lightgbm", True, rounds=20).fit(X, y, sample_weight=np.take(given, y))
    found = class_weights(*read(model.booster_, X, y))
    if len(set(given)) == 1:
        assert found is None
    else:
        np.testing.assert_allclose(found / found.sum(), given / np.sum(given), rtol=0.1)


def test_a_metric_ignores_the_class_weights_and_the_loss_names_them(few_synthetic_rows):
    (X, y), held = data(2), data(2, seed=1)
    model = untrained("hist", True, class_weight={0: 1, 1: 5}).fit(X, y)
    result = prune(model, X, y, validation=held, metric="f1", max_leaves=8)
    assert -result.loss == pytest.approx(f1_score(held[1], result.model.predict(held[0])))
    result = prune(model, X, y, validation=held, max_leaves=8)
    expected = log_loss(held[1], model.predict_proba(held[0]), sample_weight=1 + 4 * held[1])
    assert result.original_loss == pytest.approx(expected)
    assert "class weights" in result.measured_on


def test_the_paired_difference_and_its_standard_error():
    model, X, y = trained("gb")
    rows, scoring = read(model, X, y)
    found = LossMeasure(rows, rows.labels, scoring).compare(0.8 * rows.original)
    rise = (0.8 * model.predict(X) - y) ** 2 - (model.predict(X) - y) ** 2
    assert found == pytest.approx((rise.mean(), rise.std() / np.sqrt(len(y))))


def test_a_metric_that_takes_no_weights_still_obeys_them():
    model, X, y = trained("gb")
    weight = np.exp(y)
    rows, scoring = read(model, X, y, weight)
    measure = MetricMeasure(rows, rows.labels, scoring, lambda m, X, y: m.predict(X).mean())
    assert -measure.value == pytest.approx(np.average(model.predict(X), weights=weight), rel=0.03)
    with pytest.raises(ValueError, match="whole"):
        MetricMeasure(rows, rows.labels, scoring, lambda m, X, y: m.predict(X[:5]).mean())


@pytest.mark.parametrize("kind", ["nan", "categories"])
def test_synthetic_rows_are_new_but_made_of_real_cells(kind):
    X, y = rows_for("lightgbm", rows=kind)
    rows, _ = read(untrained("lightgbm").fit(X, y), X, y)
    drawn, _ = NeighbourSampler(rows, np.random.default_rng(0)).draw(1000)
    real, new = (np.nan_to_num(r.encoded, nan=99) for r in (rows, drawn))
    assert all(np.isin(*columns).all() for columns in zip(new.T, real.T, strict=True))
    assert (new[:, None] == real).all(axis=2).any(axis=1).mean() < 0.2
    assert drawn.weight.sum() == pytest.approx(rows.weight.sum(), rel=0.02)


def test_the_choice_distrusts_a_lucky_point():
    ensemble = adapt(trained("gb")[0])
    rises_and_bounds = [(0.5, 0.6), (0.0, 0.1), (0.004, 0.005), (0.3, 0.4), (-0.01, 0.0)]
    verdicts = {
        Candidate.subset(ensemble, slice(k + 1), "truncate"): Verdict(rise, bound, 1.0, rise)
        for k, (rise, bound) in enumerate(rises_and_bounds)
    }
    candidates = list(verdicts)
    assert Ledger(verdicts.get, 1.0, 0.01, True).choose(candidates) is candidates[2]
    assert Ledger(verdicts.get, 1.0, 0.01, True).choose(candidates[:2]) is None
    ledger = Ledger(verdicts.get, 1.0, None, True)
    assert ledger.choose(candidates) is candidates[4]
    assert candidates[3] not in ledger.frontier(candidates, candidates[4], whole_curve=False)
