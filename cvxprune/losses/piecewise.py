"""The losses that are linear in both tails."""

from __future__ import annotations

from dataclasses import dataclass

import cvxpy as cp
import numpy as np

from cvxprune.losses.base import Loss, by_row
from cvxprune_adapters.tree import Array


class PiecewiseLoss(Loss):
    """A loss of the residual alone that is linear in both tails, so Newton's method fails.

    At a kink, `gradient` is one of the subgradients.
    """

    smooth = False

    @property
    def gradient_range(self) -> tuple[float | Array, float | Array]:
        """The gradient far below the target, and far above it."""
        raise NotImplementedError

    def conjugate(self, gradient: Array) -> Array:
        """Return how far ``gradient * (s - y)`` can exceed the loss, within `gradient_range`."""
        return np.zeros_like(gradient)

    def gradient(self, target: Array, score: Array) -> Array:
        low, high = self.gradient_range
        chosen = (score < target) * low + (score > target) * high
        return chosen.astype(np.result_type(score, np.float32))


class Absolute(PiecewiseLoss):
    """``|y - s|``."""

    name = "absolute"

    @property
    def gradient_range(self) -> tuple[float, float]:
        return -1.0, 1.0

    def value(self, target: Array, score: Array) -> Array:
        return by_row(np.abs(target - score))

    def expression(self, target: Array, score: cp.Expression) -> cp.Expression:
        return cp.sum(cp.abs(target - score), axis=1)


@dataclass(frozen=True)
class Huber(PiecewiseLoss):
    """``(y - s)² / 2`` within `width` of the target, and linear beyond."""

    name = "huber"
    width: float = 1.0

    def __post_init__(self) -> None:
        if not self.width > 0:
            raise ValueError(f"Huber's width must be positive, not {self.width}.")

    @property
    def gradient_range(self) -> tuple[float, float]:
        return -self.width, self.width

    def conjugate(self, gradient: Array) -> Array:
        return np.square(gradient) / 2

    def value(self, target: Array, score: Array) -> Array:
        distance = np.abs(target - score)
        inner = np.minimum(distance, self.width)
        return by_row(inner * (distance - inner / 2))

    def gradient(self, target: Array, score: Array) -> Array:
        return np.clip(score - target, -self.width, self.width)

    def expression(self, target: Array, score: cp.Expression) -> cp.Expression:
        return cp.sum(cp.huber(target - score, self.width), axis=1) / 2


@dataclass(frozen=True)
class Quantile(PiecewiseLoss):
    """The pinball loss, least at the quantile `level`; a tuple has a level for each output."""

    name = "quantile"
    level: float | tuple[float, ...] = 0.5

    def __post_init__(self) -> None:
        levels = np.ravel(self.level)
        if not (len(levels) and ((levels > 0) & (levels < 1)).all()):
            raise ValueError(f"A quantile must lie between 0 and 1, not {self.level}.")

    def check(self, target: Array) -> None:
        if np.size(self.level) not in (1, target.shape[1]):
            raise ValueError(
                f"The quantiles {self.level} need an output each; there are {target.shape[1]}."
            )

    @property
    def gradient_range(self) -> tuple[float | Array, float | Array]:
        level = np.array(self.level) if np.ndim(self.level) else np.ravel(self.level).item()
        return -level, 1 - level

    def value(self, target: Array, score: Array) -> Array:
        return by_row(self.gradient(target, score) * (score - target))

    def expression(self, target: Array, score: cp.Expression) -> cp.Expression:
        low = np.broadcast_to(self.gradient_range[0], target.shape)
        return cp.sum(cp.pos(score - target) + cp.multiply(low, score - target), axis=1)
