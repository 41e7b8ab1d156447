"""What a CatBoost model was trained to do."""

from __future__ import annotations

from typing import Any

import numpy as np

from cvxprune_adapters.boosters import RANKING, UNKNOWN, inherits
from cvxprune_adapters.catboost.splits import Json
from cvxprune_adapters.description import Objective
from cvxprune_adapters.tree import Array

# Each objective's loss, and the training parameter that the loss takes.
LOSSES = {
    "RMSE": ("squared", None),
    "MultiRMSE": ("squared", None),
    "MAE": ("absolute", None),
    "Huber": ("huber", "delta"),
    "Quantile": ("quantile", "alpha"),
    "MultiQuantile": ("quantile", "alpha"),
    "Poisson": ("poisson", None),
    "Tweedie": ("tweedie", "variance_power"),
    "Logloss": ("logistic", None),
    "CrossEntropy": ("logistic", None),
    "MultiLogloss": ("logistic", None),
    "MultiCrossEntropy": ("logistic", None),
    "MultiClass": ("softmax", None),
    "MultiClassOneVsAll": ("logistic", None),
    "Cox": ("cox", None),
    "SurvivalAft": ("aft", None),
}
BY_QUERY = ("Pair", "Yeti", "Query", "Group", "Stochastic", "Lambda")
SOFT_OR_SEVERAL_LABELS = ("CrossEntropy", "MultiLogloss", "MultiCrossEntropy")


def read_task(model: Any, parameters: Json) -> tuple[Objective, Array | None, Array | None]:
    """Return the model's objective, classes and class weights."""
    function = parameters.get("loss_function", {})
    name, settings = function.get("type"), {"alpha": 0.5} | function.get("params", {})
    if str(name).startswith(BY_QUERY) or inherits(model, "catboost", "CatBoostRanker"):
        return RANKING, None, None
    data = parameters.get("data_processing_options", {})
    if data.get("target_border") is not None:  # the labels are numbers, to be cut at this border
        return UNKNOWN, None, None
    classes = np.asarray(model.classes_)
    labelled = classes.size and name not in SOFT_OR_SEVERAL_LABELS
    loss, key = LOSSES.get(name, ("unknown", None))
    if key and key not in settings:
        loss, key = "unknown", None
    numbers: Any = tuple(map(float, str(settings[key]).split(","))) if key else (None,)
    parameter = numbers[0] if len(numbers) == 1 else numbers
    objective = Objective(loss, parameter, multilabel=name in SOFT_OR_SEVERAL_LABELS)
    if not labelled:
        return objective, None, None
    weights = data.get("class_weights")
    return objective, classes, np.array(weights, dtype=float) if weights else None


def read_signs(parameters: Json, features: Json, n_features: int) -> Array:
    """Return each feature's monotone constraint, which CatBoost lists by numeric feature."""
    signs = parameters.get("tree_learner_options", {}).get("monotone_constraints") or {}
    spread = np.zeros(n_features, dtype=int)
    for feature in features.get("float_features", []):
        spread[feature["flat_feature_index"]] = signs.get(str(feature["feature_index"]), 0)
    return spread


def read_error(training: Json, n_trees: int, n_outputs: int) -> float | None:
    """Return the lowest mean squared error that training recorded for this many trees."""
    history = training.get("metrics", {})
    learn, tests = (history.get(f"{rows}_metrics_history") or [] for rows in ("learn", "test"))
    # Continued training records only its own rounds, so the list may end sooner.
    records = learn[:n_trees][-1:] + [metrics for last in tests[:n_trees][-1:] for metrics in last]
    errors = [
        value**2 / n_outputs
        for metrics in records
        for name, value in (metrics or {}).items()
        if name.partition(":")[0] in ("RMSE", "MultiRMSE")
    ]
    return min(errors, default=None)
