"""Squared loss, which needs the rows only to form their Gram matrix."""

from __future__ import annotations

from functools import partial
from typing import Self

import numpy as np
from scipy.linalg import block_diag

from cvxprune.convex.inputs import Block
from cvxprune.convex.mean_loss import MeanLoss, Point
from cvxprune.convex.moments import Moments, weighted
from cvxprune.data.blocks import Blocks
from cvxprune.losses import Loss
from cvxprune_adapters.tree import Array

ALWAYS_WHOLE = 1200  # with no more learners than this, the first pass forms the Gram matrix
_PASS = 32  # reading H once takes as long as forming this many rows of the Gram matrix


class Gram(MeanLoss):
    """Squared loss from moments. A large Gram matrix is formed only where it is needed."""

    quadratic = True

    def __init__(
        self, blocks: Blocks[Block], loss: Loss, moments: Moments, intercept: bool, limit: float
    ) -> None:
        super().__init__(blocks, loss, moments, intercept, limit)
        self._level, self._square = moments.residual_mean @ self.basis, moments.residual_square
        self._cross, self._gram = moments.cross, moments.gram
        self._known = np.full(len(self.norms), self._gram is not None)
        self._spent = 0

    def evaluate(self, weights: Array, level: Array) -> Point:
        support, lift = weights.nonzero()[0], level - self._level
        gradient = -self._cross
        if len(support):
            gram = self._formed(support)
            whole = 4 * len(support) > len(weights) and self._known.all()
            gradient = gradient + (gram @ weights if whole else weights[support] @ gram[support])
        loss = self._square + (gradient - self._cross) @ weights + lift @ lift
        return Point(weights, level, max(float(loss), 0.0), 2 * gradient, 2 * lift)

    def hessian(self, point: Point, columns: Array, rough: bool = False) -> Array:
        chosen = self._formed(columns)[columns].take(columns, axis=1)
        chosen *= 2
        return block_diag(chosen, 2 * np.eye(len(point.level))) if self.basis.size else chosen

    def restrict(self, columns: Array) -> Self:
        part = super().restrict(columns)
        part._cross, part._known, part._spent = self._cross[columns], self._known[columns], 0
        part._gram = None if self._gram is None else self._gram[np.ix_(columns, columns)]
        return part

    def _formed(self, columns: Array) -> Array:
        """Return the Gram matrix, in which at least these rows are filled in."""
        size, missing = len(self.norms), columns[~self._known[columns]]
        if self._gram is None:
            self.require_gram(size)
            self._gram = np.zeros((size, size))
        if len(missing):
            # Symmetry halves the cost of the whole, and single rows may take a third of that.
            self._spent += 2 * (len(missing) + _PASS)
            chosen = slice(None) if self._spent > size / 3 else missing
            centre = self.centre if self.basis.size else None
            self._gram[chosen] = self.blocks.sum(partial(_gram_rows, chosen, centre, self.mass))
            self._known[chosen] = True
        return self._gram


def _gram_rows(chosen: Array | slice, centre: Array | None, mass: float, block: Block) -> Array:
    H, _, weight, _ = block
    Z, factor = weighted(H if centre is None else H - centre, weight)
    gram = Z[:, chosen].T @ Z
    gram *= factor / mass
    return gram
