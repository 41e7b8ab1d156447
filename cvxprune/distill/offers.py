"""The splits that are proposed for one group of outputs, while a pursuit chooses among them."""

from __future__ import annotations

import numpy as np

from cvxprune.distill.elimination import Elimination
from cvxprune.distill.indicators import Newcomers
from cvxprune.distill.sketch import Sketch
from cvxprune_adapters.tree import Array


class Offer:
    """Puts forward the split that gains most for its price, given those that were taken.

    Parameters
    ----------
    newcomers : Newcomers
    gains : Elimination
    price : ndarray of shape (n_newcomers,)
    sketch : Sketch
        The group's present splits.
    room : ndarray of shape (n_trees,)
        How many more splits each of its trees may take.

    Attributes
    ----------
    worth : float
        The best split's gain over its price.
    taken : list of int
    """

    def __init__(
        self, newcomers: Newcomers, gains: Elimination, price: Array, sketch: Sketch, room: Array
    ) -> None:
        self.newcomers, self._gains, self._price = newcomers, gains, price
        # Tree 0 stands for any new one.
        self._tree = np.append(0, np.repeat(sketch.roots() + 1, 2))[newcomers.parent]
        self._room = np.append(np.inf, room)
        self.taken: list[int] = []
        self._rank()

    @property
    def starts_tree(self) -> bool:
        """Whether the best split is a root."""
        return not self._tree[self._best]

    @property
    def has_room(self) -> bool:
        """Whether the best split's tree may take it."""
        return bool(self._room[self._tree[self._best]])

    def take(self) -> None:
        """Accept the best split, and withdraw its rivals for the same leaf."""
        best, parent = self._best, self.newcomers.parent
        self.taken.append(best)
        self._room[self._tree[best]] -= 1
        self._gains.pivot(best)
        if not self.starts_tree:
            self._price[parent == parent[best]] = np.inf
        self.withdraw()

    def withdraw(self) -> None:
        """Put forward the next best split."""
        self._price[self._best] = np.inf
        self._rank()

    def _rank(self) -> None:
        worth = self.newcomers.worth(self._gains) / self._price
        self._best, self.worth = int(worth.argmax()), worth.max()
