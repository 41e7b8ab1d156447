"""The estimates behind the guards, against SciPy, scikit-learn and simulation."""

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import average_precision_score, log_loss, roc_auc_score

from cvxprune import adapt
from cvxprune.data.dataset import Dataset
from cvxprune.data.rows import Rows
from cvxprune.guards import Flips, Metric
from cvxprune.guards.held_out import HeldOut, Part
from cvxprune.guards.loss import OwnLoss, RecalibratedLoss
from cvxprune.guards.ranking import rankings
from tests.families import data, trained


def held_out(model, X, y, weight=None, groups=None):
    rows = Rows.read(adapt(model), X, y, weight)
    return HeldOut([Part(rows, Dataset(X, y, weight, None, groups))])


def test_with_many_rows_the_bound_is_that_of_the_paired_t_test():
    model, (X, y) = trained("gb")[0], data(n=50_000, seed=1)
    rows = held_out(model, X, y)
    (risk,) = OwnLoss(0.01).risks(rows, 0.9 * rows.original)
    before, after = (model.predict(X) - y) ** 2, (0.9 * model.predict(X) - y) ** 2
    test = stats.ttest_rel(after, 1.01 * before, alternative="less")
    assert risk.excess == pytest.approx(after.mean() / before.mean() - 1.01)
    exact = test.confidence_interval().high / before.mean()
    assert exact < risk.bound < exact + 0.15 * risk.margin


@pytest.mark.parametrize("n", [200, 2000])
def test_the_bound_covers_a_mean_that_rare_large_rises_make(n):
    rows, rng = held_out(trained("gb")[0], *data(n=n)), np.random.default_rng(0)
    draws = rng.lognormal(size=(2000, n)) - np.exp(0.5)  # of mean zero
    passed = [rows.mean_risk("", values, rows.weight).holds for values in draws]
    assert (
        np.mean(passed)
        < 0.06
        < np.mean(stats.ttest_1samp(draws.T, 0, alternative="less")[1] < 0.05)
    )


def test_copies_of_a_row_in_one_group_prove_no_more_than_the_row():
    model, X, y = trained("gb")
    once = held_out(model, X, y)
    groups = np.arange(len(y)).repeat(4)
    copied = held_out(model, X[groups], y[groups], groups=groups)
    found, expected = (next(OwnLoss(0).risks(r, 0.9 * r.original)) for r in (copied, once))
    assert found[1:] == pytest.approx(expected[1:])


def test_no_flips_among_few_rows_prove_little():
    model = trained("gb", 2)[0]
    for n, holds in [(100, False), (200, True)]:  # about the rule of three
        rows = held_out(model, *data(2, n))
        assert next(Flips(0.02).risks(rows, rows.original)).holds == holds


@pytest.mark.parametrize("task", ["regression", 2])
def test_recalibration_is_a_regression_on_the_score(task):
    rows = held_out(trained("gb", task)[0], *data(task, 3000, seed=1))
    score = 3 * np.tanh(rows.original) + 1

    def loss(x):
        y = rows.labels[:, 0]
        if task == 2:
            return log_loss(y, LogisticRegression(C=1e9).fit(x, y).predict_proba(x))
        return np.mean((LinearRegression().fit(x, y).predict(x) - y) ** 2)

    (risk,) = RecalibratedLoss(0).risks(rows, score)
    assert risk.excess == pytest.approx(loss(score) / loss(rows.original) - 1, abs=2e-4)


def test_auc_and_average_precision_and_their_influences():
    rng, (X, signal) = np.random.default_rng(0), data(n=600, seed=1)
    y, weight = 1 * (signal + rng.normal(size=600) > 2.5), rng.uniform(0.5, 2, 600)
    rows = held_out(trained("gb", 2)[0], X, y, weight)
    score, nudge = rows.original.round(1), 1e-5 * rng.normal(size=600)
    found = rankings(rows, score)
    oracles = {"AUC": roc_auc_score, "average precision of class 1": average_precision_score}
    assert found.keys() == oracles.keys()
    for name, oracle in oracles.items():
        value, influence = found[name]
        assert value == pytest.approx(oracle(y, score, sample_weight=weight))
        moved = oracle(y, score, sample_weight=weight * (1 + nudge)) - value
        assert influence @ nudge == pytest.approx(moved, rel=1e-3)


def test_the_jackknife_of_a_metric_agrees_with_the_error_of_its_mean():
    rows = held_out(trained("gb")[0], *data(n=6000, seed=1))
    guards = Metric("neg_mean_squared_error", 0.5), OwnLoss(0.5)
    found, expected = (next(guard.risks(rows, 0.9 * rows.original)) for guard in guards)
    assert found.excess == pytest.approx(expected.excess)
    # A standard error from 30 blocks has a standard error of 13% itself.
    assert found.margin == pytest.approx(expected.margin, rel=0.26)


def test_a_metric_that_takes_no_weights_still_obeys_them():
    model, X, y = trained("gb")
    rows = held_out(model, X, y, np.exp(y))
    found = Metric(lambda m, X, y: m.predict(X).mean()).value(rows, rows.original)
    assert found == pytest.approx(np.average(model.predict(X), weights=np.exp(y)), rel=0.03)
    with pytest.raises(ValueError, match="whole"):
        Metric(lambda m, X, y: m.predict(X[:5]).mean()).value(rows, rows.original)
