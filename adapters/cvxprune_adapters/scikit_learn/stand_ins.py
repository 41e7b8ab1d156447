"""Estimators that read their predictions from X, so that a wrapper's own code can combine them."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.utils.metaestimators import available_if

from cvxprune_adapters.description import Description
from cvxprune_adapters.scikit_learn.common import copy_without
from cvxprune_adapters.tree import Array

LOGARITHMIC = ("poisson", "gamma", "tweedie")


def swapped(wrapper: Any, old: Sequence[Any], new: Sequence[Any]) -> Any:
    """Return a copy of a wrapper with new members, wherever it refers to the old ones."""
    memo = dict(zip(map(id, old), new, strict=True))
    given = getattr(wrapper, "estimators", [])
    names = ("estimator", "regressor", "final_estimator")
    for template in [*(model for _, model in given), *(getattr(wrapper, n, None) for n in names)]:
        if id(template) not in memo and hasattr(template, "get_params"):
            memo[id(template)] = copy_without(clone(template))  # a fitted one is dead weight
    return copy.deepcopy(wrapper, memo)


def stand_in(member: Description, columns: slice) -> Any:
    """Return what predicts as a member does, when these columns of X hold its score."""
    kind = _Regressor if member.classes is None else _Classifier
    return kind(member, columns)


class _StandIn(BaseEstimator):
    def __init__(self, member: Any, columns: slice) -> None:
        self.member, self.columns = member, columns

    def __deepcopy__(self, memo: Any) -> _StandIn:
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def fit(self, X: Any, y: Any) -> None:
        raise NotImplementedError("A stand-in only predicts.")


class Recorded(_StandIn):
    """A member that is not pruned: the columns hold its answer to the one method that is called."""

    def predict(self, X: Array) -> Array:
        """Return the recorded answer."""
        found = X[:, self.columns]
        return found[:, 0] if found.shape[1] == 1 else found

    predict_proba = decision_function = predict


class RecordedVote(Recorded):
    """The same for a classifier's choice, which its wrapper has numbered."""

    def predict(self, X: Array) -> Array:
        """Return the recorded class."""
        return super().predict(X).astype(int)


class _Regressor(RegressorMixin, _StandIn):
    def predict(self, X: Array) -> Array:
        objective = self.member.objective
        found = objective.scale * X[:, self.columns]
        if objective.name in (*LOGARITHMIC, "logistic"):
            found = expit(found) if objective.name == "logistic" else np.exp(found)
        found = found * np.abs(found) if objective.root_target else found
        return found[:, 0] if found.shape[1] == 1 else found


class _Classifier(ClassifierMixin, _StandIn):
    @property
    def classes_(self) -> Array:
        return self.member.classes

    def predict(self, X: Array) -> Array:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def predict_proba(self, X: Array) -> Array:
        objective = self.member.objective
        found = objective.scale * X[:, self.columns]
        width = found.shape[1]
        if objective.name == "exponential":
            found = expit(2 * found) if width == 1 else softmax(found / (width - 1), axis=1)
        elif objective.name != "brier":
            found = expit(found) if objective.name == "logistic" else softmax(found, axis=1)
        return np.hstack([1 - found, found]) if width == 1 else found

    @available_if(lambda self: hasattr(self.member.adapter.model, "decision_function"))
    def decision_function(self, X: Array) -> Array:
        found = X[:, self.columns]
        return found if found.shape[1] > 1 else found[:, 0] * (1 + self.member.contract.rescaled)
