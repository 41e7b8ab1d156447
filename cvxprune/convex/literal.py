"""The literal problem: a formulation with all the rows in it."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import cvxpy as cp
import numpy as np

from cvxprune.convex import formulations
from cvxprune.convex.conic import require_conic_memory
from cvxprune.convex.mean_loss import MeanLoss
from cvxprune.convex.moments import flat
from cvxprune.convex.regulariser import Regulariser
from cvxprune.convex.units import Units
from cvxprune.losses import Loss
from cvxprune_adapters.tree import Array


class Terms(NamedTuple):
    """The arguments of a formulation. H has a row for each entry of y, and b has y's shape."""

    loss: Loss
    H: Array
    y: Array
    w: Array
    alpha: cp.Variable
    penalty: float
    budget: float | None
    cost: Array
    b: cp.Expression

    @property
    def score(self) -> cp.Expression:
        """``H @ alpha + b``, in the shape of y."""
        return cp.reshape(self.H @ self.alpha, self.y.shape, order="C") + self.b

    def general(self, score: cp.Expression | None = None) -> cp.Problem:
        """Return the general formulation, optionally of a variable that stands for the score."""
        score = self.score if score is None else score
        return formulations.general(
            self.loss, score, self.y, self.w, self.alpha, self.penalty, self.budget, self.cost
        )


Formulate = Callable[[Terms], cp.Problem]


class LiteralProblem(NamedTuple):
    """A cvxpy problem, its variable, and the weights and intercept in the user's units."""

    problem: cp.Problem
    alpha: cp.Variable
    weights: cp.Expression
    intercept: cp.Expression


def literal_problem(
    formulate: Formulate,
    mean_loss: MeanLoss,
    regulariser: Regulariser,
    units: Units | None = None,
) -> LiteralProblem:
    """Return the problem over all rows, in the given units or else in the user's."""
    n_rows, (n_outputs, n_learners) = mean_loss.blocks.n_rows, mean_loss.centre.shape
    what = f"The literal problem of {n_rows:,} rows and {n_learners:,} learners"
    require_conic_memory(what, n_rows * n_outputs * n_learners, mean_loss.memory_limit)
    H, y, w, offset = mean_loss.collect()
    units = units or Units(1.0, 1.0, np.ones(n_learners))
    loss, worth = units.convert(mean_loss.loss)

    alpha = cp.Variable(n_learners, name="weights")
    b: cp.Expression = cp.Constant(offset / units.score)
    intercept: cp.Expression = cp.Constant(np.zeros(n_outputs))
    if mean_loss.basis.size:
        intercept = mean_loss.basis @ cp.Variable(mean_loss.basis.shape[1], name="intercept")
        b = b + each_row(intercept, len(y))
    rows = flat(H) * (units.weights / units.score), y / units.score, w
    amounts = regulariser.penalty / worth, regulariser.budget, regulariser.cost * units.weights
    problem = formulate(Terms(loss, *rows, alpha, *amounts, b))
    weights = cp.multiply(units.weights, alpha)
    problem = formulations.subject_to(problem, regulariser.further(weights))
    return LiteralProblem(problem, alpha, weights, units.score * intercept)


def each_row(intercept: cp.Expression, n_rows: int) -> cp.Expression:
    """Return the intercept as a matrix with a column for each output."""
    return np.ones((n_rows, 1)) @ cp.reshape(intercept, (1, intercept.size), order="C")
