"""The one call that takes a trained ensemble and returns a smaller one."""

from __future__ import annotations

from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.metrics import check_scoring
from sklearn.utils import check_random_state, check_scalar

from cvxprune.convex.conic import Solver
from cvxprune.data.rows import encode_blocks
from cvxprune.data.scoring import Scoring
from cvxprune.ensemble import Ensemble, adapt
from cvxprune.methods import Method, NotApplicableError, get_method
from cvxprune.result import Result
from cvxprune.selection.search import Search

DEFAULT_TOLERANCE = 0.01


def prune(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    validation: tuple[Any, ...] | None = None,
    max_trees: int | None = None,
    max_leaves: int | None = None,
    tolerance: float | None = None,
    metric: Any = None,
    method: str | Method = "auto",
    solver: str = "auto",
    base_margin: Any = None,
    random_state: Any = 0,
    progress: bool | None = None,
) -> Result:
    """Return a smaller native model of the same class, which runs without cvxprune.

    With no size given, this is the smallest model within the tolerance. With a size alone, it is
    the best model that fits. With both, it is the smallest within the tolerance, or an error.

    Parameters
    ----------
    model : object
        A fitted ensemble, which is not changed.
    X : array-like, data frame, sparse matrix or Dask collection
        Rows as the model's own ``predict`` takes them; its training rows will do.
    y : array-like, optional
        Their labels. Without them, the result is fitted to the model's outputs alone.
    sample_weight : array-like, optional
        Non-negative row weights.
    validation : tuple, optional
        ``(X, y)``, ``(X, y, sample_weight)`` or ``(X, y, sample_weight, base_margin)``: rows that
        the model was not trained on. They often prove a much smaller model good enough.
    max_trees, max_leaves : int, optional
        Limits on the exported model, padding included.
    tolerance : float, optional
        The relative rise allowed in the loss on new data: log loss for boosted classifiers, Brier
        score for averaged ones, error rate for AdaBoost, else the model's own objective.
        It is 0.01 if no size is given.
    metric : str or callable, optional
        A scikit-learn scorer to judge by instead, which may fall by ``tolerance * abs(score)``.
        A function ``(estimator, X, y)`` may call the estimator on that X alone.
    method : str or Method
        "auto", "splits", "forward", "lasso", "truncate", a heuristic's name, or an object from
        `cvxprune.methods`.
    solver : str
        The cvxpy solver for the trees' weights.
    base_margin : array-like, optional
        The per-row margins (``init_score``, ``baseline``) that the model is used with.
    random_state : int, RandomState or None
    progress : bool, optional
        By default, long work shows a progress bar on terminals and in notebooks.

    Returns
    -------
    Result
    """
    method = get_method(method)
    for name, limit in (("max_trees", max_trees), ("max_leaves", max_leaves)):
        if limit is not None:
            check_scalar(limit, name, Integral, min_val=1)
    if tolerance is not None:
        if not np.isfinite(check_scalar(tolerance, "tolerance", Real, min_val=0)):
            raise ValueError(f"tolerance must be finite, not {tolerance}.")
    elif max_trees is None and max_leaves is None and not method.sets_size:
        tolerance = DEFAULT_TOLERANCE
    if solver != "auto":
        Solver.named(solver)
    if validation is not None:
        if not isinstance(validation, tuple | list) or not 2 <= len(validation) <= 4:
            raise ValueError(
                "validation must be (X, y) or (X, y, sample_weight), with any base_margin fourth."
            )
        if validation[1] is None:
            raise ValueError("validation needs labels; unlabelled rows belong in X.")
        if (base_margin is None) != (len(validation) < 4 or validation[3] is None):
            raise ValueError(
                "Give base margins for both X and validation, which is then "
                "(X, y, sample_weight, base_margin), or for neither."
            )

    ensemble = adapt(model)
    _check_room(ensemble, max_trees, max_leaves)
    if metric is not None:
        if not (isinstance(metric, str) or callable(metric)):
            raise TypeError(f"metric must be one scorer or its name, not {metric!r}.")
        check_scoring(scoring=metric)
        if not Scoring(ensemble).reads_labels or (y is None and validation is None):
            raise ValueError("A metric needs labels, and a model whose objective is a known one.")
    seed = int(check_random_state(random_state).randint(2**31 - 1))
    rows = encode_blocks(ensemble, X, y, sample_weight, base_margin)
    held_out = None if validation is None else encode_blocks(ensemble, *validation)
    search = Search(
        ensemble, method, max_trees, max_leaves, tolerance, metric, solver, seed, progress
    )
    return Result(ensemble, search.run(rows, held_out), metric)


def _check_room(ensemble: Ensemble, max_trees: int | None, max_leaves: int | None) -> None:
    """Refuse limits that the model's format rules out."""
    name, fewest = type(ensemble.adapter.model).__name__, ensemble.size([])[0]
    if min(max_trees or fewest, max_leaves or fewest) < fewest:
        raise NotApplicableError(
            f"{name} needs a tree for each of its {fewest} outputs, "
            f"so max_trees and max_leaves must be at least {fewest}."
        )
    smallest = min(tree.n_leaves for tree in ensemble.trees) + fewest - 1
    if not ensemble.contract.free_splits and (max_leaves or smallest) < smallest:
        raise NotApplicableError(
            f"The trees of this {name} can only be kept whole, "
            f"so max_leaves must be at least {smallest}."
        )
