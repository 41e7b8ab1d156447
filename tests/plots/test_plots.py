"""The plots show the right numbers, and users' text stays text."""

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier, GradientBoostingClassifier, RandomForestClassifier
from sklearn.metrics import log_loss

import cvxprune
from cvxprune.plots import plot_before_after, plot_path

Figure = pytest.importorskip("matplotlib.figure").Figure
X, y = make_classification(900, 6, n_informative=4, random_state=0)
TRAIN, TEST = (X[:600], y[:600]), (X[600:], y[600:])


def lines(ax):
    ax.figure.draw_without_rendering()
    return {line.get_label().split(":")[0]: line.get_xydata() for line in ax.lines}


@pytest.fixture(scope="module")
def booster():
    return GradientBoostingClassifier(n_estimators=30, max_depth=2, random_state=0).fit(*TRAIN)


@pytest.mark.parametrize(("limit", "size"), [("max_trees", "n_trees"), ("max_leaves", "n_leaves")])
def test_frontier_with_the_first_trees_on_the_same_rows(booster, limit, size):
    result = cvxprune.prune(booster, *TRAIN, validation=TEST, method="lasso", **{limit: 20})
    staged = [log_loss(TEST[1], p) for p in booster.staged_predict_proba(TEST[0])]
    first = result.first_trees
    assert len(first) > 2
    assert first["loss"].tolist() == pytest.approx([staged[k - 1] for k in first["n_trees"]])
    ax = Figure().subplots()
    assert result.plot(ax) is ax
    drawn = lines(ax)
    assert drawn["pruned"] == pytest.approx(result.frontier[[size, "loss"]].to_numpy())
    assert drawn["first k trees"] == pytest.approx(first[[size, "loss"]].to_numpy())
    assert drawn["chosen"].tolist() == [[getattr(result, size), result.loss]]


def test_odd_names_stay_text(booster):
    odd = "<b id=x>$\\oops$&"
    model = type(odd, (GradientBoostingClassifier,), {})(n_estimators=4).fit(*TRAIN)
    result = cvxprune.prune(model, *TRAIN, max_trees=2, method="truncate")
    result.loss_name = odd
    html = result._repr_html_()
    assert "<b id" not in html
    assert html.count("&lt;b id=x&gt;") == 2
    assert "chosen" in lines(result.plot(Figure().subplots()))


@pytest.mark.parametrize("form", ["penalty", "budget"])
def test_path_has_a_line_for_each_learner_that_enters(booster, form):
    path = cvxprune.adapt(booster).problem(*TRAIN).path([1e-3, 1e-2, 3e-3])
    ax = plot_path(path, form, Figure().subplots())
    weights = np.array([s.weights for s in sorted(path, key=lambda s: getattr(s, form))])
    drawn = np.transpose([line[:, 1] for line in lines(ax).values()])
    assert drawn == pytest.approx(weights[:, weights.any(axis=0)])
    with pytest.raises(ValueError, match="empty"):
        plot_path([], form)


def test_three_panels_follow_adaboosts_own_stages():
    model = AdaBoostClassifier(n_estimators=30, random_state=0).fit(*TRAIN)
    ensemble = cvxprune.adapt(model)
    solution = ensemble.problem(*TRAIN).solve(budget=ensemble.weights.sum() / 2)
    panels = plot_before_after(ensemble, solution, *TEST, ax=Figure().subplots(1, 3))
    errors, losses = map(lines, panels[1:])
    assert errors["before"][:, 1] == pytest.approx(1 - np.array([*model.staged_score(*TEST)]))
    order = np.argsort(-solution.weights, kind="stable")[: len(solution.support)]
    scores = (ensemble.matrix(TEST[0]) * solution.weights)[:, order].cumsum(axis=1)
    expected = np.exp(-(2 * TEST[1][:, None] - 1) * scores).mean(axis=0)
    assert losses["after"][:, 1] == pytest.approx(expected)
    assert sum(bar.get_height() for bar in panels[0].patches) == 2 * 30


@pytest.mark.parametrize("loss", ["squared", "exponential"])
@pytest.mark.parametrize("family", [RandomForestClassifier, GradientBoostingClassifier])
def test_three_panels_end_at_the_exported_model(family, loss):
    ensemble = cvxprune.adapt(family(n_estimators=8, max_depth=3, random_state=0).fit(*TRAIN))
    solution = ensemble.problem(*TRAIN, loss=loss).solve(budget=1.5)
    panels = plot_before_after(ensemble, solution, *TEST, ax=Figure().subplots(1, 3))
    error = 1 - ensemble.export_solution(solution).score(*TEST)
    assert lines(panels[1])["after"][-1, 1] == pytest.approx(error)


def test_three_panels_refuse_bad_input(booster):
    ensemble = cvxprune.adapt(booster)
    with pytest.raises(ValueError, match="30 non-negative weights"):
        plot_before_after(ensemble, [1.0], *TEST)
    with pytest.raises(ValueError, match="3 axes"):
        plot_before_after(ensemble, ensemble.weights, *TEST, ax=Figure().subplots())
