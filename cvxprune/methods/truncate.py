"""Keep the first trees."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cvxprune.candidate import Candidate
from cvxprune.methods.base import Method, Task, sizes
from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.tree import Array


@dataclass(frozen=True)
class Truncate(Method):
    """Keep the first k trees. The frontier is then the model's learning curve."""

    name = "truncate"
    shows_curve = True

    def candidates(self, task: Task) -> Iterator[Candidate]:
        """Yield the model as it was after more and more whole rounds."""
        rounds, n_trees, n_leaves = _rounds(task.ensemble)
        within = (n_trees <= (task.max_trees or np.inf)) & (n_leaves <= (task.max_leaves or np.inf))
        for count in sizes(int(within.sum()), growth=1.04):
            yield Candidate.subset(task.ensemble, rounds < count, self.name)


def _rounds(ensemble: Ensemble) -> tuple[Array, Array, Array]:
    """Return each tree's round, and the trees and leaves after each; a round feeds every output."""
    outputs = pd.Series([tree.output for tree in ensemble.trees])
    rounds = outputs.groupby(outputs).cumcount().to_numpy()
    leaves = np.bincount(rounds, [tree.n_leaves for tree in ensemble.trees])
    return rounds, np.bincount(rounds).cumsum(), leaves.cumsum()


def first_trees(ensemble: Ensemble, frontier: list[Candidate], by_trees: bool) -> list[Candidate]:
    """Return the model after up to six numbers of rounds that span the frontier's sizes."""
    rounds, n_trees, n_leaves = _rounds(ensemble)
    pruned = [c for c in frontier if c.method != "original"] or frontier
    ends = [candidate.size[not by_trees] for candidate in (pruned[0], pruned[-1])]
    low, high = np.searchsorted(n_trees if by_trees else n_leaves, ends, side="right").clip(1)
    counts = np.unique(np.geomspace(low, high, 6).round().astype(int))
    found = [Candidate.subset(ensemble, rounds < count, Truncate.name) for count in counts]
    # Copies are scored as small native models; the originals would route rows through every tree.
    return [replace(c, trees=[replace(tree) for tree in c.trees]) for c in found]
