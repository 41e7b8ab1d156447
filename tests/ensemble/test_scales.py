"""`Ensemble.problem` and `export_solution`: a fit on one scale, in a model that reads another."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import log_loss, mean_pinball_loss

import cvxprune
from tests.families import BOOSTERS, CLASSIFIERS, REGRESSORS, data, size, trained

LOSSES = ["squared", "logistic", "exponential"]


def fitted_score(ensemble, solution, X):
    return solution.scale.offset + solution.intercept + ensemble.matrix(X) @ solution.weights


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("family", CLASSIFIERS)
def test_binary_labels_follow_the_fitted_rule(family, loss, intercept):
    model, X, y = trained(family, 2)
    ensemble = cvxprune.adapt(model)
    solution = ensemble.problem(X, y, loss=loss, intercept=intercept).solve(penalty=0.005)
    exported = ensemble.export_solution(solution)

    score = fitted_score(ensemble, solution, X)
    sign = 2 * y - 1
    literal = {
        "squared": (y - score) ** 2,
        "logistic": np.log1p(np.exp(-sign * score)),
        "exponential": np.exp(-sign * score),
    }
    assert solution.loss == pytest.approx(literal[loss].mean())
    lead = score - 0.5 * (loss == "squared")
    clear = np.abs(lead) > 1e-5
    np.testing.assert_array_equal(exported.predict(X)[clear], lead[clear] > 0)
    assert np.mean(exported.predict(X) == y) > 0.75
    assert exported.predict_proba(X).min() >= 0
    if family in BOOSTERS and loss != "squared":
        odds = score * (2 if loss == "exponential" else 1)
        np.testing.assert_allclose(exported.predict_proba(X)[:, 1], expit(odds), atol=1e-5)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("family", BOOSTERS)
def test_a_booster_fitted_by_squared_loss_is_calibrated(family, n_classes):
    model, X, y = trained(family, n_classes, n=1000)
    ensemble = cvxprune.adapt(model)
    problem = ensemble.problem(X, y, loss="squared")
    exported = ensemble.export_solution(problem.solve(penalty=0.01))
    X, y = data(n_classes, 3000, seed=1)
    logits = np.log(exported.predict_proba(X))
    losses = [log_loss(y, softmax(stretch * logits, axis=1)) for stretch in (1, 0.6, 1.6)]
    assert np.argmin(losses) == 0


@pytest.mark.parametrize("loss", [None, *LOSSES])
@pytest.mark.parametrize("family", CLASSIFIERS)
def test_multiclass_labels_follow_the_fitted_rule(family, loss):
    model, X, y = trained(family, 3)
    ensemble = cvxprune.adapt(model)
    solution = ensemble.problem(X, y, loss=loss).solve(penalty=0.005)
    score = fitted_score(ensemble, solution, X)
    clear = np.diff(np.sort(score), axis=1)[:, -1] > 1e-5
    labels = ensemble.export_solution(solution).predict(X).ravel()
    np.testing.assert_array_equal(labels[clear], score.argmax(axis=1)[clear])
    assert np.mean(labels == y) > 0.6


@pytest.mark.parametrize("family", REGRESSORS)
def test_a_regressor_gets_the_literal_problem(family):
    model, X, y = trained(family)
    ensemble, weight = cvxprune.adapt(model), np.linspace(0, 1, len(y))
    H = ensemble.matrix(X)
    found = ensemble.problem(X, y, weight).solve(penalty=0.02)
    expected = cvxprune.PenalizedMSE(H, y - ensemble.offset, weight).solve(penalty=0.02)
    predictions = ensemble.export_solution(found).predict(X)
    np.testing.assert_allclose(predictions, ensemble.offset + H @ expected.weights, atol=1e-5)


@pytest.mark.parametrize("task", [2, 3])
@pytest.mark.parametrize("family", CLASSIFIERS)
def test_without_labels_or_penalty_the_original_comes_back(family, task):
    model, X, _ = trained(family, task)
    ensemble = cvxprune.adapt(model)
    exported = ensemble.export_solution(ensemble.problem(X).solve(penalty=0))
    np.testing.assert_allclose(exported.predict_proba(X), model.predict_proba(X), atol=2e-3)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("family", ["forest", "adaboost", "gb", "lightgbm"])
def test_the_empty_end_of_a_path_is_a_constant(family, loss):
    model, X, y = trained(family, 2)
    ensemble, rows = cvxprune.adapt(model), np.flatnonzero(y | (np.arange(len(y)) % 3 == 0))
    problem = ensemble.problem(X[rows], y[rows], loss=loss, intercept=True)
    solution = problem.solve(budget=0)
    exported = ensemble.export_solution(solution)
    assert size(exported) == (1, 1)
    has_intercept = family != "adaboost" and (family, loss) != ("forest", "squared")
    assert (exported.predict(X) == has_intercept).all()


def test_a_solution_of_unknown_scale_is_refused():
    model, X, y = trained("gb", 2)
    ensemble = cvxprune.adapt(model)
    plain = cvxprune.PenalizedMSE(ensemble.matrix(X), y).solve(penalty=0.01)
    other = cvxprune.adapt(model).problem(X, y).solve(penalty=0.01)
    for solution in (plain, other):
        with pytest.raises(ValueError, match="known scale"):
            ensemble.export_solution(solution)


def test_a_loss_that_would_change_the_meaning_is_refused():
    model, X, y = trained("gb")
    with pytest.raises(ValueError, match="exponential loss cannot go into"):
        cvxprune.adapt(model).problem(X, y, loss="exponential")
    with pytest.raises(ValueError, match="absolute loss cannot go into"):
        cvxprune.adapt(trained("gb", 2)[0]).problem(X, y > 0, loss="absolute")
    with pytest.raises(ValueError, match="change the meaning of this quantile"):
        cvxprune.adapt(trained("gb", loss="quantile")[0]).problem(X, y, loss="squared")


@pytest.mark.parametrize("loss", [None, "quantile"])
def test_a_quantile_model_is_fitted_at_its_own_quantile(loss):
    model, X, y = trained("gb", loss="quantile", alpha=0.8)
    ensemble = cvxprune.adapt(model)
    solution = ensemble.problem(X, y, loss=loss, intercept=True).solve(penalty=0.005)
    predictions = ensemble.export_solution(solution).predict(X)
    assert solution.loss == pytest.approx(mean_pinball_loss(y, predictions, alpha=0.8))
    assert np.mean(y < predictions - 1e-6) <= 0.8 <= np.mean(y < predictions + 1e-6)
