"""Train an ensemble on some rows, and judge its pruned models on the others."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, check_consistent_length, indexable
from sklearn.utils.validation import _check_method_params

from cvxprune.data.rows import Rows
from cvxprune.data.scoring import Scoring
from cvxprune.ensemble import adapt
from cvxprune.selection.balance import class_weights, weigh_classes
from cvxprune.selection.measure import Difference, LossMeasure, MetricMeasure
from cvxprune_adapters.tree import Array

_MARGIN_NAMES = ("base_margin", "init_score", "baseline")  # XGBoost, LightGBM, CatBoost


class Labelled(NamedTuple):
    """Rows in the user's own containers, and further arguments for the model's ``fit``."""

    X: Any
    y: Any
    sample_weight: Any
    fit_params: dict[str, Any]

    @classmethod
    def of(cls, X: Any, y: Any, sample_weight: Any, **fit_params: Any) -> Labelled:
        """Check the lengths; an object that only converts to an array becomes one."""
        arrays = [
            np.asarray(array)
            if hasattr(array, "__array__") and not hasattr(array, "shape")
            else array
            for array in (X, y, sample_weight)
        ]
        if y is not None:
            check_consistent_length(*arrays)
        return cls._make([*arrays, fit_params])

    @property
    def base_margin(self) -> Any:
        """The per-row margins among the arguments for ``fit``, or None."""
        named = (v for key, v in self.fit_params.items() if key.split("__")[-1] in _MARGIN_NAMES)
        return next(named, None)

    def take(self, rows: Array) -> Labelled:
        """Return some of the rows."""
        arrays = indexable(self.X, self.y, self.sample_weight)
        X, y, weight = (None if array is None else _safe_indexing(array, rows) for array in arrays)
        return Labelled(X, y, weight, _check_method_params(self.X, self.fit_params, rows))


def train(estimator: Any, rows: Labelled, seed: int) -> Any:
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
    return clone(estimator).set_params(**seeds).fit(rows.X, rows.y, **weights, **rows.fit_params)


def _weight_name(estimator: Any) -> str:
    if isinstance(estimator, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, last = estimator.steps[-1]
        return f"{name}__{_weight_name(last)}"
    return "sample_weight"


class HeldOut:
    """Compares a model's pruned exports with it, by the loss or metric that `prune` would use.

    Attributes
    ----------
    loss : float
        The original's.
    """

    def __init__(self, model: Any, held_out: Labelled, metric: Any) -> None:
        ensemble = adapt(model)
        scoring = Scoring(ensemble)
        if not scoring.reads_labels:
            raise ValueError(
                "Held-out labels cannot judge a model with a ranking, survival or custom "
                "objective. Call prune, which judges it by closeness to its own outputs."
            )
        if ensemble.classes is not None:  # no size can predict a class that was never seen
            known = np.isin(np.ravel(held_out.y), ensemble.classes)
            held_out = held_out.take(np.flatnonzero(known))
        rows = Rows.read(ensemble, *held_out[:3], held_out.base_margin).weighted()
        self._rows = rows = weigh_classes(class_weights(rows, scoring), rows)
        assert rows.labels is not None
        self._measure = (
            LossMeasure(rows, rows.labels, scoring)
            if metric is None
            else MetricMeasure(rows, rows.labels, scoring, metric)
        )
        self.loss = self._measure.value

    def compare(self, pruned: Any) -> Difference:
        """Return the rise in loss, and its standard error over the rows."""
        rows = self._rows
        score = rows.margin + rows.ensemble.adapter.score(pruned, rows.encoded)
        return self._measure.compare(score)
