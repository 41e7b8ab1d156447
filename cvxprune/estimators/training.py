"""Train a clone of an estimator, on all the rows or on some."""

from __future__ import annotations

from typing import Any

from sklearn import get_config
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from cvxprune.data.dataset import Dataset
from cvxprune_adapters.rows import take_rows
from cvxprune_adapters.tree import Array

_MARGIN_NAMES = ("base_margin", "init_score", "baseline")  # XGBoost, LightGBM, CatBoost


def margin_among(fit_params: dict[str, Any]) -> Any:
    """Return the per-row margins among the arguments for ``fit``, or None."""
    return next((v for key, v in fit_params.items() if key.split("__")[-1] in _MARGIN_NAMES), None)


def train(estimator: Any, rows: Dataset, seed: int, **fit_params: Any) -> Any:
    """Return a clone fitted to the rows, or the model itself if it is frozen or has no ``fit``.

    The seed fills each ``random_state`` that was left unset.
    """
    if isinstance(estimator, FrozenEstimator):
        return estimator.estimator
    if not hasattr(estimator, "fit"):
        return estimator
    weights = {} if rows.sample_weight is None else {_weight_name(estimator): rows.sample_weight}
    seeds = {
        name: seed
        for name, value in estimator.get_params().items()
        if name.split("__")[-1] == "random_state" and value is None
    }
    return clone(estimator).set_params(**seeds).fit(rows.X, rows.y, **weights, **fit_params)


def train_on_some(
    estimator: Any, rows: Dataset, seed: int, fit_params: dict[str, Any], positions: Array, _: int
) -> Any:
    """Do as `train` for the rows at some positions, which also cut the per-row arguments."""

    def cut(value: Any) -> Any:
        shape = (len(value),) if isinstance(value, list) else getattr(value, "shape", ())
        return take_rows(value, positions) if shape[:1] == (rows.n_rows,) else value

    own = {name: cut(value) for name, value in fit_params.items()}
    return train(estimator, rows.take(positions), seed, **own)


def _weight_name(estimator: Any) -> str:
    if isinstance(estimator, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, last = estimator.steps[-1]
        return f"{name}__{_weight_name(last)}"
    return "sample_weight"
