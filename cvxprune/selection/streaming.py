"""The two passes over all the rows, for which a sample will not do."""

from __future__ import annotations

from functools import partial

import numpy as np

from cvxprune.candidate import Candidate
from cvxprune.data.blocks import Blocks
from cvxprune.data.dataset import Dataset
from cvxprune.data.rows import Rows, read_blocks
from cvxprune.data.sampling import Sample
from cvxprune.data.scoring import Scoring
from cvxprune.methods.base import Task
from cvxprune.selection import balance
from cvxprune.selection.frontier import Frontier
from cvxprune.selection.inspection import Inspected
from cvxprune.selection.plan import Plan
from cvxprune_adapters.tree import Array


def streamed_candidates(plan: Plan, dataset: Dataset, drawn: Blocks[Sample]) -> list[Candidate]:
    """Return the candidates of a method that fits every row, wherever the rows are."""
    ((class_weight, teaches),) = drawn.collect(_teaching)
    blocks = read_blocks(plan.ensemble, dataset)
    blocks = blocks.map(partial(balance.for_fitting, class_weight, teaches))
    task = Task(plan.ensemble, blocks.persist(), plan.budget, plan.solver, plan.seed)
    return list(plan.method.candidates(task))


def _teaching(sample: Sample) -> tuple[Array | None, bool]:
    data = Inspected.of(sample, "X")
    return balance.fitting_weights(balance.declared_weights(data.rows), data.rows), data.teaches


def measure_all(frontier: Frontier, validation: Dataset) -> None:
    """Put the losses on all the validation rows in the place of those on their sample."""
    ensemble, points = frontier.original.candidate.ensemble, [frontier.chosen, frontier.original]
    candidates, class_weight = [point.candidate for point in points], frontier.class_weight

    def sums(rows: Rows) -> Array:
        scoring, weight = Scoring(ensemble), balance.weigh_classes(class_weight, rows).weight
        assert rows.labels is not None
        losses = [scoring.losses(rows.labels, c.score(rows)).mean(axis=1) for c in candidates]
        return np.array([*losses, np.ones(len(rows))]) @ weight

    *totals, weight = read_blocks(ensemble, validation).sum(sums)
    for point, total in zip(points, totals, strict=True):
        point.loss = float(total / weight)
