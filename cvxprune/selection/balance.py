"""Class weights, so that labels pull toward the operating point that the model was trained for."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cvxprune.data.rows import Rows
from cvxprune.data.scoring import Scoring, each_class
from cvxprune_adapters.tree import Array


def weigh_classes(balance: Array | None, rows: Rows) -> Rows:
    """Return the rows with their weights multiplied by their classes'."""
    if balance is None or rows.labels is None:
        return rows
    return replace(rows, weight=rows.weight * (each_class(rows.labels) @ balance))


def fair_labels(rows: Rows, scoring: Scoring) -> Rows:
    """Return the rows without their labels if a class that the model expects has been left out.

    Such labels would teach a small model never to predict that class.
    """
    if rows.labels is None or scoring.classes is None:
        return rows
    absent = ~each_class(rows.labels).any(axis=0)
    if absent.any() and each_class(scoring.soft(rows.original)).sum(axis=0)[absent].max() > 3:
        return replace(rows, labels=None)
    return rows


def class_weights(rows: Rows, scoring: Scoring) -> Array | None:
    """Return the weights that the model declares, or else those that its outputs betray."""
    declared = rows.ensemble.class_weight
    if rows.labels is None or scoring.classes is None:
        return None
    member = each_class(rows.labels) * rows.weight[:, None]
    if isinstance(declared, str):
        totals = member.sum(axis=0)
        return np.divide(totals.mean(), totals, out=np.ones(len(totals)), where=totals > 0)
    if declared is not None or scoring.votes or not member.any(axis=0).all():
        return declared
    # A Booster does not remember the weights of its rows. Under the right ones, the probability
    # that each class gives away equals what it gets from the others.
    probability = each_class(scoring.soft(rows.original))
    excess = member - probability * rows.weight[:, None]
    if (excess.sum(axis=0) ** 2 <= 25 * np.square(excess).sum(axis=0)).all():
        return None
    flow = member.T @ probability
    implied = np.abs(np.linalg.svd(flow.T - np.diag(flow.sum(axis=1)))[2][-1])
    return implied if implied.max() > 1.5 * implied.min() > 0 else None
