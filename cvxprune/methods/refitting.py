"""The methods that refit what they keep to the original's outputs: forward, splits and auto."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from cvxprune.candidate import Candidate
from cvxprune.distill.workshop import PURSUIT_LEAVES, Workshop
from cvxprune.methods.base import Method, NotApplicableError, Task, sizes
from cvxprune.methods.heuristics.reduce_error import ReduceError

FEW_VOTES = 16


class Refitting(Method):
    """A method that learns from synthetic rows, and lets the verdicts steer its search."""

    holds_out = True

    def candidates(self, task: Task) -> Iterator[Candidate]:
        return self.build(Workshop(task))

    @abstractmethod
    def build(self, shop: Workshop) -> Iterator[Candidate]:
        """Yield candidates, and stop once the tolerance is met."""


@dataclass(frozen=True)
class Forward(Refitting):
    """Select whole trees one at a time, each for what it adds to those already kept.

    Parameters
    ----------
    refit_leaves : bool
        Refit the kept trees' leaves too, where the model's class allows it.
    """

    name = "forward"
    refit_leaves: bool = True

    def build(self, shop: Workshop) -> Iterator[Candidate]:
        if shop.task.max_leaves is not None:
            ladder = sizes(min(shop.task.max_leaves, shop.n_leaves), 2)
            return shop.climb(
                lambda n: shop.whole(np.inf, n, self.refit_leaves), ladder, shop.n_leaves
            )
        ladder = shop.task.tree_counts(growth=2)
        return shop.climb(lambda n: shop.whole(n, np.inf, self.refit_leaves), ladder, shop.n_trees)


@dataclass(frozen=True)
class Splits(Refitting):
    """Select single splits, and refit all the leaves.

    Small models are built up from the ensemble's splits. Larger ones are selected trees with their
    weakest subtrees collapsed.
    """

    name = "splits"

    def build(self, shop: Workshop) -> Iterator[Candidate]:
        most = min(shop.task.max_leaves or shop.n_leaves, shop.n_leaves)
        if shop.can_revote:
            yield from shop.climb(shop.revoted, sizes(most, 2), shop.n_leaves)
            return
        if not shop.can_collapse:
            raise NotApplicableError(
                f"{type(shop.ensemble.adapter.model).__name__} cannot hold trees of new shapes "
                'with new leaf values, which "splits" needs. Use method="auto" or "forward".'
            )
        reached = 0
        for candidate in self._built_up(shop, most):
            yield candidate
            reached = max(reached, candidate.size[1])
        if ladder := self._sizes_left(shop, most, reached):
            yield from shop.climb(shop.collapsed, ladder, shop.n_leaves)

    def _sizes_left(self, shop: Workshop, most: int, reached: int) -> list[int]:
        """Return the sizes to collapse to, once building up has reached this many leaves."""
        ledger = shop.ledger
        if ledger.tolerance is not None:
            if any(map(ledger.qualifies, ledger.verdicts)):
                return []
            reached = min(max(reached, most // 20), most // 5)  # far less is never close enough
        elif reached > 0.9 * most and most < shop.n_leaves / 4:
            return []  # the limit is filled, and is too far below the original for a collapse
        return [n for n in sizes(most, 2) if n > reached or n == most]

    def _built_up(self, shop: Workshop, most: int) -> Iterator[Candidate]:
        """Yield small models grown from the ensemble's splits, if its class can hold them."""
        if not shop.can_grow:
            return
        if not shop.ensemble.contract.simplex:
            yield from shop.pursue(most)
            return

        # Probabilities must be averaged, not added, so a forest classifier gets few, deep trees.
        def build(n_leaves: int) -> Candidate | None:
            n_trees = int(min(max(np.sqrt(n_leaves / 24), 1), shop.most_trees))
            return shop.regrown(n_trees, n_leaves // n_trees)

        hopeful = shop.ledger.tolerance is None or shop.fresh
        largest = min(most, 3 * PURSUIT_LEAVES if hopeful else 128)
        yield from shop.climb(build, sizes(largest, 2), shop.n_leaves)


@dataclass(frozen=True)
class Auto(Refitting):
    """Use the best means that the model's class can hold.

    That is "splits" where size is counted in leaves. Where it is counted in trees, the selected
    trees are grown again from the ensemble's splits, to no more leaves than its largest tree has.
    "forward" serves the classes that allow neither.
    """

    name = "auto"

    def build(self, shop: Workshop) -> Iterator[Candidate]:
        if shop.task.max_trees is None or shop.task.max_leaves is not None:
            return (Splits() if shop.can_collapse or shop.can_revote else Forward()).build(shop)

        def build(n_trees: int) -> Candidate | None:
            found = []
            if shop.can_regrow(n_trees, shop.tree_leaves):
                found.append(shop.regrown(n_trees, shop.tree_leaves))
            if not found or n_trees >= min(16, shop.most_trees, shop.n_trees / 8):
                found.append(shop.whole(n_trees, np.inf))  # a few whole trees never win
            return min(filter(None, found), key=shop.ledger.merit, default=None)

        found = shop.climb(build, shop.task.tree_counts(growth=2), shop.n_trees)
        if shop.ensemble.kind != "voting" or shop.ledger.tolerance is not None:
            return found
        # A handful of votes is too coarse for a smooth loss to rank, so count their errors too.
        few = replace(shop.task, max_trees=min(shop.task.max_trees, FEW_VOTES))
        return chain(ReduceError().candidates(few), found)
