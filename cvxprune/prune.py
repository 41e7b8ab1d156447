"""The one call that takes a trained ensemble and returns a smaller one."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from cvxprune.data.containers import is_container
from cvxprune.data.dataset import Dataset
from cvxprune.guards.guard import Guard
from cvxprune.methods import Method
from cvxprune.result import Result
from cvxprune.selection.choice import select
from cvxprune.selection.inspection import check_queries
from cvxprune.selection.plan import LIMITS, make_plan


def prune(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    validation: tuple[Any, ...] | None = None,
    max_trees: int | None = None,
    max_leaves: int | None = None,
    max_depth: int | None = None,
    max_features: int | None = None,
    max_bytes: int | None = None,
    tolerance: float | None = None,
    metric: Any = None,
    guards: Iterable[Guard] = (),
    cv: Any = "auto",
    groups: Any = None,
    method: str | Method = "auto",
    into: str | None = None,
    solver: str = "auto",
    base_margin: Any = None,
    n_jobs: int | None = None,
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
        Rows as the model's own ``predict`` takes them; best of all, its training rows. A DMatrix,
        Dataset or Pool, here or as `validation`, brings its labels, weights, margins and groups.
    y : array-like, optional
        Their labels. Without them, the result is fitted to the model's outputs alone.
    sample_weight : array-like, optional
        Row weights. If some are negative, small models are fitted to the original's outputs under
        the absolute values, and judged with the signs.
    validation : tuple, optional
        ``(X, y)``, optionally followed by their ``sample_weight``, ``base_margin`` and ``groups``:
        rows that the model was not trained on. They join the evidence, and give the reported loss.
    max_trees, max_leaves : int, optional
        Limits on the exported model, padding included.
    max_depth : int, optional
        The most splits on a path. Without it, no tree is deeper than the original's deepest.
    max_features : int, optional
        The most input columns that the trees may test. The result still takes all the columns.
    max_bytes : int, optional
        The limit on `Result.n_bytes`, the size of the model's pickle.
    tolerance : float, optional
        The relative rise allowed in the loss on new data: log loss for boosted classifiers, Brier
        score for averaged ones, error rate for AdaBoost, else the model's own objective.
        It is 0.01 if no size is given. It must also hold once both models are recalibrated, and a
        classifier's AUC may fall by half of it, a rare class's average precision by five times it.
    metric : str or callable, optional
        A scikit-learn scorer to judge by instead, which may fall by ``tolerance * abs(score)``.
        A function ``(estimator, X, y)`` may call the estimator on that X alone. With `groups`,
        "ndcg" and "ndcg@k" are known too; for a survival model, "concordance".
    guards : iterable of Guard
        Further things that must hold, from `cvxprune.guards`.
    cv : "auto", None, int or splitter
        The folds in which the model is trained again by its own recipe, so that rows of X can
        judge small models. "auto" takes up to five, unless that would take long. None trains
        nothing.
    groups : array-like, optional
        A label for each row. Rows with the same one are held out together, and count as one unit.
        For a ranker, these are the queries.
    method : str or Method
        "auto", "splits", "forward", "lasso", "truncate", a heuristic's name, or an object from
        `cvxprune.methods`.
    into : {"sklearn", "lightgbm", "xgboost"}, optional
        Return a boosted model of that library (HistGradientBoosting, for the first) instead of one
        of the original's class. The loss and the guards stay the original's.
    solver : str
        The cvxpy solver for the trees' weights, where they are solved for. The result is the same.
    base_margin : array-like, optional
        The per-row margins (``init_score``, ``baseline``) that the model is used with.
    n_jobs : int, optional
        The threads that work on the folds; by default, one for each core. The result is the same.
    random_state : int, RandomState or None
    progress : bool, optional
        By default, long work shows a progress bar on terminals and in notebooks.

    Returns
    -------
    Result
    """
    dataset, held_out = Dataset.of(X, y, sample_weight, base_margin, groups), None
    y, base_margin = dataset.y, dataset.base_margin  # X may have held them
    if validation is not None:
        held_out = _read_validation(validation, base_margin)
    limits = dict(
        zip(LIMITS, (max_trees, max_leaves, max_depth, max_features, max_bytes), strict=True)
    )
    if into is not None and base_margin is not None:
        raise ValueError(
            "into cannot be combined with base_margin, which each library reads otherwise."
        )
    plan = make_plan(
        model,
        labelled=y is not None or validation is not None,
        limits=limits,
        into=into,
        tolerance=tolerance,
        metric=metric,
        guards=guards,
        cv=cv,
        method=method,
        solver=solver,
        n_jobs=n_jobs,
        random_state=random_state,
        progress=progress,
    )
    check_queries(plan, dataset, held_out)
    return Result(select(plan, dataset, held_out), plan.method.shows_curve)


def _read_validation(validation: Any, base_margin: Any) -> Dataset:
    validation = (validation, None) if is_container(validation) else validation
    if not isinstance(validation, tuple | list) or not 2 <= len(validation) <= 5:
        raise ValueError(
            "validation must be (X, y), then any of their sample_weight, base_margin and groups."
        )
    held_out = Dataset.of(*validation)
    if held_out.y is None:
        raise ValueError("validation needs labels; unlabelled rows belong in X.")
    if (base_margin is None) != (held_out.base_margin is None):
        raise ValueError(
            "Give base margins for both X and validation, which is then "
            "(X, y, sample_weight, base_margin), or for neither."
        )
    return held_out
