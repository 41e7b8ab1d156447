"""The methods that distil the original, with convex refits: forward, splits and auto."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from cvxprune.budget import Budget
from cvxprune.candidate import Candidate, Unit
from cvxprune.distill import builders
from cvxprune.distill.constants import CONSTANTS
from cvxprune.distill.forward import MAX_LEARNERS, ForwardSelection
from cvxprune.distill.pursuit import Pursuit
from cvxprune.distill.targets import DistillationSet, Setting
from cvxprune.methods.base import Method, NotApplicableError, Task
from cvxprune.methods.builder import Builder, Sized
from cvxprune.methods.heuristics.reduce_error import ReduceError

FEW_VOTES = 16


class Refitting(Method):
    """A method that learns from the original's outputs on real and synthetic rows."""

    holds_out = True

    def candidates(self, task: Task) -> Iterator[Candidate]:
        """Yield each builder's sizes in turn, under the default setting."""
        for builder in self.builders(task):
            for step in builder.ladder(getattr(task.budget, builder.unit)):
                yield from builder.build(step, [Setting()])

    def builders(self, task: Task) -> list[Builder]:
        return self.choose(Means(task))

    @abstractmethod
    def choose(self, means: Means) -> list[Builder]:
        """Return the builders that this method stands for."""


@dataclass(frozen=True)
class Forward(Refitting):
    """Select whole trees one at a time, each for what it adds to those already kept.

    Parameters
    ----------
    refit_leaves : bool
        Refit the kept trees' leaves too, where the model's class allows it.
    """

    name = "forward"
    refit_leaves: bool = True

    def choose(self, means: Means) -> list[Builder]:
        unit: Unit = "leaves" if means.task.max_leaves else "trees"
        return means.required(means.whole(unit, 1, self.refit_leaves))


@dataclass(frozen=True)
class Splits(Refitting):
    """Select single splits, and refit all the leaves.

    Small models are built up from the ensemble's splits. Larger ones are selected trees with their
    weakest subtrees collapsed.
    """

    name = "splits"

    def choose(self, means: Means) -> list[Builder]:
        if not means.can_cut:
            raise NotApplicableError(
                f"{type(means.ensemble.adapter.model).__name__} cannot hold trees of new shapes "
                'with new leaf values, which "splits" needs. Use method="auto" or "forward".'
            )
        if not means.can_grow:
            return means.required(means.collapsed(1))
        close = means.collapsed(int(CONSTANTS.close_share * means.original.count("leaves")))
        if means.ensemble.contract.simplex or means.monotone:
            return [means.regrown("leaves", 1), *close]
        if means.ensemble.kind == "averaged":
            return [means.pursuit(), means.regrown("leaves", CONSTANTS.deep_from), *close]
        return [means.pursuit(), *close]


@dataclass(frozen=True)
class Auto(Refitting):
    """Use the best means that the model's class can hold.

    That is "splits" where size is counted in leaves. Where it is counted in trees, they are grown
    anew from the ensemble's splits, to no more leaves than its largest tree has. "forward" serves
    the classes that allow neither.
    """

    name = "auto"

    def choose(self, means: Means) -> list[Builder]:
        task = means.task
        if task.budget.unit == "leaves":
            return (Splits() if means.can_cut else Forward()).choose(means)
        if means.can_grow:
            close = int(CONSTANTS.close_share * means.original.count("trees"))
            return [means.regrown("trees", 1), *means.whole("trees", close, True)]
        found = Forward().choose(means)
        if means.ensemble.kind == "voting":
            # A handful of votes is too coarse for a smooth loss to rank, so count their errors too.
            found += ReduceError().builders(
                replace(task, budget=task.budget.within("trees", FEW_VOTES))
            )
        return found


class Means:
    """The builders that a model's class allows. What they share is made when it is first needed."""

    def __init__(self, task: Task) -> None:
        self.task, self.ensemble = task, task.ensemble
        ensemble = task.original or task.ensemble  # every fold must choose the same builders
        contract = ensemble.contract
        self.original = Candidate.reweighted(ensemble, ensemble.weights, "original")
        self.monotone = ensemble.monotone is not None and ensemble.monotone.any()
        self.can_cut = contract.free_splits and (contract.free_leaves or contract.rescaled)
        self.can_grow = self.can_cut and contract.free_leaves and self.original.depth > 0
        self._selections: dict[Unit, ForwardSelection] = {}

    @cached_property
    def data(self) -> DistillationSet:
        """What every builder learns from."""
        return DistillationSet(self.task.rows, self.task.seed)

    @cached_property
    def _pursuit(self) -> Pursuit:
        return Pursuit(self.data)

    def pursuit(self) -> Builder:
        """Return the builder that goes split by split."""
        most = CONSTANTS.pursuit_leaves[self.task.max_leaves is not None]
        most = min(most, max(int(CONSTANTS.pursuit_share * self.original.count("leaves")), 64))
        return self._sized(lambda *order: self._pursuit(*order), "leaves", 1, most)

    def regrown(self, unit: Unit, smallest: int) -> Builder:
        """Return the builder that grows trees of equal size."""
        return self._sized(lambda *order: builders.regrown(self.data, *order), unit, smallest)

    def whole(self, unit: Unit, smallest: int, refit_leaves: bool) -> list[Builder]:
        """Return the builder that keeps whole trees, unless they are too many to select from."""
        if refit_leaves and self.ensemble.contract.free_leaves:
            return self._selecting(builders.whole, unit, smallest)
        return self._selecting(partial(builders.reweighted, self.task.solver), unit, smallest)

    def collapsed(self, smallest: int) -> list[Builder]:
        """Return the builder that cuts trees down, unless they are too many to select from."""
        if self.ensemble.contract.rescaled:
            return self._selecting(partial(builders.revoted, self.task.solver), "leaves", smallest)
        return self._selecting(builders.collapsed, "leaves", smallest)

    def required(self, found: list[Builder]) -> list[Builder]:
        """Return builders that select among the trees, or raise if there are none."""
        if not found:
            raise NotApplicableError(
                f"Selecting among whole trees takes at most {MAX_LEARNERS:,} of them, and this "
                f'model has {len(self.ensemble.trees):,}. Pass method="lasso" or "truncate".'
            )
        return found

    def _selecting(self, build: Callable[..., Any], unit: Unit, smallest: int) -> list[Builder]:
        def make(budget: Budget, settings: list[Setting]) -> list[Candidate]:
            if unit not in self._selections:
                self._selections[unit] = ForwardSelection(self.data, by_leaves=unit == "leaves")
            return build(self._selections[unit], budget, settings)

        builder = replace(self._sized(make, unit, smallest), from_above=smallest > 1)
        return [builder] if len(self.original.trees) <= MAX_LEARNERS else []

    def _sized(self, make: Any, unit: Unit, smallest: int, most: float = float("inf")) -> Sized:
        budget = self.task.budget.within("depth", self.original.depth)
        smallest = max(smallest, self.ensemble.size([])[0])
        return Sized(make, budget, unit, smallest, int(min(most, self.original.count(unit))))
