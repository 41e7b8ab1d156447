"""The guard on the decisions of a classifier that has a threshold of its own."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cvxprune.data.scoring import each_class
from cvxprune.guards.agreement import decisions
from cvxprune.guards.guard import Guard
from cvxprune.guards.held_out import HeldOut
from cvxprune.guards.ranking import PRECISION_TOLERANCE
from cvxprune.guards.risk import Estimate, Risk, mean_estimate
from cvxprune_adapters.tree import Array


@dataclass(frozen=True)
class Decisions(Guard):
    """Each class's precision and recall hold, as a rare class's average precision does.

    A loss hardly sees a shift that moves many rows across one threshold. Any score that a
    threshold is tuned for, such as F1 or a cost, is a function of these four.

    Parameters
    ----------
    tolerance : float
    by_labels : bool
        If False, the original's probabilities stand in for labels that it may have memorised.
    """

    tolerance: float
    by_labels: bool = True

    def risks(self, rows: HeldOut, score: Array) -> Iterator[Risk]:
        before, after = (
            rows.once(self, lambda: self._rates(rows, rows.original)),
            self._rates(rows, score),
        )
        kept = 1 - PRECISION_TOLERANCE * self.tolerance
        for name, (old, old_influence) in before.items():
            new, influence = after.get(name, (0.0, np.zeros(len(rows))))
            scale = PRECISION_TOLERANCE * old
            yield rows.risk(name, kept * old - new, kept * old_influence - influence, scale)

    def _rates(self, rows: HeldOut, score: Array) -> dict[str, Estimate]:
        scoring, found = rows.scoring, {}
        assert scoring.classes is not None
        truth = each_class(rows.labels if self.by_labels else scoring.soft(rows.original))
        chosen = each_class(1.0 * decisions(scoring, score, None))
        for label, actual, said in zip(scoring.classes.tolist(), truth.T, chosen.T, strict=True):
            for rate, hit, among in [("recall", said, actual), ("precision", actual, said)]:
                if rows.weight @ among > 0:
                    name = f"{rate} of class {label!r} at the threshold"
                    found[name] = mean_estimate(hit, rows.weight * among)
        return found
