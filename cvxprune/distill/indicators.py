"""The splits that feed some outputs, as the indicator columns of a ridge regression."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cvxprune.distill import bitsets, triangular
from cvxprune.distill.constants import CONSTANTS
from cvxprune.distill.elimination import Elimination
from cvxprune.distill.monotone import MIXED, directions, keep_signs
from cvxprune.distill.sketch import Sketch
from cvxprune.distill.splits import SplitCandidates
from cvxprune_adapters.tree import Array

_FEWEST_GRAM_ROWS = 8_192


class Newcomers(NamedTuple):
    """Splits that may be added, and their columns' products with the present ones."""

    parent: Array
    test: Array
    bits: Array
    direction: Array  # (n, 2), as in `monotone`
    side: Array  # the child that is the column: the smaller, where there is a choice
    sums: Array  # of the gradient
    sampled: Array
    cross: Array
    among: Array
    known: Array  # `cross`, solved by the Cholesky factor
    rest: Array  # `among`, less what the present columns explain

    def worth(self, gains: Elimination) -> Array:
        """Return what each column gains; nothing, if its value would have the wrong sign."""
        sign = np.where(self.side, self.direction[:, 1], self.direction[:, 0])
        return gains.worth * (sign * gains.vectors[0] <= 0)


class Indicators:
    """An intercept, and for each split the indicator of its smaller child.

    The Gram matrix only shapes the steps and ranks the columns, so it is counted on a sample of
    the rows. That is drawn in proportion to their curvature, which makes each entry a popcount.

    Attributes
    ----------
    sketch : Sketch
    bits : ndarray of shape (n_splits + 1, n_words)
        The rows of each column.
    columns : ndarray of shape (n_splits + 1,)
        The node that each column indicates.
    direction : ndarray of shape (n_nodes,)
        The sign that monotone constraints force on a node's value.
    values : ndarray of shape (n_splits + 1, width)
    """

    def __init__(self, width: int) -> None:
        self.sketch = Sketch(*np.zeros((2, 0), dtype=np.intp))
        self.direction = np.zeros(1, dtype=np.intp)
        self.columns, self.values = np.zeros(1, dtype=np.intp), np.zeros((1, width))

    def route(self, splits: SplitCandidates) -> None:
        """Find each column's rows among those of these split candidates."""
        self.splits, self.n_rows = splits, len(splits.binned.cells)
        self.bits = bitsets.reaching(splits.sent_left, *self.sketch, self.columns)

    def weigh(self, curvature: Array, ridge: float) -> None:
        """Form the Gram matrix anew, under each row's curvature."""
        wanted = max(CONSTANTS.gram_rows * len(self.columns), _FEWEST_GRAM_ROWS)
        count = -(-min(wanted, self.n_rows) // 64) * 64
        total = np.cumsum(curvature)
        self._unit = total[-1] / count
        self._rows = total.searchsorted((np.arange(count) + 0.5) * self._unit).astype(np.uint32)
        self._sampled = bitsets.resample(self.bits, self._rows)
        self._gram = self._unit * bitsets.overlaps(self._sampled, self._sampled, True)
        self.ridge, self._factor = ridge, self._factorise(ridge)

    def sums(self, gradient: Array) -> Array:
        """Return each column's sum of a (width, n_rows) array."""
        return bitsets.sums(self.bits, gradient)

    def totals(self, weight: Array) -> Array:
        """Return each node's sum of positive row weights."""
        totals = np.zeros(len(self.direction))
        totals[self.columns] = self.sums(weight[None])[:, 0]
        for split, (node, column) in enumerate(
            zip(self.sketch.parent, self.columns[1:], strict=True)
        ):
            totals[4 * split + 3 - column] = totals[node] - totals[column]
        return totals.clip(weight.min())

    def predict(self, values: Array) -> Array:
        """Return the (width, n_rows) score of these values."""
        return bitsets.spread(self.bits, values, self.n_rows)

    def penalised(self, values: Array) -> Array:
        """Return the values that the ridge acts on: all but the intercept."""
        return values * (self.columns > 0)[:, None]

    def newton(self, sums: Array, ridge: float) -> Array:
        """Return the Newton step under a ridge, given the sums of the loss's gradient."""
        factor = self._factor if ridge == self.ridge else self._factorise(ridge)
        slope = sums + ridge * self.penalised(self.values)

        def solve(right: Array) -> Array:
            return triangular.solve(factor, triangular.solve(factor, right), transposed=True)

        if not self.direction.any():
            return -solve(slope)
        free = (self.values - solve(slope))[:, 0]
        return keep_signs(free, self.direction[self.columns], solve)[:, None] - self.values

    def consider(
        self, parent: Array, test: Array, gradient: Array, sums: Array
    ) -> tuple[Newcomers, Elimination]:
        """Return new splits, and what each gains beyond the present columns, of these `sums`."""
        binned, first = self.splits.binned, len(self.direction)
        grown = np.append(self.sketch.parent, parent), np.append(self.sketch.test, test)
        sets = bitsets.reaching(self.splits.sent_left, *grown, first + np.arange(2 * len(test)))
        side = np.bitwise_count(sets).sum(axis=1, dtype=np.uint32).reshape(-1, 2).argmin(axis=1)
        direction = directions(self.direction[parent], binned.monotone[binned.slot[test]])
        if (bound := self.direction[parent] != 0).any():  # there, the child that may move is needed
            pull = direction * bitsets.sums(sets, gradient).reshape(-1, 2)
            side = np.where(bound, np.where(direction == MIXED, np.inf, pull).argmin(axis=1), side)
        bits = sets[2 * np.arange(len(side)) + side]
        sampled, own = bitsets.resample(bits, self._rows), bitsets.sums(bits, gradient)
        cross = self._unit * bitsets.overlaps(sampled, self._sampled, False)
        among = self._unit * bitsets.overlaps(sampled, sampled, True)
        slope = sums + self.ridge * self.penalised(self.values)
        both = np.vstack([cross, slope.T]).T
        solved = triangular.solve(self._factor, both).T
        known, known_slope = solved[: len(side)], solved[len(side) :]
        rest = among + among.T - known @ known.T
        rest[np.diag_indices_from(rest)] += self.ridge + self._unit - among.diagonal()
        gains = Elimination(rest, own.T - known_slope @ known.T)
        return Newcomers(
            parent, test, bits, direction, side, own, sampled, cross, among, known, rest
        ), gains

    def add(self, new: Newcomers, taken: Array) -> None:
        """Add some of the newcomers, in rising order, with values of zero."""
        first, block = len(self.direction), np.ix_(taken, taken)
        parent, test = self.sketch
        self.sketch = Sketch(np.append(parent, new.parent[taken]), np.append(test, new.test[taken]))
        self.bits = np.vstack([self.bits, new.bits[taken]])
        self.direction = np.append(self.direction, new.direction[taken])
        self.columns = np.append(self.columns, first + 2 * np.arange(len(taken)) + new.side[taken])
        self.values = np.vstack([self.values, np.zeros((len(taken), self.values.shape[1]))])
        self._sampled = np.vstack([self._sampled, new.sampled[taken]])
        self._gram = _bordered(self._gram, new.cross[taken], new.among[block])
        corner = np.linalg.cholesky(new.rest[block])
        self._factor = _bordered(self._factor, new.known[taken], corner)

    def harms(self) -> Elimination:
        """Return what removing each column would cost, once the others have made up for it."""
        return Elimination(triangular.inverse(self._factor), self.values.T)

    def keep(self, splits: Array, values: Array) -> None:
        """Remove all other splits, given every column's refitted value; `weigh` must follow."""
        nodes = np.append(0, 2 * splits[:, None] + [1, 2])
        number = np.zeros(len(self.direction), dtype=np.intp)
        number[nodes] = np.arange(len(nodes))
        kept = np.append(0, splits + 1)
        self.sketch = Sketch(number[self.sketch.parent[splits]], self.sketch.test[splits])
        self.bits, self.columns = self.bits[kept], number[self.columns[kept]]
        self.direction, values = self.direction[nodes], values[kept]
        self.values = values * (self.direction[self.columns, None] * values >= 0)

    def release(self) -> None:
        """Free the matrices until the next `route` and `weigh`."""
        del self._gram, self._factor, self._sampled, self.bits

    def _factorise(self, ridge: float) -> Array:
        damped = np.array(self._gram, order="F")
        # A column may have a row or so that the sample has missed.
        damped[np.diag_indices_from(damped)] += ridge * (self.columns > 0) + self._unit
        return triangular.factorise(damped)


def _bordered(matrix: Array, below: Array, corner: Array) -> Array:
    """Return a lower triangle with further rows."""
    old = len(matrix)
    grown = np.zeros((old + len(corner),) * 2, order="F")
    grown[:old, :old], grown[old:, :old], grown[old:, old:] = matrix, below, corner
    return grown
