"""Splits that send rows the same way in a library that reads numbers at another precision."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cvxprune_adapters.rows import Reading
from cvxprune_adapters.tree import Array, Tree

UP, DOWN = np.float32(np.inf), np.float32(-np.inf)
LIMIT = float(np.nextafter(np.finfo(np.float32).max, DOWN))  # XGBoost stores the next one up


@dataclass(frozen=True, eq=False)
class Translation:
    """Turns the source's splits into the target's.

    Attributes
    ----------
    source : Reading
    single : bool
        Whether the target rounds cells to float32.
    rounded : ndarray of bool
        For each encoded column, whether its values are float32 numbers as they come.
    """

    source: Reading
    single: bool
    rounded: Array

    def tree(self, tree: Tree) -> Tree:
        """Return a tree of encoded columns as one that the target reads from the user's rows."""
        feature, fixed = np.maximum(tree.feature, 0), self.source.missing_left
        tree = replace(
            tree,
            threshold=self.thresholds(feature, tree.threshold),
            missing_left=tree.missing_left if fixed is None else fixed[feature],
            source=None,
        )
        return self.source.columns.widen_tree(tree)

    def thresholds(self, feature: Array, threshold: Array) -> Array:
        """Return the target's thresholds for splits on these encoded columns."""
        if not (self.single or self.source.single):
            return threshold
        threshold = np.clip(threshold, -LIMIT, LIMIT)
        nearest = threshold.astype(np.float32)
        below = np.where(nearest > threshold, np.nextafter(nearest, DOWN), nearest)
        if self.single:
            # A float64 value on the threshold must still go left once it has been rounded.
            return np.where(self.rounded[feature], below, nearest).astype(float)
        # The largest float64 number that rounds to `below`.
        middle = (below.astype(float) + np.nextafter(below, UP)) / 2
        return np.where(middle.astype(np.float32) == below, middle, np.nextafter(middle, -np.inf))

    def misread(self, trees: Sequence[Tree], encoded: Array, target_rows: Array) -> Array:
        """Return which encoded cells some split sends another way in the target."""
        feature, threshold = (
            np.concatenate([getattr(tree, part)[tree.left >= 0] for tree in trees])
            for part in ("feature", "threshold")
        )
        wrong = np.zeros(encoded.shape, dtype=bool)
        for column in np.unique(feature):
            cuts = np.unique(threshold[feature == column])
            own, other = encoded[:, column], target_rows[:, self.source.columns.kept[column]]
            bins = np.searchsorted(self.thresholds(column, cuts), other)
            missing = np.isnan(own) if self.source.missing_left is None else np.isinf(own)
            moved = (np.searchsorted(cuts, own) != bins) | np.isnan(own)
            wrong[:, column] = np.where(np.isnan(other), ~missing, moved)
        return wrong
