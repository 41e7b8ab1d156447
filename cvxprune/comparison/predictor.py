"""Any fitted model, asked for its predictions through its own interface."""

from __future__ import annotations

import json
from copy import deepcopy
from typing import Any

import numpy as np

from cvxprune.data.scoring import Scoring, class_positions
from cvxprune.guards.outputs import Output
from cvxprune_adapters import UnsupportedModelError, adapt
from cvxprune_adapters.boosters import as_array, as_frame, inherits
from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.rows import count_rows, take_rows
from cvxprune_adapters.tree import Array
from cvxprune_adapters.xgboost.objective import read_task

_BLOCK = 1 << 16  # rows at a time, as some models need far more memory than their input
# These read no categories but pandas', and can crash on others.
_PANDAS_ONLY = [("lightgbm", "Booster", "LGBMModel"), ("catboost", "CatBoost")]


class Predictor:
    """A model with scikit-learn's interface.

    Attributes
    ----------
    model : object
    ensemble : Ensemble or None
        Its trees, if cvxprune can read them.
    scoring : Scoring or None
        The losses that go with it, if its objective is known.
    order : Order or None
        What judges it in their place, if it is a ranker or a survival model.
    """

    def __init__(self, model: Any, ensemble: Ensemble | None) -> None:
        self.model, self.ensemble = model, ensemble
        scoring = None if ensemble is None else Scoring(ensemble)
        self.scoring = scoring if scoring and scoring.reads_labels else None
        self.order = scoring.order if scoring else None

    @staticmethod
    def of(model: Any) -> Predictor:
        """Return the predictor that suits a model."""
        try:
            ensemble = adapt(model)
        except UnsupportedModelError:
            ensemble = None
        if not hasattr(model, "predict") and ensemble is None:
            raise TypeError(
                f"compare takes fitted models, and a {type(model).__name__} cannot predict. "
                "Of a result of prune, pass its `model`."
            )
        generic = type(model).__name__ == "CatBoost" or not hasattr(model, "predict")
        return (Bare if generic or numbers_classes(model) else Predictor)(model, ensemble)

    @property
    def predicts_labels(self) -> bool:
        """Whether predictions can be held against labels, which a mere order cannot."""
        return self.order is None and not type(self.model).__name__.endswith("Ranker")

    @property
    def predicts_chances(self) -> bool:
        """Whether each output is the probability of a label, even if the model names no classes."""
        return self.scoring is not None and self.scoring.own.name == "logistic"

    def check_columns(self, X: Any) -> None:
        """Refuse a frame that LightGBM would read by position, whatever its columns are called."""
        lightgbm = inherits(self.model, "lightgbm", "Booster", "LGBMModel")
        if lightgbm and self.ensemble is not None and as_frame(X) is not None:
            self.ensemble.adapter.encode(X)

    def rows(self, X: Any, which: Array) -> Any:
        """Return some rows for the model to keep: a step of a pipeline may work in place."""
        rows = take_rows(X, which)
        if any(inherits(self.model, *kind) for kind in _PANDAS_ONLY):
            rows = rows if (frame := as_frame(rows)) is None else frame
        return rows if isinstance(rows, list) else deepcopy(rows)

    def call(self, rows: Any) -> Any:
        """Make the one native call that a service would."""
        return getattr(self.model, "predict_proba", self.model.predict)(rows)

    def outputs(self, X: Any) -> list[Output]:
        """Return what the model predicts of each quantity."""
        predicted = self._table(self.model.predict, X)
        classes = getattr(self.model, "classes_", None)
        if classes is None or not len(classes):
            return _regressed(predicted)
        if isinstance(classes, list) and np.ndim(classes[0]):
            each = list(map(np.asarray, classes))
        elif predicted.shape[1] > 1:  # several labels for each row, which `classes_` only numbers
            each = [np.arange(2)] * predicted.shape[1]
        else:
            each = [np.asarray(classes)]
        sure = hasattr(self.model, "predict_proba")
        keys: list[Any] = [None] * len(each)
        if sure or hasattr(self.model, "decision_function"):
            table = self._table(self.call if sure else self.model.decision_function, X)
            keys = _by_output(_finite(table), each, total=int(sure))
        sure = sure and all(k is not None and k.min() >= 0 and k.max() <= 1 + 1e-6 for k in keys)
        return [
            Output(k if sure else None, labels, class_positions(column, labels), k)
            for k, labels, column in zip(keys, each, predicted.T, strict=True)
        ]

    def _table(self, method: Any, X: Any) -> Array:
        """Return a method's results with a row for each of X's, several outputs side by side."""
        parts, n_rows = [], count_rows(X)
        for first in range(0, n_rows, _BLOCK):
            which = np.arange(first, min(first + _BLOCK, n_rows))
            found = method(self.rows(X, which))
            if isinstance(found, list) and np.ndim(found[0]) == 2:
                found = np.hstack(found)
            parts.append(np.asarray(found).reshape(len(which), -1))
        return np.concatenate(parts)


class Bare(Predictor):
    """A Booster, a plain CatBoost or a list of learners, whose objective says what it predicts."""

    @property
    def predicts_labels(self) -> bool:
        return self.scoring is not None or self.ensemble is None or self._classes() is not None

    def call(self, rows: Any) -> Any:
        rows = as_array(rows) if isinstance(rows, list) else rows
        if self.ensemble is not None and self.scoring is not None:
            # `predict` gives labels or log-odds under some objectives; the raw score never varies.
            return self.scoring.predict(self.ensemble.adapter.predict(self.model, rows))
        if inherits(self.model, "xgboost", "Booster"):
            import xgboost

            rows = xgboost.DMatrix(rows, enable_categorical=True)
        return self.model.predict(rows)

    def outputs(self, X: Any) -> list[Output]:
        table, classes = _finite(self._table(self.call, X)), self._classes()
        if classes is None:
            return _regressed(table)
        return [Output.likeliest(table, classes)]

    def _classes(self) -> Array | None:
        if self.ensemble is not None:
            return self.ensemble.classes
        if inherits(self.model, "xgboost", "Booster"):  # a linear one
            return read_task(self.model, json.loads(self.model.save_config())["learner"])[1]
        return np.asarray(self.model.classes_) if len(self.model.classes_) else None


def numbers_classes(model: Any) -> bool:
    """Say whether a model is a Booster, which knows its classes only by their positions."""
    return inherits(model, "xgboost", "Booster") or inherits(model, "lightgbm", "Booster")


def _regressed(table: Array) -> list[Output]:
    return [Output(column[:, None]) for column in _finite(table.astype(float)).T]


def _by_output(table: Array, each: list[Array], total: int) -> list[Any]:
    """Return each output's columns. Of two, which add up to `total`, the first may be absent."""
    ends = np.cumsum([len(classes) for classes in each])
    if table.shape[1] == ends[-1]:
        return np.hsplit(table, ends[:-1])
    if 2 * table.shape[1] == ends[-1]:
        return [np.column_stack([total - column, column]) for column in table.T]
    return [None] * len(each)  # such as a score for each pair of classes


def _finite(table: Array) -> Array:
    if not np.isfinite(table).all():
        raise ValueError("One of the models predicts NaN or infinity for some rows of X.")
    return table
