"""An ensemble that can also state its own convex problems."""

from __future__ import annotations

from dataclasses import fields
from typing import Any

import cvxprune_adapters
from cvxprune.convex.errors import quiet
from cvxprune.convex.general import Problem
from cvxprune.convex.solution import Solution
from cvxprune.data.dataset import Dataset
from cvxprune.data.rows import read_blocks
from cvxprune.ensemble.scales import ModelSolution, Scale
from cvxprune.losses import Loss


class Ensemble(cvxprune_adapters.Ensemble):
    """A trained model as learners and weights; `adapt` makes one.

    The raw score is ``offset + matrix(X) @ weights``.
    """

    @quiet
    def problem(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        loss: str | Loss | None = None,
        base_margin: Any = None,
        **options: Any,
    ) -> Problem:
        """Return the problem of reweighting these learners.

        Parameters
        ----------
        X : array-like or Dask collection
            Rows, as the model's own ``predict`` takes them.
        y : array-like, optional
            The model's own labels, which are coded for the loss. Without them, the problem fits
            the model's outputs.
        sample_weight : array-like, optional
        loss : str or Loss, optional
            By default the model's own. A classifier also takes "squared", "logistic" and
            "exponential", and a regressor without a link "absolute", "huber" and "quantile". The
            model's offset is converted to the loss's scale.
        base_margin : array-like, optional
            The per-row margins that the model is used with.
        **options
            `intercept`, `cost`, `constraints`, `total` and `memory_limit`, as for `Problem`.
            The intercept is left out where the model's class could not hold it.
        """
        blocks = read_blocks(self, Dataset(X, y, sample_weight, base_margin))
        return Scale(self, blocks.persist(), loss, labels=y is not None).problem(**options)

    @quiet
    def export_solution(self, solution: Solution) -> Any:
        """Return the native model for a solution of `problem`, converted to the model's scale."""
        if not isinstance(solution, ModelSolution) or solution.scale.ensemble is not self:
            raise ValueError(
                "Only a solution of this ensemble's own `problem` has a known scale. "
                "Use `export` for weights that are on the model's scale already."
            )
        return solution.scale.candidate(solution).export()


def adapt(model: Any) -> Ensemble:
    """Describe a fitted model as learners and weights.

    Parameters
    ----------
    model : object
        A supported model, a Pipeline or search that ends in one, or a list of fitted estimators.

    Raises
    ------
    UnsupportedModelError, sklearn.exceptions.NotFittedError
    """
    plain = cvxprune_adapters.adapt(model)
    return Ensemble(**{field.name: getattr(plain, field.name) for field in fields(plain)})
