"""A plain list of fitted estimators, read as their mean."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import StackingRegressor, VotingClassifier
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import LabelEncoder
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from cvxprune_adapters.adapter import Adapter
from cvxprune_adapters.description import Contract, Objective
from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.errors import UnsupportedModelError
from cvxprune_adapters.scikit_learn.common import as_columns
from cvxprune_adapters.tree import Array, Tree

CONSTANT = "constant"  # the name of a member that is none of the list's


class ListAdapter(Adapter):
    """Regressors, or classifiers with `predict_proba`, each kept or dropped whole.

    A list cannot hold weights, so the export is a StackingRegressor with a linear last stage,
    or a soft VotingClassifier. Its members are named after their places in the list. Encoded
    rows are the members' outputs, so each member reads X in whatever form it was trained on.
    """

    def __init__(self, model: Any) -> None:
        super().__init__(list(model))
        if not self.model:
            raise ValueError("The list of estimators is empty.")
        for member in self.model:
            if not hasattr(member, "predict"):
                raise UnsupportedModelError(
                    f"A list must hold fitted estimators, and {type(member).__name__} is none."
                )
            if isinstance(member, BaseEstimator):
                check_is_fitted(member)
        self.classes = _shared_classes(self.model)

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return isinstance(model, list | tuple)

    def read(self) -> Ensemble:
        count, classifier = len(self.model), self.classes is not None
        width = 1 if self.classes is None or len(self.classes) == 2 else len(self.classes)
        return Ensemble(
            self,
            [Tree.constant(np.zeros(width), source=t) for t in range(count)],
            np.full(count, 1 / count),
            np.zeros(width),
            Objective("brier" if classifier else "squared"),
            Contract(
                intercept=not classifier,
                free_leaves=False,
                free_splits=False,
                simplex=classifier,
                mixable_rows=False,
            ),
            "averaged",
            classes=self.classes,
        )

    def encode(self, X: Any) -> Array:
        return np.hstack([self._output(member, X) for member in self.model], dtype=float)

    def route(self, encoded: Array) -> Array:
        return encoded.reshape(len(encoded), len(self.model), -1)

    def score(self, model: Any, encoded: Array) -> Array:
        outputs = self.route(encoded)
        if isinstance(model, list):
            return outputs.mean(axis=1)
        if CONSTANT in model.named_estimators_:
            return self._output(model, encoded)
        outputs = outputs[:, [int(name.removeprefix("learner_")) for name, _ in model.estimators]]
        if self.classes is None:
            return as_columns(model.final_estimator_.predict(outputs[:, :, 0]))
        return np.average(outputs, axis=1, weights=model.weights)

    def predict(self, model: Any, X: Any) -> Array:
        return (
            self.score(model, self.encode(X)) if isinstance(model, list) else self._output(model, X)
        )

    def write(self, trees: Sequence[Tree], weights: Array, offset: Array) -> Any:
        if len(trees) > 1 and any(tree.source is None for tree in trees):
            raise ValueError("A list's export holds a constant learner only on its own.")
        members = [
            (f"learner_{tree.source}", copy.deepcopy(self.model[tree.source]))
            if tree.source is not None
            else (CONSTANT, self._constant(tree.values[0]))
            for tree in trees
        ]
        if self.classes is None:
            model = StackingRegressor(members, LinearRegression())
            model.stack_method_, model.final_estimator_ = (
                ["predict"] * len(trees),
                LinearRegression(),
            )
            vars(model.final_estimator_).update(
                coef_=weights, intercept_=offset[0], n_features_in_=len(trees)
            )
        else:
            model = VotingClassifier(members, voting="soft", weights=weights.tolist())
            model.le_, model.classes_ = LabelEncoder().fit(self.classes), self.classes.copy()
        model.named_estimators_ = Bunch(**dict(members))
        model.estimators_ = [member for _, member in members]
        if hasattr(model.estimators_[0], "feature_names_in_"):
            model.feature_names_in_ = model.estimators_[0].feature_names_in_
        return model

    def _output(self, estimator: Any, X: Any) -> Array:
        if self.classes is not None:
            probabilities = np.asarray(estimator.predict_proba(X))
            return probabilities[:, 1:] if len(self.classes) == 2 else probabilities
        output = as_columns(np.asarray(estimator.predict(X)))
        if output.shape[1] > 1:
            raise UnsupportedModelError("The regressors in a list must predict one target.")
        return output

    def _constant(self, value: Array) -> Any:
        if self.classes is None:
            return DummyRegressor().fit([[0.0]], value)
        prior = value if len(value) > 1 else np.array([1 - value[0], value[0]])
        return DummyClassifier().fit(np.zeros((len(prior), 1)), self.classes, prior.clip(0, 1))


def _shared_classes(members: list[Any]) -> Array | None:
    classifiers = [member for member in members if hasattr(member, "classes_")]
    if not classifiers:
        return None
    if len(classifiers) < len(members):
        raise UnsupportedModelError("A list must hold only classifiers or only regressors.")
    classes = np.array(members[0].classes_)
    for member in members:
        if not np.array_equal(member.classes_, classes):
            raise UnsupportedModelError("The classifiers in a list must know the same classes.")
        if not hasattr(member, "predict_proba"):
            raise UnsupportedModelError(
                f"A list averages probabilities, and {type(member).__name__} has no "
                "`predict_proba`. Wrap it in CalibratedClassifierCV."
            )
    return classes
