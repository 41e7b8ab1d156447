"""Users' constraints of many kinds and scales, against a statement of them at unit scale."""

import warnings

import cvxpy as cp
import numpy as np
import pytest

from cvxprune import InfeasibleError, Problem, SolveError
from cvxprune.convex.constraints import normalised

T = 12
MIX = np.random.default_rng(0).uniform(size=(3, T))
# Each kind is f(α) <= bound, and gives f, its degree and a bound that binds for weights near 0.1.
KINDS = {
    "box": (lambda a: a, 1, 0.05),
    "one cap": (lambda a: a[0], 1, 0.01),
    "mixtures": (lambda a: MIX @ a, 1, 0.1),
    "difference": (lambda a: cp.abs(a[0] - a[1]) + a[2], 1, 0.01),
    "norm": (cp.norm, 1, 0.1),
    "largest": (lambda a: cp.sum_largest(a, 3), 1, 0.1),
    "ball": (cp.sum_squares, 2, 0.01),
    "squares": (lambda a: cp.sum(cp.square(a)) / 3, 2, 0.01),
    "ellipsoid": (lambda a: cp.quad_form(a, MIX.T @ MIX + np.eye(T)), 2, 0.03),
}
LOSSES = {
    "squared": lambda y, s: cp.square(y - s),
    "exponential": lambda y, s: cp.exp(-cp.multiply(y, s)),
    "logistic": lambda y, s: cp.logistic(-cp.multiply(y, s)),
    "absolute": lambda y, s: cp.abs(y - s),
}


def learners(rng, noise=1.0):
    signal = rng.normal(size=60)
    H = (signal + rng.normal(size=60))[:, None] + noise * rng.normal(size=(60, T))
    return H, np.sign(signal)


def optimum(objective, constraints):
    with warnings.catch_warnings(action="ignore"):
        problem = cp.Problem(cp.Minimize(objective), constraints)
        return problem.solve(cp.CLARABEL, tol_feas=1e-9, tol_gap_abs=1e-9, tol_gap_rel=1e-9)


@pytest.mark.parametrize("seed", range(72))
def test_any_kind_on_any_scale(seed):
    rng = np.random.default_rng(seed)
    kind, (f, degree, bound) = list(KINDS.items())[seed % len(KINDS)]
    loss = list(LOSSES)[seed % len(LOSSES)]
    H, y = learners(rng, noise=rng.choice([1, 1, 1e-3, 1e-6]))
    unit = rng.choice([1, 1e-6, 1e6])  # of the weights
    factor = rng.choice([1, 1e-9, 1e9])  # on both sides of the constraint
    radius = rng.choice([1, 1, 1e-3, 1e-6, 1e10])
    penalised, intercept, floored = rng.random(3) < 0.5
    small = 1 if kind in ("one cap", "difference") else min(radius, 1)  # the weights' size
    cap = bound * (radius / small) ** degree

    z, b = cp.Variable(T, nonneg=True), cp.Variable() if intercept else 0
    objective = cp.mean(LOSSES[loss](y, small * H @ z + b)) + 0.02 * penalised * small * cp.sum(z)
    limits = [f(z) <= cap] * int(radius <= 1) + [z[-1] >= 0.01] * int(floored)
    best = optimum(objective, limits + [small * cp.sum(z) <= 0.4] * int(not penalised))

    def constraints(a):
        floor = [a[-1] >= 0.01 * small * unit] * int(floored)
        return [factor * f(a) <= factor * bound * (radius * unit) ** degree, a <= 1e10, *floor]

    problem = Problem(H / unit, y, loss=loss, intercept=intercept, constraints=constraints)
    with np.errstate(all="raise"):
        found = problem.solve(**{"penalty": 0.02 / unit} if penalised else {"budget": 0.4 * unit})

    z.value = found.weights / (small * unit)
    if intercept:
        b.value = found.intercept
    assert objective.value == pytest.approx(best, abs=1e-6)
    assert objective.value - found.gap <= best + 2e-8
    assert np.max(f(z).value) <= cap * (1 + 1e-6)
    assert not floored or z.value[-1] >= 0.01 * (1 - 1e-6)
    assert penalised or found.weights.sum() <= 0.4 * unit * (1 + 1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_a_normalised_constraint_is_the_same_constraint(kind):
    a = cp.Variable(T, value=np.linspace(0, 1, T))
    given = 7 * KINDS[kind][0](a) + 2 * a[3] <= 0.3
    np.testing.assert_allclose(40 * normalised(given, np.array(40.0)).expr.value, given.expr.value)


@pytest.mark.parametrize(
    "constraints",
    [
        lambda a: [cp.SOC(cp.Constant(0.1), a)],
        lambda a: [cp.diag(a[:3]) << 0.02 * np.eye(3)],
        lambda a: [cp.sum(cp.entr(a)) >= 1.8],
        lambda a: [cp.sum(cp.sqrt(a)) >= 2.5, a <= np.inf],
        lambda a: [cp.diff(a) <= 0],
        lambda a: [a[0] == a[1], a[2] <= a[3], cp.max(a) - cp.min(a) <= 0.05],
        lambda a: [cp.sum_squares(a - 0.05) <= 1e-4],
        lambda a: [cp.norm(a) <= (t := cp.Variable()), t <= cp.Parameter(value=0.1)],
    ],
)
@pytest.mark.parametrize("loss", ["squared", "logistic", "absolute"])
def test_other_cones_and_shapes(loss, constraints):
    H, y = learners(np.random.default_rng(1))
    a = cp.Variable(T, nonneg=True)
    best = optimum(cp.mean(LOSSES[loss](y, H @ a)) + 0.05 * cp.sum(a), constraints(a))
    problem = Problem(H, y, loss=loss, constraints=constraints)
    found = problem.solve(penalty=0.05)
    assert found.objective == pytest.approx(best, abs=1e-6)
    assert problem.assess(found.weights, penalty=0.05).infeasibility < 1e-7


def test_a_constraint_that_does_not_bind_changes_no_weight():
    H, y = learners(np.random.default_rng(0), noise=1e-5)
    plain = Problem(H, y).solve(penalty=1e-3)
    loose = Problem(H, y, constraints=lambda a: [a <= 1e10, a >= 0]).solve(penalty=1e-3)
    np.testing.assert_allclose(loose.weights, plain.weights, rtol=1e-6)


def test_the_empty_model_must_be_feasible_too():
    H, y = learners(np.random.default_rng(0))
    assert not Problem(H, y, constraints=lambda a: [a <= 1]).restrict([]).solve(budget=1).gap
    with pytest.raises(InfeasibleError):
        Problem(H, y, constraints=lambda a: [a[0] >= 1e-12]).restrict([]).solve(budget=1)


@pytest.mark.parametrize("iterations", [0, 1, 3])
@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_a_solve_that_was_cut_short_proves_nothing(loss, iterations, monkeypatch):
    H, y = learners(np.random.default_rng(0))
    problem = Problem(H, y, loss=loss, constraints=lambda a: [cp.norm(a) <= 0.1])
    best, solve = problem.solve(penalty=0.01), cp.Problem.solve
    monkeypatch.setattr(
        cp.Problem, "solve", lambda p, name, **options: solve(p, name, max_iter=iterations)
    )
    poor = problem.assess(0.9 * best.weights, penalty=0.01)
    assert 0 < poor.objective - best.objective <= poor.gap
    with pytest.raises(SolveError):
        problem.solve(penalty=0.01)
