"""What a method is given, and what it must give back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from cvxprune.candidate import Candidate
from cvxprune.data.blocks import Blocks
from cvxprune.data.rows import Rows
from cvxprune.data.scoring import Scoring
from cvxprune.selection.evidence import Evidence
from cvxprune.selection.ledger import Ledger
from cvxprune_adapters.ensemble import Ensemble


@dataclass(eq=False)
class Task:
    """One call of `prune`, as a method sees it.

    Attributes
    ----------
    ensemble : Ensemble
    scoring : Scoring
    blocks : Blocks of Rows
        The rows to fit on: all of them for a method that streams, else a bounded sample.
    max_trees, max_leaves : int or None
        Candidates beyond these are thrown away, so a method need not go further.
    solver : str
    seed : int
    evidence : Evidence or None
        The synthetic and held-out rows. A method that streams is given none.
    ledger : Ledger or None
        The verdicts on candidates, for a method that steers by them.
    """

    ensemble: Ensemble
    scoring: Scoring
    blocks: Blocks[Rows]
    max_trees: int | None
    max_leaves: int | None
    solver: str
    seed: int
    evidence: Evidence | None = None
    ledger: Ledger | None = None

    @cached_property
    def rows(self) -> Rows:
        """The sample to fit on, for a method that does not stream."""
        (rows,) = self.blocks.collect(lambda rows: rows)
        return rows

    def fits(self, candidate: Candidate) -> bool:
        """Say whether a candidate is within the size limits."""
        n_trees, n_leaves = candidate.size
        return n_trees <= (self.max_trees or n_trees) and n_leaves <= (self.max_leaves or n_leaves)

    def tree_counts(self, growth: float = 1.25) -> list[int]:
        """Return rising numbers of learners, up to the most that `max_trees` allows."""
        return sizes(min(self.max_trees or np.inf, len(self.ensemble.trees)), growth)


def sizes(largest: float, growth: float, smallest: int = 1) -> list[int]:
    """Return whole numbers that rise by about a constant factor and end at `largest`."""
    count = int(np.ceil(np.log(max(largest / smallest, 1)) / np.log(growth))) + 1
    return sorted({round(largest / growth**step) for step in range(count)} - set(range(smallest)))


class NotApplicableError(ValueError):
    """The method cannot prune this model, or not within these limits."""


class Method(ABC):
    """A way to turn an ensemble and rows into candidates of growing size.

    Attributes
    ----------
    name : str
        What `prune` takes as `method`.
    streams : bool
        Whether the method works on `Task.blocks` by sums alone, and so is given every row.
    holds_out : bool
        Whether some labels may be kept back from `Task.rows`, to tune and judge the method on.
    shows_curve : bool
        Whether the frontier also lists the sizes that a smaller model beats.
    """

    name: ClassVar[str]
    streams: ClassVar[bool] = False
    holds_out: ClassVar[bool] = False
    shows_curve: ClassVar[bool] = False

    @property
    def sets_size(self) -> bool:
        """Whether the method gives one candidate, to which no default tolerance applies."""
        return False

    @property
    def constrained(self) -> bool:
        """Whether the user has set conditions that the original may not meet."""
        return False

    @abstractmethod
    def candidates(self, task: Task) -> Iterator[Candidate]:
        """Yield candidates, smallest first. The caller stops asking once it has enough."""
