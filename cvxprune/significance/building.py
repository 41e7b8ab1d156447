"""Models within a budget, from the builders that `prune` uses."""

from __future__ import annotations

from dataclasses import replace
from math import inf

import numpy as np

from cvxprune.budget import Budget
from cvxprune.candidate import Candidate
from cvxprune.data.blocks import Blocks
from cvxprune.data.rows import Rows
from cvxprune.data.scoring import Scoring
from cvxprune.distill.targets import Setting
from cvxprune.methods import Auto, NotApplicableError
from cvxprune.methods.base import Task
from cvxprune.methods.builder import Builder
from cvxprune.significance import costs
from cvxprune.significance.experiment import Experiment
from cvxprune.significance.scan import Scan

_ROUNDS = 3  # the second gains most; the third gives the choice among them one more


def build(experiment: Experiment, budget: Budget, solver: str) -> list[Candidate]:
    """Return the model that is built for the cut, if one can be, and then the plain one."""
    fit, held, events = experiment.fit, experiment.held, experiment.events(experiment.fit)

    def builders(rows: Rows) -> list[Builder]:
        return Auto().builders(
            Task(rows.ensemble, Blocks.of([rows]), budget, solver, experiment.seed)
        )

    def distance(candidate: Candidate) -> float:
        return Scoring(held.ensemble).distance(held.original, candidate.score(held)).sum()

    def significance(candidate: Candidate) -> float:
        return Scan(events, experiment.score(candidate, fit)).smoothed().significance

    # Event weights would make a rare signal count for nothing, so the plain model has none.
    plain = {
        candidate: number
        for number, builder in enumerate(builders(fit.but(labels=None, weight=np.ones(len(fit)))))
        for candidate in _largest(builder, getattr(budget, builder.unit), budget)
    }
    if not plain:
        raise NotApplicableError(f"No model was found within {budget}.")
    closest, rebuilt = min(plain, key=distance), list[Candidate]()
    if (rows := costs.weighed(experiment)) is not None:
        for _ in range(_ROUNDS):
            near = costs.focused(experiment, rows, rebuilt) if rebuilt else rows
            builder = builders(near)[plain[closest]]
            rebuilt += _largest(builder, closest.count(builder.unit), budget)
    best = [replace(max(rebuilt, key=significance), method="rebuilt")] if rebuilt else []
    return [*best, replace(closest, method="scan")]


def _largest(builder: Builder, size: float, budget: Budget) -> list[Candidate]:
    """Return the builder's model of up to this size, or a smaller one if it has too many bytes."""
    for step in list(builder.ladder(size))[-3::-2][::-1]:  # it does better by way of smaller ones
        builder.build(step, [Setting()])
    while steps := list(builder.ladder(size)):
        built = builder.build(steps[-1], [Setting()])
        if not built or budget.bytes == inf or built[0].n_bytes <= budget.bytes:
            return list(filter(budget.fits, built))
        size = int(steps[-1].size * budget.bytes / built[0].n_bytes)
    return []
