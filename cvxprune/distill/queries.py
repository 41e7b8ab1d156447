"""The distillation set of a ranker, whose score counts only up to a constant for each query."""

from __future__ import annotations

import numpy as np

from cvxprune.data.rows import Rows
from cvxprune.distill.targets import DistillationSet
from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.tree import Array


def distillation_set(
    real: Rows, seed: int, into: Ensemble | None, groups: Array | None, n_leaves: float
) -> DistillationSet:
    """Return the set that suits a model, given the group at each of the rows' positions."""
    if groups is None or not real.ensemble.objective.ranks:
        return DistillationSet(real, seed, into, n_leaves)
    return QuerySet(real, seed, groups[real.position], n_leaves)


class QuerySet(DistillationSet):
    """Every score is first moved, in each query, by the constant that suits the targets best.

    That only lowers the curvature, so the builders' steps stay safe.

    Parameters
    ----------
    real : Rows
    seed : int
    queries : ndarray of int
        Each real row's. A synthetic row is in that of the row that it was made from.
    n_leaves : float
    """

    def __init__(self, real: Rows, seed: int, queries: Array, n_leaves: float) -> None:
        self.queries = queries
        super().__init__(real, seed, None, n_leaves)

    def loss(self, blend: float, score: Array) -> float:
        return super().loss(blend, self._aligned(blend, score))

    def gradient(self, blend: float, score: Array) -> Array:
        return super().gradient(blend, self._aligned(blend, score))

    def _aligned(self, blend: float, score: Array) -> Array:
        query, weight = self.queries[self.anchors], self.rows.weight
        error = (self._read(score) - self.target(blend))[:, 0]
        return score - np.bincount(query, weight * error)[query] / np.bincount(query, weight)[query]
