"""What a method is given, and what it must give back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

from cvxprune.budget import Budget, sizes
from cvxprune.candidate import Candidate, Unit
from cvxprune.data.blocks import Blocks
from cvxprune.data.rows import Rows
from cvxprune.data.scoring import Scoring
from cvxprune.methods.builder import Builder, Listed
from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.tree import Array


@dataclass(eq=False)
class Task:
    """One model and the rows to fit on, as a method sees them.

    Attributes
    ----------
    ensemble : Ensemble
    blocks : Blocks of Rows
        All the rows for a method that streams, else a bounded sample.
    budget : Budget
        Candidates beyond it are thrown away, so a method need not go further.
    solver : str
    seed : int
    original : Ensemble or None
        The user's model, if `ensemble` only stands in for it in a fold.
    into : Ensemble or None
        What exports the candidates, if they are to be of another class.
    groups : ndarray or None
        The group, or query, at each of the rows' positions.
    """

    ensemble: Ensemble
    blocks: Blocks[Rows]
    budget: Budget = field(default_factory=Budget)
    solver: str = "auto"
    seed: int = 0
    original: Ensemble | None = None
    into: Ensemble | None = None
    groups: Array | None = None

    @cached_property
    def scoring(self) -> Scoring:
        """The model's losses."""
        return Scoring(self.ensemble)

    @cached_property
    def rows(self) -> Rows:
        """The sample to fit on, for a method that does not stream."""
        (rows,) = self.blocks.collect(lambda rows: rows)
        return rows

    @property
    def max_trees(self) -> int | None:
        """The limit on trees, if there is one."""
        return self.budget.limit("trees")

    @property
    def max_leaves(self) -> int | None:
        """The limit on leaves, if there is one."""
        return self.budget.limit("leaves")

    def fits(self, candidate: Candidate) -> bool:
        """Say whether a candidate is within the budget."""
        return self.budget.fits(candidate)

    def tree_counts(self, growth: float = 1.25) -> list[int]:
        """Return rising numbers of learners, up to the most that `max_trees` allows."""
        return sizes(min(self.budget.trees, len(self.ensemble.trees)), growth)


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
        Whether the method has settings that held-out rows must choose.
    fits_labels : bool
        Whether it may fit labels that the model has memorised, and so seem better than it is.
    shows_curve : bool
        Whether the frontier also lists the sizes that a smaller model beats.
    """

    name: ClassVar[str]
    streams: ClassVar[bool] = False
    holds_out: ClassVar[bool] = False
    fits_labels: ClassVar[bool] = True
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

    def builders(self, task: Task) -> list[Builder]:
        """Return the ways to get a model of a given size, the most promising first."""
        return [self.listed(self.candidates(task), task)]

    def listed(self, candidates: Iterator[Candidate], task: Task) -> Builder:
        """Return the builder that picks among this method's candidates."""
        unit: Unit = "leaves" if task.max_leaves else "trees"
        return Listed(candidates, unit, by_rank=self.sets_size)
