"""The builders of a wrapper: each member is built to its share of a size, and they are joined."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from cvxprune.budget import Budget
from cvxprune.candidate import Candidate, Unit, Wrapped
from cvxprune.data.blocks import Blocks
from cvxprune.data.rows import Rows
from cvxprune.data.scoring import Scoring
from cvxprune.data.synthetic import NeighbourSampler
from cvxprune.distill.constants import CONSTANTS
from cvxprune.distill.targets import Setting
from cvxprune.methods.base import Method, Task
from cvxprune.methods.builder import Builder, Listed, Sized, Step
from cvxprune.methods.truncate import first_trees
from cvxprune.selection import balance
from cvxprune_adapters.tree import Array

_HEAD_ROWS = 5_000  # to refit a calibrator: their targets are probabilities, which have no noise
_NUDGE = 1e-3  # of the spread of a score: small beside any bend, and large beside rounding


class MemberTrial(Protocol):
    """What builds one member; a `Trial` does."""

    task: Task

    @property
    def builders(self) -> list[Builder]: ...

    def build(self, number: int, step: Step, settings: list[Setting]) -> list[Candidate]: ...


def wrapper_builders(
    method: Method, task: Task, trial: Callable[[Method, Task], MemberTrial]
) -> list[Builder]:
    """Return the ways to build a wrapper, the most promising first."""
    head, budget, rows = task.ensemble.head, task.budget, _member_rows(task, method)
    assert head is not None
    ways = [(rows, budget)]
    if head.refits and len(rows) > 1:
        only = replace(rows[0], ensemble=head.first_for_all(task.rows.encoded))
        # It stands for them all, so new trees may pay right up to its own size.
        most = only.ensemble.size(only.ensemble.trees)[1] if budget.unit == "leaves" else np.inf
        ways.insert(0, ([only], budget.within("leaves", most)))
    elif budget.features < np.inf and len(rows) > 1:  # in case they choose different features
        ways.append((rows, replace(budget, features=max(budget.features // len(rows), 1))))
    return [builder for way in ways for builder in _Team(method, task, *way, trial).builders()]


def _member_rows(task: Task, method: Method) -> list[Rows]:
    """Return the rows as each member reads them, with its own labels if it may learn from them."""
    rows, head = task.rows, task.ensemble.head
    found = [own.but(weight=rows.weight * _emphasis(task)) for own in rows.by_member]
    imitates = not method.holds_out or task.scoring.threshold is not None
    if head is None or rows.labels is None or imitates:
        return found
    for i, target in enumerate(head.targets(rows.labels)):
        scoring = Scoring(found[i].ensemble)
        coded = target is None or scoring.classes is not None
        taught = found[i].but(labels=target if coded else scoring.code(target))
        found[i] = balance.weigh_classes(balance.declared_weights(taught), taught)
    return found


def _emphasis(task: Task) -> Array | float:
    """Return how much an error of a regressor's only member counts in each row.

    Under a transformed target that is the squared slope of the way back. Half of the weight stays
    even, so that small predictions are not given up.
    """
    rows, head = task.rows, task.ensemble.head
    if head is None or len(rows.by_member) > 1 or task.scoring.name != "squared error":
        return 1.0
    score = rows.by_member[0].original
    moved = head.combine([score + _NUDGE * score.std(axis=0)], rows.encoded)
    slope = np.nan_to_num(np.square(moved - rows.original).sum(axis=1), posinf=0)
    return (1 + slope / slope.mean()) / 2 if slope.any() and not head.kept else 1.0


class _Team:
    """Some of a wrapper's members, each with a trial of its own."""

    def __init__(
        self,
        method: Method,
        task: Task,
        rows: list[Rows],
        budget: Budget,
        trial: Callable[[Method, Task], MemberTrial],
    ) -> None:
        self.method, self.task, self.unit = method, task, budget.unit
        self.wholes = [Candidate.whole(r.ensemble) for r in rows]
        self.whole = Wrapped.of(task.ensemble, self.wholes)
        trees, leaves = self._shares(budget.trees, "trees"), self._shares(budget.leaves, "leaves")
        self.trials = []
        for own, n_trees, n_leaves in zip(rows, trees, leaves, strict=True):
            limits = replace(budget, trees=n_trees, leaves=n_leaves, bytes=np.inf)
            inner = Task(own.ensemble, Blocks.of([own]), limits, task.solver, task.seed)
            self.trials.append(trial(method, inner))

    def builders(self) -> list[Builder]:
        """Return the builders of any size; or of the one candidate, if the method sets its size."""
        if self.method.sets_size:
            only = [trial.build(0, Step(0, rank=0), [Setting()]) for trial in self.trials]
            joined = (self._join(list(members)) for members in zip(*only, strict=False))
            return [Listed(joined, self.unit, by_rank=True)]
        budget, unit, largest = self.task.budget, self.unit, self.whole.count(self.unit)
        smallest = self._kept(unit) + sum(self._fewest(unit))
        found: list[Builder] = [Sized(partial(self._make, False), budget, unit, smallest, largest)]
        if self.method.holds_out:  # as for one model, its own trees are the last resort
            near = max(int(CONSTANTS.close_share * largest), smallest)
            found += [
                Sized(partial(self._make, True), budget, unit, near, largest, from_above=True)
            ]
        return found

    def _make(self, last: bool, budget: Budget, settings: list[Setting]) -> list[Candidate]:
        sizes = self._shares(getattr(budget, self.unit), self.unit)
        built = [self._build(i, int(size), last, settings) for i, size in enumerate(sizes)]
        count = max(map(len, built))
        return [self._join([own[min(i, len(own) - 1)] for own in built]) for i in range(count)]

    def _build(
        self, member: int, size: int, last: bool, settings: list[Setting]
    ) -> list[Candidate]:
        """Return a member from its last builder, or else from the first that reaches the size."""
        trial, whole = self.trials[member], self.wholes[member]
        if size >= whole.count(self.unit) and trial.task.fits(whole):
            return [whole]
        for number, builder in enumerate(trial.builders):
            own = max(size * whole.count(builder.unit) // whole.count(self.unit), 1)
            step = Step(min(own, builder.largest or own))
            suits = builder is trial.builders[-1] or (step.size == own and not last)
            if suits and (found := trial.build(number, step, settings)):
                return found
        return [first_trees(whole.ensemble, self.unit, size)]

    def _join(self, members: list[Candidate]) -> Candidate:
        joined = Wrapped.of(self.task.ensemble, members)
        if joined.head.refits:
            rows = self._head_rows
            wanted = self.task.scoring.predict(rows.original)
            joined.head = joined.head.refitted(joined.scores(rows), wanted, rows.weight)
        return joined

    @cached_property
    def _head_rows(self) -> Rows:
        """Rows that the members have not memorised, if such can be made."""
        rows = self.task.rows
        if not rows.ensemble.contract.mixable_rows:
            return rows
        sampler = NeighbourSampler(rows, np.random.default_rng(self.task.seed + 1))
        return sampler.draw(_HEAD_ROWS, self.task.scoring.doubt(rows.original))

    def _kept(self, unit: Unit) -> int:
        return self.whole.count(unit) - sum(whole.count(unit) for whole in self.wholes)

    def _fewest(self, unit: Unit) -> list[int]:
        return [whole.ensemble.size([])[unit == "leaves"] for whole in self.wholes]

    def _shares(self, total: float, unit: Unit) -> list[float]:
        """Divide a size among the members, as their say times the square roots of their sizes.

        That is best if a member's squared error falls as its share of its own size rises.
        """
        if total == np.inf:
            return [total] * len(self.wholes)
        fewest, most = self._fewest(unit), np.array([w.count(unit) for w in self.wholes])
        root = np.sqrt(most) * np.maximum(self.whole.head.say(), 1e-9)
        levels = np.sort(np.append(fewest / root, most / root))
        totals = (levels[:, None] * root).clip(fewest, most).sum(axis=1)
        shares = (np.interp(total - self._kept(unit), totals, levels) * root).clip(fewest, most)
        return np.diff(np.floor(np.cumsum(shares) + 1e-6), prepend=0).astype(int).tolist()
