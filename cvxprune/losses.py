"""The losses, each defined once: value, derivatives and cvxpy expression."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import cvxpy as cp
import numpy as np
from scipy.special import xlogy

from cvxprune_adapters.tree import Array


def _exp(x: Array) -> Array:
    """Return exp(x), capped so that a zero target or row weight never meets an infinity."""
    return np.exp(np.minimum(x, 70.0 if x.dtype == np.float32 else 300.0))


def _sigmoid(x: Array) -> Array:
    return 1 / (1 + _exp(-x))  # several times faster than scipy.special.expit


def _below_largest(score: Array) -> Array:
    if score.strides[0] < score.strides[1]:  # stored by column
        return score - score.max(axis=1, keepdims=True)
    return score - np.take_along_axis(score, score.argmax(axis=1)[:, None], axis=1)


def _softmax(score: Array) -> Array:
    odds = np.exp(_below_largest(score))  # on short rows, argmax and einsum beat max and sum
    odds /= _by_row(odds)[:, None]
    return odds


def _by_row(terms: Array) -> Array:
    return terms[:, 0] if terms.shape[1] == 1 else np.einsum("nk->n", terms)


@dataclass(frozen=True)
class Loss:
    """A convex loss that is never negative.

    Targets and scores have shape (n_rows, n_outputs). Classification targets are probabilities,
    so they may be soft.

    Attributes
    ----------
    name : str
    smooth : bool
        Newton's method applies.
    """

    name: ClassVar[str]
    smooth: ClassVar[bool] = True
    domain: ClassVar[tuple[float, float]] = (-np.inf, np.inf)

    def check(self, target: Array) -> None:
        """Raise if a target lies outside the loss's domain."""
        low, high = self.domain
        if ((target < low) | (target > high)).any():
            needed = "probabilities" if high == 1 else "positive" if low else "non-negative"
            raise ValueError(f"The targets y of {self.name} loss must be {needed}.")

    def value(self, target: Array, score: Array) -> Array:
        """Return each row's loss."""
        raise NotImplementedError

    def gradient(self, target: Array, score: Array) -> Array:
        """Return the derivative in each score."""
        raise NotImplementedError

    def curvature(self, target: Array, score: Array) -> Array:
        """Return the second derivative in each score."""
        raise NotImplementedError

    def coupling(self, score: Array) -> Array | None:
        """Return u if a row's Hessian is ``diag(curvature + u**2) - outer(u, u)``, else None."""
        return None

    def mean(self, score: Array) -> Array:
        """Return the target for which this score is the best."""
        return score

    def expression(self, target: Array, score: cp.Expression) -> cp.Expression:
        """Return each row's loss as a cvxpy expression."""
        raise NotImplementedError


class Squared(Loss):
    """``(y - s)²``, summed over outputs."""

    name = "squared"

    def value(self, target: Array, score: Array) -> Array:
        return _by_row(np.square(target - score))

    def gradient(self, target: Array, score: Array) -> Array:
        return 2 * (score - target)

    def curvature(self, target: Array, score: Array) -> Array:
        return np.full_like(score, 2)

    def expression(self, target: Array, score: cp.Expression) -> cp.Expression:
        return cp.sum(cp.square(target - score), axis=1)


class Logistic(Loss):
    """``log(1 + exp(s)) - p s``, summed over outputs."""

    name = "logistic"
    domain = (0, 1)

    def value(self, target: Array, score: Array) -> Array:
        return _by_row(np.maximum(score, 0) - target * score + np.log1p(np.exp(-np.abs(score))))

    def gradient(self, target: Array, score: Array) -> Array:
        return _sigmoid(score) - target

    def curvature(self, target: Array, score: Array) -> Array:
        odds = np.exp(-np.abs(score))
        return odds / np.square(1 + odds)

    def mean(self, score: Array) -> Array:
        return _sigmoid(score)

    def expression(self, target: Array, score: cp.Expression) -> cp.Expression:
        return cp.sum(cp.logistic(score) - cp.multiply(target, score), axis=1)


class Exponential(Loss):
    """``p exp(-s) + (1 - p) exp(s)``; with several outputs, SAMME's ``Σ p_k exp(-s_k)``."""

    name = "exponential"
    domain = (0, 1)

    def value(self, target: Array, score: Array) -> Array:
        return _by_row(self.curvature(target, score))

    def gradient(self, target: Array, score: Array) -> Array:
        falling = target * _exp(-score)
        return -falling if score.shape[1] > 1 else (1 - target) * _exp(score) - falling

    def curvature(self, target: Array, score: Array) -> Array:
        falling = target * _exp(-score)
        return falling if score.shape[1] > 1 else (1 - target) * _exp(score) + falling

    def mean(self, score: Array) -> Array:
        return _softmax(score) if score.shape[1] > 1 else _sigmoid(2 * score)

    def expression(self, target: Array, score: cp.Expression) -> cp.Expression:
        if target.shape[1] == 1:
            if np.isin(target, (0, 1)).all():
                return cp.exp(-cp.multiply(2 * target - 1, score))[:, 0]
            target, score = np.hstack([target, 1 - target]), cp.hstack([score, -score])
        exponent = cp.multiply(-np.sign(target), score)  # an absent class adds no unbounded cone
        return cp.sum(cp.multiply(target, cp.exp(exponent)), axis=1)


class Softmax(Loss):
    """``log Σ exp(s_k) - Σ p_k s_k``."""

    name = "softmax"
    domain = (0, 1)

    def check(self, target: Array) -> None:
        super().check(target)
        if target.shape[1] < 2 or not np.allclose(target.sum(axis=1), 1, atol=1e-5):
            raise ValueError(
                "Softmax loss needs an output for each class, and targets that sum to 1."
            )

    def value(self, target: Array, score: Array) -> Array:
        shifted = _below_largest(score)
        return np.log(_by_row(np.exp(shifted))) - np.einsum("nk,nk->n", target, shifted)

    def gradient(self, target: Array, score: Array) -> Array:
        return self.mean(score) - target

    def curvature(self, target: Array, score: Array) -> Array:
        probability = self.mean(score)
        return probability * (1 - probability)

    def coupling(self, score: Array) -> Array:
        return self.mean(score)

    def mean(self, score: Array) -> Array:
        return _softmax(score)

    def expression(self, target: Array, score: cp.Expression) -> cp.Expression:
        return cp.log_sum_exp(score, axis=1) - cp.sum(cp.multiply(target, score), axis=1)


class Poisson(Loss):
    """Half the Poisson deviance of the mean ``exp(s)``."""

    name = "poisson"
    domain = (0, np.inf)

    def value(self, target: Array, score: Array) -> Array:
        return _by_row(xlogy(target, target) - target * (score + 1) + _exp(score))

    def gradient(self, target: Array, score: Array) -> Array:
        return _exp(score) - target

    def curvature(self, target: Array, score: Array) -> Array:
        return _exp(score)

    def mean(self, score: Array) -> Array:
        return _exp(score)

    def expression(self, target: Array, score: cp.Expression) -> cp.Expression:
        terms = xlogy(target, target) - cp.multiply(target, score + 1) + cp.exp(score)
        return cp.sum(terms, axis=1)


class Gamma(Loss):
    """Half the gamma deviance of the mean ``exp(s)``."""

    name = "gamma"
    domain = (1e-300, np.inf)

    def value(self, target: Array, score: Array) -> Array:
        return _by_row(score - np.log(target) - 1 + target * _exp(-score))

    def gradient(self, target: Array, score: Array) -> Array:
        return 1 - target * _exp(-score)

    def curvature(self, target: Array, score: Array) -> Array:
        return target * _exp(-score)

    def mean(self, score: Array) -> Array:
        return _exp(score)

    def expression(self, target: Array, score: cp.Expression) -> cp.Expression:
        excess = score - np.log(target)
        return cp.sum(excess - 1 + cp.exp(-excess), axis=1)


@dataclass(frozen=True)
class Tweedie(Loss):
    """Half the Tweedie deviance of the mean ``exp(s)``, for a power between 1 and 2."""

    name = "tweedie"
    domain = (0, np.inf)
    power: float = 1.5

    def __post_init__(self) -> None:
        if not 1 < self.power < 2:
            raise ValueError(f"Tweedie's power must lie between 1 and 2, not {self.power}.")

    def value(self, target: Array, score: Array) -> Array:
        down, up = self.power - 1, 2 - self.power
        terms = target * _exp(-down * score) / down + _exp(up * score) / up
        return _by_row(terms - target**up / (down * up))

    def gradient(self, target: Array, score: Array) -> Array:
        return _exp((2 - self.power) * score) - target * _exp((1 - self.power) * score)

    def curvature(self, target: Array, score: Array) -> Array:
        down, up = self.power - 1, 2 - self.power
        return up * _exp(up * score) + down * target * _exp(-down * score)

    def mean(self, score: Array) -> Array:
        return _exp(score)

    def expression(self, target: Array, score: cp.Expression) -> cp.Expression:
        down, up = self.power - 1, 2 - self.power
        terms = cp.multiply(target / down, cp.exp(-down * score)) + cp.exp(up * score) / up
        return cp.sum(terms - target**up / (down * up), axis=1)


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
        return _by_row(np.abs(target - score))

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
        return _by_row(inner * (distance - inner / 2))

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
        return _by_row(self.gradient(target, score) * (score - target))

    def expression(self, target: Array, score: cp.Expression) -> cp.Expression:
        low = np.broadcast_to(self.gradient_range[0], target.shape)
        return cp.sum(cp.pos(score - target) + cp.multiply(low, score - target), axis=1)


LOSSES: dict[str, Any] = {
    loss.name: loss
    for loss in (*Loss.__subclasses__(), *PiecewiseLoss.__subclasses__())
    if loss is not PiecewiseLoss
}


def get_loss(name_or_loss: str | Loss, parameter: float | Sequence[float] | None = None) -> Loss:
    """Return the loss of this name.

    Parameters
    ----------
    name_or_loss : str or Loss
    parameter : float or sequence of float, optional
        Tweedie's power, Huber's width, or the quantile: one, or one for each output. Other losses
        have none.
    """
    if isinstance(name_or_loss, Loss):
        return name_or_loss
    if name_or_loss not in LOSSES:
        raise ValueError(f"Unknown loss {name_or_loss!r}; choose from {', '.join(LOSSES)}.")
    loss = LOSSES[name_or_loss]
    if parameter is None:
        return loss()
    values = np.asarray(parameter, float)
    if loss is Quantile and values.ndim:
        return Quantile(tuple(values.tolist()))
    if loss is Tweedie and values.item() in (1, 2):
        return Poisson() if values.item() == 1 else Gamma()
    return loss(values.item())
