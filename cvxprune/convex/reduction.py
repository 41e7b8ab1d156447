"""The reduced problem of a smooth loss: (1) or (2), with no more rows than learners."""

from __future__ import annotations

from dataclasses import dataclass

import cvxpy as cp
import numpy as np
from scipy.linalg import lapack, qr, solve_triangular

from cvxprune.convex import formulations
from cvxprune.convex.conic import Solver
from cvxprune.convex.regulariser import Regulariser
from cvxprune.convex.units import Units
from cvxprune_adapters.tree import Array

_RIDGE = 1e-12  # about the start, on a unit diagonal: it outweighs a Gram matrix's rounding
_RULED_OUT = 1e4  # a weight whose penalty is this many times its gradient stays zero at any more


@dataclass(frozen=True)
class ReducedProblem:
    """A quadratic model of the loss in some columns' weights, under the regulariser.

    If ``R.T @ R`` is half the Hessian, the model is ``|z - R @ α|²`` plus a constant: squared error
    on the rows of R. For squared loss that is exact, and for the others it is a Newton step.
    """

    hessian: Array
    gradient: Array  # of the loss, at `start`
    start: Array
    columns: Array
    regulariser: Regulariser
    units: Units

    def gradient_at(self, weights: Array) -> Array:
        """Return the gradient of the model and the penalty."""
        charge = self.regulariser.penalty * self.regulariser.cost[self.columns]
        return self.gradient + self.hessian @ (weights - self.start) + charge

    def restrict(self, kept: Array) -> ReducedProblem:
        """Return the problem in which the columns at all other positions are zero."""
        dropped = self.start.copy()
        dropped[kept] = 0
        gradient = (self.gradient - self.hessian @ dropped)[kept]
        parts = self.hessian[np.ix_(kept, kept)], gradient, self.start[kept], self.columns[kept]
        return ReducedProblem(*parts, self.regulariser, self.units)

    def solve(self, solver: Solver) -> Array:
        """Return the solver's answer."""
        problem, x = self._formulate()
        solver.run_scaled(problem, x)
        return np.maximum(np.asarray(x.value), 0) * self.units.weights[self.columns]

    def solve_checked(self, solver: Solver) -> tuple[Array, bool]:
        """Return the solver's answer, and whether it is feasible."""
        problem, x = self._formulate()
        feasible = solver.run_checked(problem, x)
        return np.asarray(x.value) * self.units.weights[self.columns], feasible

    def _formulate(self) -> tuple[cp.Problem, cp.Variable]:
        regulariser, unit = self.regulariser, self.units.weights[self.columns]
        gradient = self.gradient * unit / self.units.objective
        half = self.hessian * np.outer(unit, unit / self.units.objective / 2)
        R, z = _as_rows(half, gradient / 2, self.start / unit)
        rows = R, z, np.ones(len(R))
        x, cost = cp.Variable(len(unit)), regulariser.cost[self.columns] * unit
        if regulariser.budget is not None:
            problem = formulations.constrained_mse(*rows, x, regulariser.budget, cost)
        else:
            penalty = regulariser.penalty / self.units.objective
            if penalty and not (regulariser.conic or regulariser.total):
                cost = np.minimum(cost, _RULED_OUT * (1 + np.abs(gradient)) / penalty)
            problem = formulations.penalized_mse(*rows, x, penalty, cost)
        further = regulariser.further(self.units.spread(self.columns) @ x)
        return formulations.subject_to(problem, further), x


def _as_rows(gram: Array, gradient: Array, start: Array) -> tuple[Array, Array]:
    """Return R and z with ``R.T @ R == gram`` and ``R.T @ (R @ start - z) == gradient``."""
    norms = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
    unit_diagonal = gram / norms / norms[:, None]
    np.fill_diagonal(unit_diagonal, 1 + _RIDGE)
    factor, order, rank, _ = lapack.dpstrf(unit_diagonal)
    order = order - 1
    R = np.triu(factor[:rank]) * norms[order]
    z = R @ start[order] - solve_triangular(R[:, :rank], gradient[order[:rank]], trans="T")
    # A rotation gathers z into its first entry, because HiGHS takes entries below 1e-4 for zero.
    (rotated,) = qr(np.column_stack([z, R]), mode="r", check_finite=False)
    return rotated[:, 1 + np.argsort(order)], rotated[:, 0]
