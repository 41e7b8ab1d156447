"""Forward selection of whole trees, with all kept weights refitted."""

from __future__ import annotations

import numpy as np

from cvxprune.candidate import Candidate
from cvxprune.convex import TooLargeError, nonnegative_quadratic
from cvxprune.distill.elimination import Elimination
from cvxprune.distill.leaves import by_outputs
from cvxprune.distill.lesson import Lesson
from cvxprune_adapters.tree import Array

MAX_LEARNERS = 20_000  # their Gram matrix takes 3 GiB
_PRODUCTS = 2e10  # multiplications to spend on the Gram matrix, beyond the fewest rows
_FEWEST_ROWS = 10_000


class Selection:
    """Picks the tree that best closes the gap to the original once the kept ones are projected out.

    The loss is taken as quadratic around the original's score, so that one Gram matrix serves
    every step.

    Parameters
    ----------
    lesson : Lesson
    by_leaves : bool
        Count each tree's gain per leaf.
    """

    def __init__(self, lesson: Lesson, by_leaves: bool) -> None:
        self.ensemble = ensemble = lesson.rows.ensemble
        if len(ensemble.trees) > MAX_LEARNERS:
            raise TooLargeError(
                f"Forward selection takes at most {MAX_LEARNERS:,} trees, "
                f"and this model has {len(ensemble.trees):,}."
            )
        self.gram, self.means = _gram(lesson)
        self.floor = 1e-5 * self.gram.diagonal()  # what is left of a tree below this is rounding
        if ensemble.contract.simplex:  # a stiff penalty on the sum steers the choice
            self.gram += 100 * self.gram.diagonal().mean()
        self.linear = self.gram @ ensemble.weights
        self.leaves = np.array([tree.n_leaves for tree in ensemble.trees])
        self.cost = self.leaves + 2.0 if by_leaves else np.ones(len(self.leaves))
        self.output = np.array([tree.output for tree in ensemble.trees])

    def select(self, n_trees: float = np.inf, n_leaves: float = np.inf) -> Candidate:
        """Add trees while they help and fit in these sizes, and return the refitted model."""
        ensemble, gram = self.ensemble, self.gram
        groups = self.output if ensemble.contract.padded else np.zeros_like(self.output)
        n_groups = ensemble.n_outputs if ensemble.contract.padded else 1
        gains, kept = Elimination(gram, self.linear), np.zeros(len(gram), dtype=bool)
        while True:
            counts = np.bincount(groups[kept], minlength=n_groups)
            slots = n_groups * np.maximum(counts[groups] + 1, counts.max())
            leaves = self.leaves[kept].sum() + self.leaves + slots - counts.sum() - 1
            useful = (gains.vector > 0) & (gains.diagonal > self.floor)
            offered = np.flatnonzero(useful & (slots <= n_trees) & (leaves <= n_leaves))
            if len(offered):
                best = offered[(gains.worth / self.cost)[offered].argmax()]
                gains.pivot(best)
                kept[best] = True
                continue
            weights = self._refit(np.flatnonzero(kept))
            if weights[kept].all():
                break
            kept = weights > 0  # a zero weight has made room
        offsets = ensemble.offsets + self.means @ (ensemble.weights - weights)
        return Candidate.reweighted(ensemble, weights, "forward", offsets)

    def _refit(self, kept: Array) -> Array:
        weights = np.zeros(len(self.gram))
        if len(kept):
            weights[kept] = nonnegative_quadratic(
                self.gram[np.ix_(kept, kept)],
                self.linear[kept],
                total=1.0 if self.ensemble.contract.simplex else None,
                start=np.full(len(kept), 1 / len(kept)),
            )
        return weights


def _gram(lesson: Lesson) -> tuple[Array, Array]:
    """Return the learners' Gram matrix under the loss's curvature, and the means taken out."""
    ensemble, rows = lesson.rows.ensemble, lesson.rows
    n_trees, groups = len(ensemble.trees), by_outputs(ensemble.trees)
    gram, means = np.zeros((n_trees, n_trees)), np.zeros((ensemble.n_outputs, n_trees))
    curvature = lesson.curvature(rows.original)
    curvature += 0.05 * lesson.row_curvature * lesson.weight  # sure rows must stay sure
    for outputs, learners in groups:
        wanted = max(_FEWEST_ROWS, _PRODUCTS / len(learners) ** 2 / len(groups))
        used = np.arange(int(min(wanted, lesson.held_out.start)))
        weight = curvature[used, outputs] / curvature[used, outputs].sum(axis=0).clip(1e-300)
        root = np.sqrt(weight * curvature[:, outputs].sum(axis=0) / lesson.row_curvature)
        H = np.empty((len(learners), *weight.shape), dtype=np.float32)
        for column, t in zip(H, learners, strict=True):
            values = rows.output(t, used)
            if ensemble.contract.intercept:
                means[outputs, t] = (weight * values).sum(axis=0)
            column[:] = (values - means[outputs, t]) * root
        H = H.reshape(len(learners), -1)
        gram[np.ix_(learners, learners)] = H @ H.T
    return gram, means
