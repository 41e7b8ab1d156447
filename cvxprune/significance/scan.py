"""The significance of every cut on a score, and the best of them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from cvxprune.significance.events import Events
from cvxprune_adapters.tree import Array

_PLATEAU = 2.0  # paired standard errors; from 1 to 2 does equally well on the development sets
_GRID = np.linspace(0, 1, 1001)  # of signal efficiencies


class Cut(NamedTuple):
    """An event passes if its score is above the threshold."""

    threshold: float
    significance: float


class Scan:
    """Every cut that passes other events than the next, from the hardest to the softest.

    Attributes
    ----------
    values : ndarray
        The significance of each; minus infinity where it is undefined.
    """

    def __init__(self, events: Events, score: Array) -> None:
        self.events, self.score, self._order = events, score, np.argsort(-score)
        self._falling = np.append(score[self._order], -np.inf)
        self._ends = np.flatnonzero(self._falling[:-1] > self._falling[1:])
        values = events.significance(*self._passed(events.terms))
        if not np.isfinite(values).any():
            raise ValueError("The criterion is NaN or infinite for every cut.")
        self.values = np.where(np.isfinite(values), values, -np.inf)

    def peak(self) -> Cut:
        """Return the cut with the highest significance on these events."""
        best = int(self.values.argmax())
        return Cut(self._threshold(best), float(self.values[best]))

    def smoothed(self) -> Cut:
        """Return the cut that should do best on new events, and its smoothed significance.

        The curve jumps at each background event, so its peak lies just before a chance cluster of
        them. It is smoothed over the width of the plateau: the cuts that these events cannot tell
        from the peak. That width vanishes as the sample grows.
        """
        events, values, peak = self.events, self.values, self.peak()
        worth = events.slopes(self.score > peak.threshold) @ events.expected
        variance, signal = self._passed(np.array([worth**2, np.abs(events.expected[0])]))
        error = np.sqrt(np.abs(variance - variance[values.argmax()]))
        plateau = np.flatnonzero(peak.significance - values <= _PLATEAU * error)
        efficiency, defined = signal / signal[-1], np.isfinite(values)
        steps = np.diff(efficiency, prepend=0)[plateau]
        if np.count_nonzero(steps) < 2:
            return peak
        width = np.sqrt(np.cov(efficiency[plateau], aweights=steps, ddof=0))
        curve = np.interp(_GRID, efficiency[defined], values[defined])
        curve = gaussian_filter1d(curve, width / _GRID[1], mode="nearest")
        smooth = np.interp(efficiency[plateau], _GRID, curve)
        return Cut(self._threshold(plateau[smooth.argmax()]), float(smooth.max()))

    def _passed(self, terms: Array) -> Array:
        return terms.take(self._order, axis=1).cumsum(axis=1).take(self._ends, axis=1)

    def _threshold(self, cut: int) -> float:
        """Return the middle between the lowest score that passes and the next."""
        above, below = self._falling[self._ends[cut]], self._falling[self._ends[cut] + 1]
        middle = below / 2 + above / 2
        # Neighbouring floats have no middle, also for a user who compares in single precision.
        return float(middle if middle.astype(self.score.dtype) < above else below)
