"""The metrics of order, NDCG and concordance, on held-out rows."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
from sklearn.metrics import ndcg_score

from cvxprune.data.orders import ByQuery, Concordance, Ndcg, Order
from cvxprune.guards.held_out import HeldOut
from cvxprune.guards.risk import Estimate
from cvxprune_adapters.tree import Array


def named_order(metric: Any) -> Order | None:
    """Return the measure of order that a metric stands for, if it is one."""
    if getattr(metric, "_score_func", None) is ndcg_score:  # as a scorer, it knows of no queries
        return Ndcg(metric._kwargs.get("k"))
    if isinstance(metric, str) and (found := re.fullmatch(r"ndcg(?:@([1-9]\d*))?", metric)):
        return Ndcg(int(found[1]) if found[1] else None)
    return Concordance(1) if metric == Concordance.name else None


def suited(order: Order, rows: HeldOut) -> Order:
    """Return a named measure as it applies to these rows; raise if it does not."""
    own = rows.scoring.order
    if isinstance(order, Concordance) != isinstance(own, Concordance):
        raise ValueError('The metric "concordance" is for survival models, and NDCG is not.')
    if isinstance(own, Concordance):
        return own
    if rows.scoring.n_outputs > 1 or any(part.source.groups is None for part in rows.parts):
        raise ValueError(
            "NDCG needs one score for each row, and each row's query: give groups=, and make them "
            "the fifth entry of any validation."
        )
    if (rows.labels[:, 0] < 0).any():
        raise ValueError("NDCG needs labels y that are never negative.")
    return order


def tallies(order: Order, rows: HeldOut, span: slice, score: Array) -> Array:
    """Return what each row of one part earns and could earn: other parts' scores do not compare."""
    labels = rows.labels[span]
    if isinstance(order, ByQuery):
        labels = np.column_stack([labels[:, 0], rows.units[span]])
    return np.array(order.tally(labels, score[span, 0], rows.weight[span]))


def ratio(earned: Array, possible: Array, degree: int) -> Estimate:
    """Return a measure from its tallies, and what each row adds to its error."""
    if not possible.sum() > 0:
        raise ValueError(
            "The labels put no two rows in order: each query's are all equal, or all times are "
            "censored."
        )
    value = float(earned.sum() / possible.sum())
    return value, degree * (earned - value * possible) / possible.sum()
