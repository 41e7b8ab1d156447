"""Keep the first trees."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cvxprune.budget import sizes
from cvxprune.candidate import Candidate, Unit
from cvxprune.methods.base import Method, Task
from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.tree import Array


@dataclass(frozen=True)
class Truncate(Method):
    """Keep the first k trees. The frontier is then the model's learning curve."""

    name = "truncate"
    fits_labels = False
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


def first_trees(ensemble: Ensemble, unit: Unit, size: float) -> Candidate:
    """Return the model after as many rounds as fit in this size, and at least one."""
    rounds, n_trees, n_leaves = _rounds(ensemble)
    count = np.searchsorted(n_trees if unit == "trees" else n_leaves, size, side="right")
    return Candidate.subset(ensemble, rounds < max(count, 1), Truncate.name)
