"""The NDCG of two rankers, or the concordance of two survival models."""

from __future__ import annotations

import numpy as np
import pandas as pd

from cvxprune.comparison.intervals import Change, tabulate
from cvxprune.comparison.paired import Paired
from cvxprune.data.orders import Order
from cvxprune.guards.order import ratio
from cvxprune_adapters.tree import Array


def order_metrics(order: Order, paired: Paired, y: Array) -> pd.DataFrame:
    """Return the change in a measure of order, unless the labels put no two rows in order."""
    labels = np.asarray(order.code(y, paired.units))
    scores = (np.asarray(side[0].values)[:, 0] for side in (paired.before, paired.after))
    tallies = [order.tally(labels, score, paired.weight) for score in scores]
    if not tallies[0][1].sum() > 0:
        return tabulate({})
    before, after = (ratio(*tally, order.degree) for tally in tallies)
    return tabulate({order.name: Change.of(before, after, paired.units)})
