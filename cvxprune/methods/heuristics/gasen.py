"""GASEN: Zhou, Wu and Tang's genetic selection by evolved weights (2002)."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cvxprune.methods.heuristics.genetic import evolve
from cvxprune.methods.heuristics.pool import Pool
from cvxprune.methods.heuristics.search import Search
from cvxprune_adapters.tree import Array


@dataclass(frozen=True, kw_only=True)
class Gasen(Search):
    """Evolve a weight in [0, 1] for each learner, and keep those above a threshold.

    The evolved weights only select: survivors keep their original relative weights.

    Parameters
    ----------
    threshold : float, optional
        The share of the evolved weights that a learner must exceed; the paper takes one over the
        number of learners. By default, falling thresholds give every size.
    population, generations : int
    criterion, max_rows
        See `Search`.
    """

    name = "gasen"

    threshold: float | None = None
    population: int = 50
    generations: int = 150

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= (self.threshold or 0) < 1:
            raise ValueError(f"threshold is a share, from 0 to below 1, not {self.threshold}.")

    @property
    def sets_size(self) -> bool:
        """A given threshold leaves one candidate."""
        return self.threshold is not None

    def mixes(self, pool: Pool) -> Iterator[Array]:
        """Yield the learners of the largest evolved weights."""
        subsets = pool.subsets
        first = pool.rng.random((self.population, len(pool.spread)))
        first[0] = 0.5  # the original model
        evolved = evolve(pool, first, self.generations)
        ranking, counts = np.argsort(-evolved, kind="stable"), subsets.counts(growth=1.1)
        if self.threshold is not None:
            ranking = ranking[: max(np.sum(evolved > self.threshold * evolved.sum()), 1)]
            counts = counts[-1:]
        for count in counts:
            yield subsets.mix(subsets.trim(ranking, count))
