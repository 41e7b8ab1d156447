"""The step that forward selection and backward elimination share."""

from __future__ import annotations

import numpy as np

from cvxprune_adapters.tree import Array


class Elimination:
    """Gaussian elimination on a positive definite matrix, in an order chosen along the way.

    Given a Gram matrix and gradients, `worth` is what adding each column gains. Given its inverse
    and the fitted values, `worth` is what removing each one costs, and `vectors` holds the refit.

    Attributes
    ----------
    vectors : ndarray of shape (width, n_columns)
    diagonal : ndarray of shape (n_columns,)
        What is left of both after the pivots so far.
    """

    def __init__(self, matrix: Array, vectors: Array) -> None:
        self._matrix, self.vectors, self.diagonal = matrix, vectors.copy(), matrix.diagonal().copy()
        self._floor = 1e-12 * np.abs(self.diagonal) + 1e-300
        self._pivots, self._count = np.empty(matrix.shape), 0

    @property
    def worth(self) -> Array:
        """Twice the change in the loss that a pivot on each column stands for."""
        squares = np.einsum("ki,ki->i", self.vectors, self.vectors)
        return squares / np.where(self.diagonal > self._floor, self.diagonal, np.inf)

    def pivot(self, column: int) -> None:
        """Project this column out of all the others."""
        if self.diagonal[column] > self._floor[column]:
            earlier, norm = self._pivots[: self._count], np.sqrt(self.diagonal[column])
            direction = (self._matrix[column] - earlier[:, column] @ earlier) / norm
            self._pivots[self._count], self._count = direction, self._count + 1
            self.vectors -= self.vectors[:, column, None] / norm * direction
            self.diagonal -= direction**2
