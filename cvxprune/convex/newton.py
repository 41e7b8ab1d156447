"""Damped Newton steps on a working set of columns, until the gap certifies the answer."""

from __future__ import annotations

import numpy as np

from cvxprune.convex import conic
from cvxprune.convex.certificate import Certificate, certify
from cvxprune.convex.conic import Scale, Solver
from cvxprune.convex.errors import NotAttainedError, SolveError
from cvxprune.convex.goal import Goal
from cvxprune.convex.model import Model
from cvxprune.convex.rows import Point, Rows
from cvxprune.losses import Array

TOLERANCE = 1e-6  # the largest gap that is returned, as a share of the empty model's loss
_MAX_STEPS = 200
_ROUGH_STEPS = 12  # a solve that takes more may be held back by single precision
_SPARE_COLUMNS = 64  # beside those that want to enter, the working set takes the next in line


class Newton:
    """Solves one goal after another, each from the last one's answer and curvature."""

    def __init__(self, rows: Rows, point: Point, scale: Scale) -> None:
        self.rows, self.point, self.scale = rows, point, scale
        self.model: Model | None = None

    def solve(self, goal: Goal, aim: float = TOLERANCE) -> Certificate:
        """Move to the optimum, with exact zeros, and return its certificate.

        Past `TOLERANCE`, it goes on toward a gap of `aim` for as long as the gap falls quickly.
        """
        feasible = self._enter(goal)
        # Clarabel's steps cost more than fresh curvature does.
        reuse = len(goal.cost) > 0 and not (goal.conic or self.rows.quadratic)
        gap, stalls, escapes, pull = np.inf, 0, 0, None
        stale = self.model is None or not (reuse or self.rows.quadratic)
        for count in range(_MAX_STEPS):
            before = self.point
            if stale:
                self._remodel(goal, pull, rough=reuse and count < _ROUGH_STEPS)
            whole = self._step(goal, None, forced=not (feasible or count))
            found = certify(self.point, goal, self.scale)
            size = max(self.scale.objective, self.point.loss + goal.charge(self.point.weights))
            pull = found.pull
            settled = not self._misses(pull, self.point.weights > 0)
            stale = not settled or not (
                self.rows.quadratic or (reuse and whole and found.gap < gap / 4)
            )
            if reuse and not stale:
                self._model.learn(before, self.point, rescale=not count)
            enough = aim if reuse and found.gap < gap / 4 else TOLERANCE
            if settled and whole and found.gap <= enough * size:
                if not self._escaping(before, goal):
                    return found
                stale, escapes = True, escapes + 1
                if escapes > 3:
                    raise NotAttainedError(
                        f"The optimum is not attained: some rows are separable, so the "
                        f"{self.rows.loss.name} loss falls for ever as weights grow. "
                        "Give a positive penalty or a budget."
                    )
            stalls += settled and found.gap >= 0.9 * gap and self._fall(before, goal) < 1e-12 * size
            gap = found.gap
            if stalls > 3 and (count > _ROUGH_STEPS or not reuse):
                break
        if gap <= TOLERANCE * size:  # certified, though rounding keeps the steps from being whole
            return found
        raise SolveError(
            f"No certificate: after {count + 1} Newton steps with "
            f"{'Clarabel' if goal.conic else 'the active-set method'} the gap is {gap:.3g}, "
            f"and {TOLERANCE * size:.3g} is required."
        )

    def run(self, goal: Goal, solver: Solver) -> None:
        """Move as near to the optimum as this solver gets, taking every step with it."""
        feasible, pull = self._enter(goal), None
        for count in range(_MAX_STEPS):
            before = self.point
            self._remodel(goal, pull, for_cvxpy=True)
            self._step(goal, solver, forced=not (feasible or count))
            level = count > 0 and self._fall(before, goal) < 1e-8 * self.scale.objective
            pull = None if goal.conic else certify(self.point, goal, self.scale).pull
            if (level or self.rows.quadratic) and (pull is None or not self._misses(pull)):
                return

    def start_near(self, weights: Array, intercept: Array) -> None:
        """Move to a conic solver's answer, less the weights that are only its noise."""
        sizes = weights / self.scale.weights
        weights = np.where(sizes > 1e-7 * sizes.max(initial=1e-2), weights, 0)
        self.point, self.model = (
            self.rows.evaluate(weights, self.rows.level(weights, intercept)),
            None,
        )

    def _enter(self, goal: Goal) -> bool:
        """Make the point feasible if rescaling can, and return whether it is."""
        if goal.conic:
            return False
        if goal.limit:
            weights = goal.limit.enforce(self.point.weights)
            if weights is not self.point.weights:
                self.point = self.rows.evaluate(weights, self.point.level)
        return goal.total is None or bool(self.point.weights.any())

    @property
    def _model(self) -> Model:
        assert self.model
        return self.model

    def _fall(self, before: Point, goal: Goal) -> float:
        return before.loss - self.point.loss + goal.charge(before.weights - self.point.weights)

    def _misses(self, pull: Array, used: Array | bool = False) -> bool:
        """Whether a column outside the model is pulled harder than those in use are misplaced."""
        hardest = pull[self._model.outside].max(initial=0)
        return hardest > 1e-11 * self.scale.objective and hardest > 2 * np.abs(pull * used).max()

    def _remodel(
        self, goal: Goal, pull: Array | None, rough: bool = False, for_cvxpy: bool = False
    ) -> None:
        """Take the curvature here, on the columns in use and those most likely to be."""
        kept = (self.point.weights > 0) | goal.conic  # a user's constraint may need any column
        if self.model and (for_cvxpy or self.rows.quadratic):
            kept[self.model.columns] = True
        if not goal.conic:
            pull = certify(self.point, goal, self.scale).pull if pull is None else pull
            waiting, n_kept = (~kept).nonzero()[0], int(kept.sum())
            wanted = min(int((pull[waiting] > 0).sum()), max(n_kept, _SPARE_COLUMNS))
            wanted += max(_SPARE_COLUMNS, n_kept // 4)
            kept[waiting[np.argsort(-pull[waiting], kind="stable")[:wanted]]] = True
        n = int(kept.sum())
        if goal.conic or for_cvxpy:
            conic.require_conic_memory(f"A conic solve over {n:,} learners", n**2, self.rows)
        elif n > 0.7 * len(kept):
            kept[:] = True  # picking columns out of H would cost more than it saves
        norms = self.rows.norms[self.rows.norms > 0]
        rough = bool(
            rough and self.rows.blocks.n_rows * n**2 > 1e7 and (np.abs(np.log10(norms)) < 9).all()
        )
        self.model = Model(self.rows, self.point, kept.nonzero()[0], goal, self.scale, rough)

    def _step(self, goal: Goal, solver: Solver | None, forced: bool) -> bool:
        """Step toward the model's minimum, and return whether the whole step was taken."""
        point = self.point
        weights, level = self._model.minimise(point, goal, solver)
        self.point = self.rows.evaluate(weights, level)
        if forced or self.rows.quadratic:
            return True
        move, lift = weights - point.weights, level - point.level
        charge = goal.charge(move)
        slope = point.gradient @ move + point.level_gradient @ lift + charge
        slack, length = 1e-10 * self.scale.objective, 1.0
        while self.point.loss - point.loss > length * (1e-4 * slope - charge) + slack:
            length = length * min(length**0.5, 0.4)
            self.point = self.rows.evaluate(
                point.weights + length * move, point.level + length * lift
            )
        return length == 1

    def _escaping(self, before: Point, goal: Goal) -> bool:
        """Whether scores still move far although the loss has stopped falling."""
        if self.rows.quadratic or goal.bounded or not len(goal.cost):
            return False
        change = self.point.weights - before.weights
        if goal.penalty or goal.budget is not None:
            change = change * (goal.cost == 0)
        if self.rows.largest_move(change) < 0.3:
            return False
        if not goal.conic:
            return True
        far, scale = 1e3 * self.scale.reach(self.point.weights), self.scale
        lowest, _ = conic.lowest_tangent(-scale.objective / scale.weights, far, goal, scale)
        return -np.inf < lowest < -0.9 * far * scale.objective  # unless constraints stop them


def empty_model(rows: Rows) -> tuple[Point, Scale]:
    """Return the best model without learners, and the scale that it sets."""
    weights, level = np.zeros_like(rows.norms), np.zeros(rows.basis.shape[1])
    point = rows.evaluate(weights, level)
    floor = point.loss * (1e-20 if rows.quadratic else 1e-6)  # a constant target leaves only noise
    if len(level):
        bare = rows.restrict(np.arange(0))
        for _ in range(1 if rows.quadratic else 2):  # the second time at the scale of the answer
            start = bare.evaluate(weights[:0], level)
            newton = Newton(bare, start, Scale(start.loss + floor or 1.0, 1.0, weights[:0]))
            newton.solve(Goal(weights[:0]))
            level = newton.point.level
        point = rows.evaluate(weights, level)
    objective = point.loss + floor or 1.0
    score = objective**0.5 if rows.quadratic else 1.0
    norms = np.where(rows.norms > 0, rows.norms, rows.norms.max(initial=0) or score)
    return point, Scale(objective, score, score / norms)
