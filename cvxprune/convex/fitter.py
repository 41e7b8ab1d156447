"""What the fitters of smooth and of piecewise losses have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from cvxprune.convex.certificate import TOLERANCE, Certificate
from cvxprune.convex.conic import Solver
from cvxprune.convex.mean_loss import MeanLoss, Point
from cvxprune.convex.regulariser import Regulariser
from cvxprune.convex.units import Units
from cvxprune_adapters.tree import Array


class Fitter(ABC):
    """Solves for one regulariser after another, each time from the last answer.

    Attributes
    ----------
    point : Point
        The last answer.
    called_clarabel : bool
        Whether the last `solve` needed Clarabel.
    """

    def __init__(self, mean_loss: MeanLoss, point: Point, units: Units) -> None:
        self.mean_loss, self.point, self.units = mean_loss, point, units
        self.called_clarabel = False

    @abstractmethod
    def run(self, regulariser: Regulariser, solver: Solver, hand_over: bool = False) -> None:
        """Move as near to the optimum as this solver gets on the reduced problem.

        With `hand_over`, stop where `solve` would finish much sooner.
        """

    @abstractmethod
    def solve(self, regulariser: Regulariser, aim: float = TOLERANCE) -> Certificate:
        """Move to the optimum, with exact zeros, and return its certificate; or raise.

        Past `TOLERANCE`, it may go on toward a gap of `aim` for as long as that comes cheaply.
        """

    def move_to(self, point: Point) -> None:
        """Start afresh from this point."""
        self.point = point

    def move_near(self, weights: Array, intercept: Array) -> None:
        """Start afresh from a solver's answer."""
        weights = self.denoised(weights)
        self.move_to(self.mean_loss.evaluate(weights, self.mean_loss.level(weights, intercept)))

    def denoised(self, weights: Array) -> Array:
        """Return a solver's weights without those that its default tolerance, 1e-8, explains."""
        sizes = weights / self.units.weights
        return np.where(sizes > 1e-7 * sizes.max(initial=1e-2), weights, 0)

    @staticmethod
    def widened(kept: Array, pull: Array, spare: int) -> Array:
        """Return the kept columns, at most as many again that want to enter, and some to spare."""
        waiting, n_kept = (~kept).nonzero()[0], int(kept.sum())
        wanted = min(int((pull[waiting] > 0).sum()), max(n_kept, spare)) + max(spare, n_kept // 4)
        entering = waiting[np.argsort(-pull[waiting], kind="stable")[:wanted]]
        return np.union1d(kept.nonzero()[0], entering)
