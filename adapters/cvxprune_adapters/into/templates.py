"""A constant model of the target class, which knows the original's columns, classes and loss."""

from __future__ import annotations

import json
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from cvxprune_adapters.description import Description
from cvxprune_adapters.errors import UnsupportedModelError
from cvxprune_adapters.lightgbm.objective import LOSSES as LIGHTGBM_LOSSES
from cvxprune_adapters.rows import Reading
from cvxprune_adapters.training import training
from cvxprune_adapters.xgboost.objective import LOSSES as XGBOOST_LOSSES

SKLEARN_LOSSES = {
    "squared_error": ("squared", None),
    "absolute_error": ("absolute", None),
    "quantile": ("quantile", "quantile"),
    "poisson": ("poisson", None),
    "gamma": ("gamma", None),
}
# Each target's module, the start of its classes' names, and its losses.
TARGETS: dict[str, tuple[str, str, Any]] = {
    "sklearn": ("sklearn.ensemble", "HistGradientBoosting", SKLEARN_LOSSES),
    "lightgbm": ("lightgbm", "LGBM", LIGHTGBM_LOSSES),
    "xgboost": ("xgboost", "XGB", XGBOOST_LOSSES),
}


def template(source: Description, reading: Reading, into: str) -> Any:
    """Return a model of the target class that was fitted to rows of zeros."""
    module, family, _ = TARGETS[into]
    settings = _constraints(source, reading, into)
    if source.classes is None:
        settings |= _loss(source, into)
        # These targets make the model start from a raw score of zero.
        starts = {"poisson": 1.0, "gamma": 1.0, "tweedie": 1.0, "logistic": 0.5}
        several = source.n_outputs > 1 and not isinstance(source.objective.parameter, tuple)
        y = np.full((2, source.n_outputs) if several else 2, starts.get(source.objective.name, 0.0))
    else:
        y = source.classes
        if into == "xgboost" and y.tolist() != list(range(len(y))):
            raise UnsupportedModelError(
                f"XGBoost's classes are 0, 1, ..., but this model's are {y[:5].tolist()}. "
                "into='lightgbm' and into='sklearn' take any labels."
            )
    X: Any = np.zeros((len(y), reading.columns.total))
    X = X if reading.names is None else pd.DataFrame(X, columns=reading.names)
    settings |= {
        "sklearn": {"max_iter": 1},
        "lightgbm": {"n_estimators": 1, "verbose": -1},
        "xgboost": {"n_estimators": 1},
    }[into]
    if into != "sklearn":
        settings["n_jobs"] = getattr(source.adapter.model, "n_jobs", None)
    name = family + ("Regressor" if source.classes is None else "Classifier")
    model = getattr(import_module(module), name)(**settings)
    with training(UnsupportedModelError, f"{name} cannot stand in for this model"):
        return model.fit(X, y)


def _loss(source: Description, into: str) -> dict[str, Any]:
    """Return the parameters that give a regressor of the target class the original's loss."""
    objective = source.objective
    if source.n_outputs > 1 and into != "xgboost":
        raise UnsupportedModelError("Only into='xgboost' holds a regressor of several outputs.")
    if not source.contract.free_leaves:
        raise UnsupportedModelError("This model never predicts below zero, and a booster could.")
    for name, (loss, key) in TARGETS[into][2].items():
        plain = not objective.root_target and objective.scale == 1
        if loss == objective.name and plain and not name.startswith(("binary", "multi")):
            value = objective.parameter
            parameter = {key: list(value) if isinstance(value, tuple) else value} if key else {}
            return {"loss" if into == "sklearn" else "objective": name} | parameter
    raise UnsupportedModelError(
        f"into={into!r} has no match for this model's {objective.name} loss."
    )


def _constraints(source: Description, reading: Reading, into: str) -> dict[str, Any]:
    """Return the parameters that state the original's constraints."""
    kept, stated = reading.columns.kept, dict[str, Any]()
    if source.monotone is not None and source.monotone.any():
        signs = np.zeros(reading.columns.total, dtype=int)
        signs[kept] = source.monotone
        key = "monotonic_cst" if into == "sklearn" else "monotone_constraints"
        stated[key] = tuple(signs.tolist())
    if source.interactions is not None:
        groups = [kept[sorted(group)].tolist() for group in source.interactions]
        key = "interaction_cst" if into == "sklearn" else "interaction_constraints"
        stated[key] = json.dumps(groups) if into == "xgboost" else groups
    return stated
