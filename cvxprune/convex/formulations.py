"""The problems of Narsky and Porter (2013), and their generalisation, in plain cvxpy.

``H[n, t]`` is learner t's output on row n, `y` holds the labels, `w` the row weights, and the
variable `alpha` the learners' weights. In the paper, `cost` is all ones and the constant part of
the score, `b`, is zero.

Every problem that a solver is given comes from here. The literal problem passes all the rows; the
reduced one passes a few rows that have the same optimum.
"""

from __future__ import annotations

import cvxpy as cp

from cvxprune.losses import Loss
from cvxprune_adapters.tree import Array

Constant = float | Array | cp.Expression  # an offset, with or without a variable intercept


def penalized_mse(
    H: Array, y: Array, w: Array, alpha: cp.Variable, penalty: float, cost: Array, b: Constant = 0
) -> cp.Problem:
    """Return problem (1): squared error with an L1 penalty."""
    mse = w @ cp.square(y - H @ alpha - b)
    return cp.Problem(cp.Minimize(mse + penalty * cost @ alpha), [alpha >= 0])


def constrained_mse(
    H: Array, y: Array, w: Array, alpha: cp.Variable, budget: float, cost: Array, b: Constant = 0
) -> cp.Problem:
    """Return problem (2): squared error within an L1 budget."""
    mse = w @ cp.square(y - H @ alpha - b)
    return cp.Problem(cp.Minimize(mse), [cost @ alpha <= budget, alpha >= 0])


def constrained_exponential(
    H: Array, y: Array, w: Array, alpha: cp.Variable, budget: float, cost: Array, b: Constant = 0
) -> cp.Problem:
    """Return problem (3): exponential loss within an L1 budget, for labels of -1 and +1."""
    loss = w @ cp.exp(-cp.multiply(y, H @ alpha + b))
    return cp.Problem(cp.Minimize(loss), [cost @ alpha <= budget, alpha >= 0])


def general(
    loss: Loss,
    score: cp.Expression,
    y: Array,
    w: Array,
    alpha: cp.Variable,
    penalty: float,
    budget: float | None,
    cost: Array,
) -> cp.Problem:
    """Return the problem for any loss of ``score = H @ alpha + b``, with a column an output."""
    objective = w @ loss.expression(y, score) + penalty * cost @ alpha
    within = [] if budget is None else [cost @ alpha <= budget]
    return cp.Problem(cp.Minimize(objective), [*within, alpha >= 0])


def subject_to(problem: cp.Problem, constraints: list[cp.Constraint]) -> cp.Problem:
    """Return the problem with further constraints."""
    return cp.Problem(problem.objective, [*problem.constraints, *constraints])
