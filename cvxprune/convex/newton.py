"""Damped Newton steps on a working set of columns, until the gap certifies the answer."""

from __future__ import annotations

import numpy as np

from cvxprune.convex.certificate import (
    TOLERANCE,
    Certificate,
    certify,
    lowest_tangent,
    required_gap,
)
from cvxprune.convex.conic import PreciseClarabel, Solver, require_conic_memory
from cvxprune.convex.errors import NotAttainedError, SolveError
from cvxprune.convex.fitter import Fitter
from cvxprune.convex.line_search import backtrack
from cvxprune.convex.mean_loss import MeanLoss, Point
from cvxprune.convex.quadratic_model import QuadraticModel
from cvxprune.convex.regulariser import Regulariser
from cvxprune.convex.units import Units
from cvxprune_adapters.tree import Array

_MAX_STEPS = 200
_ROUGH_STEPS = 12  # a solve that takes more may be held back by single precision
_SPARE_COLUMNS = 64  # beside those that want to enter, the working set takes the next in line
_LONGEST = 100  # in units of the score: exp(100) is far beyond any step that could be accepted
# An interior-point solve costs some twenty factorisations of the working set, and the polish one.
_HAND_OVER_COLUMNS = 400
_HAND_OVER_FALL = 1e-2  # from here Newton's method converges in two or three steps


class Newton(Fitter):
    """The fitter of smooth losses. It keeps the Hessian from one solve to the next."""

    model: QuadraticModel | None = None

    def move_to(self, point: Point) -> None:
        self.point, self.model = point, None

    def solve(self, regulariser: Regulariser, aim: float = TOLERANCE) -> Certificate:
        feasible, self.called_clarabel = self._enter(regulariser), False
        # Clarabel's steps cost more than a fresh Hessian does.
        reuse = len(regulariser.cost) > 0 and not (regulariser.conic or self.mean_loss.quadratic)
        gap, stalls, escapes, pull = np.inf, 0, 0, None
        stale = self.model is None or not (reuse or self.mean_loss.quadratic)
        for count in range(_MAX_STEPS):
            before = self.point
            if stale:
                columns = self._working_set(regulariser, self.point.weights > 0, pull)
                self._remodel(regulariser, columns, rough=reuse and count < _ROUGH_STEPS)
            whole = self._step(regulariser, None, forced=not (feasible or count))
            found = certify(self.point, regulariser, self.units)
            size = required_gap(self.point, regulariser, self.units) / TOLERANCE
            pull = found.pull
            settled = not self._misses(pull, self.point.weights > 0)
            stale = not settled or not (
                self.mean_loss.quadratic or (reuse and whole and found.gap < gap / 4)
            )
            if reuse and not stale:
                self._model.learn(before, self.point, rescale=not count)
            enough = aim if reuse and found.gap < gap / 4 else TOLERANCE
            if settled and whole and found.gap <= enough * size:
                if not self._escaping(before, regulariser):
                    return found
                stale, escapes = True, escapes + 1
                if escapes > 3:
                    raise NotAttainedError(
                        f"The optimum is not attained: some rows are separable, so the "
                        f"{self.mean_loss.loss.name} loss falls for ever as weights grow. "
                        "Give a positive penalty or a budget."
                    )
            stalls += (
                settled
                and found.gap >= 0.9 * gap
                and self._fall(before, regulariser) < 1e-12 * size
            )
            gap = found.gap
            if stalls > 3 and (count > _ROUGH_STEPS or not reuse):
                break
        if gap <= TOLERANCE * size:  # certified, though rounding keeps the steps from being whole
            return found
        raise SolveError(
            f"No certificate: after {count + 1} Newton steps with "
            f"{'Clarabel' if regulariser.conic else 'the active-set method'} the gap is {gap:.3g}, "
            f"and {TOLERANCE * size:.3g} is required."
        )

    def run(self, regulariser: Regulariser, solver: Solver, hand_over: bool = False) -> None:
        feasible, pull = self._enter(regulariser), None
        quadratic = self.mean_loss.quadratic
        enough = (_HAND_OVER_FALL if hand_over else 1e-8) * self.units.objective
        for count in range(_MAX_STEPS):
            before, columns = self.point, self._working_set(regulariser, self._in_use(), pull)
            if hand_over and count and len(columns) > _HAND_OVER_COLUMNS:
                return
            self._remodel(regulariser, columns, for_cvxpy=True)
            self._step(regulariser, solver, forced=not (feasible or count))
            level = count > 0 and self._fall(before, regulariser) < enough
            pull = None if regulariser.conic else certify(self.point, regulariser, self.units).pull
            settled = pull is None or not self._misses(pull, self._in_use() & (not quadratic))
            if (level or quadratic) and (settled or (hand_over and not quadratic)):
                return
        raise SolveError(f"{solver.name} has not converged in {_MAX_STEPS} Newton steps.")

    def _in_use(self) -> Array:
        """Return the columns whose weight is more than a solver's noise."""
        return self.denoised(self.point.weights) > 0

    def _enter(self, regulariser: Regulariser) -> bool:
        """Make the point feasible if rescaling can, and return whether it is."""
        if regulariser.conic:
            return False
        if regulariser.limit:
            weights = regulariser.limit.enforce(self.point.weights)
            if weights is not self.point.weights:
                self.point = self.mean_loss.evaluate(weights, self.point.level)
        return regulariser.total is None or bool(self.point.weights.any())

    @property
    def _model(self) -> QuadraticModel:
        assert self.model
        return self.model

    def _fall(self, before: Point, regulariser: Regulariser) -> float:
        return (
            before.loss - self.point.loss + regulariser.charge(before.weights - self.point.weights)
        )

    def _misses(self, pull: Array, used: Array) -> bool:
        """Whether a column outside the model is pulled harder than those in use are misplaced."""
        hardest = pull[self._model.outside].max(initial=0)
        return hardest > 1e-11 * self.units.objective and hardest > 2 * np.abs(pull * used).max()

    def _working_set(self, regulariser: Regulariser, used: Array, pull: Array | None) -> Array:
        """Return the columns in use and those most likely to be."""
        if regulariser.conic:  # a user's constraint may need any column
            return np.arange(len(regulariser.cost))
        kept = used.copy()
        if self.model and self.mean_loss.quadratic:
            kept[self.model.columns] = True
        pull = certify(self.point, regulariser, self.units).pull if pull is None else pull
        return self.widened(kept, pull, _SPARE_COLUMNS)

    def _remodel(
        self, regulariser: Regulariser, columns: Array, rough: bool = False, for_cvxpy: bool = False
    ) -> None:
        """Take the Hessian here."""
        mean_loss, n = self.mean_loss, len(columns)
        if regulariser.conic or for_cvxpy:
            require_conic_memory(f"A conic solve over {n:,} learners", n**2, mean_loss.memory_limit)
        elif n > 0.7 * len(regulariser.cost):
            columns = np.arange(len(regulariser.cost))  # picking them out of H would cost more
        norms = mean_loss.norms[mean_loss.norms > 0]
        rough = bool(
            rough and mean_loss.blocks.n_rows * n**2 > 1e7 and (np.abs(np.log10(norms)) < 9).all()
        )
        self.model = QuadraticModel(mean_loss, self.point, columns, regulariser, self.units, rough)

    def _minimum(self, regulariser: Regulariser, solver: Solver | None) -> tuple[Array, Array]:
        if solver or not regulariser.conic:
            return self._model.minimise(self.point, regulariser, solver)
        weights, level = self._model.minimise(self.point, regulariser.relaxed, None)
        if regulariser.admits(weights, self.units):
            return weights, level
        self.called_clarabel = True
        return self._model.minimise(self.point, regulariser, PreciseClarabel())

    def _step(self, regulariser: Regulariser, solver: Solver | None, forced: bool) -> bool:
        """Step toward the model's minimum, and return whether the whole step was taken."""
        point, units = self.point, self.units
        weights, level = self._minimum(regulariser, solver)
        self.point = self.mean_loss.evaluate(weights, level)
        if forced or self.mean_loss.quadratic:
            return True
        move, lift = weights - point.weights, level - point.level
        charge = regulariser.charge(move)
        derivative = point.gradient @ move + point.level_gradient @ lift + charge
        # Near the optimum the fall is lost in rounding, and only a whole step gives exact zeros.
        if self._fall(point, regulariser) + 1e-10 * units.objective >= -1e-4 * derivative:
            return True
        distance = np.abs(move) @ (1 / units.weights) + np.abs(lift).sum() / units.score
        length = min(0.5, _LONGEST / distance)

        def trial(share: float) -> tuple[float, Point]:
            part = share * length
            found = self.mean_loss.evaluate(point.weights + part * move, point.level + part * lift)
            return found.loss + part * charge, found

        reached = backtrack(trial, point.loss, length * derivative)
        self.point = reached[1] if reached else point
        return False

    def _escaping(self, before: Point, regulariser: Regulariser) -> bool:
        """Whether scores still move far although the loss has stopped falling."""
        if self.mean_loss.quadratic or regulariser.bounded or not len(regulariser.cost):
            return False
        change = self.point.weights - before.weights
        if regulariser.penalty or regulariser.budget is not None:
            change = change * (regulariser.cost == 0)
        if self.mean_loss.largest_move(change) < 0.3:
            return False
        if not regulariser.conic:
            return True
        far, units = 1e3 * self.units.reach(self.point.weights), self.units
        lowest, _ = lowest_tangent(-units.objective / units.weights, far, regulariser, units)
        return -np.inf < lowest < -0.9 * far * units.objective  # unless constraints stop them


def empty_model(mean_loss: MeanLoss) -> tuple[Point, Units]:
    """Return the best model without learners, and the units that it sets."""
    weights, level = np.zeros_like(mean_loss.norms), np.zeros(mean_loss.basis.shape[1])
    point, quadratic = mean_loss.evaluate(weights, level), mean_loss.quadratic
    floor = point.loss * (1e-20 if quadratic else 1e-6)  # a constant target leaves only noise
    if len(level):
        bare = mean_loss.restrict(np.arange(0))
        for _ in range(1 if quadratic else 2):  # the second time at the scale of the answer
            start = bare.evaluate(weights[:0], level)
            newton = Newton(bare, start, Units(start.loss + floor or 1.0, 1.0, weights[:0]))
            newton.solve(Regulariser(weights[:0]))
            level = newton.point.level
        point = mean_loss.evaluate(weights, level)
    objective = point.loss + floor or 1.0
    return point, Units.of(objective, objective**0.5 if quadratic else 1.0, mean_loss.norms)
