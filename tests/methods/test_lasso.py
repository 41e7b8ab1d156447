"""`methods.Lasso` and "truncate" through `prune`."""

import cvxpy as cp
import numpy as np
import pytest
from sklearn.metrics import log_loss
from sklearn.tree import DecisionTreeClassifier

from cvxprune import InfeasibleError, adapt, prune
from cvxprune.data.rows import Rows
from cvxprune.methods import Lasso
from tests.families import BOOSTERS, CLASSIFIERS, data, output, trained, untrained

LOSSES = ["squared", "logistic", "exponential"]


def weights_in(pruned, model, X):
    """Recover each original tree's weight from a pruned regressor's or forest's predictions."""
    found = output(pruned, X).reshape(len(X), -1)[:, -1]
    return np.linalg.lstsq(np.c_[adapt(model).matrix(X), np.ones(len(X))], found)[0][:-1]


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("family", CLASSIFIERS)
def test_a_given_penalty_or_budget_is_the_problems_own_solution(family, loss):
    model, X, y = trained(family, 2)
    ensemble = adapt(model)
    solution = ensemble.problem(X, y, loss=loss).solve(penalty=0.01)
    expected = ensemble.export_solution(solution).predict_proba(X)
    given = {"penalty": 0.01} if loss == "squared" else {"budget": solution.budget}
    result = prune(model, X, y, method=Lasso(loss=loss, refit=False, **given))
    assert len(result.frontier) == 1
    np.testing.assert_allclose(result.model.predict_proba(X), expected, atol=1e-4)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(
    ("family", "n_classes"),
    [(family, 2) for family in CLASSIFIERS] + [("forest", 3), ("adaboost", 3), ("xgboost", 3)],
)
def test_every_loss_gives_every_family_a_good_small_model(family, loss, n_classes):
    model, X, y = trained(family, n_classes)
    most = 6 if n_classes == 2 else 9
    held = data(n_classes, 600, seed=2)
    small = prune(model, X, y, validation=held, method=Lasso(loss=loss), max_trees=most).model
    X, y = data(n_classes, 2000, seed=1)
    assert small.score(X, y) > model.score(X, y) - 0.07
    if family in BOOSTERS:
        assert log_loss(y, small.predict_proba(X)) < 1.25 * log_loss(y, model.predict_proba(X))


@pytest.mark.parametrize("given", [{"penalty": 0.05}, {"max_trees": 6}], ids=str)
@pytest.mark.parametrize(("family", "task"), [("gb", "regression"), ("forest", 2)])
def test_constraints_hold_after_the_refit(family, task, given):
    model, X, y = trained(family, task)
    cap = 0.9 if family == "gb" else 0.25

    def constraints(w):
        return [w <= cap, w[0] == 0, w[11] >= 0.1]

    method = Lasso(constraints=constraints, penalty=given.get("penalty"))
    result = prune(model, X, y, method=method, max_trees=given.get("max_trees"), cv=None)
    for point in result.frontier.index:
        weights = weights_in(result.export(point), model, X)
        assert weights.max() <= cap + 1e-5
        assert abs(weights[0]) < 1e-5
        assert weights[11] >= 0.1 - 1e-5


def test_a_budget_stated_as_a_constraint_survives_the_refit():
    model, X, y = trained("gb")
    method = Lasso(penalty=0.01, constraints=lambda w: [cp.sum(w) <= 0.5])
    weights = weights_in(prune(model, X, y, method=method).model, model, X)
    assert weights.sum() == pytest.approx(0.5, abs=1e-5)


def test_costly_trees_are_left_out():
    model, X, y = trained("gb")
    free, costly = (
        weights_in(prune(model, X, y, method=Lasso(cost=cost), max_trees=4).model, model, X)
        for cost in (None, [1e3] * 3 + [1] * 9)
    )
    assert free[:3].max() > 0.1
    np.testing.assert_allclose(costly[:3], 0, atol=1e-6)


def test_the_refit_is_least_squares_on_the_support():
    model, X, y = trained("gb")
    pruned = prune(model, X, y, method=Lasso(penalty=0.3)).model
    support = weights_in(pruned, model, X) > 1e-6
    design = np.c_[adapt(model).matrix(X)[:, support], np.ones(len(X))]
    assert 0 < support.sum() < 12
    np.testing.assert_allclose(pruned.predict(X), design @ np.linalg.lstsq(design, y)[0], atol=1e-5)


@pytest.mark.parametrize("family", ["forest", "gb"])
@pytest.mark.parametrize("loss", ["absolute", "huber", "quantile"])
def test_a_piecewise_loss_ignores_outliers_among_the_labels(loss, family):
    model, X, y = trained(family)
    spoiled = y + 30 * (np.arange(len(y)) % 25 == 0)
    small = prune(model, X, spoiled, method=Lasso(loss=loss), max_trees=6, validation=data(seed=1))
    assert small.n_trees <= 6
    assert abs(np.mean(small.model.predict(X) - y)) < 0.15  # squared loss would give 1.2


@pytest.mark.parametrize("options", [{"loss": "quantile"}, {"target": "labels"}], ids=str)
def test_a_quantile_model_can_be_aimed_at_its_labels(options):
    model, X, y = trained("gb", loss="quantile", alpha=0.8)
    ensemble = adapt(model)
    for given, labels in (options, y), ({}, None):
        small = prune(model, X, y, method=Lasso(penalty=0.01, refit=False, **given)).model
        expected = ensemble.problem(X, labels).solve(penalty=0.01).weights
        np.testing.assert_allclose(weights_in(small, model, X), expected, atol=1e-6)


@pytest.mark.parametrize("given", [{}, {"penalty": 0.01}, {"refit": False}], ids=str)
@pytest.mark.parametrize(("family", "task"), [("gb", "regression"), ("adaboost", 2)])
@pytest.mark.slow
def test_the_solver_does_not_change_the_model(family, task, given):
    X, y = data(task)
    stumps = {"estimator": DecisionTreeClassifier(max_depth=1)} if task == 2 else {}  # they repeat
    model = untrained(family, task == 2, rounds=30, **stumps).fit(X, y)
    options = {"max_trees": 30 if given else 6, "validation": data(task, seed=1), "cv": None}
    first, *others = (
        prune(model, X, y, method=Lasso(**given), solver=solver, **options)
        for solver in ("auto", "ACTIVE_SET", "OSQP")
    )
    for other in others:
        assert other.frontier.n_leaves.tolist() == first.frontier.n_leaves.tolist()
        np.testing.assert_allclose(output(other.model, X), output(first.model, X), atol=1e-5)


def test_trees_that_tie_do_not_jump_the_limit():
    X, y = data()
    model = untrained("forest", max_leaf_nodes=None, bootstrap=False, max_features=1).fit(X, y)
    assert prune(model, X, y, method="lasso", max_trees=2).model.score(X, y) > 0.99


def test_separable_labels_have_a_refit():
    X, _ = data()
    y = X[:, 0] + X[:, 1] > 0
    model = untrained("adaboost", classifier=True, rounds=30).fit(X, y)
    result = prune(model, X, y, method=Lasso(loss="exponential", penalty=1e-3))
    assert result.model.score(X, y) == 1


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"penalty": -1}, ValueError, "penalty must be"),
        ({"budget": -1}, ValueError, "budget must be"),
        ({"penalty": 1, "budget": 1}, ValueError, "one of penalty and budget"),
        ({"penalty": 1e9}, ValueError, "no tree at all"),
        ({"loss": "hinge"}, ValueError, "Unknown loss"),
        ({"cost": [1, 2]}, ValueError, "cost must have length 12"),
        ({"target": "truth"}, ValueError, "target must be"),
        ({"constraints": lambda w: [w[0] <= -1]}, InfeasibleError, "(?i)constraints"),
    ],
)
def test_bad_settings_name_their_cause(options, error, cause):
    with pytest.raises(error, match=cause):
        prune(*trained("gb"), method=Lasso(**options))


@pytest.mark.parametrize("task", ["regression", 3])
def test_truncate_keeps_the_first_rounds(task):
    model, X, y = trained("gb", task)
    result = prune(model, X, y, method="truncate", max_trees=9)
    stages = list(getattr(model, "staged_predict_proba", model.staged_predict)(X))
    rounds = result.frontier.n_trees // model.estimators_.shape[1]
    assert len(rounds) > 2
    for point, count in rounds.items():
        np.testing.assert_allclose(output(result.export(point), X), stages[count - 1], atol=1e-9)


def test_truncate_keeps_a_forest_an_average():
    model, X, y = trained("forest")
    result = prune(model, X, y, method="truncate", max_trees=4)
    expected = np.mean([tree.predict(X) for tree in model.estimators_[: result.n_trees]], axis=0)
    np.testing.assert_allclose(result.model.predict(X), expected)


def test_labels_that_lack_a_class_are_not_fitted():
    model, X, y = trained("forest", 3)
    without = prune(model, X, method="lasso", max_trees=4).model
    lacking = prune(model, X, np.minimum(y, 1), method="lasso", max_trees=4).model
    np.testing.assert_allclose(lacking.predict_proba(X), without.predict_proba(X))


def test_a_large_matrix_is_never_held_whole(monkeypatch):
    model, X, y = trained("gb", "regression")
    whole = prune(model, X, y, method="lasso", max_trees=5)
    whole_weights = adapt(model).problem(X, y).solve(budget=1).weights
    heights, matrix = [], Rows.matrix

    def watched(rows, *learners):
        heights.append(len(rows))
        return matrix(rows, *learners)

    monkeypatch.setattr(Rows, "matrix", watched)
    monkeypatch.setattr("cvxprune.data.rows._BLOCK_CELLS", 70 * len(model))
    found = prune(model, X, y, method="lasso", max_trees=5)
    weights = adapt(model).problem(X, y).solve(budget=1).weights
    assert max(heights) == 70
    np.testing.assert_allclose(weights, whole_weights, atol=1e-6)
    np.testing.assert_allclose(found.model.predict(X), whole.model.predict(X), atol=1e-6)
