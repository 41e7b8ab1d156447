"""The reduced problem of a smooth loss: (1) or (2), with no more rows than learners."""

from __future__ import annotations

from dataclasses import dataclass

import cvxpy as cp
import numpy as np
from scipy.linalg import lapack, solve_triangular

from cvxprune.convex import formulations
from cvxprune.convex.conic import Solver
from cvxprune.convex.regulariser import Regulariser
from cvxprune.convex.units import Units
from cvxprune.losses import Array

_RIDGE = 1e-12  # about the start, on a unit diagonal: it outweighs a Gram matrix's rounding
_DEPENDENT = 1e-9  # a smaller pivot gives a row of R on which HiGHS fails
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
        """Return the solver's answer, which leaves nearly dependent columns to the polish."""
        problem, x = self._formulate(_DEPENDENT)
        solver.run_scaled(problem, x)
        return np.maximum(np.asarray(x.value), 0) * self.units.weights[self.columns]

    def solve_checked(self, solver: Solver) -> tuple[Array, bool]:
        """Return the solver's answer, and whether it is feasible."""
        problem, x = self._formulate(0.0)
        feasible = solver.run_checked(problem, x)
        return np.asarray(x.value) * self.units.weights[self.columns], feasible

    def _formulate(self, cutoff: float) -> tuple[cp.Problem, cp.Variable]:
        regulariser, unit = self.regulariser, self.units.weights[self.columns]
        gradient = self.gradient * unit / self.units.objective
        half = self.hessian * np.outer(unit, unit / self.units.objective / 2)
        R, z = _square_root(half, gradient / 2, cutoff)
        rows = R, R @ (self.start / unit) - z, np.ones(len(R))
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


def _square_root(matrix: Array, vector: Array, cutoff: float) -> tuple[Array, Array]:
    """Return R and z with ``R.T @ R == matrix`` and ``R.T @ z == vector``, by pivoted Cholesky."""
    norms = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1))
    unit_diagonal = matrix / norms / norms[:, None]
    np.fill_diagonal(unit_diagonal, 1 + _RIDGE)
    factor, order, rank, _ = lapack.dpstrf(unit_diagonal, tol=cutoff)
    factor, order = np.triu(factor[:rank]), order - 1
    z = solve_triangular(factor[:, :rank], (vector / norms)[order[:rank]], trans="T")
    return factor[:, np.argsort(order)] * norms, z
