"""Which subsets of the learners the size limits allow."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator

import numpy as np

from cvxprune.budget import sizes
from cvxprune.methods.base import Task
from cvxprune_adapters.tree import Array


class Subsets:
    """Cuts a ranking of the learners down to size. Sizes count a format's padding trees too."""

    def __init__(self, task: Task) -> None:
        self.ensemble, self.max_leaves = task.ensemble, task.max_leaves
        trees, padded = self.ensemble.trees, self.ensemble.contract.padded
        self.leaves = np.array([tree.n_leaves for tree in trees])
        self.group = np.array([tree.output * padded for tree in trees])
        self.n_groups = self.ensemble.n_outputs if padded else 1
        rounds = np.bincount(self.group).max()
        if task.max_leaves:
            smallest = np.cumsum(np.sort(self.leaves))
            rounds = min(rounds, np.searchsorted(smallest, task.max_leaves, side="right"))
        self.rounds = min(rounds, (task.max_trees or np.inf) // self.n_groups)

    def counts(self, growth: float) -> list[int]:
        """Return rising numbers of trees, up to the most that the limits allow."""
        return [self.n_groups * rounds for rounds in sizes(self.rounds, growth)]

    def trim(self, ranking: Array, count: int) -> Array:
        """Return the first learners of a ranking that fit in `count` trees and the leaf limit."""
        ranking = ranking[self.leaves[ranking] <= (self.max_leaves or np.inf)]
        seen = np.cumsum(self.group[ranking, None] == np.arange(self.n_groups), axis=0)
        place = seen[np.arange(len(ranking)), self.group[ranking]]
        ranking = ranking[place <= count // self.n_groups]
        if self.max_leaves is None:
            return ranking
        trees = [self.ensemble.trees[t] for t in ranking]
        ends = range(1, len(trees) + 1)
        fit = bisect_right(ends, self.max_leaves, key=lambda n: self.ensemble.size(trees[:n])[1])
        return ranking[:fit]

    def first(self, count: int) -> Array:
        """Return the model's first learners that fit."""
        return self.trim(np.arange(len(self.leaves)), count)

    def additions(self, chosen: Array, count: int) -> Array:
        """Return the other learners, any one of which fits beside the chosen."""
        held = np.bincount(self.group[chosen], minlength=self.n_groups)
        after = held[self.group] + 1
        padding = self.n_groups * np.maximum(after, held.max()) - len(chosen) - 1
        leaves = self.leaves[chosen].sum() + self.leaves + padding
        fits = (after <= count // self.n_groups) & (leaves <= (self.max_leaves or np.inf))
        fits[chosen] = False
        return np.flatnonzero(fits)

    def mix(self, learners: Array) -> Array:
        """Return one for each of these learners and zero for the rest."""
        return np.bincount(learners, minlength=len(self.leaves)).astype(float)


def distinct(mixes: Iterable[Array]) -> Iterator[Array]:
    """Skip empty mixes and repeats, which arise where a size limit binds."""
    last = np.zeros(0)
    for mix in mixes:
        if mix.any() and not np.array_equal(mix, last):
            last = mix
            yield mix
