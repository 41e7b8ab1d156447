"""Weighted signal and background events, and the significance of those that pass."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.stats import bootstrap

from cvxprune.significance.criteria import Significance
from cvxprune_adapters.tree import Array

_STEP = 1.001  # of s and of b, for the criterion's slopes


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

    def resample(self, passes: Array, n_resamples: int, seed: int) -> Array:
        """Return the (n_selections, n_resamples) bootstrap of (n_selections, n_events) passes."""

        def statistic(signal: Array, background: Array, axis: int) -> Array:
            def passed(drawn: Array, total: float) -> Array:
                weight = self.weight[drawn]
                sums = weight.sum(axis, keepdims=True).clip(np.abs(self.weight).min())
                return passes[:, drawn] * weight * (total / sums)

            s, b = map(passed, (signal, background), self.yields)
            return self.significance(s.sum(axis), b.sum(axis), np.square(b).sum(axis))

        classes = np.flatnonzero(self.is_signal), np.flatnonzero(~self.is_signal)
        batch = max(2**20 // len(self.weight), 1)
        return bootstrap(
            classes, statistic, n_resamples=n_resamples, batch=batch, method="percentile", rng=seed
        ).bootstrap_distribution
