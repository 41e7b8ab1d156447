"""What the heuristics that minimise a criterion have in common."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields

import numpy as np

from cvxprune.candidate import Candidate
from cvxprune.methods.base import Method, Task
from cvxprune.methods.heuristics.pool import Criterion, Pool
from cvxprune.methods.heuristics.subsets import distinct
from cvxprune_adapters.tree import Array

GROWTH = 1.4  # from one size to the next, where each size needs a search of its own
_BLOCK = 32  # weights searched together; these optimisers get nowhere in hundreds of dimensions


@dataclass(frozen=True, kw_only=True)
class Search(Method):
    """A search for the mix of learners that minimises a criterion.

    Parameters
    ----------
    criterion : callable, optional
        ``criterion(y, score, sample_weight)``, to be minimised; by default the model's own loss.
        `score` is the raw score and `y` has its shape: real values, or 1 for a row's class and 0
        for the others (for two classes, 1 for the second). Without labels, `y` is what the
        original model predicts.
    max_rows : int
        Beyond this many rows, the search sees a random sample.
    """

    criterion: Criterion | None = None
    max_rows: int = 20_000

    def __post_init__(self) -> None:
        if not (self.criterion is None or callable(self.criterion)):
            raise TypeError("criterion must be a function of (y, score, sample_weight).")
        for field in fields(self):
            if field.type in ("int", "float") and not getattr(self, field.name) > 0:
                raise ValueError(f"{field.name} must be positive, not {getattr(self, field.name)}.")

    def candidates(self, task: Task) -> Iterator[Candidate]:
        """Yield the best mix found at each size."""
        pool = Pool(task, self.criterion, self.max_rows)
        if not np.isfinite(pool(np.ones((1, len(task.ensemble.trees))))[0]):
            raise ValueError("The criterion is NaN or infinite for the original model.")
        for mix in distinct(self.mixes(pool)):
            yield pool.candidate(mix, self.name)

    @abstractmethod
    def mixes(self, pool: Pool) -> Iterator[Array]:
        """Yield mixes of growing size."""


@dataclass(frozen=True, kw_only=True)
class WeightSearch(Search):
    """Search the weights, drop the learners that matter least, and search again.

    Each size starts from the better of the last size's survivors and the first trees, and never
    ends worse.

    Parameters
    ----------
    evaluations : int
        The budget at each size, for each weight. Few weights get the budget of 32.
    """

    evaluations: int = 12

    def mixes(self, pool: Pool) -> Iterator[Array]:
        """Yield the searched mixes, of which the largest was found first."""
        subsets, found = pool.subsets, []
        mix = self._improve(pool, np.ones(len(pool.spread)))
        for count in reversed(subsets.counts(GROWTH)):
            ranking = np.argsort(-mix * pool.spread, kind="stable")
            survivors = mix * subsets.mix(subsets.trim(ranking, count))
            starts = np.array([survivors, subsets.mix(subsets.first(count))])
            mix = self._improve(pool, starts[pool(starts).argmin()])
            found.append(mix)
        yield from sorted(found, key=np.count_nonzero)

    def _improve(self, pool: Pool, mix: Array) -> Array:
        kept = pool.rng.permutation(np.flatnonzero(mix))
        if len(kept) < 2:
            return mix
        for free in np.array_split(kept, -(-len(kept) // _BLOCK)):
            mix = mix / mix[kept].mean()
            value, start = pool.varying(mix, free), mix[free]
            seed = int(pool.rng.integers(2**31))
            found = self.minimize(value, start, start + 2, self.evaluations * _BLOCK, seed)
            if value(found) < value(start):
                mix[free] = found
        return mix

    @abstractmethod
    def minimize(
        self, value: Callable[[Array], float], start: Array, upper: Array, budget: int, seed: int
    ) -> Array:
        """Return the best point found between zero and `upper` in about `budget` evaluations."""
