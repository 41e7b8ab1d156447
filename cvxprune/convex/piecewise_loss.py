"""Absolute, Huber or quantile loss as a function of the weights, with the rows in memory."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import Self

import numpy as np

from cvxprune.convex.conic import require_conic_memory
from cvxprune.convex.inputs import Block
from cvxprune.convex.mean_loss import MeanLoss, Point
from cvxprune.convex.moments import Moments, flat
from cvxprune.convex.units import Units
from cvxprune.data.blocks import Blocks
from cvxprune.losses import PiecewiseLoss
from cvxprune_adapters.tree import Array

_ROW_ENTRIES = 10  # a row's own variables and inequalities take as much memory as this many of H
_TAIL_CURVATURE = 1e-2  # of the secant's: it keeps the Hessian invertible, and changes no optimum


@dataclass(frozen=True)
class _Rounded(PiecewiseLoss):
    """A loss whose kink is replaced by a parabola: its Moreau envelope."""

    name = "rounded"
    sharp: PiecewiseLoss
    radius: float

    @property
    def gradient_range(self) -> tuple[float | Array, float | Array]:
        return self.sharp.gradient_range

    def conjugate(self, gradient: Array) -> Array:
        return self.radius * np.square(gradient) / 2

    def gradient(self, target: Array, score: Array) -> Array:
        return np.clip((score - target) / self.radius, *self.gradient_range)

    def value(self, target: Array, score: Array) -> Array:
        gradient = self.gradient(target, score)
        return (gradient * (score - target) - self.conjugate(gradient)).sum(axis=1)


class PiecewiseMeanLoss(MeanLoss):
    """The mean loss of ``H @ weights + basis @ level`` against y, both of which are centred."""

    loss: PiecewiseLoss

    def __init__(
        self,
        blocks: Blocks[Block],
        loss: PiecewiseLoss,
        moments: Moments,
        intercept: bool,
        limit: float,
    ) -> None:
        super().__init__(blocks, loss, moments, intercept, limit)
        n_outputs, n_learners = self.centre.shape
        # The reduced problem is usually far smaller, but it can grow to hold every row.
        what = f"{loss.name.title()} loss on {blocks.n_rows:,} rows and {n_learners:,} learners"
        require_conic_memory(what, blocks.n_rows * n_outputs * (n_learners + _ROW_ENTRIES), limit)
        H, target, self.w, offset = self.collect()
        self._origin = moments.residual_mean
        self.H, self.y = H - self.centre, target - offset - self._origin

    def score(self, weights: Array, level: Array) -> Array:
        """Return the scores, which are centred as y is."""
        return (flat(self.H) @ weights).reshape(self.y.shape) + self.basis @ level

    def evaluate(self, weights: Array, level: Array, dual: Array | None = None) -> Point:
        """Return the loss, and the plane below it that a subgradient or `dual` gives.

        `dual` has a gradient for each score. Any within the loss's range gives a true lower bound,
        by Fenchel's inequality, so nothing about the solver that found it is trusted.
        """
        score = self.score(weights, level)
        dual = self.loss.gradient(self.y, score) if dual is None else dual
        dual = np.clip(dual, *self.loss.gradient_range)
        loss = float(self.w @ self.loss.value(self.y, score))
        plane = float(np.sum(self.w @ (dual * (score - self.y) - self.loss.conjugate(dual))))
        gradient = (self.w[:, None] * dual).ravel() @ flat(self.H)
        return Point(weights, level, loss, gradient, self.w @ dual @ self.basis, loss - plane)

    def hessian(self, point: Point, columns: Array, rough: bool = False) -> Array:
        """Return the Hessian of a loss that is a parabola between its tails."""
        score, (low, high) = self.score(*point[:2]), self.loss.gradient_range
        gradient, parabola = self.loss.gradient(self.y, score), 2 * self.loss.conjugate(np.ones(1))
        between = (low < gradient) & (gradient < high)
        curvature = np.where(between, 1 / parabola, _TAIL_CURVATURE * gradient / (score - self.y))
        basis = np.broadcast_to(self.basis, (len(score), *self.basis.shape))
        Z = np.concatenate([self.H.take(columns, axis=2), basis], axis=2)
        Z = flat(Z * np.sqrt(curvature * self.w[:, None])[:, :, None])
        return Z.T @ Z

    def largest_move(self, change: Array) -> float:
        return 0.0  # these losses rise on both sides of a target, so no score escapes

    def rounded(self, width: float) -> Self:
        """Return the mean loss with a parabola this wide between its tails."""
        low, high = self.loss.gradient_range
        other = copy.copy(self)
        other.loss = _Rounded(self.loss, width / float(np.max(high - low)))
        return other

    def intercept(self, weights: Array, level: Array) -> Array:
        return super().intercept(weights, level) + self._origin

    def level(self, weights: Array, intercept: Array) -> Array:
        return super().level(weights, intercept - self._origin)

    def restrict(self, columns: Array) -> Self:
        part = super().restrict(columns)
        part.H = self.H.take(columns, axis=2)
        return part

    def empty_model(self) -> tuple[Point, Units]:
        """Return the best model without learners, and the units that it sets."""
        level, dual = self._best_level() if self.basis.size else (np.zeros(0), None)
        point = self.evaluate(np.zeros_like(self.norms), level, dual)
        score = float(np.mean(self.w @ np.abs(self.y - self.basis @ level)))
        return point, Units.of(point.loss or 1.0, score or 1.0, self.norms)

    def _best_level(self) -> tuple[Array, Array]:
        """Bisect for each output's level, and return it with gradients whose mean is zero."""

        def gradient(level: Array) -> Array:
            return self.loss.gradient(self.y, np.broadcast_to(level, self.y.shape))

        span = np.abs(self.y).max(axis=0)
        low, high = -2 * span, 2 * span
        while (high - low > 2**-50 * span).any():
            middle = (low + high) / 2
            rising = self.w @ gradient(middle) > 0
            low, high = np.where(rising, low, middle), np.where(rising, middle, high)
        below, above = gradient(low), gradient(high)
        jump = self.w @ (above - below)
        share = -(self.w @ below) / np.where(jump > 0, jump, 1)
        return low, below + share * (above - below)
