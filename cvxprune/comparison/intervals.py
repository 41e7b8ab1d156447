"""The paired interval on a change, from the bound that the guards use."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from cvxprune.guards.risk import CONFIDENCE, Estimate, Risk, mean_estimate, one_row
from cvxprune_adapters.tree import Array


class Change(NamedTuple):
    """A measure of both models, their difference, and the ends of its interval."""

    original: float
    small: float
    change: float
    low: float
    high: float

    @classmethod
    def of(
        cls, before: Estimate, after: Estimate, units: Array, unseen: float = 0.0, among: int = 1
    ) -> Change:
        """Return the change between two estimates; `among` so many, all intervals hold at once."""
        change, confidence = after[0] - before[0], 1 - (1 - CONFIDENCE) / (2 * among)
        risk = Risk.of_rows("", change, after[1] - before[1], units, unseen, 1.0, confidence)
        return cls(before[0], after[0], change, change - risk.margin, change + risk.margin)

    @classmethod
    def of_means(
        cls, before: Array, after: Array, weight: Array, units: Array, among: int = 1
    ) -> Change:
        """Return the change in a weighted mean, over all rows or some."""
        if not weight.sum() > 0:
            return cls(*[np.nan] * 5)
        unseen = one_row(weight) * (before.dtype == bool)
        old, new = (mean_estimate(values, weight) for values in (before, after))
        return cls.of(old, new, pd.factorize(units)[0], unseen, among)


def tabulate(changes: dict[str, Change]) -> pd.DataFrame:
    """Return a row for each named change."""
    return pd.DataFrame(changes.values(), list(changes), Change._fields, dtype=float)
