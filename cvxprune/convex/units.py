"""The units in which a problem's numbers are near one, as solvers' tolerances assume."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse

from cvxprune.losses import Huber, Loss
from cvxprune_adapters.tree import Array

REACH = 10  # where nothing else bounds the weights, the gap looks this many times beyond the answer


class Units(NamedTuple):
    """The natural size of the objective, of a score and of each weight."""

    objective: float
    score: float
    weights: Array

    @classmethod
    def of(cls, objective: float, score: float, norms: Array) -> Units:
        """Return the units in which a weight of one moves the score by about one."""
        return cls(objective, score, score / np.where(norms, norms, norms.max(initial=0) or score))

    def spread(self, columns: Array) -> sparse.csr_array:
        """Return the matrix that takes these columns' weights, in these units, to all weights."""
        entries = self.weights[columns], (columns, np.arange(len(columns)))
        return sparse.csr_array(entries, shape=(len(self.weights), len(columns)))

    def reach(self, weights: Array) -> float:
        """Return the size, in these units, of the largest weights that the gap compares with."""
        return REACH * (1 + float(np.abs(weights) @ (1 / self.weights)))

    def convert(self, loss: Loss) -> tuple[Loss, float]:
        """Return the loss of targets and scores in these units, and what one unit of it is."""
        if isinstance(loss, Huber):
            return Huber(loss.width / self.score), self.score**2
        return loss, self.score ** (2 if loss.name == "squared" else 1)
