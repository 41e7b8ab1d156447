"""The costs, and how the report shows itself."""

import pickle
import threading

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeClassifier

from cvxprune import compare

NAME = r"<b>$\cost_$"
X = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 3)), columns=[NAME, "b", "c"])
y = X[NAME].abs() > 1
forest = RandomForestClassifier(4, max_depth=3, max_features=None, random_state=0).fit(X, y)
linear = LogisticRegression().fit(X, y)


def test_costs_are_the_models_own():
    costs = compare(forest, linear, X).costs
    trees = [member.tree_ for member in forest]
    assert costs["original"][:5].to_dict() == {
        "bytes": len(pickle.dumps(forest)),
        "trees": 4,
        "leaves": sum(tree.n_leaves for tree in trees),
        "depth": max(tree.max_depth for tree in trees),
        "features": np.count_nonzero(forest.feature_importances_),
    }
    assert costs["small"].dropna().index.tolist() == ["bytes", "ms for one row", "ms for a batch"]


def test_a_model_that_cannot_be_pickled_has_no_bytes():
    locked = LogisticRegression().fit(X, y)
    locked.lock = threading.Lock()
    assert compare(linear, locked, X).costs.loc["bytes"].isna().tolist() == [False, True]


def test_text_and_html_hold_the_findings_and_names_stay_text():
    report = compare(forest, linear, X, y, segments=NAME)
    text, html = str(report), report._repr_html_()
    for shown in (f"{report.flips:.2%}", "log loss", "harmed", "leaves"):
        assert shown in text
        assert shown in html
    assert next(iter(report.rules)) in text
    assert "<b>" not in html
    assert "&lt;b&gt;" in html


def test_only_the_worst_of_many_segments_are_printed():
    report = compare(forest, linear, X, segments=lambda X: X["b"].round(1).astype(str))
    assert f"worst 8 of {len(report.segments)}" in str(report)
    assert str(report).count("the segment is") == 8


@pytest.mark.parametrize(
    ("small", "labels", "by"),
    [(linear, y, NAME), (linear, None, NAME), (RidgeClassifier().fit(X, y), None, None)],
)
def test_the_figure_draws_names_as_they_are(small, labels, by):
    pytest.importorskip("matplotlib").use("agg")
    from matplotlib import pyplot

    report = compare(forest, small, X, labels, segments=by)
    left, right = report.plot()
    left.figure.canvas.draw()  # the name is no valid mathematics, so reading it as such raises
    pyplot.close(left.figure)
    assert right.axison == any("cost" in tick.get_text() for tick in right.get_yticklabels())
    assert left.axison == (report.changes is not None)


def test_the_figure_shows_several_outputs_whatever_their_units():
    pytest.importorskip("matplotlib")
    from matplotlib.figure import Figure

    target = X["b"] + X[NAME] ** 2
    targets = np.c_[target, 1000 * target]
    models = (model.fit(X, targets) for model in (LinearRegression(), Ridge(600)))
    report = compare(*models, X, targets)
    _, right = report.plot(Figure().subplots(1, 2))
    loss = report.metrics.loc[report.loss_names[0]]
    drawn = right.containers[0].lines[0].get_xdata()[:2].astype(float)
    np.testing.assert_allclose(drawn, loss["small"] / loss["original"] - 1)
