"""The bins that CatBoost puts rows in, read from a model that has one tree for each feature."""

from __future__ import annotations

from typing import Any

import numpy as np

from cvxprune_adapters.catboost import document
from cvxprune_adapters.catboost.splits import Json, SplitTable
from cvxprune_adapters.tree import Array


class Probe:
    """A model whose every tree is a binary search among one feature's borders.

    So CatBoost itself hashes the categories and looks up their statistics.
    """

    def __init__(self, splits: SplitTable) -> None:
        feature, rank = splits.feature[:-1], splits.threshold[:-1]
        saved, entries = splits.subset(np.arange(len(feature)))

        def search(borders: Array, lowest: int) -> Json:
            if not len(borders):
                return {"value": lowest, "weight": 1}
            half = len(borders) // 2
            sides = search(borders[:half], lowest), search(borders[half + 1 :], lowest + half + 1)
            return {"split": entries[borders[half]], "left": sides[0], "right": sides[1]}

        each = np.split(np.arange(len(feature)), np.flatnonzero(rank == 0)[1:])
        saved["trees"] = [search(borders, 0) for borders in each]
        most = int(rank.max(initial=0)) + 1
        self.model = document.dump(saved, np.arange(most + 1.0), np.zeros(1))
        self.bins = self.model.get_leaf_values().astype(np.min_scalar_type(most))
        counts = self.model.get_tree_leaf_counts()
        self.first_leaf = (np.cumsum(counts) - counts).astype(np.uint32)

    def __call__(self, pool: Any, threads: int) -> Array:
        """Return, for each row and feature, how many of its borders the value lies above."""
        return self.bins[self.model.calc_leaf_indexes(pool, thread_count=threads) + self.first_leaf]
