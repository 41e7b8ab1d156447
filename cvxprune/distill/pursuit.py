"""A small model built split by split, with every value refitted after each batch.

A split is one column of a linear model: the indicator of its smaller child. Histograms propose
splits, and the gain that is left after projecting out the present columns decides among them.
"""

from __future__ import annotations

from collections import Counter

import numpy as np

from cvxprune.candidate import Candidate
from cvxprune.distill.indicators import Indicators
from cvxprune.distill.lesson import Lesson
from cvxprune.distill.sketch import Node, best_splits, count_children, smaller
from cvxprune.distill.vocabulary import Split, Vocabulary

# A new tree costs two leaves and a deep split one, but greedy growth at those prices ends in a
# few deep trees. Shallow nodes open more choices later, so they are offered cheaply.
ROOT_PRICE = 0.8
DEPTH_POWER = 0.4
BATCH = 0.2  # splits added at once, as a share of those kept
PROPOSALS = 3  # for each split that is added, and at most for each leaf
OVERSHOOT = 1.2

Proposal = tuple[Node, tuple[Node, Node]]


class Pursuit:
    """The model so far, which `resize` makes larger or smaller.

    Parameters
    ----------
    lesson : Lesson
    vocabulary : Vocabulary
    trust : float
        As for `Lesson.tune`.
    most_leaves : int
        The largest size that will be asked for.
    most_trees, tree_leaves : float
        Limits on the trees, and on the leaves of each.
    """

    def __init__(
        self,
        lesson: Lesson,
        vocabulary: Vocabulary,
        trust: float,
        most_leaves: int,
        most_trees: float = np.inf,
        tree_leaves: float = np.inf,
    ) -> None:
        self.lesson, self.vocabulary, self.trust = lesson, vocabulary, trust
        self.most_trees, self.tree_leaves = most_trees, tree_leaves
        self.ensemble, self.everyone = lesson.rows.ensemble, np.arange(len(lesson))
        self.model = Indicators(lesson, capacity=_overshot(most_leaves))
        self.roots: list[Node] = []
        self.splits: list[Node] = []  # in the order of the model's columns

    def resize(self, n_leaves: int, overshoot: bool = True) -> Candidate:
        """Overshoot the size and drop the weakest splits, then choose blend and ridge anew."""
        if overshoot:
            self._grow(_overshot(n_leaves))
        self._shrink(n_leaves)
        self._grow(n_leaves)
        self.model.tune(self.trust)
        intercepts, steps = np.split(self.model.values, [self.ensemble.n_outputs])
        for node, step in zip(self.splits, steps.tolist(), strict=True):
            smaller(node.children).step = step
        trees = [root.to_tree(self.vocabulary, self.lesson.cover) for root in self.roots]
        offsets = self.lesson.centre + intercepts
        return Candidate(self.ensemble, trees, np.ones(len(trees)), offsets, "splits")

    def _slots(self, *more: int) -> int:
        """Return the trees that an export needs, with further ones for these outputs."""
        if not self.ensemble.contract.padded or self.ensemble.n_outputs == 1:
            return len(self.roots) + len(more)
        counts = Counter([*(root.output for root in self.roots), *more])
        return self.ensemble.n_outputs * max(counts.values(), default=1)

    def _grow(self, n_leaves: int) -> None:
        while (room := n_leaves - len(self.splits) - self._slots()) > 0:
            count = min(room, max(3, int(BATCH * len(self.model.values))))
            proposals = self._propose(max(PROPOSALS * count, 12))
            if not proposals or not self._accept(proposals, count, n_leaves):
                return

    def _propose(self, count: int) -> list[Proposal]:
        """Return the splits of leaves, and of new roots, that gain most by themselves."""
        n_outputs, taught = self.ensemble.n_outputs, slice(self.lesson.held_out.start)
        gradient = self.model.gradient()  # first, as it may renew the curvature
        derivatives = gradient[taught].T + 1j * self.model.curvature[:, taught]
        open_to = [k for k in range(n_outputs) if self._slots(k) <= self.most_trees]
        leaves = [Node(self.everyone, output) for output in open_to]
        whole = self.vocabulary.histograms([self.everyone] * n_outputs, list(derivatives))
        for root in self.roots + leaves:
            root.histogram = whole[root.output]
        trees = (root.walk() for root in self.roots)
        nodes = [node for tree in trees if len(tree) + 1 < 2 * self.tree_leaves for node in tree]
        count_children([node for node in nodes if node.children], self.vocabulary, derivatives)
        leaves += [node for node in nodes if not node.children]
        if not leaves:
            return []
        gain, index = best_splits(leaves, self.vocabulary, self.model.ridge)
        gain /= np.array([_price(leaf) for leaf in leaves])[:, None]
        # A leaf takes only one split, so its runners-up may not crowd out other leaves.
        old = gain[len(open_to) :]
        np.put_along_axis(old, np.argsort(-old, axis=1)[:, PROPOSALS:], 0, axis=1)
        best = np.argsort(-gain, axis=None, kind="stable")[:count]
        return [
            (leaves[i], leaves[i].divide(Split(slot, index[i, slot]), self.vocabulary))
            for i, slot in zip(*np.unravel_index(best, gain.shape), strict=True)
            if gain[i, slot] > self.lesson.negligible
        ]

    def _accept(self, proposals: list[Proposal], count: int, n_leaves: int) -> bool:
        """Add up to `count` of the proposals by forward selection, and say whether any were."""
        members = [smaller(children).rows for _, children in proposals]
        output = np.array([leaf.output for leaf, _ in proposals])
        offer, gains = self.model.weigh_up(members, output)
        price, floor = np.array([_price(leaf) for leaf, _ in proposals]), self.lesson.negligible
        taken: list[int] = []
        while len(taken) < count and (gain := gains.worth / price).max() > floor:
            best = int(gain.argmax())
            price[best] = np.inf
            if self._attach(*proposals[best], n_leaves):
                floor = max(floor, gain[best] / 4)  # weaker ones wait for fresh histograms
                gains.pivot(best)
                taken.append(best)
        if taken:
            self.model.add(offer, taken)
        return bool(taken)

    def _attach(self, leaf: Node, children: tuple[Node, Node], n_leaves: int) -> bool:
        """Split the leaf, or start a tree, if the limits allow."""
        if leaf.children:
            return False
        slots = self._slots() if leaf.path else self._slots(leaf.output)
        if len(self.splits) + 1 + slots > n_leaves or slots > self.most_trees:
            return False
        if not leaf.path:
            leaf = Node(self.everyone, leaf.output)
            self.roots.append(leaf)
            for child in children:
                child.above = leaf
        elif self.tree_leaves < np.inf and len(leaf.root.walk()) + 1 >= 2 * self.tree_leaves:
            return False
        leaf.children = children
        self.splits.append(leaf)
        return True

    def _shrink(self, n_leaves: int) -> None:
        """Drop, one at a time, the outermost split whose loss the others best make up for."""
        first, nodes, harms = self.ensemble.n_outputs, self.splits, self.model.harms()
        parent = {child: i for i, node in enumerate(nodes) for child in node.children}
        below = np.array([sum(bool(child.children) for child in node.children) for node in nodes])
        saving = np.array([_price(node) if node.path else 2 for node in nodes])
        while (count := np.count_nonzero(below >= 0)) and count + self._slots() > n_leaves:
            weakest = int(np.where(below == 0, harms.worth[first:] / saving, np.inf).argmin())
            harms.pivot(first + weakest)
            node = nodes[weakest]
            node.children, below[weakest] = (), -1
            if node.path:
                below[parent[node]] -= 1
            else:
                self.roots.remove(node)
        self.splits = [node for node in nodes if node.children]
        self.model.keep(np.flatnonzero(np.append(np.ones(first), below >= 0)), harms.vector)


def _overshot(n_leaves: int) -> int:
    return int(OVERSHOOT * n_leaves) + 2


def _price(leaf: Node) -> float:
    return len(leaf.path) ** DEPTH_POWER or ROOT_PRICE
