"""Models within a budget, from the builders that `prune` uses."""

from __future__ import annotations

from collections.abc import Callable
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
from cvxprune.methods.builder import Builder, Step
from cvxprune.significance import costs
from cvxprune.significance.experiment import Experiment
from cvxprune.significance.tuning import ValidationTuner

_ROUNDS = 3  # the second gains most; the third gives the choice among them one more


def build(experiment: Experiment, budget: Budget, solver: str) -> list[Candidate]:
    """Return the model that is built for the cut, if one can be, and then the plain one."""
    fit, held = experiment.fit, experiment.held

    def builders(rows: Rows) -> list[Builder]:
        return Auto().builders(
            Task(rows.ensemble, Blocks.of([rows]), budget, solver, experiment.seed)
        )

    def distance(candidate: Candidate) -> float:
        return Scoring(held.ensemble).distance(held.original, candidate.score(held)).sum()

    # Event weights would make a rare signal count for nothing, so the plain model has none.
    plain = {
        candidate: number
        for number, builder in enumerate(builders(fit.but(labels=None, weight=np.ones(len(fit)))))
        for candidate in _largest(builder, getattr(budget, builder.unit), budget, _untuned)
    }
    if not plain:
        raise NotApplicableError(f"No model was found within {budget}.")
    closest = min(plain, key=distance)
    scan, rebuilt = replace(closest, method="scan"), list[Candidate]()
    if (parts := costs.weighed(experiment)) is None:
        return [scan]
    rows, judging = parts
    tuner = ValidationTuner(judging, experiment.validation)
    for _ in range(_ROUNDS):
        near = costs.focused(experiment, rows, rebuilt) if rebuilt else rows
        builder = builders(near)[plain[closest]]
        rebuilt += _largest(builder, closest.count(builder.unit), budget, tuner.build)
    return [replace(tuner.best(rebuilt[::-1]), method="rebuilt"), scan] if rebuilt else [scan]


def _untuned(builder: Builder, step: Step) -> Candidate | None:
    return next(iter(builder.build(step, [Setting()])), None)


def _largest(
    builder: Builder, size: float, budget: Budget, make: Callable[[Builder, Step], Candidate | None]
) -> list[Candidate]:
    """Return the builder's model of up to this size, or a smaller one if it has too many bytes."""
    for step in list(builder.ladder(size))[-3::-2][::-1]:  # it does better by way of smaller ones
        make(builder, step)
    while steps := list(builder.ladder(size)):
        if (built := make(builder, steps[-1])) is None:
            break
        if budget.bytes == inf or built.n_bytes <= budget.bytes:
            return [built] * budget.fits(built)
        size = int(steps[-1].size * budget.bytes / built.n_bytes)
    return []
