"""Trees while they are being grown."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cvxprune.distill.splits import SplitCandidates
from cvxprune_adapters.tree import Array, Tree


class Sketch(NamedTuple):
    """Splits in the order of their making. Split i has the children 2i + 1 and 2i + 2.

    Node 0 holds all the rows, and each split of it is the root of a tree.

    Attributes
    ----------
    parent, test : ndarray of shape (n_splits,)
        The node that a split divides, and its number among the split candidates.
    """

    parent: Array
    test: Array

    def accumulate(self, steps: Array) -> Array:
        """Return, for each node, the sum of the steps of the nodes from the top down to it."""
        totals, above = steps.copy(), np.append(0, np.repeat(self.parent, 2))
        totals[0] = 0
        while above.any():  # each round doubles the length of path that is covered
            totals, above = totals + totals[above], above[above]
        return totals + steps[0]

    def totals(self, at_leaves: Array) -> Array:
        """Return, for each node of a single tree, the sum over the leaves below it."""
        totals = at_leaves.tolist()
        for split, node in reversed(list(enumerate(self.parent.tolist()))):
            totals[node] = totals[2 * split + 1] + totals[2 * split + 2]
        return np.array(totals)

    def depths(self) -> Array:
        """Return the depth of each node."""
        return self.accumulate(np.sign(np.arange(2 * len(self.test) + 1)))

    def roots(self) -> Array:
        """Return the tree that each split belongs to, counted in the order of their roots."""
        first = (self.parent == 0) * np.cumsum(self.parent == 0)
        return self.accumulate(np.append(0, np.repeat(first, 2)))[1::2] - 1

    def trees(
        self, splits: SplitCandidates, values: list[Array], cover: Array, output: int
    ) -> list[list[Tree]]:
        """Return the finished trees, once for each (n_nodes, width) table of values."""
        tree = self.roots()
        order = np.argsort(tree, kind="stable")
        sizes = 2 * np.bincount(tree, minlength=1) + 1
        starts = np.cumsum(sizes) - sizes
        first_child = np.empty(len(tree), dtype=np.intp)
        first_child[order] = 2 * np.arange(len(tree)) + tree[order] + 1
        place = np.append(0, first_child[:, None] + [0, 1])
        node = np.zeros(sizes.sum(), dtype=np.intp)
        node[place] = np.arange(len(place))
        inner = np.where(self.parent == 0, starts[tree], place[self.parent])
        left, test = np.full((2, len(node)), -1)
        left[inner], test[inner] = first_child - starts[tree], self.test
        right = np.where(left < 0, -1, left + 1)
        columns = left, right, splits.feature[test], splits.threshold[test]
        columns += (splits.missing_left[test],)  # type: ignore[assignment]
        categories: list[dict[int, Array]] = [{} for _ in sizes]
        for at, t, number in zip(inner.tolist(), tree.tolist(), self.test.tolist(), strict=True):
            if (codes := splits.tests[number].categories) is not None:
                categories[t][int(at - starts[t])] = codes
        parts = list(map(slice, starts.tolist(), (starts + sizes).tolist()))
        shapes, covers = [[column[part] for column in columns] for part in parts], cover[node]
        return [
            [
                Tree(*shape, table[part], covers[part], codes, output)  # type: ignore[call-arg, arg-type]
                for shape, part, codes in zip(shapes, parts, categories, strict=True)
            ]
            for table in (table[node] for table in values)
        ]
