"""The loss that is reported."""

from __future__ import annotations

import numpy as np

from cvxprune.data.scoring import Scoring
from cvxprune.guards.held_out import HeldOut
from cvxprune.guards.loss import OwnLoss
from cvxprune.guards.metric import Metric
from cvxprune_adapters.tree import Array


class Yardstick:
    """The model's own loss, a negated metric, or without labels the distance from the original.

    Parameters
    ----------
    scoring : Scoring
    metric : str, callable or None
    labelled : bool
    baseline : float, optional
        The original's loss, if that is known although the rows have no labels.
    """

    def __init__(
        self, scoring: Scoring, metric: object, labelled: bool, baseline: float | None = None
    ) -> None:
        self.metric = Metric(metric, 0.0) if metric is not None and labelled else None
        self.labelled, self.baseline = labelled, baseline
        self.name = scoring.name if self.metric is None else f"negated {self.metric.name}"
        if not labelled and baseline is None:
            kind = "squared distance" if scoring.fit.name == "squared" else "divergence"
            self.name = f"{kind} from the original"

    def __call__(self, rows: HeldOut, score: Array) -> float:
        """Return the figure of a model with this score; less is better."""
        if self.metric is not None:
            return -self.metric.value(rows, score)
        if self.labelled:
            losses = rows.scoring.losses(rows.labels, score)
        else:
            losses = rows.scoring.distance(rows.original, score).clip(0) + (self.baseline or 0)
        return float(np.average(losses.mean(axis=1), weights=rows.loss_weight))

    def beats(self, rows: HeldOut, score: Array, other: Array, margins: float) -> bool:
        """Say whether one score is better than another, by this many margins of the bound."""
        if not self.labelled:  # distances are known closely
            return self(rows, score) < self(rows, other)
        risks = (self.metric or OwnLoss(0.0)).risks(rows.against(other), score)
        return sum(risk.excess + margins * risk.margin for risk in risks) < 0
