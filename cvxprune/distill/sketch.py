"""A tree while it is being grown."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from cvxprune.distill.vocabulary import Split, Vocabulary
from cvxprune_adapters.tree import Array, Tree


@dataclass(eq=False)
class Node:
    """A node with the rows that reach it.

    Attributes
    ----------
    rows : ndarray of int
    output : int
    path : tuple of Split
        The splits above it.
    above : Node or None
        The root of its tree, not its parent; None for the root itself.
    children : tuple of Node
        Empty, or the left and the right one.
    step : float
        What the node adds to its parent's value.
    """

    rows: Array
    output: int
    path: tuple[Split, ...] = ()
    above: Node | None = None
    children: tuple[Node, ...] = ()
    step: float = 0.0
    histogram: Array = field(init=False, repr=False)

    @property
    def root(self) -> Node:
        """The top of the node's tree."""
        return self.above or self

    def divide(self, split: Split, vocabulary: Vocabulary) -> tuple[Node, Node]:
        """Return the children that this split would give."""
        left, path = vocabulary.sends_left(split, self.rows), (*self.path, split)
        return (
            Node(self.rows.compress(left), self.output, path, self.root),
            Node(self.rows.compress(~left), self.output, path, self.root),
        )

    def walk(self) -> list[Node]:
        """Return this node and all below it, parents first."""
        nodes = [self]
        for node in nodes:
            nodes += node.children
        return nodes

    def to_tree(self, vocabulary: Vocabulary, cover: Array) -> Tree:
        """Return the finished tree; `cover` has a positive weight for each row."""
        nodes = self.walk()
        left, feature = np.full(len(nodes), -1), np.full(len(nodes), -1)
        threshold, missing_left = np.zeros(len(nodes)), np.zeros(len(nodes), dtype=bool)
        values = np.array([[node.step] for node in nodes])
        weight, categories, child = np.zeros(len(nodes)), {}, 1
        for i, node in enumerate(nodes):
            if not node.children:
                weight[i] = cover.take(node.rows).sum()
                continue
            split = node.children[0].path[-1]
            test = vocabulary.tests[split.slot][split.index]
            feature[i], threshold[i], missing_left[i] = (
                test.feature,
                test.threshold,
                test.missing_left,
            )
            if test.categories is not None:
                categories[i] = test.categories
            values[child : child + 2] += values[i]
            left[i], child = child, child + 2
        right = np.where(left < 0, -1, left + 1)
        tree = Tree(
            left, right, feature, threshold, missing_left, values, weight, categories, self.output
        )
        weight[:] = tree.totals(weight)
        return tree


def smaller(children: tuple[Node, ...]) -> Node:
    """Return the child with fewer rows."""
    return children[len(children[1].rows) < len(children[0].rows)]


def count_children(parents: list[Node], vocabulary: Vocabulary, derivatives: Array) -> None:
    """Give the children histograms: the smaller by counting, the other by subtraction."""
    counted = [smaller(parent.children) for parent in parents]
    if counted:
        found = vocabulary.histograms(
            [node.rows for node in counted], [derivatives[node.output] for node in counted]
        )
        for parent, node, histogram in zip(parents, counted, found, strict=True):
            for child in parent.children:
                child.histogram = histogram if child is node else parent.histogram - histogram


def best_splits(
    leaves: list[Node],
    vocabulary: Vocabulary,
    ridge: float,
    bounds: tuple[float, float] | None = None,
    values: Array | None = None,
) -> tuple[Array, Array]:
    """Return each leaf's best gain and test in each slot, within the interaction constraints.

    With `bounds`, the children start from their leaf's value, and stay within the bounds.
    """
    gains, indices = [], []
    for start in range(0, len(leaves), 32):  # pieces that stay in the cache
        part, room = slice(start, start + 32), None
        histograms = np.array([leaf.histogram for leaf in leaves[part]])
        if bounds is not None and values is not None:
            histograms.real += histograms.imag * values[part, None, None]
            room = bounds[0] - values[part], bounds[1] - values[part]
        gain, index = vocabulary.best(histograms, ridge, room)
        gains.append(gain)
        indices.append(index)
    gain = np.concatenate(gains)
    if vocabulary.interactions is not None:
        gain *= [vocabulary.allowed(leaf.path) for leaf in leaves]
    return gain, np.concatenate(indices)
