"""Forward selection of whole trees, with all kept weights refitted."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from cvxprune.budget import Budget
from cvxprune.candidate import Candidate
from cvxprune.convex import nonnegative_quadratic
from cvxprune.distill.elimination import Elimination
from cvxprune.distill.targets import DistillationSet
from cvxprune_adapters.tree import Array

MAX_LEARNERS = 20_000  # their Gram matrix takes 3 GiB
_PRODUCTS = 2e10  # multiplications to spend on the Gram matrix, beyond the fewest rows
_ROUTES = 2**26
_FEWEST_ROWS = 10_000


class ForwardSelection:
    """Picks the tree that best closes the gap to the original once the kept ones are projected out.

    The loss is taken as quadratic around the original's score, so that one Gram matrix serves
    every step.

    Parameters
    ----------
    data : DistillationSet
    by_leaves : bool
        Count each tree's gain per leaf.
    """

    def __init__(self, data: DistillationSet, by_leaves: bool) -> None:
        self.data = data
        self.ensemble = ensemble = data.ensemble
        self.gram, self.means = _gram(data)
        self.floor = 1e-5 * self.gram.diagonal()  # what is left of a tree below this is rounding
        if ensemble.contract.simplex:  # a stiff penalty on the sum steers the choice
            self.gram += 100 * self.gram.diagonal().mean()
        self.linear = self.gram @ ensemble.weights
        self.leaves = np.array([tree.n_leaves for tree in ensemble.trees])
        self.cost = self.leaves + 2.0 if by_leaves else np.ones(len(self.leaves))
        self.output = np.array([tree.output for tree in ensemble.trees])

    def select(self, budget: Budget) -> Candidate:
        """Add trees while they help and fit in the budget, and return the refitted model."""
        ensemble, gram = self.ensemble, self.gram
        shallow = budget.depth == np.inf or self.depths <= budget.depth
        groups = self.output if ensemble.contract.padded else np.zeros_like(self.output)
        n_groups = ensemble.n_outputs if ensemble.contract.padded else 1
        gains, kept = Elimination(gram, self.linear[None]), np.zeros(len(gram), dtype=bool)
        while True:
            counts = np.bincount(groups[kept], minlength=n_groups)
            slots = n_groups * np.maximum(counts[groups] + 1, counts.max())
            leaves = self.leaves[kept].sum() + self.leaves + slots - counts.sum() - 1
            useful = (gains.vectors[0] > 0) & (gains.diagonal > self.floor)
            if budget.features < np.inf:
                useful &= (self.tested | self.tested[kept].any(axis=0)).sum(
                    axis=1
                ) <= budget.features
            fitting = shallow & (slots <= budget.trees) & (leaves <= budget.leaves)
            offered = np.flatnonzero(useful & fitting)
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

    @cached_property
    def depths(self) -> Array:
        """The depth of each tree."""
        return np.array([tree.depth for tree in self.ensemble.trees])

    @cached_property
    def tested(self) -> Array:
        """Whether each tree tests each column."""
        columns = np.arange(self.data.rows.encoded.shape[1])
        read = (self.ensemble.inputs(t.feature[t.left >= 0])[1] for t in self.ensemble.trees)
        return np.array([np.isin(columns, own) for own in read])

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


def _gram(data: DistillationSet) -> tuple[Array, Array]:
    """Return the learners' Gram matrix under the loss's curvature, and the means taken out."""
    ensemble, n_trees = data.ensemble, len(data.ensemble.trees)
    gram, means = np.zeros((n_trees, n_trees)), np.zeros((ensemble.n_outputs, n_trees))
    curvature = data.safe_curvature(data.teacher).T / data.row_curvature.mean()
    first = np.array([tree.output for tree in ensemble.trees])
    groups = [np.flatnonzero(first == output) for output in np.unique(first)]
    wanted = max(_FEWEST_ROWS, _PRODUCTS * len(groups) / n_trees**2)
    used = np.sort(np.random.default_rng(0).permutation(len(data))[: int(wanted)])
    if len(data) * n_trees <= _ROUTES:
        _ = data.rows.routes  # kept, for every size that is selected later
    rows = data.rows.take(used)
    for learners in groups:
        outputs = ensemble.trees[learners[0]].outputs
        weight = curvature[used, outputs] / curvature[used, outputs].sum(axis=0)
        root = np.sqrt(weight * curvature[:, outputs].sum(axis=0))
        H = np.empty((len(learners), *weight.shape), dtype=np.float32)
        for column, t in zip(H, learners, strict=True):
            values = rows.output(ensemble.trees[t])
            if ensemble.contract.intercept:
                means[outputs, t] = (weight * values).sum(axis=0)
            column[:] = (values - means[outputs, t]) * root
        H = H.reshape(len(learners), -1)
        gram[np.ix_(learners, learners)] = H @ H.T
    return gram, means
