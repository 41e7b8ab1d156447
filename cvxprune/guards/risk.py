"""The one statistical bound behind every guard."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from cvxprune_adapters.tree import Array

CONFIDENCE = 0.95

Estimate = tuple[float, Array]  # a value, and what each row adds to its error


def mean_estimate(values: Array, weight: Array) -> Estimate:
    """Return a weighted mean, and what each row adds to its error."""
    share = weight / weight.sum()
    mean = share @ values
    return mean, share * (values - mean)


def one_row(weight: Array) -> float:
    """Return the most that one row adds to a rate: a decision could flip in a row not yet seen."""
    return float(np.abs(weight).max() / weight.sum())


class Risk(NamedTuple):
    """An estimate of how far a model goes beyond what a guard allows; at most zero, it holds.

    Attributes
    ----------
    name : str
    excess : float
        In the terms of the guard's own limit: 0.02 is two points more than a tolerance allows.
    margin : float
        How far the estimate may be off, on either side, at the confidence level.
    """

    name: str
    excess: float
    margin: float

    @classmethod
    def of(
        cls,
        name: str,
        excess: float,
        influence: Array,
        unseen: float,
        scale: float = 1.0,
        confidence: float = CONFIDENCE,
    ) -> Risk:
        """Return the risk of an estimate whose error is a sum over independent units.

        The bound is Student's, with one more unit that is as unfavourable as `unseen`. That is
        nothing beside many small terms, and stops a few lucky ones from proving anything. As the
        largest term, it also covers the usual first-order correction for skewness.

        Parameters
        ----------
        name : str
        excess : float
        influence : ndarray
            What each unit adds to the estimate's error.
        unseen : float
        scale : float
            What to divide by.
        confidence : float
            Of the bound on one side.
        """
        margin = np.inf
        if len(influence) > 1:
            error = np.hypot(np.linalg.norm(influence), unseen)
            margin = unseen + stdtrit(len(influence) - 1, confidence) * error
        scale = max(abs(scale), 1e-100)
        return cls(name, float(excess / scale), float(margin / scale))

    @classmethod
    def of_rows(
        cls,
        name: str,
        excess: float,
        influence: Array,
        units: Array,
        unseen: float = 0.0,
        scale: float = 1.0,
        confidence: float = CONFIDENCE,
    ) -> Risk:
        """Return the same from each row's influence, and the number of the unit that it is in.

        The unit that the rows may have missed is as extreme as any of theirs, or as `unseen`.
        """
        by_unit = np.bincount(units, influence)[np.bincount(units).nonzero()]
        return cls.of(name, excess, by_unit, max(np.abs(by_unit).max(), unseen), scale, confidence)

    @property
    def bound(self) -> float:
        """The upper confidence bound on the excess."""
        return self.excess + self.margin

    @property
    def holds(self) -> bool:
        """Whether the bound shows that the guard holds, rounding aside."""
        return self.bound <= 1e-9
