"""One model's way to a candidate of some size, in terms that its copies in the folds share."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple, Protocol

from cvxprune.budget import Budget, sizes
from cvxprune.candidate import Candidate, Unit
from cvxprune.distill.targets import Setting

GROWTH = 2**0.5  # from one size to the next


class Step(NamedTuple):
    """A size to build, and its place in a list of candidates if it has one."""

    size: int
    rank: int | None = None


class Builder(Protocol):
    """Gives candidates of the sizes that are asked for.

    Attributes
    ----------
    unit : {"trees", "leaves"}
    largest : int or None
        The top of the ladder, if any size up to that can be built.
    by_rank : bool
        Whether a fold's counterpart of a candidate has its place in the list, whatever its size.
    from_above : bool
        Whether it is only of use near the original, so that a search should start at the top.
    """

    unit: Unit
    from_above: bool
    by_rank: bool
    largest: int | None

    def ladder(self, most: float) -> Iterator[Step]:
        """Yield steps of rising size, up to this size."""

    def build(self, step: Step, settings: list[Setting]) -> list[Candidate]:
        """Return a candidate for each setting; one, if settings do nothing; or none at all."""


@dataclass
class Sized:
    """Builds any size within a range to order."""

    make: Callable[[Budget, list[Setting]], list[Candidate]]
    budget: Budget
    unit: Unit
    smallest: int
    largest: int | None
    from_above: bool = False
    by_rank: bool = False

    def ladder(self, most: float) -> Iterator[Step]:
        top = min(most, self.largest or 0)
        return map(Step, sizes(top, GROWTH, self.smallest) if top >= self.smallest else [])

    def build(self, step: Step, settings: list[Setting]) -> list[Candidate]:
        return self.make(self.budget.within(self.unit, step.size), settings)


class Listed:
    """Picks among candidates that come smallest first, and asks for no more than it must."""

    largest: int | None = None
    from_above = False

    def __init__(self, candidates: Iterator[Candidate], unit: Unit, by_rank: bool = False) -> None:
        self._source, self.unit, self.by_rank = iter(candidates), unit, by_rank
        self._seen: list[Candidate] = []

    def ladder(self, most: float) -> Iterator[Step]:
        for rank, candidate in enumerate(self._each()):
            if not self.by_rank and candidate.count(self.unit) > most * GROWTH:
                return
            if candidate.trees if self.by_rank else candidate.count(self.unit) <= most:
                yield Step(candidate.count(self.unit), rank)

    def build(self, step: Step, settings: list[Setting]) -> list[Candidate]:
        found: list[Candidate] = []
        for rank, candidate in enumerate(self._each()):
            if rank == step.rank:
                return [candidate]
            if step.rank is None and found and candidate.count(self.unit) > step.size:
                break
            found = [candidate]
        return found * (step.rank is None)

    def _each(self) -> Iterator[Candidate]:
        for rank in count():
            if rank == len(self._seen):
                if (candidate := next(self._source, None)) is None:
                    return
                self._seen.append(candidate)
            yield self._seen[rank]
