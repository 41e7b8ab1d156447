"""The refit of the kept trees' weights under the model's own loss."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cvxprune.candidate import Candidate
from cvxprune.convex.inputs import Block
from cvxprune.convex.problems import Problem
from cvxprune.data.blocks import Blocks
from cvxprune.distill.lesson import Lesson
from cvxprune_adapters.tree import Array


def reweigh(candidate: Candidate, lesson: Lesson, solver: str) -> Candidate:
    """Return the trees with the weights that bring them closest to the original's outputs."""
    if not candidate.trees:
        return candidate
    ensemble, rows, scale = candidate.ensemble, lesson.rows, lesson.scoring.scale
    contract, target = ensemble.contract, lesson.target(0.0)

    def block(indices: tuple[Array]) -> Block:
        (at,) = indices
        H = np.zeros((len(candidate.trees), len(at), ensemble.n_outputs))
        for column, tree in zip(H, candidate.trees, strict=True):
            if tree.source is not None and tree is ensemble.trees[tree.source]:
                column[:, tree.outputs] = rows.output(tree.source, at)
            elif tree.source is not None and not contract.free_splits:
                column[:, tree.outputs] = tree.values[rows.routes[at, tree.source]]
            else:
                column[:, tree.outputs] = tree.values[tree.apply(rows.encoded[at])]
        offset = scale * (rows.margin[at] + candidate.offsets)
        return H.transpose(1, 2, 0), target[at], lesson.weight[at, 0], offset

    cells = ensemble.n_outputs * len(candidate.trees)
    used = np.arange(0, lesson.held_out.start, 1 + len(lesson) * cells // 2**25)
    problem = Problem.from_blocks(
        Blocks.cut(used).map(block).persist(),
        lesson.scoring.fit,
        intercept=contract.intercept,
        total=1.0 if contract.simplex else None,
    )
    # Where the original is certain of every row, only the budget keeps the weights finite.
    budget = 10 * scale * max(candidate.weights.sum(), ensemble.weights.sum())
    solution = problem.solve(budget=budget, solver=solver)
    if not solution.weights.any():
        return candidate
    return replace(
        candidate,
        trees=[candidate.trees[t] for t in solution.support],
        weights=solution.weights[solution.support] / scale,
        offsets=candidate.offsets + solution.intercept / scale,
    )
