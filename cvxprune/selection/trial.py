"""One model, its builders, and the rows that are held out from both."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from cvxprune.candidate import Candidate
from cvxprune.data.rows import Rows
from cvxprune.distill.targets import Setting
from cvxprune.guards.held_out import HeldOut
from cvxprune.methods.base import Method, NotApplicableError, Task
from cvxprune.methods.builder import Builder, Step
from cvxprune.selection.members import wrapper_builders
from cvxprune_adapters.tree import Array


@dataclass(eq=False)
class Trial:
    """The real model with all of X, or a fold's model with that fold's training rows.

    Attributes
    ----------
    method : Method
    task : Task
    tuning : Rows or None
        A fold's held-out rows, with labels and weights as for fitting.
    share : float
        The part of each size that this trial builds. A copy that has seen fewer rows is easier
        to match, and the size that a model needs grows at most in proportion to its rows.
    """

    method: Method
    task: Task
    tuning: Rows | None = None
    share: float = 1.0

    @cached_property
    def builders(self) -> list[Builder]:
        """The method's builders for this model."""
        if self.task.ensemble.members:
            return wrapper_builders(self.method, self.task, Trial)
        return self.method.builders(self.task)

    def build(self, number: int, step: Step, settings: list[Setting]) -> list[Candidate]:
        """Return what one of the builders makes of a step of the real model's ladder."""
        if self.tuning is None:
            return list(map(self.keep_coverage, self.builders[number].build(step, settings)))
        with suppress(NotApplicableError):
            builder = self.builders[number]
            size = max(round(self.share * step.size), self.task.ensemble.fewest_trees)
            own = Step(size, step.rank if builder.by_rank else None)
            return list(map(self.keep_coverage, builder.build(own, settings)))
        return []

    def tuning_losses(self, candidates: list[Candidate]) -> Array:
        """Return the candidates' losses on the held-out rows, with every output counting alike."""
        rows, scoring = self.tuning, self.task.scoring
        assert rows is not None
        scores = [candidate.score(rows) for candidate in candidates]
        if rows.labels is None:
            found = [rows.weight @ scoring.distance(rows.original, score) for score in scores]
        else:
            found = [rows.weight @ scoring.losses(rows.labels, score) for score in scores]
        return len(rows) * (found / np.maximum(found[0], 1e-300)).mean(axis=1)

    def keep_coverage(self, candidate: Candidate) -> Candidate:
        """Return a model of quantiles shifted so that each lies above as many labels as before."""
        losses, ensemble = self.task.scoring.own_losses, self.task.ensemble
        if losses[0].name not in ("quantile", "absolute") or not ensemble.contract.intercept:
            return candidate
        if (rows := self.task.rows).labels is None or len(losses) < ensemble.n_outputs:
            return candidate
        quantile = partial(np.quantile, weights=rows.weight, method="inverted_cdf")
        new, old = (
            list(map(quantile, (rows.labels - score).T, self.task.scoring.levels))
            for score in (candidate.score(rows), rows.original)
        )
        return replace(candidate, offsets=candidate.offsets + np.subtract(new, old))


class Panel(NamedTuple):
    """Pooled held-out rows, and for each of their parts the number of the trial that it judges."""

    rows: HeldOut
    trials: list[int]

    def score(self, candidates: list[Candidate]) -> Array:
        """Return the pooled score of one candidate from each trial."""
        pairs = zip(self.rows.parts, self.trials, strict=True)
        return np.concatenate([part.score(candidates[trial]) for part, trial in pairs])
