"""Absolute, Huber and quantile loss, against SciPy's optimisers."""

import pickle

import numpy as np
import pytest
from scipy import sparse, special
from scipy.optimize import linprog, minimize

from cvxprune import Problem, SolveError, TooLargeError
from cvxprune.losses import get_loss


def learners(seed, n=150, t=12):
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=n)
    H = signal[:, None] * rng.uniform(size=t) + rng.normal(size=(n, t)) / 2
    return H, 1 + signal + rng.standard_t(2, n) / 3, rng.uniform(size=n) * (rng.random(n) < 0.9)


def least_pinball(H, y, w, level, intercept, penalty=0, budget=None, cost=None, total=None):
    """Return the optimum of the textbook linear programme, found by HiGHS's simplex method."""
    (n, t), w = H.shape, w / w.sum()
    cost, rest = np.ones(t) if cost is None else cost, np.zeros(1 + 2 * n)
    A = sparse.hstack([H, np.ones((n, 1)), sparse.eye(n), -sparse.eye(n)])
    if total:
        A, y = sparse.vstack([A, [np.r_[np.ones(t), rest]]]), np.r_[y, total]
    within = (None, None) if budget is None else ([np.r_[cost, rest]], [budget])
    bounds = [(0, None)] * t + [(None, None) if intercept else (0, 0)] + [(0, None)] * 2 * n
    return linprog(np.r_[penalty * cost, 0, level * w, (1 - level) * w], *within, A, y, bounds).fun


@pytest.mark.parametrize("seed", range(24))
def test_quantile_loss_reaches_the_linear_programmes_optimum(seed):
    rng = np.random.default_rng(seed)
    H, y, w = learners(seed, *[(150, 12), (20, 40), (900, 30)][seed % 3])
    if rng.random() < 0.5:
        H[:, 1], H[:, 2], H[:, 3], H[:, 4] = H[:, 0], -H[:, 0], 0, 0.3
    y = np.round(y) if rng.random() < 0.3 else y
    level, unit = rng.choice([0.05, 0.5, 0.8]), rng.choice([1, 1e-6, 1e6])
    intercept = bool(rng.random() < 0.5)
    cost = rng.uniform(0.5, 2, H.shape[1]) if rng.random() < 0.5 else np.ones(H.shape[1])
    options = {"cost": cost, "total": 0.8 if rng.random() < 0.3 else None}
    form = [{"penalty": 0.02}, {"budget": 0.9}, {"penalty": 0}, {"penalty": 3}][seed % 4]
    best = least_pinball(H, y, w, level, intercept, **form, **options)

    problem = Problem(H * unit, y * unit, w, get_loss("quantile", level), intercept, **options)
    with np.errstate(all="raise"):
        found = problem.solve(**{k: v * unit if k == "penalty" else v for k, v in form.items()})
    residual = y - H @ found.weights - found.intercept / unit
    reached = np.average(np.maximum(level * residual, (level - 1) * residual), weights=w)
    reached += form.get("penalty", 0) * cost @ found.weights
    assert found.objective / unit == pytest.approx(reached, abs=1e-12)
    assert best - 1e-7 <= reached <= best + found.gap / unit + 1e-9
    assert found.gap <= 1e-6 * max(problem.empty_loss, found.objective)
    assert found.solver == "CLARABEL"
    assert cost @ found.weights <= form.get("budget", np.inf) * (1 + 1e-7)
    assert not (found.weights[found.support] < 1e-7).any()
    assert np.linalg.matrix_rank(H[:, found.support]) >= len(found.support) - bool(options["total"])


@pytest.mark.parametrize("unit", [1, 1e5])
@pytest.mark.parametrize("width", [1e-3, 0.5, 1e4])
def test_huber_loss_reaches_a_quasi_newton_optimum(width, unit):
    H, y, w = learners(0, n=600)
    Z, w = np.c_[H, np.ones(len(y))], w / w.sum()
    charge = np.r_[np.full(12, 0.05 * min(width, 1)), 0]

    def objective(x):
        gradient = (w * np.clip(Z @ x - y, -width, width)) @ Z + charge
        return w @ special.huber(width, y - Z @ x) + charge @ x, gradient

    bounds, tight = [(0, None)] * 12 + [(None, None)], {"ftol": 1e-16, "gtol": 1e-13}
    best = minimize(objective, np.zeros(13), jac=True, bounds=bounds, options=tight)
    problem = Problem(H, unit * y, w, get_loss("huber", unit * width), intercept=True)
    found = problem.solve(penalty=unit * charge[0])
    np.testing.assert_allclose(np.r_[found.weights, found.intercept] / unit, best.x, atol=1e-4)
    np.testing.assert_array_equal(found.support, np.flatnonzero(best.x[:12]))


@pytest.mark.parametrize("form", ["penalty", "budget"])
def test_a_path_runs_from_the_median_and_each_point_is_optimal(form):
    H, y, _ = learners(1, n=501)
    y, w = y + 1e6, np.ones(501)
    problem = pickle.loads(pickle.dumps(Problem(H, y, loss="absolute", intercept=True)))
    path = problem.path(problem.grid(form)[[0, 1, 10, 30, 49]], form=form)
    assert not path[0].weights.any()
    assert path[0].intercept == pytest.approx(np.median(y), abs=1e-6)
    assert path[1].weights.any()
    for found in path:
        given = {"penalty": found.penalty / 2} if form == "penalty" else {"budget": found.budget}
        best = 2 * least_pinball(H, y - 1e6, w, 0.5, True, **given)
        assert found.objective == pytest.approx(best, abs=1e-6)
        dual = 2 * least_pinball(H, y - 1e6, w, 0.5, True, found.penalty / 2)
        assert found.loss + found.penalty * found.weights.sum() == pytest.approx(dual, abs=1e-6)


def test_restrict_free_learners_and_the_literal_problem():
    H, y, w = learners(2)
    problem = Problem(H, y, w, "absolute", True, offset=H[:, 0], cost=[1, 0] + [1] * 10)
    assert problem.path(problem.grid()[:1])[0].support.tolist() == [1]
    part = problem.restrict([3, 5, 7])
    best = 2 * least_pinball(H[:, [3, 5, 7]], y - H[:, 0], w, 0.5, True)
    assert part.solve(penalty=0).loss == pytest.approx(best)
    assert part.to_cvxpy(penalty=0).solve("CLARABEL") == pytest.approx(best)
    assert problem.restrict([]).solve(penalty=0).loss == pytest.approx(problem.empty_loss)


def test_each_output_is_fitted_at_its_own_quantile():
    H, y, w = learners(3, n=700)
    both = np.zeros((700, 2, 12))
    both[:, 0, :6], both[:, 1, 6:] = H[:, :6], H[:, 6:]
    problem = Problem(both, np.c_[y, y], w, get_loss("quantile", (0.1, 0.9)), intercept=True)
    best = least_pinball(H[:, :6], y, w, 0.1, True, 0.01)
    best += least_pinball(H[:, 6:], y, w, 0.9, True, 0.01)
    assert problem.solve(penalty=0.01).objective == pytest.approx(best)


@pytest.mark.parametrize("options", [{"solver": "SCS"}, {"solver": "HIGHS"}, {"reduce": False}])
def test_every_solver_is_polished_to_the_same_answer(options):
    problem = Problem(*learners(4, n=400), "absolute", intercept=True)
    expected, found = problem.solve(penalty=0.1), problem.solve(penalty=0.1, **options)
    np.testing.assert_array_equal(found.support, expected.support)
    np.testing.assert_allclose(found.weights, expected.weights, atol=1e-6)


def test_the_gap_of_any_weights_is_their_excess():
    H, y, w = learners(5)
    found = Problem(H, y, w, "absolute").assess(np.full(12, 0.1), penalty=0.1)
    excess = found.objective - 2 * least_pinball(H, y, w, 0.5, False, 0.05)
    assert excess - 1e-9 <= found.gap <= excess + 1e-6


def test_a_perfect_fit_and_a_constant_target():
    H, _, _ = learners(6)
    exact = Problem(H, H[:, 2] + 2 * H[:, 5], loss="absolute").solve(penalty=0)
    assert exact.support.tolist() == [2, 5]
    flat = Problem(H, np.full(150, 0.1), loss="quantile", intercept=True).solve(penalty=0)
    assert not flat.weights.any()
    assert flat.intercept == pytest.approx(0.1)


def test_what_cannot_be_done_is_named():
    H, y, _ = learners(0)
    with pytest.raises(TooLargeError, match="Huber loss on 150 rows and 12 learners needs"):
        Problem(H, y, loss="huber", memory_limit=10**6)
    with pytest.raises(SolveError, match="ACTIVE_SET cannot solve this problem"):
        Problem(H, y, loss="absolute").solve(penalty=0.1, solver="ACTIVE_SET")
