"""What all scikit-learn adapters share: copies of estimators, and their losses."""

from __future__ import annotations

import copy
from typing import Any

from cvxprune_adapters.boosters import disown_requests
from cvxprune_adapters.description import Objective
from cvxprune_adapters.tree import Array

BITSET_WORDS = 8  # a set of categories holds codes below 256
_OBJECTIVES = {
    "HalfSquaredError": "squared",
    "AbsoluteError": "absolute",
    "HuberLoss": "huber",
    "PinballLoss": "quantile",
    "HalfPoissonLoss": "poisson",
    "HalfGammaLoss": "gamma",
    "HalfTweedieLoss": "tweedie",
    "HalfBinomialLoss": "logistic",
    "HalfMultinomialLoss": "softmax",
    "ExponentialLoss": "exponential",
}


def copy_without(estimator: Any, *names: str) -> Any:
    """Return an independent copy of an estimator that lacks some attributes, never copied."""
    shallow = copy.copy(estimator)
    for name in names:
        vars(shallow).pop(name, None)
    disown_requests(shallow)
    return copy.deepcopy(shallow)


def for_encoded_rows(model: Any) -> Any:
    """Return a view of the model that takes an array of codes and numbers, without names."""
    view = copy.copy(model)
    vars(view).pop("feature_names_in_", None)
    view.is_categorical_ = view._preprocessor = None
    return view


def as_columns(score: Array) -> Array:
    """Return a score with one column for each output."""
    return score.reshape(len(score), -1)


def objective_of(loss: Any) -> Objective:
    """Describe a boosted model's `_loss`."""
    name = _OBJECTIVES.get(type(loss).__name__, "unknown")
    parameter = {"huber": "delta", "quantile": "quantile", "tweedie": "power"}.get(name)
    return Objective(name, None if parameter is None else float(getattr(loss.closs, parameter)))


def set_limits(estimator: Any, depth: int, leaves: int) -> None:
    """Make an estimator's limits on the size of a tree these, where it has any."""
    if hasattr(estimator, "max_depth"):
        estimator.max_depth = depth
    if getattr(estimator, "max_leaf_nodes", None) is not None:
        estimator.max_leaf_nodes = leaves
