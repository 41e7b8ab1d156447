"""Each guard holds on new rows, where the result without it does not keep it."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_squared_error, recall_score

from cvxprune import prune
from cvxprune.guards import Deviation, Flips, Metric, Segments
from tests.families import data, trained, untrained

LOOSE = {"tolerance": 0.5}


@pytest.mark.parametrize("options", [{}, {"cv": None}, {"y": None, "tolerance": None}], ids=str)
@pytest.mark.parametrize("threshold", [None, 0.7])
def test_flips(threshold, options):
    model, X, y = trained("lightgbm", 2, n=2000)
    new, cut = data(2, 20_000, seed=1)[0], threshold or 0.5

    def flips(result):
        before, after = (m.predict_proba(new)[:, 1] > cut for m in (model, result.model))
        return np.mean(before != after)

    result = prune(model, X, **{"y": y} | LOOSE | options, guards=[Flips(0.06, threshold)])
    assert result.method != "original"
    assert flips(result) <= 0.06 < flips(prune(model, X, y, **LOOSE))
    if not options:
        assert result.limited_by == "flipped decisions"
        assert "flipped decisions" in " ".join(repr(result).split())


def test_deviation_needs_no_labels_and_reports_a_distance():
    model, X, _ = trained("forest", n=2000)
    result = prune(model, X, guards=Deviation(0.3, share=0.95))
    new = data(n=20_000, seed=1)[0]
    change = result.model.predict(new) - model.predict(new)
    assert 0.95 <= np.mean(np.abs(change) <= 0.3) < 0.999
    assert (result.loss_name, result.original_loss) == ("squared distance from the original", 0)
    assert result.loss == pytest.approx(np.mean(change**2), rel=0.4)


@cache
def with_a_minority(n, seed):
    X, y = data(n=n, seed=seed)
    minority = X[:, 3] > 1.3
    y = np.where(minority, np.sin(3 * X[:, 2]), 3 * y)
    frame = pd.DataFrame(X, columns=[*"abcd"]).assign(minority=minority)
    return frame, y


def test_segments():
    X, y = with_a_minority(3000, 0)
    model = untrained("lightgbm", rounds=40).fit(X, y)
    new, labels = with_a_minority(20_000, 1)
    new, labels = new[new["minority"]], labels[new["minority"]]

    def rise(**options):
        small = prune(model, X, y, **LOOSE, **options).model
        before, after = (mean_squared_error(labels, m.predict(new)) for m in (model, small))
        return after / before - 1

    assert rise() > 0.1
    for by in ["minority", 4, lambda X: X["minority"].map({True: "y", False: "n"})]:
        assert rise(guards=[Segments(by, 0.1)]) <= 0.1


def test_a_callable_gets_the_users_frame():
    X, y = with_a_minority(3000, 0)
    y = pd.Series(np.where(y > 0.5, "high", "low"))
    model = untrained("hist", True, rounds=30).fit(X, y)

    def recall_in_the_minority(estimator, X, y):
        among = X["minority"].to_numpy()
        return recall_score(y.loc[among], estimator.predict(X)[among], pos_label="high")

    guard = Metric(recall_in_the_minority, tolerance=0.1)
    plain, guarded = (prune(model, X, y, tolerance=1.0, guards=guards) for guards in ([], [guard]))
    new, labels = with_a_minority(20_000, 1)
    labels = pd.Series(np.where(labels > 0.5, "high", "low"))
    before, after, unguarded = (
        recall_in_the_minority(m, new, labels) for m in (model, guarded.model, plain.model)
    )
    assert after >= 0.9 * before > unguarded


def test_a_guard_with_a_size_gives_the_best_that_keeps_it_or_an_error():
    model, X, y = trained("lightgbm", 2, n=2000)
    assert prune(model, X, y, max_leaves=40, guards=[Flips(0.3)]).n_leaves > 20
    with pytest.raises(ValueError, match=r"max_leaves=4 meets the guards.*flipped decisions"):
        prune(model, X, y, max_leaves=4, guards=[Flips(0.01)])


@pytest.mark.parametrize(
    ("make", "task", "labelled", "cause"),
    [
        (lambda: Flips(2), 2, True, "share"),
        (lambda: Flips(0.1), "regression", True, "threshold"),
        (lambda: Flips(0.1, 0.3), 3, True, "two classes"),
        (lambda: Deviation(-1), 2, True, "amount"),
        (lambda: Deviation(0.1, share=1), 2, True, "share"),
        (lambda: Segments("age"), 2, True, "no column 'age'"),
        (lambda: Segments(lambda X: [1]), 2, True, "one label for each row"),
        (lambda: Segments(0), 2, False, "needs labels"),
        (lambda: Metric("goodness"), 2, True, "goodness"),
        (lambda: "roc_auc", 2, True, "cvxprune.guards"),
    ],
)
def test_bad_guards_are_named(make, task, labelled, cause):
    model, X, y = trained("gb", task)
    with pytest.raises((ValueError, TypeError), match=cause):
        prune(model, X, y if labelled else None, guards=[make()])
