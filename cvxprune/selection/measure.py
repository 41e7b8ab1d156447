"""A loss or a scikit-learn metric, compared between a candidate and the original."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer

from cvxprune.data.rows import Rows
from cvxprune.data.scoring import Scoring, each_class
from cvxprune_adapters.tree import Array

_FOLDS = 6


class Difference(NamedTuple):
    """How much worse the candidate is, and the standard error of that."""

    rise: float
    error: float


class LossMeasure:
    """The model's own loss on some rows, for soft or hard targets.

    Attributes
    ----------
    value : float
        The original's loss.
    """

    def __init__(self, rows: Rows, target: Array, scoring: Scoring, mirror: bool = False) -> None:
        self.rows, self.target, self.scoring, self.mirror = rows, target, scoring, mirror
        self.share = rows.weight / rows.weight.sum()
        self.losses = scoring.loss(target, rows.original)
        self.value = float(self.share @ self.losses)

    def compare(self, score: Array) -> Difference:
        """Return the paired difference; if mirrored, averaged with that of the opposite change."""
        rise = self.scoring.loss(self.target, score) - self.losses
        if self.mirror:
            opposite = self.scoring.loss(self.target, 2 * self.rows.original - score)
            rise = (rise + opposite - self.losses) / 2
        mean = float(self.share @ rise)
        return Difference(mean, float(np.linalg.norm(self.share * (rise - mean))))


class MetricMeasure:
    """A scikit-learn scorer on some rows, negated so that less is better.

    The scorer sees the user's own row weights, without the class weights `balance`.
    """

    def __init__(
        self, rows: Rows, target: Array, scoring: Scoring, metric: Any, balance: Array | None = None
    ) -> None:
        self.rows, self.scoring, self.scorer = rows, scoring, get_scorer(metric)
        self.weight = rows.weight
        if balance is not None:
            self.weight = rows.weight / (each_class(target) @ balance).clip(1e-300)
        self.weighted = np.ptp(self.weight) > 1e-9 * self.weight.max()
        self.y = scoring.decode(target)
        # Folds that each span all the labels give the standard error.
        kinds = target if scoring.classes is None else each_class(target).argmax(axis=1)[:, None]
        order = np.argsort(kinds[:, 0], kind="stable")
        rarest = len(order)
        if scoring.classes is not None:
            rarest = np.unique(kinds, return_counts=True)[1].min()
        count = min(_FOLDS, rarest, len(order) // 2)
        self.parts = [order] + [order[k::count] for k in range(count if count > 1 else 0)]
        try:
            self.values = self._values(rows.original)
        except TypeError:  # it takes no weights, so rows are repeated in proportion to them
            self.parts, self.weighted = list(map(self._resampled, self.parts)), False
            self.values = self._values(rows.original)
        self.value = float(self.values[0])
        if not np.isfinite(self.value):
            raise ValueError(f"The metric {metric!r} is not defined on these rows.")

    def compare(self, score: Array) -> Difference:
        """Return the paired difference."""
        rise, *folds = self._values(score) - self.values
        error = np.std(folds, ddof=1) / np.sqrt(len(folds)) if folds else abs(rise)
        return Difference(float(rise), float(error))

    def _resampled(self, part: Array) -> Array:
        total = np.cumsum(self.weight[part])
        return part[total.searchsorted((np.arange(len(part)) + 0.5) / len(part) * total[-1])]

    def _values(self, score: Array) -> Array:
        kind = _Regressor if self.scoring.classes is None else _Classifier
        values = []
        for part in self.parts:
            options = {"sample_weight": self.weight[part]} if self.weighted else {}
            model = kind(score[part], self.scoring)
            values.append(-self.scorer(model, self.rows.encoded[part], self.y[part], **options))
        return np.array(values)


class _Scored(BaseEstimator):
    """Predictions that are already made, dressed as the estimator that a scorer expects."""

    def __init__(self, raw: Array, scoring: Scoring) -> None:
        self.raw, self.scoring = raw, scoring

    def predict(self, X: Any) -> Array:
        return self.scoring.decode(self._mean(X))

    def _mean(self, X: Any) -> Array:
        if len(X) != len(self.raw):
            raise ValueError("A metric must call the estimator on the X that it is given, whole.")
        return self.scoring.soft(self.raw)


class _Regressor(RegressorMixin, _Scored):
    @property
    def predict_proba(self) -> Any:
        raise ValueError("This metric needs a classifier, and the model is a regressor.")


class _Classifier(ClassifierMixin, _Scored):
    @property
    def classes_(self) -> Array | None:
        return self.scoring.classes

    def predict_proba(self, X: Any) -> Array:
        probability = each_class(self._mean(X)).clip(0, 1)
        return probability / probability.sum(axis=1, keepdims=True)

    def decision_function(self, X: Any) -> Array:
        return self.raw[:, 0] if self.raw.shape[1] == 1 else self.raw
