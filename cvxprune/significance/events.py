"""Weighted signal and background events, and the significance of those that pass."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cvxprune.significance.criteria import Significance
from cvxprune_adapters.tree import Array

_STEP = 1.001  # of s and of b, for the criterion's slopes
_RESAMPLES = 1000


@dataclass(frozen=True, eq=False)
class Events:
    """Events that stand for a whole experiment, whichever part of the sample they are.

    Attributes
    ----------
    is_signal : ndarray of bool
    weight : ndarray
        Of either sign, but not zero. Only the proportions within a class matter.
    yields : (float, float)
        The experiment's signal and background before any cut.
    criterion : callable
    """

    is_signal: Array
    weight: Array
    yields: tuple[float, float]
    criterion: Significance

    @cached_property
    def expected(self) -> Array:
        """The (2, n_events) signal and background that each event stands for."""
        weights = np.array([self.is_signal, ~self.is_signal]) * self.weight
        if not (totals := weights.sum(axis=1)).min() > 0:
            raise ValueError(
                "The events are too few for their negative weights: in a part of them, the signal "
                "or the background has no positive sum."
            )
        return weights * (np.array(self.yields) / totals)[:, None]

    @cached_property
    def terms(self) -> Array:
        """What each event adds to the arguments of `significance`."""
        return np.vstack([self.expected, np.square(self.expected[1])])

    @cached_property
    def least_background(self) -> float:
        """What the lightest background event stands for."""
        return np.abs(self.expected[1, ~self.is_signal]).min()

    def take(self, which: Array) -> Events:
        """Return some of the events."""
        return replace(self, is_signal=self.is_signal[which], weight=self.weight[which])

    def credible(self, s: Any, b: Any, variance: Any) -> tuple[Any, Any]:
        """Return s and b as far as a sample can show them.

        It never shows less background than one event; nor, where weights of both signs cancel,
        less than the standard error of their sum.
        """
        return np.maximum(s, 0), np.maximum(b, np.sqrt(variance).clip(self.least_background))

    def significance(self, s: Any, b: Any, variance: Any) -> Any:
        """Return the criterion, given the sums of `terms` over the events that pass."""
        return self.criterion(*self.credible(s, b, variance))

    def value(self, passes: Array) -> float:
        """Return the significance if just these events pass."""
        return float(self.significance(*self.terms @ passes))

    def slopes(self, passes: Array) -> Array:
        """Return the criterion's derivatives in s and in b, if just these events pass."""
        point = np.array(self.credible(*self.terms @ passes))
        here, *moved = self.criterion(*point[:, None] * [[1, _STEP, 1], [1, 1, _STEP]])
        return np.divide(moved - here, (_STEP - 1) * point, out=np.zeros(2), where=point > 0)

    def price(self, passes: Array) -> float | None:
        """Return how much signal one more background event costs, if the criterion trades them."""
        gain, loss = self.slopes(passes)
        return -loss / gain if gain > 0 > loss else None

    def influence(self, passes: Array) -> Array:
        """Return how far each event moves the significance; their norm is its standard error."""
        efficiency = self.expected @ passes / self.yields
        return self.slopes(passes) @ (self.expected * (passes - efficiency[:, None]))

    def interval(self, passes: Array, seed: int) -> tuple[float, float]:
        """Return the 95% bootstrap interval of `value`.

        Events that fail only count toward their class's total, which is a sum of so many that it
        is drawn from a normal distribution.
        """
        rng, sums = np.random.default_rng(seed), []
        for member, total in zip((self.is_signal, ~self.is_signal), self.yields, strict=True):
            passed, failed = self.weight[member & passes], self.weight[member & ~passes]
            weights, counts = np.unique(passed, return_counts=True)
            drawn = (rng.poisson(counts) for _ in range(_RESAMPLES))
            kept, squares = np.transpose([(n @ weights, n @ weights**2) for n in drawn])
            rest = rng.normal(failed.sum(), np.linalg.norm(failed), _RESAMPLES)
            scale = total / (kept + rest).clip(np.abs(self.weight).min())
            sums.append((scale * kept, scale**2 * squares))
        (s, _), (b, variance) = sums
        low, high = np.percentile(self.significance(s, b, variance), [2.5, 97.5])
        return float(low), float(high)
