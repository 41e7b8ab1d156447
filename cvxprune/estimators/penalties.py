"""The lasso at several given penalties, for cross-validation to choose among."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_array

from cvxprune.candidate import Candidate
from cvxprune.data.dataset import Dataset
from cvxprune.data.scoring import Scoring
from cvxprune.ensemble import adapt
from cvxprune.methods import Lasso, Method, NotApplicableError
from cvxprune.methods.base import Task
from cvxprune.methods.builder import Builder, Listed
from cvxprune_adapters.tree import Array


@dataclass(frozen=True, eq=False)
class Penalties(Method):
    """One candidate for each penalty, from the largest down; the folds use the same penalties."""

    name = Lasso.name
    streams = True
    lasso: Lasso
    values: Array

    @classmethod
    def of(cls, lasso: Lasso, penalties: Any, model: Any, rows: Dataset) -> Penalties:
        """Take these penalties, or this many along the model's own path."""
        if isinstance(penalties, Integral):
            ensemble = adapt(model)
            by_default = lasso.loss is not None or Scoring(ensemble).fits_labels
            weight = np.ones(rows.n_rows) if rows.sample_weight is None else rows.sample_weight
            by_default = by_default and bool(np.min(weight) >= 0)
            labelled = lasso.target == "labels" or (lasso.target == "auto" and by_default)
            options = {"loss": lasso.loss, "cost": lasso.cost, "base_margin": rows.base_margin}
            problem = ensemble.problem(
                rows.X,
                rows.y if labelled else None,
                np.abs(weight),
                intercept=lasso.refit,
                **options,
            )
            penalties = problem.grid()[0] * np.geomspace(1, 1e-3, int(penalties) + 1)[1:]
        values = check_array(np.ravel(penalties), ensure_2d=False, input_name="penalties")
        return cls(lasso, np.unique(values)[::-1])

    @property
    def constrained(self) -> bool:
        return self.lasso.constrained

    def candidates(self, task: Task) -> Iterator[Candidate]:
        for value in self.values:
            try:
                yield from replace(self.lasso, penalty=float(value)).candidates(task)
            except NotApplicableError:
                if value == self.values[-1]:
                    raise
                # This penalty leaves no tree, but must keep its place in the list.
                yield Candidate.reweighted(task.ensemble, 0 * task.ensemble.weights, self.name)

    def listed(self, candidates: Iterator[Candidate], task: Task) -> Builder:
        return Listed(candidates, "trees", by_rank=True)
