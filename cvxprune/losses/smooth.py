"""The losses that Newton's method can minimise."""

from __future__ import annotations

from dataclasses import dataclass

import cvxpy as cp
import numpy as np
from scipy.special import xlogy

from cvxprune.losses.base import Loss, by_row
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
    odds /= by_row(odds)[:, None]
    return odds


class Squared(Loss):
    """``(y - s)²``, summed over outputs."""

    name = "squared"

    def value(self, target: Array, score: Array) -> Array:
        return by_row(np.square(target - score))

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
        return by_row(np.maximum(score, 0) - target * score + np.log1p(np.exp(-np.abs(score))))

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
        return by_row(self.curvature(target, score))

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
        return np.log(by_row(np.exp(shifted))) - np.einsum("nk,nk->n", target, shifted)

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
        return by_row(xlogy(target, target) - target * (score + 1) + _exp(score))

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
        return by_row(score - np.log(target) - 1 + target * _exp(-score))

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
        return by_row(terms - target**up / (down * up))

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
