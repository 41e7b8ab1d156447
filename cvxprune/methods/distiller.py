"""The distilling builders that a model's class allows, and the sizes that each is good for."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from math import inf
from typing import Any

from cvxprune.budget import Budget
from cvxprune.candidate import Candidate, Unit
from cvxprune.distill import own_trees
from cvxprune.distill.constants import CONSTANTS
from cvxprune.distill.features import with_features
from cvxprune.distill.forward import MAX_LEARNERS, ForwardSelection
from cvxprune.distill.pursuit import Pursuit
from cvxprune.distill.queries import distillation_set
from cvxprune.distill.regrow import Regrowth
from cvxprune.distill.symmetric import SymmetricBoosting
from cvxprune.distill.targets import DistillationSet, Setting
from cvxprune.methods.base import NotApplicableError, Task
from cvxprune.methods.builder import Builder, Sized


class Distiller:
    """Makes a task's builders. What they share is made when it is first needed.

    Attributes
    ----------
    original : Candidate
        The user's model, by which every fold must choose the same builders.
    can_cut, can_grow, can_pursue, can_grow_symmetric : bool
        What the exported class can hold: trees of new shapes; with new values too; that are added
        and not averaged; new symmetric trees.
    """

    def __init__(self, task: Task) -> None:
        source = task.original or task.ensemble
        self.task, self.original = task, Candidate.whole(source)
        exported = task.into or source
        contract, depth = exported.contract, self.original.depth
        self.can_cut = contract.free_splits and (contract.free_leaves or contract.rescaled)
        self.can_grow = self.can_cut and contract.free_leaves and depth > 0
        monotone, vectors = source.is_monotone, exported.leaf_width > 1
        self.can_pursue = self.can_grow and not contract.simplex and not (monotone and vectors)
        self.can_grow_symmetric = contract.symmetric and not monotone and depth > 0
        self.budget = task.budget.within("depth", task.budget.limit("depth") or depth)
        self._selections: dict[Unit, ForwardSelection] = {}

    @cached_property
    def data(self) -> DistillationSet:
        """What every builder learns from."""
        task, largest = self.task, max(tree.n_leaves for tree in self.original.trees)
        most = min(self.budget.leaves, self.budget.trees * min(largest, 2.0**self.budget.depth))
        data = distillation_set(task.rows, task.seed, task.into, task.groups, most)
        return (
            with_features(data, self.budget) if self.can_grow or self.can_grow_symmetric else data
        )

    @cached_property
    def _pursuit(self) -> Pursuit:
        return Pursuit(self.data)

    @cached_property
    def _regrowth(self) -> Regrowth:
        return Regrowth(self.data)

    @cached_property
    def _symmetric(self) -> SymmetricBoosting:
        return SymmetricBoosting(self.data)

    def near(self, unit: Unit) -> int:
        """Return the size from which the original's own trees can beat new ones."""
        return max(int(CONSTANTS.close_share * self.original.count(unit)), 2)

    def pursuit(self) -> Builder:
        """Return the builder that goes split by split."""
        most = CONSTANTS.asked_pursuit_leaves if self.task.max_leaves else CONSTANTS.pursuit_leaves
        if not self.task.budget.limits_size and self.task.into is None:
            most = min(most, self._worth_growing("leaves"))
        return self._sized(lambda *order: self._pursuit(*order), "leaves", 1, most)

    def symmetric(self, unit: Unit) -> Builder:
        """Return the builder that boosts symmetric trees."""
        most = self._worth_growing(unit)
        return self._sized(lambda *order: self._symmetric(*order), unit, 1, most)

    def regrown(self, unit: Unit, smallest: int) -> Builder:
        """Return the builder that grows trees of equal size."""
        if unit == "leaves":  # fewer cannot tell the classes apart
            smallest = max(smallest, int(min(self.task.ensemble.n_outputs, self.budget.leaves / 2)))
        return self._sized(lambda *order: self._regrowth(*order), unit, smallest)

    def whole(self, unit: Unit, smallest: int, refit_leaves: bool) -> list[Builder]:
        """Return the builder that keeps whole trees, if it can be had."""
        if refit_leaves and self.task.ensemble.contract.free_leaves:
            return self._selecting(own_trees.whole, unit, smallest)
        return self._selecting(partial(own_trees.reweighted, self.task.solver), unit, smallest)

    def collapsed(self, smallest: int) -> list[Builder]:
        """Return the builder that cuts trees down, if it can be had."""
        if self.task.ensemble.contract.rescaled:
            return self._selecting(partial(own_trees.revoted, self.task.solver), "leaves", smallest)
        return self._selecting(own_trees.collapsed, "leaves", smallest)

    def required(self, found: list[Builder]) -> list[Builder]:
        """Return builders that select among the trees, or raise if there are none."""
        if not found:
            raise NotApplicableError(
                f"Selecting among whole trees takes at most {MAX_LEARNERS:,} of them, and this "
                f'model has {len(self.original.trees):,}. Pass method="lasso" or "truncate".'
            )
        return found

    def _worth_growing(self, unit: Unit) -> int:
        return max(int(CONSTANTS.pursuit_share * self.original.count(unit)), CONSTANTS.cheap_size)

    def _selecting(self, build: Callable[..., Any], unit: Unit, smallest: int) -> list[Builder]:
        def make(budget: Budget, settings: list[Setting]) -> list[Candidate]:
            if unit not in self._selections:
                self._selections[unit] = ForwardSelection(self.data, by_leaves=unit == "leaves")
            return build(self._selections[unit], budget, settings)

        if len(self.original.trees) > MAX_LEARNERS or self.task.into is not None:
            return []
        return [replace(self._sized(make, unit, smallest), from_above=smallest > 1)]

    def _sized(self, make: Any, unit: Unit, smallest: int, most: float = inf) -> Sized:
        smallest = max(smallest, (self.task.into or self.task.ensemble).fewest_trees)
        return Sized(make, self.budget, unit, smallest, int(min(most, self.original.count(unit))))
