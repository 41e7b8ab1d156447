"""The guard on how well a classifier ranks its rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cvxprune.data.scoring import each_class
from cvxprune.guards.guard import Guard
from cvxprune.guards.held_out import HeldOut
from cvxprune.guards.risk import Estimate, Risk
from cvxprune_adapters.tree import Array

RARE = 0.2  # of an equal share of the rows: a tenth of them, for two classes
AUC_TOLERANCE, PRECISION_TOLERANCE = 0.5, 5.0  # in tolerances: by default 0.005, and 5%


@dataclass(frozen=True)
class Ranking(Guard):
    """The mean AUC of the classes holds, and so does the average precision of each rare one.

    A loss says little about a class that hardly counts in it, or where most of it is noise.
    """

    tolerance: float

    def risks(self, rows: HeldOut, score: Array) -> Iterator[Risk]:
        before, after = (
            rows.once("ranking", lambda: rankings(rows, rows.original)),
            rankings(rows, score),
        )
        for name, (old, old_influence) in before.items():
            new, influence = after[name]
            if name == "AUC":
                excess = old - new - AUC_TOLERANCE * self.tolerance
                yield rows.risk(name, excess, old_influence - influence, AUC_TOLERANCE)
            else:
                kept = 1 - PRECISION_TOLERANCE * self.tolerance
                scale = PRECISION_TOLERANCE * old
                yield rows.risk(name, kept * old - new, kept * old_influence - influence, scale)


def rankings(rows: HeldOut, score: Array) -> dict[str, Estimate]:
    """Return the mean AUC of each class against the rest, and each rare one's average precision."""
    scoring, weight = rows.scoring, rows.weight
    assert scoring.classes is not None
    member, found, areas = each_class(rows.labels), {}, []
    # A binary model is ranked by its score, as probabilities round to one.
    keys = np.hstack([-score, score]) if scoring.n_outputs == 1 else scoring.predict(score)
    shares = weight @ member / weight.sum()
    for k, label in enumerate(scoring.classes.tolist()):
        rare = shares[k] < RARE / len(shares)
        positive, negative = weight * member[:, k], weight * (1 - member[:, k])
        if min(positive.sum(), negative.sum()) > 0 and (rare or k or len(shares) > 2):
            level = np.unique(keys[:, k], return_inverse=True)[1]
            areas.append(auc(level, positive, negative))
            if rare:
                name = f"average precision of class {label!r}"
                found[name] = average_precision(level, positive, negative)
    if areas:
        values, influences = zip(*areas, strict=True)
        found["AUC"] = float(np.mean(values)), np.mean(influences, axis=0)
    return found


def auc(level: Array, positive: Array, negative: Array) -> Estimate:
    """Return the area under the ROC curve, with DeLong's placements as its influences."""
    positive, negative = positive / positive.sum(), negative / negative.sum()
    ups, downs = np.bincount(level, positive), np.bincount(level, negative)
    beats, beaten_by = downs.cumsum() - downs / 2, 1 - ups.cumsum() + ups / 2
    area = float(ups @ beats)
    return area, positive * (beats[level] - area) + negative * (beaten_by[level] - area)


def average_precision(level: Array, positive: Array, negative: Array) -> Estimate:
    """Return the average precision, with its derivatives in the rows' log weights as influences."""
    ups, downs = np.bincount(level, positive), np.bincount(level, negative)
    above = (ups + downs)[::-1].cumsum()[::-1]
    above[above == 0] = np.inf  # weights of both signs can cancel
    precision = ups[::-1].cumsum()[::-1] / above
    value = float(ups @ precision / ups.sum())
    # A row is among the hits, or the misses, of every positive row that it ranks at or above.
    helps, hurts = np.cumsum(ups * (1 - precision) / above), np.cumsum(ups * precision / above)
    return value, (
        positive * (precision - value + helps)[level] - negative * hurts[level]
    ) / ups.sum()
