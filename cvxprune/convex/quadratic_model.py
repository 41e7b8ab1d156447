"""The quadratic model of the loss that one Newton step minimises."""

from __future__ import annotations

import numpy as np

from cvxprune.convex.active_set import ActiveSet, Limit
from cvxprune.convex.conic import PreciseClarabel, Solver
from cvxprune.convex.mean_loss import MeanLoss, Point
from cvxprune.convex.reduction import ReducedProblem
from cvxprune.convex.regulariser import Regulariser
from cvxprune.convex.units import Units
from cvxprune.convex.zeros import sparse_minimum
from cvxprune_adapters.tree import Array


class QuadraticModel:
    """The Hessian on a working set of columns, with the level eliminated."""

    def __init__(
        self,
        mean_loss: MeanLoss,
        point: Point,
        columns: Array,
        regulariser: Regulariser,
        units: Units,
        rough: bool,
    ) -> None:
        self.columns, self.units, n = columns, units, len(columns)
        self.outside = np.delete(np.arange(len(point.weights)), columns)
        hessian = mean_loss.hessian(point, columns, rough)
        self.gram = hessian[:n, :n]
        self.inverse = np.linalg.pinv(hessian[n:, n:], rcond=1e-14, hermitian=True)
        self.tilt = self.inverse @ hessian[n:, :n]  # how the best level falls as weights rise
        if len(point.level):
            self.gram = self.gram - hessian[:n, n:] @ self.tilt
        self.active_set = ActiveSet(
            self.gram, regulariser.total is not None, 1e-6 if rough else 1e-12
        )

    def minimise(
        self, point: Point, regulariser: Regulariser, solver: Solver | None
    ) -> tuple[Array, Array]:
        """Return the weights and level at which the model about this point is least.

        Without a solver, the active-set method finds them. It and `PreciseClarabel` give exact
        zeros; any other solver's answer is left as it is.
        """
        columns, units = self.columns, self.units
        start, gradient = point.weights[columns], self._gradient(point)
        if not len(columns):
            x = start
        elif solver:
            reduced = ReducedProblem(self.gram, gradient, start, columns, regulariser, units)
            exact = isinstance(solver, PreciseClarabel)
            x = sparse_minimum(reduced, solver) if exact else reduced.solve(solver)
        else:
            limit = regulariser.limit
            limit = limit and Limit(limit.cost[columns], limit.bound, limit.exact)
            gradient = gradient + regulariser.penalty * regulariser.cost[columns]
            x = self.active_set.solve(start, gradient, limit, noise=1e-12 * units.objective**0.5)
        weights, level = np.zeros(len(point.weights)), point.level
        weights[columns] = x
        if len(level):
            level = level - self.inverse @ point.level_gradient - self.tilt @ (x - start)
        return weights, level

    def learn(self, before: Point, after: Point, rescale: bool) -> None:
        """Correct the Hessian by what a step showed, which saves passes over the rows."""
        move = (after.weights - before.weights)[self.columns]
        self.inverse /= self.active_set.learn(
            move, self._gradient(after) - self._gradient(before), rescale
        )

    def _gradient(self, point: Point) -> Array:
        gradient = point.gradient[self.columns]
        return gradient - point.level_gradient @ self.tilt if len(point.level) else gradient
