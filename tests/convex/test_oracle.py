"""Answers against the literal problem, stated here without any of the library's code."""

import warnings

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from cvxprune import ConstrainedMSE, PenalizedMSE, Problem

QUIRKS = ["duplicate", "opposite", "constant", "zero", "wide", "zero weights", "separable", "votes"]
examples = settings(max_examples=40, deadline=None, derandomize=True, database=None)
seeds, quirks = st.integers(0, 2**16), st.sets(st.sampled_from(QUIRKS))
scales = st.sampled_from([1, 1e-6, 1e6])


def awkward(seed, quirks, loss):
    rng = np.random.default_rng(seed)
    n, t = (12, 30) if "wide" in quirks else (50, 10)
    signal = rng.normal(size=n)
    signal[:2] = 1, -1
    H = signal[:, None] * rng.uniform(size=t) + rng.normal(size=(n, t))
    y = signal if loss == "squared" else np.sign(signal)
    w = rng.uniform(0.1, 2, n)
    H = np.sign(H) if "votes" in quirks else H
    columns = {
        "duplicate": H[:, 0],
        "opposite": -H[:, 0],
        "constant": 0.3,
        "zero": 0,
        "separable": y,
    }
    for i, (quirk, column) in enumerate(columns.items(), 1):
        if quirk in quirks:
            H[:, i] = column
    if "zero weights" in quirks:
        w[2::3] = 0
    return H, y, w


def mean_loss(loss, y, w, score):
    if loss == "squared":
        return w / w.sum() @ cp.square(y - score)
    return (
        w / w.sum() @ {"exponential": cp.exp, "logistic": cp.logistic}[loss](-cp.multiply(y, score))
    )


def optimum(objective, constraints):
    problem = cp.Problem(cp.Minimize(objective), constraints)
    with warnings.catch_warnings(action="ignore"):
        try:
            problem.solve(cp.CLARABEL)
        except cp.SolverError:
            assume(False)
    assume(problem.status == cp.OPTIMAL)
    return problem.value


@pytest.mark.parametrize("loss", ["squared", "exponential", "logistic"])
@examples
@given(
    seeds,
    quirks,
    scales,
    st.sampled_from(["penalty", "budget", "total"]),
    st.sampled_from([0.001, 0.03, 0.5, 3]),
    st.booleans(),
    st.booleans(),
)
def test_no_worse_than_the_literal_problem(
    loss, seed, quirks, scale, form, value, intercept, costly
):
    H, y, w = awkward(seed, quirks, loss)
    cost = (
        np.random.default_rng(seed).uniform(0.2, 3, H.shape[1]) if costly else np.ones(H.shape[1])
    )
    alpha, b = cp.Variable(H.shape[1], nonneg=True), cp.Variable() if intercept else 0
    penalty = {"penalty": value, "budget": 0, "total": 0.01}[form]
    limits = {"penalty": [], "budget": [cost @ alpha <= value], "total": [cp.sum(alpha) == value]}
    best = optimum(mean_loss(loss, y, w, H @ alpha + b) + penalty * cost @ alpha, limits[form])

    # The same problem in other units: squared loss scales y with H, the others shrink the weights.
    score_unit = scale if loss == "squared" else 1
    unit = score_unit / scale
    total = value * unit if form == "total" else None
    problem = Problem(H * scale, y * score_unit, w, loss, intercept, cost=cost, total=total)
    if form == "budget":
        solution = problem.solve(budget=value * unit)
    else:
        solution = problem.solve(penalty=penalty * score_unit**2 / unit)

    alpha.value = solution.weights / unit
    score = H @ alpha + solution.intercept / score_unit
    reached = (mean_loss(loss, y, w, score) + penalty * cost @ alpha).value
    empty = max(mean_loss(loss, y, w, np.zeros(len(y))).value, reached)
    assert reached <= best + 1e-6 * empty
    assert solution.objective / score_unit**2 == pytest.approx(reached, abs=1e-9 * empty)
    assert 0 <= solution.gap / score_unit**2 <= 1e-6 * empty
    assert all(limit.violation() <= 1e-9 * value for limit in limits[form])
    assert solution.solver == "CLARABEL"
    if "duplicate" in quirks:
        assert not solution.weights[:2].all()


@examples
@given(seeds, quirks, scales, st.sampled_from([0.001, 0.05, 0.5]))
def test_penalty_and_budget_are_dual(seed, quirks, scale, share):
    H, y, w = awkward(seed, quirks, "squared")
    H, y = H * scale, y * scale
    penalty = share * np.max(2 * (w * y) @ H / w.sum())
    first = PenalizedMSE(H, y, w).solve(penalty=penalty)
    second = ConstrainedMSE(H, y, w).solve(budget=first.weights.sum())
    np.testing.assert_allclose(
        (H @ second.weights)[w > 0], (H @ first.weights)[w > 0], atol=1e-7 * scale
    )
    assert second.penalty == pytest.approx(penalty, rel=1e-6)


@pytest.mark.parametrize("loss", ["squared", "exponential", "logistic"])
@settings(examples, max_examples=8)
@given(seeds, quirks, st.sampled_from([0.003, 0.1]), st.integers(0, 3))
def test_own_constraints(loss, seed, quirks, penalty, kind):
    def constraints(a):
        cap = cp.Variable()
        return [
            [a <= 0.1, a[-1] >= 0.05],
            [cp.sum(a) == 1, a[0] == 0],
            [cp.norm(a) <= 0.3],
            [a <= cap, cap + a[0] <= 0.2],
        ][kind]

    H, y, w = awkward(seed, quirks, loss)
    alpha = cp.Variable(H.shape[1], nonneg=True)
    objective = mean_loss(loss, y, w, H @ alpha) + penalty * cp.sum(alpha)
    best = optimum(objective, constraints(alpha))
    unused = alpha.value < 1e-9
    problem = Problem(H, y, w, loss, constraints=constraints)
    alpha.value = problem.solve(penalty=penalty).weights
    assert objective.value == pytest.approx(best, abs=1e-6)
    assert problem.assess(alpha.value, penalty=penalty).infeasibility < 1e-7
    assert not alpha.value[unused].any()


@settings(examples, max_examples=20)
@given(seeds, quirks, st.sampled_from([{"penalty": 0.02}, {"budget": 0.7}]))
def test_the_gap_bounds_the_error_of_any_weights(seed, quirks, form):
    H, y, w = awkward(seed, quirks, "logistic")
    problem = Problem(H, y, w, "logistic")
    best = problem.solve(**form)
    for share in (1e-4, 0.1, 1):
        guess = 0.7 * np.random.default_rng(seed).dirichlet(np.ones(H.shape[1]))
        found = problem.assess(share * guess + (1 - share) * best.weights, **form)
        assert 0 < found.objective - best.objective <= found.gap
