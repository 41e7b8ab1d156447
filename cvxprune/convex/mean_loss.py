"""The loss as a function of the weights, computed by passes over blocks of rows."""

from __future__ import annotations

import copy
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import helmert

from cvxprune.convex.errors import require_memory
from cvxprune.convex.inputs import Block
from cvxprune.convex.moments import Moments, flat
from cvxprune.data.blocks import Blocks
from cvxprune.losses import Loss
from cvxprune.threads import no_false_alarms
from cvxprune_adapters.tree import Array

GRAM_BYTES = 32  # for each entry of a Gram matrix, counting its partial sums and its factor


class Point(NamedTuple):
    """Weights and level, with the mean loss there and its gradient in each.

    The gradients define a plane that lies below the loss everywhere, and here by `slack`. That is
    zero for a tangent; for a piecewise loss, a solver's dual answer gives a more useful plane.
    """

    weights: Array
    level: Array
    loss: float
    gradient: Array
    level_gradient: Array
    slack: float = 0.0


class MeanLoss:
    """The mean loss of ``offset + (H - centre) @ weights + basis @ level``.

    The level is the intercept of centred columns, which keeps it nearly independent of the weights.

    Attributes
    ----------
    basis : ndarray of shape (n_outputs, n_levels)
        The directions in which the intercept may move; none if there is no intercept.
    centre : ndarray of shape (n_outputs, n_learners)
        The columns' means, or zero if there is no intercept.
    norms : ndarray of shape (n_learners,)
        The root mean square of each centred column.
    """

    quadratic = False

    def __init__(
        self, blocks: Blocks[Block], loss: Loss, moments: Moments, intercept: bool, limit: float
    ) -> None:
        self.blocks, self.loss, self.memory_limit = blocks, loss, limit
        self.mass, self.centre, self.norms = moments.mass, moments.centre, np.sqrt(moments.squares)
        n_outputs = len(self.centre)
        self.basis = np.eye(n_outputs)[:, : n_outputs if intercept else 0]
        if intercept and n_outputs > 1 and loss.name in ("softmax", "exponential"):
            self.basis = helmert(n_outputs).T  # class scores matter only relative to each other
            self.norms = np.hypot(self.norms, self.centre.sum(axis=0) / n_outputs**0.5)
            self.centre = self.centre - self.centre.mean(axis=0)

    def evaluate(self, weights: Array, level: Array) -> Point:
        """Return the loss and its gradient, from one pass."""
        sums = self.blocks.sum(
            partial(_gradient, self.loss, weights, self.intercept(weights, level))
        )
        loss, gradient, by_output = (part / self.mass for part in sums)
        gradient = np.where(self.norms > 0, gradient - by_output @ self.centre, 0)
        return Point(weights, level, float(loss), gradient, by_output @ self.basis)

    def hessian(self, point: Point, columns: Array, rough: bool = False) -> Array:
        """Return the second derivatives in these columns' weights and then the level.

        If `rough`, each block's share is computed in single precision.
        """
        self.require_gram(len(columns))
        place = point.weights[columns], point.level, columns, self.centre[:, columns], self.basis
        dtype = np.float32 if rough else np.float64
        return self.blocks.sum(partial(_hessian, self.loss, *place, self.mass, dtype))

    def intercept(self, weights: Array, level: Array) -> Array:
        """Return the intercept of the uncentred columns."""
        return self.basis @ level - self.centre @ weights

    def level(self, weights: Array, intercept: Array) -> Array:
        """Return the level that amounts to this intercept."""
        return (intercept + self.centre @ weights) @ self.basis

    def largest_move(self, change: Array) -> float:
        """Return how far this change of weights moves any score that has a hard target."""
        return max(self.blocks.collect(partial(_largest_move, change)))

    def restrict(self, columns: Array) -> Self:
        """Return the same loss as a function of these columns alone."""
        part = copy.copy(self)
        part.centre, part.norms = self.centre[:, columns], self.norms[columns]
        part.blocks = self.blocks.map(partial(_keep, columns))
        if not self.quadratic and 8 * self.blocks.n_rows * part.centre.size < self.memory_limit / 8:
            part.blocks = part.blocks.persist()
        return part

    def collect(self) -> tuple[Array, ...]:
        """Return H, the targets, weights that sum to one and offsets, of the rows that count."""
        H, target, w, offset = map(np.concatenate, zip(*self.blocks.collect(_counted), strict=True))
        return H, target, w / self.mass, offset

    def require_gram(self, size: int) -> None:
        """Refuse a Gram matrix that would not fit."""
        what = f"The Gram matrix of {size:,} learners"
        require_memory(what, GRAM_BYTES * size**2, self.memory_limit)


def _score(H: Array, weights: Array, shift: Array, shape: tuple[int, ...]) -> Array:
    return (H @ weights if weights.any() else np.zeros(len(H))).reshape(shape) + shift


def _gradient(loss: Loss, weights: Array, intercept: Array, block: Block) -> tuple[Array, ...]:
    H, target, weight, offset = flat(block[0]), block[1].astype(float, copy=False), *block[2:]
    score = _score(H, weights, offset + intercept, target.shape)
    gradient = loss.gradient(target, score) * weight[:, None]
    return weight @ loss.value(target, score), gradient.ravel() @ H, gradient.sum(axis=0)


@no_false_alarms
def _hessian(
    loss: Loss,
    weights: Array,
    level: Array,
    columns: Array,
    centre: Array,
    basis: Array,
    mass: float,
    dtype: type,
    block: Block,
) -> Array:
    H, target, weight, offset = block
    if len(columns) < H.shape[2]:
        H = H.take(columns, axis=2, mode="clip")
    Z: Array = np.empty((*target.shape, len(columns) + len(level)), dtype)
    np.subtract(H, centre, out=Z[:, :, : len(columns)])
    Z[:, :, len(columns) :] = basis
    matrix = Z.reshape(target.size, Z.shape[2])
    score = (matrix @ np.append(weights, level).astype(dtype)).reshape(target.shape) + offset
    curvature = loss.coupling(score)
    if curvature is None:
        curvature = loss.curvature(target, score)
    else:  # the Hessian is a covariance over the classes
        Z -= curvature.astype(dtype)[:, None, :] @ Z
    Z *= np.sqrt(curvature * (weight / mass)[:, None]).astype(dtype)[:, :, None]
    return (matrix.T @ matrix).astype(float)


def _largest_move(change: Array, block: Block) -> float:
    H, target, weight, _ = block
    hard = ((target == 0) | (target == 1)) & (weight[:, None] > 0)
    return np.abs(flat(H) @ change)[hard.ravel()].max(initial=0)


def _counted(block: Block) -> tuple[Array, ...]:
    H, target, weight, offset = block
    parts = H, target, weight, np.broadcast_to(offset, target.shape)
    return tuple(part[weight > 0].astype(float, copy=False) for part in parts)


def _keep(columns: Array, block: Block) -> Block:
    return block[0].take(columns, axis=2), *block[1:]
