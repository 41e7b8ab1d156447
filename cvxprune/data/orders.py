"""Labels that only put rows in order: relevance within a query, and times that may be censored."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.utils import check_array, column_or_1d

from cvxprune_adapters.compiled import compiled
from cvxprune_adapters.labels import time_bounds
from cvxprune_adapters.tree import Array

CUTOFF = 10  # one page of results, at which NDCG is most often reported


class Order(ABC):
    """A measure from zero to one of how well a score puts rows in order.

    Attributes
    ----------
    name : str
        What ``metric=`` calls it.
    degree : int
        The number of units that share each of its terms.
    """

    degree: ClassVar[int] = 1

    @property
    @abstractmethod
    def name(self) -> str: ...

    @abstractmethod
    def code(self, y: Any, groups: Any) -> Array | None:
        """Return the user's labels in two columns, or None if they cannot be read."""

    @abstractmethod
    def tally(self, labels: Array, score: Array, weight: Array) -> tuple[Array, Array]:
        """Return what each row earns, and what it could. The measure is the ratio of the sums."""

    @abstractmethod
    def standings(self, labels: Array, score: Array) -> tuple[Array, Array]:
        """Return where the labels put each row, and where the score does."""

    def losses(self, labels: Array, score: Array) -> Array:
        """Return a loss for each row, whose mean is one minus the measure."""
        earned, possible = self.tally(labels, score, np.ones(len(score)))
        return (possible - earned) / (possible.mean() or 1)


@dataclass(frozen=True)
class ByQuery(Order):
    """The mean of a measure over the queries. Labels are each row's relevance and query.

    A query whose rows are all equally relevant has no order, and is left out. Any other weighs as
    much as its average row, and its first row stands for it.
    """

    def code(self, y: Any, groups: Any) -> Array | None:
        if groups is None:
            return None
        relevance = column_or_1d(check_array(y, ensure_2d=False, dtype=float, input_name="y"))
        if (relevance < 0).any():
            raise ValueError("A ranker's labels y are degrees of relevance, and never negative.")
        # A hash is the same in every block of rows, and as a number below one it can draw lots.
        names = column_or_1d(np.asarray(groups, dtype=object)).astype(str).astype(object)
        return np.column_stack([relevance, (pd.util.hash_array(names) >> 11) / 2.0**53])

    @abstractmethod
    def values(self, relevance: Array, query: Array, score: Array, wanted: Array) -> Array:
        """Return the measure of each wanted query, among those that `query` numbers."""

    def tally(self, labels: Array, score: Array, weight: Array) -> tuple[Array, Array]:
        relevance = labels[:, 0]
        _, first, query = np.unique(labels[:, 1], return_index=True, return_inverse=True)
        wanted = np.unique(query[relevance != relevance[first][query]])
        earned, possible = np.zeros((2, len(score)))
        possible[first[wanted]] = _means(query, weight)[wanted]
        earned[first[wanted]] = self.values(relevance, query, score, wanted)
        return earned * possible, possible

    def standings(self, labels: Array, score: Array) -> tuple[Array, Array]:
        query = np.unique(labels[:, 1], return_inverse=True)[1]
        return labels[:, 0] - _means(query, labels[:, 0])[query], score - _means(query, score)[
            query
        ]


@dataclass(frozen=True)
class Ndcg(ByQuery):
    """NDCG as scikit-learn defines it: the gain is the relevance, and ties share their places."""

    cutoff: int | None = CUTOFF

    @property
    def name(self) -> str:
        return "ndcg" if self.cutoff is None else f"ndcg@{self.cutoff}"

    def values(self, relevance: Array, query: Array, score: Array, wanted: Array) -> Array:
        found, best = (
            np.bincount(query, relevance * discounts(query, key, self.cutoff))[wanted]
            for key in (score, relevance)
        )
        return found / best


@dataclass(frozen=True)
class EachQuery(ByQuery):
    """Any measure, as a function of the positions of one query's rows."""

    measure: Callable[[Array], float]
    name = "metric"

    def values(self, relevance: Array, query: Array, score: Array, wanted: Array) -> Array:
        rows = np.split(query.argsort(kind="stable"), np.bincount(query).cumsum()[:-1])
        return np.array([self.measure(rows[q]) for q in wanted])


def discounts(query: Array, score: Array, cutoff: int | None) -> Array:
    """Return what each row's place in its query counts for in the DCG."""
    order = np.lexsort((-score, query))
    query, score, found = query[order], score[order], np.empty(len(order))
    place = np.arange(len(order)) - query.searchsorted(query)
    tie = np.append(0, np.cumsum((np.diff(query) != 0) | (np.diff(score) != 0)))
    found[order] = _means(tie, (place < (cutoff or np.inf)) / np.log2(place + 2))[tie]
    return found


def _means(group: Array, values: Array) -> Array:
    return np.bincount(group, values) / np.bincount(group)


@dataclass(frozen=True)
class Concordance(Order):
    """Harrell's C: of the pairs whose times are surely in some order, the share scored in it.

    Labels are the earliest and the latest time at which each row's event can have come.

    Parameters
    ----------
    sign : int
        1 if a higher score means a later event, and -1 if it means a higher hazard.
    """

    sign: int
    name = "concordance"
    degree = 2

    def code(self, y: Any, groups: Any) -> Array:
        lower, upper = time_bounds(y)
        # A row that is censored at the time of another's event has outlived that.
        return np.column_stack([np.where(lower < upper, np.nextafter(lower, np.inf), lower), upper])

    def tally(self, labels: Array, score: Array, weight: Array) -> tuple[Array, Array]:
        lower, upper = labels.T.copy()
        level = np.unique(self.sign * score, return_inverse=True)[1]
        before = _outlived(lower, upper, level, weight)
        after = _outlived(-upper, -lower, level.max() - level, weight)
        earned, possible = weight * (before + after)
        return earned, possible

    def standings(self, labels: Array, score: Array) -> tuple[Array, Array]:
        lower, upper = labels.T  # Gehan's score: the rows that surely end sooner, less the later
        net = np.sort(upper).searchsorted(lower) + np.sort(lower).searchsorted(upper, "right")
        return net.astype(float), self.sign * score


def _outlived(lower: Array, upper: Array, level: Array, weight: Array) -> Array:
    """Return the weight of the rows that each row outlives: at a lower level, and in all."""
    return _sweep(lower, upper, lower.argsort(), upper.argsort(), level, weight)


@compiled
def _sweep(
    lower: Array, upper: Array, by_lower: Array, by_upper: Array, level: Array, weight: Array
) -> Array:
    """Go through time, with a Fenwick tree over the levels of the rows that have ended."""
    found, tree, n_ended, total = np.zeros((2, len(level))), np.zeros(len(level) + 1), 0, 0.0
    for row in by_lower:
        while n_ended < len(level) and upper[by_upper[n_ended]] < lower[row]:
            ended = by_upper[n_ended]
            node, n_ended, total = level[ended] + 1, n_ended + 1, total + weight[ended]
            while node < len(tree):
                tree[node] += weight[ended]
                node += node & -node
        for node in (level[row], level[row] + 1):  # without and with the ties, which count half
            while node > 0:
                found[0, row] += tree[node] / 2
                node -= node & -node
        found[1, row] = total
    return found


ORDERS: dict[str, Order] = {"ranking": Ndcg(), "cox": Concordance(-1), "aft": Concordance(1)}
