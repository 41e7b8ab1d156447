import pickle

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import nnls
from sklearn.linear_model import Lasso

from cvxprune import ConstrainedExponential, ConstrainedMSE, PenalizedMSE, Problem
from cvxprune.convex import formulations, nonnegative_quadratic
from cvxprune.data.blocks import Blocks

rng = np.random.default_rng(0)
y = rng.normal(size=120)
H = y[:, None] * rng.uniform(size=15) + 1.5 * rng.normal(size=(120, 15))
w = rng.uniform(0, 2, 120)
labels = np.sign(y + rng.normal(size=120))
classes = rng.integers(3, size=120)
H3 = rng.normal(size=(120, 3, 8)) + np.eye(3)[classes][:, :, None] * rng.uniform(size=8)
H3 -= H3.mean(axis=1, keepdims=True)


def correlated(n_rows, n_learners):
    rng = np.random.default_rng(1)
    y = rng.normal(size=n_rows)
    return y[:, None] + rng.normal(size=(n_rows, n_learners)), y


def capped(weights):
    return [weights <= 0.1, weights[1] >= 0.02]


@pytest.mark.parametrize("shape", [(400, 300), (60, 400), (150, 2500)])
@pytest.mark.parametrize("intercept", [False, True])
def test_path_meets_the_optimality_conditions(shape, intercept):
    H, y = correlated(*shape)
    path = PenalizedMSE(H, y + 3 * intercept, intercept=intercept).path()
    assert not path[0].weights.any()
    assert path[1].weights.any()
    for found in path:
        residual = y + 3 * intercept - H @ found.weights - found.intercept
        pull = 2 * residual @ H / len(y) - found.penalty
        assert pull.max() < 1e-9
        np.testing.assert_allclose(pull[found.support], 0, atol=1e-9)


@pytest.mark.parametrize("loss", ["logistic", "exponential"])
def test_newton_path_meets_the_optimality_conditions(loss):
    H, y = correlated(1200, 450)
    signs = np.sign(y + np.random.default_rng(2).normal(size=1200))
    H[:, 300:] = H[:, :150]
    for found in Problem(H, signs, loss=loss, intercept=True).path():
        gradient = signs * np.exp(-signs * (H @ found.weights + found.intercept))
        gradient /= 1 + np.abs(gradient) * (loss == "logistic")
        pull = gradient @ H / 1200 - found.penalty
        assert max(pull.max(), -pull[found.support].min(initial=0), abs(gradient.mean())) < 1e-6
        assert not (found.weights[:150] * found.weights[300:]).any()


def test_support_is_scikit_learns():
    lasso = Lasso(0.05, positive=True, tol=1e-14).fit(H, y, sample_weight=w)
    found = PenalizedMSE(H, y, w, intercept=True).solve(penalty=0.1)
    np.testing.assert_array_equal(found.support, np.flatnonzero(lasso.coef_))
    np.testing.assert_allclose([*found.weights, found.intercept], [*lasso.coef_, lasso.intercept_])


def test_a_large_mean_costs_no_precision():
    plain = PenalizedMSE(H, y, intercept=True).solve(penalty=0.1)
    shifted = PenalizedMSE(H + 1e7, y + 1e7, intercept=True).solve(penalty=0.1)
    np.testing.assert_allclose(shifted.weights, plain.weights, atol=1e-7)


@pytest.mark.parametrize("constant", [0.0, 0.1])
def test_a_constant_target_needs_no_learner(constant):
    found = PenalizedMSE(H, np.full(120, constant), intercept=True).solve(penalty=0)
    assert not found.weights.any()
    assert found.intercept == pytest.approx(constant)


@pytest.mark.parametrize("problem", [ConstrainedMSE(H, y), ConstrainedExponential(H, labels)])
def test_budget_paths_keep_their_order_and_report_the_penalty(problem):
    budgets = [0.3, 0, 50, 0.1, 0.3]
    path = problem.path(budgets)
    assert [found.budget for found in path] == budgets
    assert path[2].penalty == 0
    for found in path:
        again = problem.solve(penalty=found.penalty)
        np.testing.assert_allclose(again.weights, found.weights, atol=1e-5)
    assert not problem.path()[0].weights.any()


def test_free_learners_come_before_the_grid():
    first, second = PenalizedMSE(H, y, cost=[0, 0] + [1] * 13).path()[:2]
    assert first.support.tolist() == [0, 1]
    assert len(second.support) > 2


def test_iter_path_solves_on_demand():
    path = Problem(H, np.sign(H[:, 0]), loss="logistic").iter_path([0.1, 0])  # 0 has no optimum
    assert next(path).penalty == 0.1
    with pytest.raises(ValueError, match="not attained"):
        next(path)


@pytest.mark.parametrize("form", [{"penalty": 0.03}, {"budget": 0.4}])
@pytest.mark.parametrize(
    ("loss", "H", "y"),
    [
        ("softmax", H3, classes),
        ("exponential", H3, np.array(list("abc"))[classes]),
        ("logistic", H3, classes),
        ("squared", H3, np.eye(3)[classes]),
        ("poisson", H, np.round(50 * np.exp(y))),
        ("gamma", H, np.exp(y)),
        ("tweedie", H, np.maximum(y, 0)),
    ],
)
def test_other_losses_and_several_outputs(loss, H, y, form):
    offset = np.random.default_rng(0).normal(size=H.shape[:-1]) / 5
    problem = Problem(H, y, w, loss, intercept=True, offset=offset)
    found, literal = problem.solve(**form), problem.to_cvxpy(**form)
    assert found.objective == pytest.approx(
        literal.solve(cp.CLARABEL), abs=1e-6 * problem.empty_loss
    )
    assert np.shape(found.intercept) == H.shape[1:-1]
    score = (offset + H @ found.weights + found.intercept).reshape(120, -1)
    target = np.eye(3)[classes] if H.ndim == 3 else y[:, None]
    assert np.average(problem.loss.value(target, score), weights=w) == pytest.approx(found.loss)


@pytest.mark.parametrize("reduce", [True, False])
@pytest.mark.parametrize(
    ("solver", "loss"),
    [
        ("auto", "squared"),
        ("auto", "exponential"),
        ("osqp", "squared"),
        ("SCS", "logistic"),
        ("CLARABEL", "exponential"),
    ],
)
def test_a_named_solver_really_runs(solver, loss, reduce, monkeypatch):
    problem = Problem(H, labels, w, loss, intercept=True)
    expected, calls, solve = problem.solve(budget=0.2), [], cp.Problem.solve
    monkeypatch.setattr(cp.Problem, "solve", lambda p, name: calls.append(name) or solve(p, name))
    found = problem.solve(budget=0.2, solver=solver, reduce=reduce)
    assert set(calls) == {found.solver} == {"CLARABEL" if solver == "auto" else solver.upper()}
    np.testing.assert_array_equal(found.support, expected.support)
    np.testing.assert_allclose(found.weights, expected.weights, atol=1e-6)


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_paths_and_the_active_set_method_need_no_cvxpy(loss, monkeypatch):
    problem = Problem(H, labels, w, loss)
    expected = problem.solve(penalty=0.05)
    monkeypatch.delattr(cp.Problem, "solve")
    for found in problem.solve(penalty=0.05, solver="active_set"), problem.path([0.1, 0.05])[1]:
        assert found.solver == "ACTIVE_SET"
        np.testing.assert_allclose(found.weights, expected.weights, atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "form", "literal", "reduced"),
    [
        (PenalizedMSE, "penalty", "penalized_mse", "penalized_mse"),
        (ConstrainedMSE, "budget", "constrained_mse", "constrained_mse"),
        (ConstrainedExponential, "budget", "constrained_exponential", "constrained_mse"),
        (ConstrainedExponential, "penalty", "general", "penalized_mse"),
    ],
)
def test_solvers_get_what_the_formulations_state(kind, form, literal, reduced, monkeypatch):
    problem, given = kind(H, labels, w, intercept=True, offset=y / 5), {form: 0.1}
    best = problem.solve(**given)
    assert problem.to_cvxpy(**given).solve(cp.CLARABEL) == pytest.approx(best.objective)
    for name, reduce in [(literal, False), (reduced, True)]:
        state = getattr(formulations, name)

        def without_the_heaviest(*arguments, state=state):
            alpha = next(a for a in arguments if isinstance(a, cp.Variable))
            return formulations.subject_to(state(*arguments), [alpha[best.weights.argmax()] == 0])

        with monkeypatch.context() as patch:
            patch.setattr(formulations, name, without_the_heaviest)
            raw = problem.solve_raw(**given, reduce=reduce)
        assert raw.weights[best.weights.argmax()] < 1e-6


@pytest.mark.parametrize("loss", ["squared", "exponential", "absolute"])
@pytest.mark.parametrize("solver", ["auto", "HIGHS", "OSQP", "SCS"])
def test_of_identical_learners_every_solver_keeps_the_first(solver, loss):
    found = Problem(np.tile(H, 3), labels, loss=loss).solve(penalty=0.02, solver=solver)
    expected = Problem(H, labels, loss=loss).solve(penalty=0.02)
    np.testing.assert_array_equal(found.support, expected.support)


@pytest.mark.parametrize("solver", ["HIGHS", "OSQP", "SCS"])
def test_named_solvers_take_learners_that_nearly_agree(solver):
    rng = np.random.default_rng(0)
    y = rng.normal(size=500)
    H = y[:, None] + 0.3 * rng.normal(size=(500, 1)) + 0.1 * rng.normal(size=(500, 120))
    problem = PenalizedMSE(H, y)
    raw = problem.solve_raw(penalty=1e-3, solver=solver)
    best = problem.solve(penalty=1e-3, solver="ACTIVE_SET").objective
    assert problem.assess(raw.weights, penalty=1e-3).objective == pytest.approx(best, abs=1e-5)


def test_a_working_set_too_large_for_clarabel_is_left_to_the_polish():
    H, y = correlated(300, 200)
    found = PenalizedMSE(H, y, memory_limit=2 * 10**6).solve(penalty=0.01)
    assert found.solver == "ACTIVE_SET"
    np.testing.assert_allclose(found.weights, PenalizedMSE(H, y).solve(penalty=0.01).weights)


@pytest.mark.parametrize("loss", ["logistic", "exponential"])
def test_numpy_may_be_set_to_raise(loss):
    with np.errstate(all="raise"):
        problem = Problem(np.c_[H, 500 * labels * (y > 0)], labels, loss=loss, offset=800 * (y > 2))
        path = problem.path([0.1, 1e-3])
        assert problem.assess(np.full(16, 1e3), penalty=1e-3).objective > path[1].objective
        assert np.geterr()["under"] == "raise"


@pytest.mark.parametrize("reduce", [True, False])
def test_raw_answers_are_unpolished(reduce):
    H, y = correlated(40, 250)
    problem = PenalizedMSE(H, y)
    raw, best = problem.solve_raw(penalty=0.1, reduce=reduce), problem.solve(penalty=0.1)
    assert (raw.solver, raw.status) == ("CLARABEL", "optimal")
    assert raw.iterations > 0
    assert np.count_nonzero(raw.weights) > len(best.support)
    judged = problem.assess(raw.weights, penalty=0.1)
    assert 0 < judged.objective - best.objective <= judged.gap < 1e-3
    assert problem.assess(np.ones(250), budget=200).infeasibility == 50


def test_restrict_refits_on_a_support():
    columns = [9, 2, 5, 7]
    found = PenalizedMSE(H, y).restrict(columns).solve(penalty=0)
    np.testing.assert_allclose(found.weights[columns], nnls(H[:, columns], y)[0])
    assert not np.delete(found.weights, columns).any()
    bare = Problem(H, labels, loss="logistic", intercept=True).restrict([]).solve(penalty=0)
    assert bare.intercept == pytest.approx(np.log((labels > 0).sum() / (labels < 0).sum()))


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_constraints_survive_restrict_and_pickle(loss):
    problem = Problem(H, labels, loss=loss, constraints=capped).restrict([1, 3, 4, 8])
    found = pickle.loads(pickle.dumps(problem)).solve(penalty=0)
    assert found.weights.max() == pytest.approx(0.1)
    assert found.weights[1] > 0.02 - 1e-9
    assert set(found.support) <= {1, 3, 4, 8}
    with pytest.raises(ValueError, match="infeasible"):
        problem.restrict([3, 4]).solve(penalty=0)


@pytest.mark.parametrize("loss", ["squared", "logistic"])
def test_constraints_do_not_spread_weight_over_duplicates(loss):
    problem = Problem(np.repeat(H[:, :3], 6, axis=1), labels, loss=loss, constraints=capped)
    weights = problem.solve(penalty=0.01).weights.reshape(3, 6)
    assert weights.any()
    needed = np.ceil(weights.sum(axis=1) / 0.1 - 1e-6).sum()
    assert np.count_nonzero(weights) <= needed + 1  # and the one that `capped` demands


def test_a_budget_under_constraints_reports_its_penalty():
    problem = Problem(H, y, total=0.5, cost=np.arange(1, 16), constraints=capped)
    found = problem.solve(budget=2.5)
    assert found.penalty > 0
    np.testing.assert_allclose(
        problem.solve(penalty=found.penalty).weights, found.weights, atol=1e-6
    )


def test_lazy_blocks_are_read_only_to_form_the_gram_matrix():
    reads = []

    def make(block):
        reads.append(1)
        return block[0][:, None], block[1][:, None], block[2], np.zeros(1)

    problem = Problem.from_blocks(Blocks.cut(H, y, w, rows=7).map(make), intercept=True, total=1)
    found, count = problem.solve(penalty=0), len(reads)
    expected = Problem(H, y, w, intercept=True, constraints=lambda a: [cp.sum(a) == 1])
    np.testing.assert_allclose(found.weights, expected.solve(penalty=0).weights, atol=1e-7)
    assert problem.restrict([0, 1]).solve(penalty=0).weights.sum() == pytest.approx(1)
    assert len(reads) == count


@pytest.mark.parametrize("loss", ["squared", "logistic"])
@pytest.mark.parametrize(
    "hold",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        np.int8,
        np.float32,
        sparse.coo_array,
        lambda H: pd.DataFrame(H, index=np.arange(120)[::-1]).astype("Int64"),
        lambda H: pytest.importorskip("polars").DataFrame(H),
    ],
)
def test_any_container_gives_the_same_answer(hold, loss):
    votes = np.sign(H)
    expected = Problem(votes, (labels > 0) * 1.0, loss=loss).solve(penalty=0.05)
    found = Problem(hold(votes), pd.DataFrame(labels > 0), [3] * 120, loss).solve(penalty=0.05)
    np.testing.assert_allclose(found.weights, expected.weights, atol=1e-6)
    np.testing.assert_array_equal(votes, np.sign(H))


@pytest.mark.parametrize("start", [None, rng.normal(size=40)])
@pytest.mark.parametrize("total", [None, 0.5])
def test_the_small_problem(total, start):
    A, b = correlated(25, 40)
    A[:, 1], A[:, 2] = A[:, 0], 0
    x = nonnegative_quadratic(A.T @ A, A.T @ b, total, start)
    z = cp.Variable(40, nonneg=True)
    literal = cp.Problem(
        cp.Minimize(cp.sum_squares(A @ z - b)), [cp.sum(z) == total] if total else []
    )
    assert np.sum((A @ x - b) ** 2) == pytest.approx(literal.solve(cp.CLARABEL), abs=1e-6)
    assert x.min() == 0
    assert x.sum() == pytest.approx(total or x.sum())
