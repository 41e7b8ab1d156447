"""Symmetric trees, which have one split for each level: boosted, revised, and refitted.

The trees are grown to imitate the teacher alone. Labels only move the leaves afterwards: splits
that are chosen by them fit noise, and a target statistic holds the labels of its own rows.
"""

from __future__ import annotations

from functools import reduce
from typing import NamedTuple

import numpy as np

from cvxprune.budget import Budget
from cvxprune.candidate import Candidate
from cvxprune.distill import histograms
from cvxprune.distill.constants import CONSTANTS
from cvxprune.distill.leaves import Routed
from cvxprune.distill.splits import Binned
from cvxprune.distill.targets import DistillationSet, Setting
from cvxprune_adapters.compiled import compiled
from cvxprune_adapters.tree import Array, Tree


class Grown(NamedTuple):
    """A tree's tests from the root down, each row's leaf, and its (width, n_leaves) values."""

    tests: list[int]
    at: Array
    values: Array


class SymmetricBoosting:
    """The trees so far, to which a call adds more, or from which it takes the last.

    The loss is taken as quadratic around the teacher's score, so every Newton step is exact.
    Scores are counted in a unit that gives the average row a curvature of one.
    """

    def __init__(self, data: DistillationSet) -> None:
        self.whole, self.unit = data, data.row_curvature[:, None] ** -0.5
        self.trees: list[Grown] = []

    def __call__(self, budget: Budget, settings: list[Setting]) -> list[Candidate]:
        """Return a model that fills the budget, fitted under each of the settings."""
        trees = self.trees
        while trees and (len(trees) > budget.trees or self._leaves() > budget.leaves):
            trees.pop()
        self._resume(self.whole.thinned(min(budget.leaves, budget.trees * 2**budget.depth)))
        while (room := budget.leaves - self._leaves()) >= 2 and len(trees) < budget.trees:
            if not (tree := self._grow(min(budget.depth, np.log2(room)), budget.unit == "leaves")):
                break
            trees.append(tree)
        for _ in range(CONSTANTS.revisions):
            trees[:] = map(self._revise, trees)
        routed = self._routed()
        return routed.refit(settings) if trees else [routed.candidate]

    def _resume(self, data: DistillationSet) -> None:
        """Send these rows through the trees so far."""
        error = (data.centre[:, None] - data.teacher) / self.unit
        self.data = data
        self.derivatives = data.safe_curvature(data.teacher) * self.unit**2 * (error + 1j)
        for t, tree in enumerate(self.trees):
            at = reduce(self._split, tree.tests, np.zeros(len(data), dtype=np.uint32))
            self.trees[t] = tree._replace(at=at)
            _move(self.derivatives, at, tree.values)

    def _leaves(self) -> int:
        return sum(2 ** len(tree.tests) for tree in self.trees)

    @property
    def _ridge(self) -> float:
        """The more trees share the work, the smaller each leaf is expected to be."""
        return CONSTANTS.ridge_per_tree * len(self.trees)

    def _grow(self, depth: float, by_leaves: bool) -> Grown | None:
        """Add a tree level by level, for as long as a level pays for its leaves."""
        at, worth = np.zeros(len(self.data), dtype=np.uint32), 0.0
        tests: list[int] = []
        crowded = len(self.trees) / (CONSTANTS.tree_share * len(self.data.ensemble.trees))
        price = by_leaves * CONSTANTS.level_price * max(1 - crowded, 0)
        while len(tests) + 1 <= depth:
            gains = self._gains(at, len(tests))
            if gains.max(initial=0) <= price * worth + self.data.negligible:
                break
            tests.append(test := int(gains.argmax()))
            at, worth = self._split(at, test), worth + gains[test]
        return self._add(tests, at, CONSTANTS.learning_rate) if tests else None

    def _revise(self, tree: Grown) -> Grown:
        """Choose the oldest level anew, given the other levels and trees, and put it last."""
        _move(self.derivatives, tree.at, -tree.values)
        kept = tree.tests[1:]
        at = tree.at % np.uint32(2 ** len(kept))
        test = int(self._gains(at, len(kept)).argmax())
        return self._add([*kept, test], self._split(at, test), 1.0)

    def _gains(self, at: Array, depth: int) -> Array:
        return _level_gains(self.data.splits.binned, at, 2**depth, self.derivatives, self._ridge)

    def _split(self, at: Array, test: int) -> Array:
        binned = self.data.splits.binned
        return 2 * at + ~binned.left[test].take(binned.columns[binned.slot[test]])

    def _add(self, tests: list[int], at: Array, rate: float) -> Grown:
        values = rate * _newton_step(at, 2 ** len(tests), self.derivatives, self._ridge)
        _move(self.derivatives, at, values)
        return Grown(tests, at, values)

    def _routed(self) -> Routed:
        data, splits, trees, routes = self.data, self.data.splits, [], []
        for tests, at, values in self.trees:
            cover = np.bincount(at, data.cover, 2 ** len(tests)) + data.cover.min()
            levels = splits.feature[tests], splits.threshold[tests], splits.missing_left[tests]
            trees.append(Tree.symmetric(*levels, (self.unit * values).T, cover))
            routes.append(at + np.uint32(len(cover) - 1))
        candidate = Candidate(data.ensemble, trees, np.ones(len(trees)), data.centre, "symmetric")
        return Routed(candidate, routes, data)


@compiled
def _newton_step(at: Array, n_leaves: int, derivatives: Array, ridge: float) -> Array:
    """Return the best value of each leaf; zero where no row is."""
    sums = np.zeros((len(derivatives), n_leaves), np.complex128)
    for k in range(len(sums)):
        for row in range(len(at)):
            sums[k, at[row]] += derivatives[k, row]
    return -sums.real / (sums.imag + ridge + 1e-300)


@compiled
def _move(derivatives: Array, at: Array, values: Array) -> None:
    """Update the gradients for a tree that joins the model."""
    for k in range(len(values)):
        for row in range(len(at)):
            derivatives[k, row] += derivatives[k, row].imag * values[k, at[row]]


@compiled
def _level_gains(
    binned: Binned, at: Array, n_leaves: int, derivatives: Array, ridge: float
) -> Array:
    """Return what each test gains if it splits every leaf."""
    ends = np.zeros(n_leaves + 1, np.intp)
    for leaf in at:
        ends[leaf + 1] += 1
    for leaf in range(n_leaves):
        ends[leaf + 1] += ends[leaf]
    order = np.empty(len(at), np.uint32)
    for row in range(len(at)):
        order[ends[at[row]]] = row
        ends[at[row]] += 1
    histogram = np.empty((len(derivatives), binned.n_cells + 1), np.complex128)
    total, start = np.zeros(len(binned.slot)), 0
    for leaf in range(n_leaves):
        histograms.count(binned, order[start : ends[leaf]], derivatives, histogram)
        histograms.add_gains(binned, histogram, ridge, total)
        start = ends[leaf]
    return total
