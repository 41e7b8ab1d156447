"""Harmed segments are found, and equally good models raise no alarm."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.ensemble import GradientBoostingRegressor

from cvxprune import adapt, compare
from cvxprune.data.dataset import Dataset
from cvxprune.data.rows import Rows
from cvxprune.guards import Segments
from cvxprune.guards.held_out import HeldOut, Part


class Formula:
    """A regressor that predicts what a function of X says."""

    def __init__(self, function):
        self.predict = function


ZERO = Formula(lambda X: np.zeros(np.shape(X)[0]))


def customers(n=4000):
    rng = np.random.default_rng(0)
    columns = {
        "age": rng.integers(18, 80, n),
        "income": np.where(rng.random(n) < 0.1, np.nan, rng.lognormal(size=n)),
        "city": rng.choice(np.array(["Oslo", "Rome", "Lima", None]), n),
        "time": 1.7e9 + rng.integers(10, size=n),
    }
    return pd.DataFrame(columns), rng.normal(size=n)


@pytest.mark.parametrize(
    ("inside", "conditions"),
    [
        (lambda X: (X["age"] > 60) & (X["city"] == "Rome"), {"age > 60", "city is 'Rome'"}),
        (lambda X: X["income"].isna(), {"income is missing"}),
        (lambda X: X["city"].isna(), {"city is missing"}),
        (lambda X: ~(X["income"] <= 2), {"(income > 2 or missing)"}),
        (lambda X: X["time"] > 1.7e9 + 7, {"time > 1700000007"}),
    ],
)
def test_a_planted_segment_is_found_and_named(inside, conditions):
    X, y = customers()
    report = compare(ZERO, Formula(lambda X: 3.0 * inside(X)), X, y)
    (name,) = report.segments.index
    assert set(name.split(" and ")) == conditions
    assert np.mean(report.rules[name](X) == inside(X)) > 0.995
    found = report.segments.loc[name]
    assert found["low"] < 9 < found["high"]
    assert found["rows"] < 0.6 * inside(X).sum()  # the other half found it


def test_a_segment_is_found_under_noise_and_among_sparse_columns():
    rng = np.random.default_rng(0)
    X = sparse.hstack([sparse.random(4000, 3000, 0.002, rng=rng), rng.random((4000, 1)) < 0.1])
    y = rng.normal(size=4000)
    noisy = Formula(lambda X: X[:, -1].toarray() + 0.2 * np.sin(1e3 * X.sum(axis=1).A))
    assert list(compare(ZERO, noisy, X, y).rules) == ["column 3000 > 0"]


@pytest.mark.parametrize("size", [1, 20], ids=["rows", "groups"])
def test_equally_good_models_raise_no_alarm(size):
    rng, groups, alarms = np.random.default_rng(0), np.arange(600) // size, []
    for _ in range(40):
        X = rng.normal(size=(600, 5))[groups]
        y, *errors = rng.standard_t(5, size=(3, 600))[:, groups]
        # The last column lets each model look up its own error, which no rule can predict.
        X[:, -1] = np.arange(600)
        models = [Formula(lambda X, e=e: e[X[:, -1].astype(int)]) for e in errors]
        report = compare(*models, X, y, segments=0, groups=groups)
        alarms.append(report.segments["harmed"].any())
    assert np.mean(alarms) <= 0.05


def test_many_segments_are_allowed_for():
    X, y = customers()
    worse = Formula(lambda X: np.ones(len(X)))
    few = compare(ZERO, worse, X, y, segments=lambda X: X["age"] == 30).segments
    many = compare(ZERO, worse, X, y, segments=lambda X: X["age"].astype(str)).segments
    alone, among = few.loc["the segment is True"], many.loc["the segment is 30"]
    assert among["change"] == alone["change"]
    assert among["low"] < alone["low"]


def test_a_model_is_no_worse_than_itself():
    X, y = customers()
    report = compare(ZERO, ZERO, X, y, segments="city")
    assert len(report.segments) == 4
    assert not report.segments[["change", "low", "high", "harmed", "found"]].any(axis=None)


def test_segments_without_labels_show_disagreement():
    X, _ = customers()
    shifted = Formula(lambda X: 2.0 * (X["city"] == "Rome"))
    table = compare(ZERO, shifted, X, threshold=1, segments="city").segments
    assert table.loc["column 'city' is Rome"].tolist() == [(X["city"] == "Rome").sum(), 1, 2]
    assert table["flips"].sum() == 1


def test_a_found_rule_can_be_demanded_through_a_guard():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 3))
    y = X[:, 0] + rng.normal(size=2000)
    model = GradientBoostingRegressor(n_estimators=5, learning_rate=0.5).fit(X, y)
    small = Formula(lambda X: model.predict(X) + 2 * (X[:, 1] > 1))
    (rule,) = compare(model, small, X, y).rules.values()
    rows = HeldOut([Part(Rows.read(adapt(model), X, y), Dataset(X, y))])
    risks = {risk.name: risk for risk in Segments(rule).risks(rows, small.predict(X)[:, None])}
    shown = compare(model, small, X, y, segments=rule).segments.loc["the segment is True"]
    risk = risks["squared error where the segment is True"]
    assert risk.excess == pytest.approx(shown["change"] / shown["original"] - 0.05)
    assert not risk.holds
