"""The fitter of absolute, Huber and quantile loss, whose kinks only a conic solver can hold.

Rows that lie on the same linear piece of the loss can be merged into their mean (Portnoy and
Koenker, 1997). By Jensen's inequality that never raises the loss, and it changes nothing while they
stay on their piece. So the reduced problem is the general formulation on the rows near a kink, a
few merged rows and a working set of columns, and it grows until its answer is the whole problem's.
"""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse

from cvxprune.convex import formulations
from cvxprune.convex.certificate import TOLERANCE, Certificate, certify, required_gap
from cvxprune.convex.conic import TOLERANCES, PreciseClarabel, Solver
from cvxprune.convex.errors import InfeasibleError, SolveError
from cvxprune.convex.fitter import Fitter
from cvxprune.convex.literal import Terms, each_row
from cvxprune.convex.mean_loss import Point
from cvxprune.convex.moments import flat
from cvxprune.convex.newton import Newton
from cvxprune.convex.piecewise_loss import PiecewiseMeanLoss
from cvxprune.convex.regulariser import Regulariser
from cvxprune.convex.zeros import ZEROS_GAP, supports, to_corner
from cvxprune.losses import Huber
from cvxprune_adapters.tree import Array

# These change only the speed.
_SPARE_COLUMNS = 8
_FEWEST_ROWS = 200
_ROWS_PER_COLUMN = 4
_PILOT_WIDTH = 0.05  # of the empty model's mean residual


class _Answer(NamedTuple):
    """A solver's answer on these columns and groups of rows."""

    point: Point
    dual: Array
    feasible: bool
    columns: Array
    groups: Array


class Piecewise(Fitter):
    """The fitter of piecewise losses. Its certificate comes from Clarabel's dual answer."""

    mean_loss: PiecewiseMeanLoss

    def run(self, regulariser: Regulariser, solver: Solver, hand_over: bool = False) -> None:
        if hand_over and isinstance(self.mean_loss.loss, Huber):
            newton = Newton(self.mean_loss, self.point, self.units)
            newton.run(regulariser, solver, hand_over)
            self.point = newton.point
        elif len(regulariser.cost):
            self.point = self._descend(regulariser, solver).point

    def solve(self, regulariser: Regulariser, aim: float = TOLERANCE) -> Certificate:
        self.called_clarabel = False
        # The empty model holds for a range of penalties, and a solver would blur its zeros.
        if not self.point.weights.any() and regulariser.admits(self.point.weights, self.units):
            found = certify(self.point, regulariser, self.units)
            if found.gap <= TOLERANCES[-1] * self.units.objective:
                return found
        if not len(regulariser.cost):
            self.point = self.mean_loss.empty_model()[0]
            return certify(self.point, regulariser, self.units)
        if isinstance(self.mean_loss.loss, Huber):
            # It has a gradient, so Newton's method works unless too few rows are within its width.
            newton = Newton(self.mean_loss, self.point, self.units)
            with suppress(SolveError):
                found = newton.solve(regulariser, aim)
                self.point, self.called_clarabel = newton.point, newton.called_clarabel
                return found
        self.called_clarabel = True
        answer = self._descend(regulariser, PreciseClarabel())
        self.point = self._with_zeros(answer, regulariser)
        found = certify(self.point, regulariser, self.units)
        required = required_gap(self.point, regulariser, self.units)
        if not found.gap <= required:
            raise SolveError(
                f"No certificate: Clarabel's dual answer leaves a gap of {found.gap:.3g}, "
                f"and {required:.3g} is required."
            )
        return found

    def _descend(self, regulariser: Regulariser, solver: Solver) -> _Answer:
        """Solve reduced problems until no merged row strays and no column wants to enter.

        Each round adds columns or rows, or doubles the rows to keep, so the rounds are finite.
        """
        units, anchor, pilot = self.units, self.point, None
        columns = self._working_set(anchor, regulariser)
        count = max(_FEWEST_ROWS, _ROWS_PER_COLUMN * len(columns))
        pieces, kept = self._near_kinks(anchor, count)
        while True:
            groups = np.unique(pieces, axis=0, return_inverse=True)[1].ravel()
            groups[kept] = len(groups) + np.arange(kept.sum())
            answer = self._solve_on(columns, groups, regulariser, solver)
            strays = (self._pieces(answer.point) != pieces).any(axis=1) & ~kept
            if strays.sum() > kept.sum() / 2:  # the optimum is far from the anchor
                anchor = pilot = pilot or self._pilot(regulariser)
                columns = np.union1d(columns, self._working_set(anchor, regulariser))
                count = max(2 * count, _ROWS_PER_COLUMN * len(columns))
                pieces, kept = self._near_kinks(anchor, count)
                continue
            kept |= strays
            pull, used = self._pull(answer.point, regulariser), np.zeros(len(units.weights), bool)
            used[columns] = True
            if pull[~used].max(initial=0) > TOLERANCES[1] * units.objective:
                columns = self.widened(used, pull, _SPARE_COLUMNS)
            elif not strays.any():
                return answer

    def _working_set(self, point: Point, regulariser: Regulariser) -> Array:
        used = (point.weights > 0) | regulariser.conic  # a user's constraint may need any column
        return self.widened(used, self._pull(point, regulariser), _SPARE_COLUMNS)

    def _pull(self, point: Point, regulariser: Regulariser) -> Array:
        return certify(point, regulariser.relaxed, self.units).pull

    def _pieces(self, point: Point) -> Array:
        """Return for each score -1 or +1 if it is on a linear piece, and 0 if it is between."""
        loss, (low, high) = self.mean_loss.loss, self.mean_loss.loss.gradient_range
        gradient = loss.gradient(self.mean_loss.y, self.mean_loss.score(*point[:2]))
        return (gradient >= high).astype(np.int8) - (gradient <= low)

    def _near_kinks(self, point: Point, count: int) -> tuple[Array, Array]:
        """Return the pieces, and as a mask the rows between pieces and `count` more."""
        pieces = self._pieces(point)
        kept = (pieces == 0).any(axis=1)
        distance = np.abs(self.mean_loss.score(*point[:2]) - self.mean_loss.y).min(axis=1)
        kept[np.argsort(np.where(kept, np.inf, distance))[:count]] = True
        return pieces, kept

    def _pilot(self, regulariser: Regulariser) -> Point:
        """Return a point near the optimum, by Newton's method on the loss with rounded kinks."""
        rounded = self.mean_loss.rounded(_PILOT_WIDTH * self.units.score)
        newton = Newton(rounded, rounded.evaluate(*self.point[:2]), self.units)
        with suppress(SolveError):  # it only chooses the rows to start with
            newton.solve(regulariser)
        return newton.point

    def _solve_on(
        self, columns: Array, groups: Array, regulariser: Regulariser, solver: Solver
    ) -> _Answer:
        """Solve with each group of rows merged into its mean, at unit scale."""
        mean_loss, units, unit = self.mean_loss, self.units, self.units.weights[columns]
        groups = np.unique(groups, return_inverse=True)[1]
        w = np.bincount(groups, mean_loss.w)
        merge = sparse.csr_array((mean_loss.w / w[groups], (groups, np.arange(len(groups)))))
        H = merge @ mean_loss.H.take(columns, axis=2).reshape(len(groups), -1)
        H, y = H.reshape(-1, len(columns)) * (unit / units.score), merge @ mean_loss.y / units.score

        x, level = cp.Variable(len(columns)), cp.Variable(y.shape[1])
        b = each_row(level, len(y)) if mean_loss.basis.size else cp.Constant(np.zeros(y.shape))
        loss, worth = units.convert(mean_loss.loss)
        amounts = regulariser.penalty / units.objective, regulariser.budget
        cost = regulariser.cost[columns] * unit
        terms = Terms(loss, H, y, w * worth / units.objective, x, *amounts, cost, b)
        # With a variable for the score, H enters once, and its multiplier is the dual answer.
        score = cp.Variable(y.shape)
        link = terms.score == score
        further = regulariser.further(units.spread(columns) @ x)
        problem = formulations.subject_to(terms.general(score), further)
        if isinstance(solver, PreciseClarabel):
            feasible = solver.run_checked(problem, x, [link])
        else:
            solver.run_scaled(problem, x, [link])
            feasible = False

        weights = units.spread(columns) @ np.maximum(np.asarray(x.value), 0)
        found = np.asarray(level.value) * units.score if mean_loss.basis.size else np.zeros(0)
        dual = (link.dual_value / w[:, None] * (units.objective / units.score))[groups]
        return _Answer(mean_loss.evaluate(weights, found, dual), dual, feasible, columns, groups)

    def _with_zeros(self, answer: _Answer, regulariser: Regulariser) -> Point:
        """Return the answer on the smallest support that its dual still certifies."""
        mean_loss, units, dense, columns = self.mean_loss, self.units, answer.point, answer.columns
        H, corner = flat(mean_loss.H)[:, columns], np.zeros_like(dense.weights)
        corner[columns] = to_corner(dense.weights[columns], H.T @ H, columns, regulariser, units)
        for kept in (np.arange(0), *supports(corner / units.weights)):
            weights, level = np.zeros_like(corner), dense.level
            weights[kept] = corner[kept]
            if regulariser.limit and not regulariser.conic:
                weights = regulariser.limit.enforce(weights)
            if not regulariser.admits(weights, units):
                if not len(kept):
                    continue
                try:
                    again = self._solve_on(kept, answer.groups, regulariser, PreciseClarabel())
                except (InfeasibleError, SolveError):
                    continue
                if not again.feasible:
                    continue
                weights, level = again.point[:2]
            point = mean_loss.evaluate(weights, level, answer.dual)
            rise = point.loss - dense.loss + regulariser.charge(weights - dense.weights)
            if rise <= (ZEROS_GAP if len(kept) else TOLERANCES[1]) * units.objective:
                return point
        if not answer.feasible:
            raise SolveError("Clarabel's answer breaks a constraint, measured on its own scale.")
        return dense
