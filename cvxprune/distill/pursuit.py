"""A small model built split by split, with every value refitted after each batch.

A split is one column of a linear model: the indicator of its smaller child. Histograms propose
splits, and the gain that is left after projecting out the present columns decides among them.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from cvxprune.budget import Budget
from cvxprune.candidate import Candidate
from cvxprune.convex.line_search import backtrack
from cvxprune.distill.constants import CONSTANTS
from cvxprune.distill.indicators import Indicators
from cvxprune.distill.monotone import MIXED
from cvxprune.distill.offers import Offer
from cvxprune.distill.proposals import best_tests
from cvxprune.distill.targets import DistillationSet, Setting
from cvxprune_adapters.tree import Array, Tree

Slope = tuple[Array, list[Array]]  # the gradient, and its sum over each column of each group


class Pursuit:
    """The model so far, which a call makes larger or smaller.

    Each group of outputs that one tree feeds has its own `Indicators`. Their values are scaled
    so that an average row has a curvature of one.
    """

    def __init__(self, data: DistillationSet) -> None:
        self.whole, self.ensemble = data, data.ensemble
        n_outputs, width = self.ensemble.n_outputs, self.ensemble.leaf_width
        self.outputs = [slice(k, k + width) for k in range(0, n_outputs, width)]
        self.groups = [Indicators(width) for _ in self.outputs]
        self.unit = data.row_curvature[:, None] ** -0.5

    def __call__(self, budget: Budget, settings: list[Setting]) -> list[Candidate]:
        """Return a model that fills the budget, fitted under each of the settings.

        The splits are chosen under the first: by overshooting the size, and dropping the weakest.
        """
        self.budget, self.setting = budget, settings[0]
        self.data = self.whole.thinned(budget.leaves)
        for group in self.groups:
            group.route(self.data.splits)
        self._rescore()
        self._step()
        if self._leaves() < budget.leaves:
            self._grow(
                CONSTANTS.overshoot * budget.leaves + CONSTANTS.spare_leaves * len(self.groups)
            )
        self._shrink()
        self._grow(budget.leaves)
        enough = CONSTANTS.converged * self.data.distance(self.score)
        while self._step() > enough:
            pass
        candidates = self._candidates(settings)
        for group in self.groups:
            group.release()
        return candidates

    def _trees(self) -> Array:
        """Return the number of trees in each group."""
        return np.array([np.count_nonzero(group.sketch.parent == 0) for group in self.groups])

    def _slots(self, trees: Array) -> int:
        """Return how many trees an export of these has."""
        return max(trees.max(), 1) * len(trees) if self.ensemble.contract.padded else trees.sum()

    def _room(self, g: int) -> Array:
        """Return how many more splits each tree of a group may take."""
        # A limit on trees alone would otherwise be met by a few enormous ones.
        most = self.data.largest_tree if self.budget.trees < np.inf else np.inf
        return most - 1.0 - np.bincount(self.groups[g].sketch.roots())

    def _splits(self) -> int:
        return sum(len(group.sketch.test) for group in self.groups)

    def _leaves(self) -> int:
        return self._splits() + self._slots(self._trees())

    def _rescore(self) -> None:
        score = np.vstack([group.predict(group.values) for group in self.groups])
        self.score = self.data.centre[:, None] + self.unit * score
        self.loss = self.data.loss(self.setting.blend, self.score)
        self._weigh()

    def _weigh(self) -> None:
        self.curvature = self.unit**2 * self.data.safe_curvature(self.score)
        self.weighed_at = self._splits()
        for group, k in zip(self.groups, self.outputs, strict=True):
            group.weigh(self.curvature[k].mean(axis=0), self.setting.ridge)

    def _slope(self, blend: float) -> Slope:
        gradient = self.unit * self.data.gradient(blend, self.score)
        return gradient, [
            g.sums(gradient[k]) for g, k in zip(self.groups, self.outputs, strict=True)
        ]

    def _step(self, known: Slope | None = None) -> float:
        """Take one damped Newton step in all the values, and return what it gained."""
        (blend, ridge), groups = self.setting, self.groups
        gradient, sums = known or self._slope(blend)
        moves = [group.newton(own, ridge) for group, own in zip(groups, sums, strict=True)]
        change = np.vstack([group.predict(move) for group, move in zip(groups, moves, strict=True)])
        values = np.concatenate([group.values[1:].ravel() for group in groups])
        move = np.concatenate([move[1:].ravel() for move in moves])

        def trial(length: float) -> tuple[float, tuple[float, float, Array]]:
            score = self.score + length * self.unit * change
            loss = self.data.loss(blend, score)
            return loss + ridge / 2 * np.square(values + length * move).sum(), (length, loss, score)

        slope = float(np.vdot(gradient, change) + ridge * values @ move)
        bend = np.vdot(self.curvature, change**2) + ridge * move @ move
        before = self.loss + ridge / 2 * values @ values
        longest = 1.0 if any(group.direction.any() for group in groups) else np.inf
        if not (found := backtrack(trial, before, slope, min(-slope / (bend or 1), longest))):
            return 0.0
        after, (length, self.loss, self.score) = found
        for group, move in zip(groups, moves, strict=True):
            group.values = group.values + length * move
        return before - after

    def _grow(self, n_leaves: float) -> None:
        while (room := int(n_leaves - self._leaves())) > 0:
            due = CONSTANTS.reweigh_after * self.weighed_at + CONSTANTS.reweigh_splits
            if self._splits() > due:
                self._weigh()
            count = min(room, max(CONSTANTS.least_batch, int(CONSTANTS.batch * self._splits())))
            if not self._add(count, n_leaves):
                return

    def _propose(self, count: int, gradient: Array) -> list[tuple[Array, Array, Array]]:
        """Return each group's nodes, tests and prices for the splits that gain most alone."""
        found, trees, binned = [], self._trees(), self.data.splits.binned
        for g, (group, k) in enumerate(zip(self.groups, self.outputs, strict=True)):
            depth = group.sketch.depths()
            wanted = (depth < self.budget.depth) & (group.direction != MIXED)
            wanted[1:] &= np.repeat(self._room(g)[group.sketch.roots()] > 0, 2)
            wanted[group.sketch.parent] = False
            wanted[0] = self._slots(trees + (np.arange(len(trees)) == g)) <= self.budget.trees
            derivatives = gradient[k] + 1j * self.curvature[k]
            (parent, tests), ridge = group.sketch, self.setting.ridge
            gain, test = best_tests(
                binned,
                parent,
                tests,
                group.bits,
                group.columns,
                wanted,
                derivatives,
                ridge,
                depth.max(),
            )
            gain /= self._price(depth)[:, None]
            # A leaf takes only one split, so its runners-up may not crowd out other leaves.
            if gain.shape[1] > CONSTANTS.proposals:
                least = np.sort(gain[1:], axis=1)[:, -CONSTANTS.proposals, None]
                gain[1:] *= gain[1:] >= least
            node, slot = np.nonzero(gain > self.data.negligible)
            found.append((gain[node, slot], node, test[node, slot], self._price(depth[node])))
        gains = np.sort(np.concatenate([gain for gain, *_ in found]))
        least = gains[-count:].min(initial=np.inf)
        return [(n[gain >= least], t[gain >= least], p[gain >= least]) for gain, n, t, p in found]

    def _add(self, count: int, n_leaves: float) -> bool:
        """Add up to `count` proposals by forward selection, refit, and say whether any were."""
        gradient, sums = self._slope(self.setting.blend)
        most = max(CONSTANTS.cheap_proposals, 2 * count)
        wanted = min(CONSTANTS.proposals * max(count, 2), most)  # a last split needs rivals too
        offers = {}
        for g, (nodes, tests, price) in enumerate(self._propose(wanted, gradient)):
            if len(nodes):
                group = self.groups[g]
                newcomers, gains = group.consider(nodes, tests, gradient[self.outputs[g]], sums[g])
                offers[g] = Offer(newcomers, gains, price, group.sketch, self._room(g))
        self._select(offers, count, n_leaves)
        for g, offer in offers.items():
            if len(taken := np.sort(offer.taken)):
                self.groups[g].add(offer.newcomers, taken)
                sums[g] = np.vstack([sums[g], offer.newcomers.sums[taken]])
        self._step((gradient, sums))
        return any(offer.taken for offer in offers.values())

    def _select(self, offers: dict[int, Offer], count: int, n_leaves: float) -> None:
        """Take the best splits that fit, until there are `count` or their gains have gone stale."""
        trees, splits, floor = self._trees(), self._splits(), self.data.negligible
        most, sure = splits + count, splits + CONSTANTS.sure_share * (count - CONSTANTS.small_batch)
        while offers and splits < most:
            g, offer = max(offers.items(), key=lambda item: item[1].worth)
            if not offer.worth > floor:
                return
            more = trees.copy()
            more[g] += offer.starts_tree
            slots = self._slots(more)
            if offer.has_room and slots <= self.budget.trees and splits + 1 + slots <= n_leaves:
                if splits >= sure:
                    floor = max(floor, offer.worth / CONSTANTS.patience)
                offer.take()
                trees, splits = more, splits + 1
            else:
                offer.withdraw()

    def _shrink(self) -> None:
        """Drop, one at a time, the outermost split whose loss the others best make up for."""
        trees, splits = self._trees(), self._splits()
        if splits + self._slots(trees) <= self.budget.leaves:
            return
        harms = [group.harms() for group in self.groups]
        above, below, saving = [], [], []
        for group in self.groups:
            parent = group.sketch.parent
            above.append((parent + 1) // 2)  # the column of the split above; 0 for a root
            below.append(np.bincount(above[-1], minlength=len(parent) + 1))
            saving.append(np.append(1, np.where(parent, 1, 2)))
            below[-1][0] = len(parent) + 1  # the intercept stays

        def weakest(g: int) -> tuple[float, int, int]:
            cost = np.where(below[g] == 0, harms[g].worth / saving[g], np.inf)
            return cost.min(), g, int(cost.argmin())

        offers = list(map(weakest, range(len(harms))))
        while splits and splits + self._slots(trees) > self.budget.leaves:
            _, g, column = min(offers)
            harms[g].pivot(column)
            below[g][[column, above[g][column - 1]]] -= 1
            trees[g] -= above[g][column - 1] == 0
            splits, offers[g] = splits - 1, weakest(g)
        for group, harm, count in zip(self.groups, harms, below, strict=True):
            group.keep(np.flatnonzero(count[1:] >= 0), harm.vectors.T)
        self._rescore()

    def _candidates(self, settings: list[Setting]) -> list[Candidate]:
        """Return the model after one Newton step toward each setting."""
        data = self.data
        sums = {blend: self._slope(blend)[1] for blend in {s.blend for s in settings[1:]}}
        offsets = np.tile(data.centre, (len(settings), 1))
        trees: list[list[Tree]] = [[] for _ in settings]
        for g, (group, k) in enumerate(zip(self.groups, self.outputs, strict=True)):
            tables = []
            for offset, setting in zip(offsets, settings, strict=True):
                values = group.values
                if setting != self.setting:
                    values = values + group.newton(sums[setting.blend][g], setting.ridge)
                steps = np.zeros((len(group.direction), values.shape[1]))
                steps[group.columns] = values * self.unit[k, 0]
                offset[k], steps[0] = offset[k] + steps[0], 0
                tables.append(group.sketch.accumulate(steps))
            if len(group.columns) > 1:
                made = group.sketch.trees(data.splits, tables, group.totals(data.cover), k.start)
                for found, more in zip(trees, made, strict=True):
                    found += more
        make = partial(Candidate, self.ensemble, method="splits")
        return [make(t, np.ones(len(t)), offset) for t, offset in zip(trees, offsets, strict=True)]

    def _price(self, depth: Array) -> Array:
        """Return what a split at each depth is taken to cost, in leaves."""
        root = CONSTANTS.root_price / np.sqrt(self.budget.leaves / len(self.groups))
        root = root.clip(*CONSTANTS.root_price_range)
        return np.where(depth > 0, depth**CONSTANTS.depth_power, root)
