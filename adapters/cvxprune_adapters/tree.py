"""One decision tree as plain node arrays, the same for every library."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cvxprune_adapters.compiled import compiled

Array = NDArray[Any]

# A decorator. The libraries round to zero or infinity unasked, whatever `np.seterr` was told.
usual_rounding = np.errstate(under="ignore", over="ignore")


@dataclass(frozen=True, eq=False)
class Tree:
    """A binary tree whose root is node 0 and whose children come after their parents.

    Attributes
    ----------
    left, right : ndarray of int
        Each node's children; -1 at a leaf. Every node can be reached from the root.
    feature : ndarray of int
        The column of the encoded rows that a node tests.
    threshold : ndarray of float64
        A row goes left if its value, compared in float64, is at most this.
    missing_left : ndarray of bool
        Whether NaN goes left.
    values : ndarray of shape (n_nodes, width)
        What a leaf adds to the score, before the tree's weight. Rows of inner nodes are finite
        and unused. The width is 1, or the number of outputs if the tree feeds them all.
    cover : ndarray of float64
        The weight of the rows that reach each node: positive, and on the library's own scale.
    categories : mapping of int to ndarray
        For a categorical node, the codes that go left. All other codes go right.
    output : int
        The first output that the tree feeds.
    source : int or None
        The original learner that this tree was made from; None if it is newly grown.
    """

    left: Array
    right: Array
    feature: Array
    threshold: Array
    missing_left: Array
    values: Array
    cover: Array
    categories: Mapping[int, Array] = field(default_factory=dict)
    output: int = 0
    source: int | None = None

    @classmethod
    def constant(cls, value: Any, output: int = 0, source: int | None = None) -> Tree:
        """Return a tree of one leaf."""
        none = np.array([-1])
        values = np.array(value, dtype=float).reshape(1, -1)
        zero = np.zeros(1)
        return cls(none, none, none, zero, zero > 0, values, np.ones(1), {}, output, source)

    @classmethod
    def symmetric(
        cls, feature: Array, threshold: Array, missing_left: Array, values: Array, cover: Array
    ) -> Tree:
        """Return a full tree that has one split for each level.

        Node i has the children 2i + 1 and 2i + 2. So the leaves come last, and a leaf's place
        among them has a bit for each level, the root's highest, that is set for going right.

        Parameters
        ----------
        feature, threshold, missing_left : array-like of shape (depth,)
            Each level's split, from the root down.
        values : array-like of shape (2**depth,) or (2**depth, width)
        cover : array-like of shape (2**depth,)
            Of the leaves.
        """
        left, right, depths = full_tree(len(feature))
        ends = [(feature, -1, np.intp), (threshold, 0, float), (missing_left, False, bool)]
        f, t, m = (np.append(tests, end).astype(kind)[depths] for tests, end, kind in ends)
        above = len(cover) - 1
        values = np.pad(np.reshape(values, (above + 1, -1)).astype(float), [(above, 0), (0, 0)])
        tree = cls(left, right, f, t, m, values, np.append(np.zeros(above), cover))
        tree.cover[:] = tree.totals(tree.cover)
        return tree

    @property
    def is_symmetric(self) -> bool:
        """Whether the nodes are those that `symmetric` makes."""
        firsts = 2 ** np.arange(self.n_leaves.bit_length() - 1) - 1
        tests = self.feature[firsts], self.threshold[firsts], self.missing_left[firsts]
        ones = np.ones(2 ** len(firsts))
        return self.same_splits(Tree.symmetric(*tests, ones, ones))

    @property
    def n_leaves(self) -> int:
        """The number of leaves."""
        return (len(self.left) + 1) // 2

    @property
    def depth(self) -> int:
        """The most splits on a path from the root to a leaf."""
        return len(self.levels)

    @property
    def outputs(self) -> slice:
        """The outputs that the tree feeds."""
        return slice(self.output, self.output + self.values.shape[1])

    @cached_property
    def levels(self) -> list[Array]:
        """The inner nodes at each depth, from the root down."""
        levels, nodes = [], np.zeros(1, dtype=np.intp)
        while (inner := nodes[self.left[nodes] >= 0]).size:
            levels.append(inner)
            nodes = np.concatenate([self.left[inner], self.right[inner]])
        return levels

    def totals(self, at_leaves: Array) -> Array:
        """Return, for every node, the sum of a per-node array over the leaves below it."""
        totals = at_leaves.copy()
        for nodes in reversed(self.levels):
            totals[nodes] = totals[self.left[nodes]] + totals[self.right[nodes]]
        return totals

    def node_cover(self) -> Array:
        """Return each node's cover as the sum over its leaves, so that children add up."""
        return self._moments[:, 0].copy()

    def node_means(self) -> Array:
        """Return `values` with each inner node set to the cover-weighted mean of its leaves."""
        means = self._moments[:, 1:] / self._moments[:, :1]
        return np.where(self.left[:, None] < 0, self.values, means)

    def counts(self, rows_per_cover: float = 1.0) -> Array:
        """Return the cover as whole rows: at least one in each leaf, and children add up."""
        return self.totals(np.maximum(np.rint(self.cover * rows_per_cover), 1).astype(np.int64))

    @cached_property
    def _moments(self) -> Array:
        cover = np.asarray(self.cover, dtype=float)[:, None]
        return self.totals(np.hstack([cover, cover * self.values]))

    @usual_rounding
    def gains(self) -> Array:
        """Return the cover-weighted squared change in the output that each split makes."""
        cover, means = self.node_cover(), self.node_means()
        left, right = cover[self.left], cover[self.right]
        step = np.square(means[self.left] - means[self.right]).sum(axis=1)
        return np.where(self.left < 0, 0.0, step * left * right / (left + right))

    def same_splits(self, other: Tree) -> bool:
        """Say whether both trees have the same nodes, whatever their values."""
        inner = self.left >= 0
        return (
            np.array_equal(self.left, other.left)
            and np.array_equal(self.right, other.right)
            and all(
                mine is theirs or np.array_equal(mine[inner], theirs[inner], equal_nan=True)
                for mine, theirs in [
                    (self.feature, other.feature),
                    (self.threshold, other.threshold),
                    (self.missing_left, other.missing_left),
                ]
            )
            and self.categories.keys() == other.categories.keys()
            and all(np.array_equal(c, other.categories[n]) for n, c in self.categories.items())
        )

    def same_leaves(self, other: Tree) -> bool:
        """Say whether both trees have the same nodes, and the same values at their leaves."""
        leaves = self.left < 0
        return self.same_splits(other) and np.array_equal(self.values[leaves], other.values[leaves])

    def apply(self, encoded: Array) -> Array:
        """Return the leaf that each encoded row ends in."""
        if self.n_leaves == 1:  # the rows need not even be numbers
            return np.zeros(len(encoded), dtype=np.intp)
        # Row 0 of the table stands for every numeric split, and its last column for other codes.
        width = max((int(np.max(c, initial=0)) for c in self.categories.values()), default=0) + 2
        table = np.zeros((len(self.categories) + 1, width), dtype=bool)
        links = np.zeros((len(self.left), 5), dtype=np.uint32)
        for line, (node, codes) in enumerate(self.categories.items(), start=1):
            table[line, np.asarray(codes, dtype=np.intp)], links[node, 4] = True, line
        links.T[:4] = np.maximum([self.left, self.right, self.feature, self.missing_left], 0)
        if (last := links[:, 2].max()) >= encoded.shape[1]:  # the kernel would read past the row
            raise ValueError(f"The tree tests column {last}, which these rows lack.")
        rows = np.require(encoded, np.result_type(encoded, np.float32), ["C", "W"])
        return _descend(rows, links, np.array(self.threshold, dtype=float), table).astype(np.intp)

    def collapse(self, split: Array) -> tuple[Tree, Array]:
        """Keep only the marked splits that hang together with the root.

        Returns
        -------
        tree : Tree
            The smaller tree. A new leaf has the value that its node had in `values`.
        home : ndarray of int
            For each old node, the new node that takes its rows.
        """
        owner = np.arange(len(self.left))
        inner = np.zeros(len(owner), dtype=bool)
        for nodes in self.levels:
            inner[nodes] = split[nodes] & (owner[nodes] == nodes)
            closed = nodes[~inner[nodes]]
            owner[self.left[closed]] = owner[self.right[closed]] = owner[closed]
        kept, home = np.unique(owner, return_inverse=True)
        tree = Tree(
            np.where(inner, home[self.left], -1)[kept],
            np.where(inner, home[self.right], -1)[kept],
            self.feature[kept],
            self.threshold[kept],
            self.missing_left[kept],
            self.values[kept],
            self.cover[kept],
            {int(home[node]): codes for node, codes in self.categories.items() if inner[node]},
            self.output,
            self.source,
        )
        return tree, home


@cache
def full_tree(depth: int) -> tuple[Array, Array, Array]:
    """Return the left child, right child and depth of each node of a full tree, level by level."""
    depths = np.repeat(np.arange(depth + 1), 2 ** np.arange(depth + 1))
    left = np.where(depths < depth, 2 * np.arange(len(depths)) + 1, -1)
    return left, np.where(left < 0, -1, left + 1), depths


@compiled
def _descend(rows: Array, links: Array, threshold: Array, table: Array) -> Array:
    """Walk a batch of rows one level at a time, so that no row waits for another's comparison."""
    at, walking = np.zeros(len(rows), np.uint32), np.empty(256, np.uint32)
    for first in range(0, len(rows), len(walking)):
        count = min(len(walking), len(rows) - first)
        for i in range(count):
            walking[i] = first + i
        while count:
            before, count = count, 0
            for i in range(before):
                row = walking[i]
                node = at[row]
                value = rows[row, links[node, 2]]
                left = value <= threshold[node]
                if np.isnan(value):
                    left = links[node, 3] > 0
                elif len(table) > 1 and links[node, 4]:
                    listed = 0 <= value < table.shape[1] and value == int(value)
                    left = table[links[node, 4], int(value) if listed else -1]
                at[row] = node = links[node, np.uint32(not left)]
                walking[count] = row
                count += links[node, 0] > 0
    return at
