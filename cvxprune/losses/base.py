"""What every loss provides."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import cvxpy as cp
import numpy as np

from cvxprune_adapters.tree import Array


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


def by_row(terms: Array) -> Array:
    """Return the sum over the outputs; on short rows this is faster than ``sum``."""
    return terms[:, 0] if terms.shape[1] == 1 else np.einsum("nk->n", terms)
