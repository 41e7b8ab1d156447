from functools import partial

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

from cvxprune import InfeasibleError, NotAttainedError, Problem, SolveError, TooLargeError
from cvxprune.convex.active_set import ActiveSet

rng = np.random.default_rng(0)
H = rng.normal(size=(30, 4))
y = np.sign(H[:, 0] + rng.normal(size=30))


def spoiled(array, value):
    array = array.astype(type(value) if isinstance(value, float) else object)
    array.flat[5] = value
    return array


@pytest.mark.parametrize("loss", ["squared", "exponential"])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"H": spoiled(H, np.nan)}, "H contains NaN"),
        ({"H": spoiled(H, np.inf), "intercept": True}, "H contains NaN, infinity"),
        ({"H": spoiled(H, np.nan), "sample_weight": np.arange(30) > 9}, "H contains NaN"),
        ({"H": pd.DataFrame(spoiled(H, np.nan), dtype="Float64")}, "H contains NaN"),
        ({"H": H[:, 0]}, "H must have shape"),
        ({"H": H[:, :0]}, "at least one learner"),
        ({"H": H[:0], "y": y[:0]}, "no rows"),
        ({"y": spoiled(y, np.inf)}, "y contains NaN or infinity"),
        ({"y": spoiled(y, pd.NA)}, "y contains NaN"),
        ({"y": y[1:]}, "different lengths"),
        ({"y": None}, "y is None"),
        ({"y": H}, "1 output"),
        ({"sample_weight": y}, "negative values, which break convexity. prune, compare"),
        ({"sample_weight": 0 * y}, "zero for every row"),
        ({"sample_weight": [1, 2]}, "different lengths"),
        ({"offset": np.nan}, "offset contains NaN"),
        ({"cost": [1, 1]}, "cost must have length 4"),
        ({"cost": [1, 1, -1, 1]}, "cost must be finite and non-negative"),
        ({"total": 0}, "total must be positive"),
        ({"constraints": lambda a: [a <= cp.Variable(4, boolean=True)]}, "Integer"),
        ({"constraints": lambda a: [cp.norm(a) >= 1]}, "not convex"),
    ],
)
def test_bad_data_is_named_at_once(change, cause, loss):
    with pytest.raises(ValueError, match=cause):
        Problem(**{"H": H, "y": y, "loss": loss} | change)


@pytest.mark.parametrize(
    ("loss", "y", "cause"),
    [
        ("exponential", (y + 1) / 2, r"Unknown labels.*\{-1, 1\}"),
        ("logistic", np.arange(30) % 3 - 1, "Unknown labels"),
        ("logistic", ["a", "b"] * 15, "Unknown labels"),
        ("squared", ["a", "b"] * 15, "real numbers"),
        ("softmax", y > 0, "an output for each class"),
        ("poisson", y, "non-negative"),
        ("gamma", y > 0, "positive"),
    ],
)
def test_targets_must_suit_the_loss(loss, y, cause):
    with pytest.raises(ValueError, match=cause):
        Problem(H, y, loss=loss)


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ({"penalty": -1}, "penalty must be a finite, non-negative"),
        ({"budget": -1}, "budget must be"),
        ({"budget": np.nan}, "budget must be"),
        ({}, "exactly one"),
        ({"penalty": 1, "budget": 1}, "exactly one"),
        ({"penalty": 1, "solver": "NOPE"}, "'NOPE' is not installed.*CLARABEL"),
    ],
)
def test_bad_requests_are_named(request_, cause):
    with pytest.raises(ValueError, match=cause):
        Problem(H, y).solve(**request_)


def test_constraints_must_be_a_function():
    with pytest.raises(TypeError, match="function from the cvxpy variable"):
        Problem(H, y, constraints=[cp.Variable(4) <= 1])


@pytest.mark.parametrize("request_", [{}, {"reduce": False}, {"solver": "SCS"}])
@pytest.mark.parametrize("options", [{"total": 2}, {"constraints": lambda a: [a[0] >= 2]}])
def test_infeasible(options, request_):
    with pytest.raises(InfeasibleError, match="infeasible"):
        Problem(H, y, **options).solve(budget=1, **request_)


@pytest.mark.parametrize("loss", ["logistic", "exponential"])
@pytest.mark.parametrize("separator", [y, y * (np.arange(30) < 3)])
def test_separable_rows_need_a_penalty_or_budget(loss, separator):
    problem = Problem(np.column_stack([H, separator]), y, loss=loss)
    with pytest.raises(NotAttainedError, match="separable"):
        problem.solve(penalty=0)
    assert problem.solve(budget=5).weights.sum() == pytest.approx(5)


def test_only_constraints_that_bound_the_weights_settle_separable_rows():
    separable = np.column_stack([H, y])
    bounded = Problem(separable, y, loss="logistic", constraints=lambda a: [a <= 50])
    assert bounded.solve(penalty=0).loss < 1e-6
    with pytest.raises(NotAttainedError):
        Problem(separable, y, loss="logistic", constraints=lambda a: [a[0] <= 1]).solve(penalty=0)


def test_a_solver_without_the_cone_is_named():
    with pytest.raises(SolveError, match="OSQP"):
        Problem(H, y, loss="logistic").solve(penalty=0.1, solver="OSQP", reduce=False)


def test_an_uncertified_answer_is_never_returned(monkeypatch):
    solve = ActiveSet.solve
    monkeypatch.setattr(ActiveSet, "solve", lambda *args, **kw: 0.99 * solve(*args, **kw))
    with pytest.raises(SolveError, match=r"No certificate.*CLARABEL"):
        Problem(H, y).solve(penalty=0.01)


def test_running_out_of_newton_steps_is_an_error(monkeypatch):
    problem = Problem(H, y, loss="logistic")
    monkeypatch.setattr("cvxprune.convex.newton._MAX_STEPS", 1)
    for solve in problem.solve_raw, partial(problem.solve, solver="ACTIVE_SET"):
        with pytest.raises(SolveError, match="1 Newton steps"):
            solve(penalty=0.01)


def test_too_large_is_refused_with_its_need():
    with pytest.raises(TooLargeError, match=r"200,000 learners needs about [\d.,]+ GiB"):
        Problem(np.ones((2, 200_000)), [1, 2]).solve(penalty=0.1)
    small = Problem(H, y, memory_limit=10_000)
    assert small.solve(penalty=0.1).weights.any()
    with pytest.raises(TooLargeError, match=r"literal problem.*memory_limit"):
        small.to_cvxpy(penalty=0.1)
