"""The guards that compare the two models' predictions, and need no labels."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cvxprune.data.scoring import Scoring
from cvxprune.guards.guard import Guard, check_limit
from cvxprune.guards.held_out import HeldOut
from cvxprune.guards.risk import Risk
from cvxprune_adapters.tree import Array


@dataclass(frozen=True)
class Flips(Guard):
    """At most this share of the decisions changes; of several for each row, of the rows.

    Parameters
    ----------
    share : float
    threshold : float, optional
        The cut on the probability of the second class, or on a regressor's prediction. By
        default a classifier decides as its own ``predict`` does.
    """

    needs_labels = False
    fooled_by_memory = True
    share: float
    threshold: float | None = None

    def __post_init__(self) -> None:
        check_limit(self.share, "share", 1)
        if self.threshold is not None and not np.isfinite(self.threshold):
            raise ValueError(f"threshold must be finite, not {self.threshold}.")

    def risks(self, rows: HeldOut, score: Array) -> Iterator[Risk]:
        before, after = (decisions(rows.scoring, s, self.threshold) for s in (rows.original, score))
        flipped = (before != after).any(axis=1)
        size = np.abs(rows.weight)  # one flip does not undo another
        yield rows.mean_risk("flipped decisions", flipped - self.share, size, reach=1)


def decisions(scoring: Scoring, score: Array, threshold: float | None) -> Array:
    """Return the (n_rows, n_decisions) choices that a score stands for."""
    threshold = scoring.threshold if threshold is None else threshold
    if scoring.multilabel and threshold is None:
        return scoring.likeliest(scoring.soft(score))
    if scoring.classes is None and threshold is None and scoring.own.name != "logistic":
        raise ValueError("A regressor makes no decisions: give Flips a threshold.")
    return decide(scoring.predict(score), scoring.classes, threshold)


def decide(predicted: Array, classes: Array | None, threshold: float | None) -> Array:
    """Return the choices that each class's probability, or each output, stands for."""
    if classes is None:
        return predicted > (0.5 if threshold is None else threshold)
    if threshold is None:
        return predicted.argmax(axis=1)[:, None]
    if len(classes) > 2 or not 0 <= threshold <= 1:
        raise ValueError("A classifier's threshold is a probability, and needs two classes.")
    return predicted[:, 1:] >= threshold


@dataclass(frozen=True)
class Deviation(Guard):
    """At least this share of the predictions moves by no more than an amount.

    Parameters
    ----------
    amount : float
        In any class's probability, or on the scale of a regressor's predictions.
    share : float
        Below one, as no number of rows can prove anything of all rows.
    """

    needs_labels = False
    fooled_by_memory = True
    amount: float
    share: float = 0.99

    def __post_init__(self) -> None:
        check_limit(self.amount, "amount")
        if not 0 < self.share < 1:
            raise ValueError(f"share must lie between 0 and 1, not {self.share}.")

    def risks(self, rows: HeldOut, score: Array) -> Iterator[Risk]:
        moved = changes(rows, score) > self.amount
        yield rows.mean_risk("deviation", moved - (1 - self.share), np.abs(rows.weight), reach=1)


def changes(rows: HeldOut, score: Array) -> Array:
    """Return the most that any of each row's predictions moves."""
    return moves(rows.scoring.predict(rows.original), rows.scoring.predict(score))


def moves(before: Array, after: Array) -> Array:
    """Return the same from two models' predictions."""
    return np.abs(after - before).max(axis=1)
