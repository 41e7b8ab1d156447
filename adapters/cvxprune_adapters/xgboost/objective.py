"""What an XGBoost model was trained to do."""

from __future__ import annotations

from typing import Any

import numpy as np

from cvxprune_adapters.boosters import RANKING, UNKNOWN
from cvxprune_adapters.description import Objective
from cvxprune_adapters.tree import Array
from cvxprune_adapters.xgboost.document import Json

# Each objective's loss, and the training parameter that the loss takes.
LOSSES = {
    "reg:squarederror": ("squared", None),
    "reg:absoluteerror": ("absolute", None),
    "reg:pseudohubererror": ("huber", "huber_slope"),
    "reg:quantileerror": ("quantile", "quantile_alpha"),
    "count:poisson": ("poisson", None),
    "reg:gamma": ("gamma", None),
    "reg:tweedie": ("tweedie", "tweedie_variance_power"),
    "reg:logistic": ("logistic", None),
    "binary:logistic": ("logistic", None),
    "binary:logitraw": ("logistic", None),
    "multi:softmax": ("softmax", None),
    "multi:softprob": ("softmax", None),
    "survival:cox": ("cox", None),
    "survival:aft": ("aft", None),
}


def read_task(model: Any, learner: Json) -> tuple[Objective, Array | None, Array | None]:
    """Return the model's objective, classes and class weights."""
    name, shape = learner["objective"]["name"], learner["learner_model_param"]
    if name.startswith("rank:"):
        return RANKING, None, None
    groups = [group for group in learner["objective"].values() if isinstance(group, dict)]
    settings = {key: value for group in groups for key, value in group.items()}
    if hasattr(model, "get_booster"):
        classifies = hasattr(model, "classes_")
    else:
        classifies = name.startswith(("binary:", "multi:"))
    one_label = classifies and int(shape["num_target"]) == 1
    classes = np.arange(max(int(shape["num_class"]), 2)) if one_label else None

    loss, key = LOSSES.get(name, ("unknown", None))
    parameters: list[Any] = _floats(settings[key]) if key else [None]
    positive = float(settings.get("scale_pos_weight", 1))
    misfit = classifies and loss not in ("logistic", "softmax")
    # With weights on labels that are no classes, no loss describes it.
    if is_custom(model, learner) or misfit or (positive != 1 and classes is None):
        return UNKNOWN, classes, None
    class_weight = None if positive == 1 else np.array([1.0, positive])
    parameter = parameters[0] if len(parameters) == 1 else tuple(parameters)
    multilabel, survival = classifies and not one_label, name.startswith("survival:")
    objective = Objective(loss, parameter, multilabel=multilabel, exponentiates=survival)
    return objective, classes, class_weight


def is_custom(model: Any, learner: Json) -> bool:
    """Say whether the model was trained on an objective of the user's own."""
    if hasattr(model, "get_booster"):
        return callable(model.objective)
    # A Booster keeps no custom objective, but then leaves the default one's intercept unfitted.
    shape = learner["learner_model_param"]
    unfitted = shape["boost_from_average"] == "1" and set(_floats(shape["base_score"])) == {0.5}
    return unfitted and learner["objective"]["name"] == "reg:squarederror"


def _floats(text: str) -> list[Any]:
    """Parse a number or a bracketed list of them, to the digits that float32 holds."""
    return [float(str(np.float32(part))) for part in text.strip("[]()").split(",") if part.strip()]
