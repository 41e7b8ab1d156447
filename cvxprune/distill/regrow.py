"""A given number of trees, grown from the ensemble's own splits, each to suit all the others."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cvxprune.budget import Budget
from cvxprune.candidate import Candidate
from cvxprune.distill.constants import CONSTANTS
from cvxprune.distill.leaves import Routed
from cvxprune.distill.single_tree import grow_tree
from cvxprune.distill.targets import DistillationSet, Setting
from cvxprune_adapters.tree import Array, Tree


class Regrowth:
    """Builds trees of equal size: as many as allowed, or as suit the leaves.

    At first a share of the teacher stands in for each new tree. The tree takes the place of its
    share and makes up for the errors of the others; sweeps then grow each again. A call starts
    from the last one's trees, if they are of the same size.
    """

    def __init__(self, data: DistillationSet) -> None:
        self.whole, self.ensemble = data, data.ensemble
        self.averaged = data.real.ensemble.kind == "averaged"
        self.simplex = self.ensemble.contract.simplex
        # A booster may have fitted noise, which only a ridge on the values themselves takes out.
        self.shrinks = not (self.averaged or self.simplex)
        self.shape, self.last = (0, 0), list[Tree]()

    def __call__(self, budget: Budget, settings: list[Setting]) -> list[Candidate]:
        """Return a model that fills the budget, fitted under each of the settings."""
        rounds, shape = self._divide(budget)
        count, groups = rounds * self.whole.n_groups, self.whole.n_groups
        earlier = self.last[:count] if shape == self.shape else []
        self.data, self.shape = self.whole.thinned(count * shape[0]), shape
        self._start(rounds, earlier)
        self.last = []  # frees its trees before the new ones grow
        sweeps = CONSTANTS.warm_sweeps if earlier else CONSTANTS.cold_sweeps
        revisits = [] if self.simplex else [*range(count)] * sweeps
        for turn, t in enumerate([*range(len(earlier), count), *revisits]):
            if turn % max(groups // 4, 1) == 0:  # one class of many hardly moves the rest
                gradient = self.data.gradient(settings[0].blend, self.score)
                curvature = self.data.safe_curvature(self.score)
            self._regrow(t, gradient, curvature, settings[0])
        trees, weights = list(self.trees.values()), np.full(count, self.weight)
        candidate = Candidate(self.ensemble, trees, weights, self.offsets, "regrow")
        routed = Routed(candidate, list(self.routes.values()), self.data)
        del self.trees, self.routes, self.score, self.excess  # every fold has its own
        found = routed.refit(settings, self.shrinks)
        self.last = found[0].trees
        return found

    def _divide(self, budget: Budget) -> tuple[int, tuple[int, int]]:
        """Return the trees for each output, and the most leaves and the greatest depth of each."""
        groups, largest = self.whole.n_groups, min(self.whole.largest_tree, 2.0**budget.depth)
        n_leaves = min(budget.leaves, budget.trees * largest) / groups
        rounds = budget.trees // groups if budget.trees < np.inf else np.inf
        if budget.leaves < np.inf:
            shape = CONSTANTS.forest_shape if self.averaged else 1
            rounds = min(rounds, max(np.sqrt(n_leaves / shape), np.ceil(n_leaves / largest)))
        rounds = max(int(rounds), 1)
        tree_leaves = int(min(max(n_leaves // rounds, 1), largest))
        return rounds, (tree_leaves, int(min(budget.depth, tree_leaves)))

    def _start(self, rounds: int, earlier: list[Tree]) -> None:
        """Let the earlier trees make room for the new ones' shares of the teacher."""
        data = self.data
        self.offsets = self.ensemble.offsets if self.simplex else data.centre
        self.weight = 1 / rounds if self.simplex else 1.0
        self.excess = data.teacher - self.offsets[:, None]
        shares = np.geomspace(1, 1 if self.averaged else CONSTANTS.last_share, rounds)
        self.shares = shares / shares.sum()
        kept = self.shares[: len(earlier) // data.n_groups].sum()
        scale = 1 if self.simplex else kept  # there the weights have fallen instead
        self.trees = {t: replace(old, values=scale * old.values) for t, old in enumerate(earlier)}
        self.routes = {t: data.rows.leaves(old).astype(np.uint32) for t, old in enumerate(earlier)}
        self.score = data.teacher - kept * self.excess
        for t, tree in self.trees.items():
            self.score[tree.outputs] += self._output(t)

    def _outputs(self, t: int) -> slice:
        width = self.ensemble.n_outputs // self.data.n_groups
        first = t % self.data.n_groups * width
        return slice(first, first + width)

    def _output(self, t: int) -> Array:
        """Return what a tree adds to the score, or the share that stands in for it."""
        if t not in self.trees:
            return self.shares[t // self.data.n_groups] * self.excess[self._outputs(t)]
        return (self.weight * self.trees[t].values).take(self.routes[t], axis=0).T

    def _regrow(self, t: int, gradient: Array, curvature: Array, setting: Setting) -> None:
        """Grow one tree anew, and keep it unless the old one was better."""
        data, k, present = self.data, self._outputs(t), self._output(t)
        ridge = (setting.ridge if self.shrinks else CONSTANTS.growth_ridge) * data.row_curvature[k]
        limits = (0.0, self.weight, self.weight) if self.simplex else (-np.inf, np.inf, 0.0)
        slope = gradient[k] - curvature[k] * present  # as it would be without this tree
        sketch, values, at = grow_tree(
            data.splits.binned, slope, curvature[k], self.shape, ridge, limits, t
        )
        change = values.take(at, axis=0).T - present
        if (old := self.trees.get(t)) is not None:
            rise = np.vdot(change, slope + curvature[k] * (present + change / 2))
            leaves = np.delete(values, sketch.parent, axis=0), old.values[old.left < 0]
            new_size, old_size = (np.square(part).sum(axis=0) @ ridge / 2 for part in leaves)
            if rise + self.shrinks * (new_size - old_size) >= 0:
                return
        cover = sketch.totals(np.bincount(at, data.cover, len(values)))
        ((self.trees[t],),) = sketch.trees(data.splits, [values / self.weight], cover, k.start)
        self.routes[t] = at
        self.score[k] += change
