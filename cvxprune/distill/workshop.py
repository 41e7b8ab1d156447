"""Builds a good model of any given size, by whichever means the model's class allows."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from cvxprune.candidate import Candidate
from cvxprune.distill.leaves import Routed
from cvxprune.distill.lesson import Lesson, Setting
from cvxprune.distill.pursuit import Pursuit
from cvxprune.distill.regrowth import regrow
from cvxprune.distill.selection import Selection
from cvxprune.distill.vocabulary import Vocabulary
from cvxprune.distill.votes import as_votes
from cvxprune.distill.weights import reweigh
from cvxprune.methods.base import Task, sizes

PURSUIT_LEAVES = 1_500  # its time grows with the square of this
PURSUIT_CELLS = 1e8  # leaves times rows, which sets its memory
REGROWN_TREES, REGROWN_LEAVES = 128, 16_000
SWEEPS = 2
TUNED_VALUES = 100_000  # more whole leaves keep the setting that was chosen for fewer
SPREADS = (1.0, 1.5, 2.5, 5.0)  # leaves selected for each one kept after the collapse


class Workshop:
    """What the refitting methods share: the lesson, and the verdicts that steer them."""

    def __init__(self, task: Task) -> None:
        assert task.evidence is not None
        assert task.ledger is not None
        self.task, self.ledger, self.ensemble = task, task.ledger, task.ensemble
        self.fresh, self.trust = task.evidence.fresh, task.evidence.trust
        self.close_trust = self.trust
        if validation := task.evidence.validation:
            self.trust = len(validation) / (len(validation) + 200)
        if self.ledger.tolerance is None:  # else only a close model can be proved good enough
            self.close_trust = self.trust
        self.n_trees, self.n_leaves = self.ensemble.size(self.ensemble.trees)
        self.most_trees = min(task.max_trees or np.inf, self.n_trees)
        self.tree_leaves = max(tree.n_leaves for tree in self.ensemble.trees)
        self.spread, self.explored = 1, False
        largest = min(
            task.max_leaves or np.inf, self.most_trees * self.tree_leaves, self.n_leaves / 2
        )
        self.lesson, self.setting = Lesson(task.evidence, task.scoring, int(largest)), Setting()
        contract, monotone = self.ensemble.contract, self.ensemble.monotone
        self.can_collapse = contract.free_leaves and contract.free_splits
        self.can_revote = contract.rescaled and contract.free_splits
        self.can_grow = (
            self.can_collapse
            and self.tree_leaves > 1
            and self.ensemble.trees[0].values.shape[1] == 1
            and (monotone is None or not monotone.any())
        )

    @cached_property
    def selection(self) -> Selection:
        """Forward selection among the original trees."""
        return Selection(self.lesson, by_leaves=not self.ledger.by_trees)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """The splits that new trees are made of."""
        return Vocabulary(self.ensemble, self.lesson.rows.encoded)

    def climb(
        self, build: Callable[[int], Candidate | None], ladder: list[int], whole: int
    ) -> Iterator[Candidate]:
        """Build each size in turn; once one is within the tolerance, close in on the smallest.

        `whole` is the original's size, which needs no building to be within any tolerance.
        """
        low, high = ladder[0] // 2, 0
        for size in ladder:
            if size >= whole and self.ledger.tolerance is not None:
                high = size
                break
            if candidate := build(size):
                yield candidate
                if self.ledger.qualifies(candidate):
                    high = size
                    break
            low = size
        while low and high > max(1.1 * low, low + 1):
            size = max(round(np.sqrt(low * high)), low + 1)
            if candidate := build(size):
                yield candidate
            low, high = (
                (low, size) if candidate and self.ledger.qualifies(candidate) else (size, high)
            )

    def whole(self, n_trees: float, n_leaves: float, refit_leaves: bool = True) -> Candidate | None:
        """Return the best whole trees."""
        candidate = self.selection.select(min(n_trees, self.most_trees), n_leaves)
        if not candidate.trees:
            return None
        if not (refit_leaves and self.ensemble.contract.free_leaves):
            return reweigh(candidate, self.lesson, self.task.solver)
        n_values = sum(tree.n_leaves * tree.values.shape[1] for tree in candidate.trees)
        trust = self.close_trust if n_values <= TUNED_VALUES else None
        return self._finish(self._refit(Routed.of(candidate, self.lesson), trust).candidate)

    def regrown(self, n_trees: int, tree_leaves: int) -> Candidate | None:
        """Return this many trees, each grown again to suit the others."""
        candidate = self.selection.select(min(n_trees, self.most_trees))
        if not candidate.trees:
            return None
        tree_leaves = min(tree_leaves, self.tree_leaves)
        routed = Routed.of(candidate, self.lesson)
        if tree_leaves < self.tree_leaves:
            routed = routed.collapse(len(candidate.trees) * tree_leaves)
        routed = self._refit(routed, None)
        for sweep in range(SWEEPS):
            routed = regrow(routed, self.vocabulary, self.setting, tree_leaves)
            routed = self._refit(routed, None if sweep else self.trust)
        return self._finish(routed.candidate)

    def can_regrow(self, n_trees: int, tree_leaves: int) -> bool:
        """Say whether regrowing is possible, and worth its time."""
        return (
            self.can_grow and n_trees <= REGROWN_TREES and n_trees * tree_leaves <= REGROWN_LEAVES
        )

    def collapsed(self, n_leaves: int) -> Candidate | None:
        """Return more trees than would fit whole, less their weakest subtrees."""
        found: dict[int, Candidate | None] = {}
        # The best spread and setting change little with size, so they are sought while it is cheap.
        explore = n_leaves <= self.n_leaves / 5 or not self.explored
        self.explored = True

        def rise(spread: int) -> float:
            if spread not in found:
                found[spread] = self._collapsed(n_leaves, SPREADS[spread], explore and not found)
            return self.ledger.merit(found[spread])

        rise(self.spread)
        if explore:
            for step in (1, -1):
                other = self.spread + step
                if 0 <= other < len(SPREADS) and rise(other) < rise(self.spread):
                    self.spread = other
                    break
        return found[self.spread]

    def _collapsed(self, n_leaves: int, spread: float, tune: bool) -> Candidate | None:
        fewest = self.ensemble.size([])[0]
        most_trees = min(self.most_trees, max(n_leaves // 3, fewest))
        room = max(spread * n_leaves, self.tree_leaves + fewest - 1)
        candidate = self.selection.select(most_trees, room)
        if not candidate.trees:
            return None
        routed = Routed.of(candidate, self.lesson)
        if candidate.size[1] > n_leaves:
            routed = routed.collapse(n_leaves)
        return self._finish(self._refit(routed, self.close_trust if tune else None).candidate)

    def revoted(self, n_leaves: int) -> Candidate | None:
        """Return AdaBoost's best trees, whole or cut down, with new weights."""
        found = []
        for spread in SPREADS[:3] if self.tree_leaves > 2 else SPREADS[:1]:
            most_trees = min(self.most_trees, max(n_leaves // 2, 1))
            candidate = self.selection.select(most_trees, max(spread * n_leaves, self.tree_leaves))
            if candidate.trees:
                routed = Routed.of(candidate, self.lesson).collapse(n_leaves)
                found.append(reweigh(as_votes(routed.candidate), self.lesson, self.task.solver))
        return min(found, key=self.ledger.merit, default=None)

    def pursue(self, n_leaves: int) -> Iterator[Candidate]:
        """Yield models built split by split, until the tolerance is met or clearly out of reach."""
        ledger, lesson = self.ledger, self.lesson
        most = min(n_leaves, PURSUIT_LEAVES, int(PURSUIT_CELLS / len(lesson)))
        if ledger.tolerance is not None:  # beyond this, the original's own trees do better
            most = min(most, max(self.n_leaves // 3, 64))
        tree_leaves = self.tree_leaves if self.task.max_trees else np.inf
        pursuit = Pursuit(lesson, self.vocabulary, self.trust, most, self.most_trees, tree_leaves)
        excess = []
        for size in sizes(most, growth=2**0.5, smallest=2 * self.ensemble.n_outputs):
            yield (candidate := self._finish(pursuit.resize(size)))
            if ledger.qualifies(candidate):
                for _ in range(3):
                    size = max(int(size / 1.09), 2 * self.ensemble.n_outputs)
                    yield (candidate := self._finish(pursuit.resize(size, overshoot=False)))
                    if not ledger.qualifies(candidate):
                        break
                return
            excess.append(ledger.excess(candidate))
            # Each doubling gains less than the last, so a straight line is hopeful.
            if ledger.tolerance is not None and len(excess) > 6:
                pace = max(excess[-4] - excess[-1], 0) / 1.5
                if min(excess[-2:]) > pace * np.log2(most / size):
                    return

    def _finish(self, candidate: Candidate) -> Candidate:
        """Give a named solver the last word on the weights."""
        solver = self.task.solver
        return candidate if solver == "auto" else reweigh(candidate, self.lesson, solver)

    def _refit(self, routed: Routed, trust: float | None) -> Routed:
        self.setting, routed = routed.refit(self.setting, trust)
        return routed
