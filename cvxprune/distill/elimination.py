"""The step that forward selection and backward elimination share."""

from __future__ import annotations

import numpy as np

from cvxprune_adapters.tree import Array


class Elimination:
    """Gaussian elimination on a positive definite matrix, in an order chosen along the way.

    Given a Gram matrix and slopes, `worth` is what adding each column gains. Given its inverse and
    the fitted values, `worth` is what removing each one costs, and `vector` holds the refit.

    Attributes
    ----------
    vector, diagonal : ndarray
        What is left of them after the pivots so far.
    """

    def __init__(self, matrix: Array, vector: Array) -> None:
        self._matrix, self.vector, self.diagonal = matrix, vector, matrix.diagonal()
        self._floor = 1e-12 * np.abs(self.diagonal) + 1e-300
        self._pivots, self._count = np.empty_like(matrix), 0

    @property
    def worth(self) -> Array:
        """Twice the change in the loss that a pivot on each column stands for."""
        usable = self.diagonal > self._floor
        return np.divide(self.vector**2, self.diagonal, out=0 * self.vector, where=usable)

    def pivot(self, column: int) -> None:
        """Project this column out of all the others."""
        if self.diagonal[column] > self._floor[column]:
            earlier, norm = self._pivots[: self._count], np.sqrt(self.diagonal[column])
            direction = (self._matrix[column] - earlier[:, column] @ earlier) / norm
            self._pivots[self._count], self._count = direction, self._count + 1
            self.vector = self.vector - direction * self.vector[column] / norm
            self.diagonal = self.diagonal - direction**2
