"""Margineantu and Dietterich's kappa pruning (1997)."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cvxprune.candidate import Candidate
from cvxprune.kappa import pairwise_kappa
from cvxprune.methods.base import Method, Task
from cvxprune.methods.heuristics.subsets import Subsets, distinct
from cvxprune.methods.heuristics.votes import read_votes, require_votes


@dataclass(frozen=True)
class Kappa(Method):
    """Keep the pairs of learners that agree least, in order of rising kappa. Needs no labels."""

    name = "kappa"

    def candidates(self, task: Task) -> Iterator[Candidate]:
        """Return the learners of more and more pairs, at their relative weights."""
        require_votes(task.ensemble, self.name)
        pairs, kappa = pairwise_kappa(read_votes(task.rows), task.rows.weight)
        ranking = pd.unique(np.append(pairs[np.argsort(kappa, kind="stable")], 0))
        subsets = Subsets(task)
        mixes = (subsets.mix(subsets.trim(ranking, count)) for count in subsets.counts(growth=1.1))
        return (Candidate.subset(task.ensemble, mix > 0, self.name) for mix in distinct(mixes))
