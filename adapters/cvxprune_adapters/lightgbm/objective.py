"""What a LightGBM model was trained to do."""

from __future__ import annotations

from typing import Any

import numpy as np

from cvxprune_adapters.boosters import RANKING, UNKNOWN, inherits
from cvxprune_adapters.description import Objective, class_weights
from cvxprune_adapters.lightgbm.text import Envelope
from cvxprune_adapters.tree import Array

# Each objective's loss, and the training parameter that the loss takes.
LOSSES = {
    "regression": ("squared", None),
    "regression_l1": ("absolute", None),
    "huber": ("huber", "alpha"),
    "quantile": ("quantile", "alpha"),
    "poisson": ("poisson", None),
    "gamma": ("gamma", None),
    "tweedie": ("tweedie", "tweedie_variance_power"),
    "binary": ("logistic", None),
    "cross_entropy": ("logistic", None),
    "multiclass": ("softmax", None),
    "multiclassova": ("logistic", None),
}


def read_task(model: Any, envelope: Envelope) -> tuple[Objective, Array | None, Array | str | None]:
    """Return the model's objective, classes and class weights."""
    name, *options = envelope.fields.get("objective", "custom").split()
    if "rank" in name or inherits(model, "lightgbm", "LGBMRanker"):
        return RANKING, None, None
    settings = dict(option.partition(":")[::2] for option in options)
    parameters = envelope.parameters
    classes = getattr(model, "classes_", None)
    if not hasattr(model, "booster_") and name in ("binary", "multiclass", "multiclassova"):
        classes = np.arange(max(int(envelope.fields["num_class"]), 2))

    loss, key = LOSSES.get(name, ("unknown", None))
    misfit = classes is not None and loss not in ("logistic", "softmax")
    if loss == "unknown" or misfit or (key and key not in parameters):
        return UNKNOWN, classes, None
    objective = Objective(
        loss,
        float(parameters[key]) if key else None,
        float(settings.get("sigmoid", 1)),
        "sqrt" in settings,
    )

    setting = getattr(model, "class_weight", None)
    given = setting if classes is None else class_weights(setting, classes)
    tilts = _binary_weights(parameters) if name in ("binary", "multiclassova") else []
    factors: list[Any] = tilts if given is None else [given, *tilts]
    if not factors:
        return objective, classes, None
    balanced = any(isinstance(factor, str) for factor in factors)
    if classes is None or (balanced and len(factors) > 1) or (tilts and name != "binary"):
        # No one weight for each class describes this; the raw score keeps the operating point.
        return UNKNOWN, classes, None
    return objective, classes, "balanced" if balanced else np.prod(factors, axis=0)


def _binary_weights(parameters: dict[str, str]) -> list[Any]:
    """Return each way in which the parameters weigh positive rows against negative ones."""
    pairs = [[1.0, float(parameters.get("scale_pos_weight", 1))]]
    if int(parameters.get("bagging_freq", 0)) > 0:
        shares = (parameters.get(f"{side}_bagging_fraction", 1) for side in ("neg", "pos"))
        pairs.append(list(map(float, shares)))
    balanced = ["balanced"] if parameters.get("is_unbalance") == "1" else []
    return [*balanced, *(np.array(pair) for pair in pairs if pair[0] != pair[1])]
