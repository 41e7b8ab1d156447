"""The methods that distil the original, with convex refits: forward, splits and auto."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace

from cvxprune.candidate import Candidate, Unit
from cvxprune.distill.constants import CONSTANTS
from cvxprune.distill.targets import Setting
from cvxprune.methods.base import Method, NotApplicableError, Task
from cvxprune.methods.builder import Builder
from cvxprune.methods.distiller import Distiller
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
        return self.choose(Distiller(task))

    @abstractmethod
    def choose(self, distiller: Distiller) -> list[Builder]:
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

    def choose(self, distiller: Distiller) -> list[Builder]:
        unit: Unit = "leaves" if distiller.task.max_leaves else "trees"
        return distiller.required(distiller.whole(unit, 1, self.refit_leaves))


@dataclass(frozen=True)
class Splits(Refitting):
    """Select single splits, and refit all the leaves.

    Small models are built up from the ensemble's splits. Larger ones are selected trees with their
    weakest subtrees collapsed.
    """

    name = "splits"

    def choose(self, distiller: Distiller) -> list[Builder]:
        if not distiller.can_cut:
            name = type(distiller.task.ensemble.adapter.model).__name__
            raise NotApplicableError(
                f"{name} cannot hold trees of new shapes "
                'with new leaf values, which "splits" needs. Use method="auto" or "forward".'
            )
        if not distiller.can_grow:
            return distiller.required(distiller.collapsed(1))
        close = distiller.collapsed(distiller.near("leaves"))
        if not distiller.can_pursue:
            return [distiller.regrown("leaves", 1), *close]
        if distiller.task.ensemble.kind == "averaged":
            return [distiller.pursuit(), distiller.regrown("leaves", CONSTANTS.deep_from), *close]
        return [distiller.pursuit(), *close]


@dataclass(frozen=True)
class Auto(Refitting):
    """Use the best builders that the model's class can hold.

    That is "splits" where size is counted in leaves. Where it is counted in trees, they are grown
    anew from the ensemble's splits, to no more leaves than its largest tree has. CatBoost gets new
    symmetric trees. "forward" serves the classes that allow none of these.
    """

    name = "auto"

    def choose(self, distiller: Distiller) -> list[Builder]:
        task, unit = distiller.task, distiller.task.budget.unit
        if distiller.can_grow_symmetric:
            return [distiller.symmetric(unit), *distiller.whole(unit, distiller.near(unit), True)]
        if unit == "leaves":
            return (Splits() if distiller.can_cut else Forward()).choose(distiller)
        if distiller.can_grow:
            return [distiller.regrown(unit, 1), *distiller.whole(unit, distiller.near(unit), True)]
        found = Forward().choose(distiller)
        if task.ensemble.kind == "voting":
            # A handful of votes is too coarse for a smooth loss to rank, so count their errors too.
            found += ReduceError().builders(
                replace(task, budget=task.budget.within("trees", FEW_VOTES))
            )
        return found
