"""Symmetric trees, which have one split for each level: boosted, with every leaf refitted."""

from __future__ import annotations

import numpy as np

from cvxprune.budget import Budget
from cvxprune.candidate import Candidate
from cvxprune.convex.line_search import backtrack
from cvxprune.distill import histograms
from cvxprune.distill.constants import CONSTANTS
from cvxprune.distill.leaves import Routed
from cvxprune.distill.splits import Binned
from cvxprune.distill.targets import DistillationSet, Setting
from cvxprune_adapters.compiled import compiled
from cvxprune_adapters.tree import Array, Tree


class SymmetricBoosting:
    """The trees so far, to which a call adds more, or from which it takes the last."""

    def __init__(self, data: DistillationSet) -> None:
        self.data = data
        self.trees: list[Tree] = []
        self.routes: list[Array] = []

    def __call__(self, budget: Budget, settings: list[Setting]) -> list[Candidate]:
        """Return a model that fills the budget, fitted under each of the settings."""
        while self.trees and (len(self.trees) > budget.trees or self._leaves() > budget.leaves):
            del self.trees[-1], self.routes[-1]
        score = self.data.centre[:, None] + self._routed().score([t.values for t in self.trees])
        room = budget.leaves - self._leaves()
        while room >= 2 and len(self.trees) < budget.trees:
            depth = int(min(budget.depth, np.log2(room)))
            if not self._add(score, depth, budget.unit == "leaves", settings[0]):
                break
            room -= self.trees[-1].n_leaves
        if not self.trees:
            return [self._routed().candidate]
        candidates = self._routed().refit(settings)
        self.trees = list(candidates[0].trees)
        return candidates

    def _leaves(self) -> int:
        return sum(tree.n_leaves for tree in self.trees)

    def _routed(self) -> Routed:
        data, weights = self.data, np.ones(len(self.trees))
        candidate = Candidate(data.ensemble, list(self.trees), weights, data.centre, "symmetric")
        return Routed(candidate, self.routes, data)

    def _add(self, score: Array, depth: int, by_leaves: bool, setting: Setting) -> bool:
        """Grow a tree level by level, for as long as a level pays for its leaves."""
        data, binned = self.data, self.data.splits.binned
        gradient, curvature = data.gradient(setting.blend, score), data.safe_curvature(score)
        unit = data.row_curvature[:, None] ** -0.5
        derivatives = unit * gradient + 1j * unit**2 * curvature
        at, worth = np.zeros(len(data), dtype=np.uint32), 0.0
        tests: list[int] = []
        while len(tests) < depth:
            gains = _level_gains(binned, at, 2 ** len(tests), derivatives, setting.ridge)
            if gains.max(initial=0) <= by_leaves * CONSTANTS.level_price * worth + data.negligible:
                break
            tests.append(test := int(gains.argmax()))
            at = 2 * at + ~binned.left[test].take(binned.columns[binned.slot[test]])
            worth += gains[test]
        if not tests:
            return False
        sums = [
            [np.bincount(at, v, 2 ** len(tests)) for v in both] for both in (gradient, curvature)
        ]
        values = -(sums[0] / (sums[1] + setting.ridge * data.row_curvature[:, None])).T
        change = values.take(at, axis=0).T

        def trial(length: float) -> tuple[float, float]:
            return data.loss(setting.blend, score + length * change), length

        slope = float(np.vdot(gradient, change))
        if not (found := backtrack(trial, trial(0)[0], slope, CONSTANTS.learning_rate)):
            return False
        values *= found[1]
        score += found[1] * change
        cover = np.bincount(at, data.cover, len(values)) + data.cover.min()
        splits = data.splits.feature[tests], data.splits.threshold[tests]
        tree = Tree.symmetric(*splits, data.splits.missing_left[tests], values, cover)
        self.trees.append(tree)
        self.routes.append(at + np.uint32(len(values) - 1))
        return True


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
