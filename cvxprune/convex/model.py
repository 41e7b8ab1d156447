"""The quadratic model of the loss that one Newton step minimises."""

from __future__ import annotations

import numpy as np

from cvxprune.convex import conic
from cvxprune.convex.active_set import ActiveSet, Limit
from cvxprune.convex.conic import Scale, Solver
from cvxprune.convex.goal import Goal
from cvxprune.convex.rows import Point, Rows
from cvxprune.convex.zeros import sparse_step
from cvxprune.losses import Array


class Model:
    """The curvature on a working set of columns, with the level eliminated."""

    def __init__(
        self, rows: Rows, point: Point, columns: Array, goal: Goal, scale: Scale, rough: bool
    ) -> None:
        self.columns, self.scale, n = columns, scale, len(columns)
        self.outside = np.delete(np.arange(len(point.weights)), columns)
        hessian = rows.hessian(point, columns, rough)
        self.gram = hessian[:n, :n]
        self.inverse = np.linalg.pinv(hessian[n:, n:], rcond=1e-14, hermitian=True)
        self.tilt = self.inverse @ hessian[n:, :n]  # how the best level falls as weights rise
        if len(point.level):
            self.gram = self.gram - hessian[:n, n:] @ self.tilt
        self.active_set = ActiveSet(self.gram, goal.total is not None, 1e-6 if rough else 1e-12)

    def minimise(self, point: Point, goal: Goal, solver: Solver | None) -> tuple[Array, Array]:
        """Return the weights and level at which the model about this point is least."""
        columns, scale = self.columns, self.scale
        start, slope = (
            point.weights[columns],
            self._slope(point) + goal.penalty * goal.cost[columns],
        )
        if not len(columns):
            x = start
        elif solver:
            x = conic.quadratic_step(
                self.gram, self.gram @ start - slope, columns, goal, scale, solver
            )
        elif goal.conic:
            x = sparse_step(self.gram, self.gram @ start - slope, goal, scale)
        else:
            limit = goal.limit and Limit(goal.limit.cost[columns], *goal.limit[1:])
            x = self.active_set.solve(start, slope, limit, noise=1e-12 * scale.objective**0.5)
        weights, level = np.zeros(len(point.weights)), point.level
        weights[columns] = x
        if len(level):
            level = level - self.inverse @ point.level_gradient - self.tilt @ (x - start)
        return weights, level

    def learn(self, before: Point, after: Point, rescale: bool) -> None:
        """Correct the curvature by what a step showed, which saves passes over the rows."""
        move = (after.weights - before.weights)[self.columns]
        self.inverse /= self.active_set.learn(
            move, self._slope(after) - self._slope(before), rescale
        )

    def _slope(self, point: Point) -> Array:
        slope = point.gradient[self.columns]
        return slope - point.level_gradient @ self.tilt if len(point.level) else slope
