"""The refit of the kept trees' weights under the model's own loss."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cvxprune.candidate import Candidate
from cvxprune.convex.general import Problem
from cvxprune.convex.inputs import Block
from cvxprune.data.blocks import Blocks
from cvxprune.distill.targets import DistillationSet
from cvxprune_adapters.tree import Array

_CELLS = 2**22  # of H: thousands of rows for each weight that a few hundred trees have


def reweigh(candidate: Candidate, data: DistillationSet, solver: str) -> Candidate:
    """Return the trees with the weights that bring them closest to the original's outputs."""
    if not candidate.trees:
        return candidate
    ensemble, scale = candidate.ensemble, data.scoring.scale
    contract, target = ensemble.contract, data.target(0.0)

    def block(indices: tuple[Array]) -> Block:
        rows = data.rows.take(*indices)
        H = np.zeros((len(candidate.trees), len(rows), ensemble.n_outputs))
        for column, tree in zip(H, candidate.trees, strict=True):
            column[:, tree.outputs] = rows.output(tree)
        offset = scale * (rows.margin + candidate.offsets)
        return H.transpose(1, 2, 0), target[indices], rows.weight, offset

    cells = ensemble.n_outputs * len(candidate.trees)
    used = np.arange(0, len(data), 1 + len(data) * cells // _CELLS)
    problem = Problem.from_blocks(
        Blocks.cut(used).map(block).persist(),
        data.scoring.fit,
        intercept=contract.intercept,
        total=1.0 if contract.simplex else None,
    )
    # Where the original is certain of every row, only the budget keeps the weights finite.
    budget = 10 * scale * max(candidate.weights.sum(), ensemble.weights.sum())
    solution = problem.solve(budget=budget, solver="ACTIVE_SET" if solver == "auto" else solver)
    if not solution.weights.any():
        return candidate
    return replace(
        candidate,
        trees=[candidate.trees[t] for t in solution.support],
        weights=solution.weights[solution.support] / scale,
        offsets=candidate.offsets + solution.intercept / scale,
    )
