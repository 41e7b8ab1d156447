"""GradientBoostingClassifier and GradientBoostingRegressor."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import logit, softmax
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor

from cvxprune_adapters.description import Contract
from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.errors import UnsupportedModelError
from cvxprune_adapters.scikit_learn.common import as_columns, objective_of
from cvxprune_adapters.scikit_learn.members import MembersAdapter
from cvxprune_adapters.tree import Array, Tree
from cvxprune_adapters.writable import in_rounds

LARGEST_LOG_ODDS = 10.0  # a prior nearer to 0 or 1 would lose digits


class GradientBoostingAdapter(MembersAdapter):
    """Gradient boosting from a constant first estimate."""

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return isinstance(model, GradientBoostingClassifier | GradientBoostingRegressor)

    @cached_property
    def members(self) -> list[Any]:
        return list(self.model.estimators_.ravel())

    def refuse_unsupported(self) -> None:
        init = self.model.init_
        constant = isinstance(init, DummyClassifier | DummyRegressor)
        if init != "zero" and not (constant and init.strategy != "stratified"):
            raise UnsupportedModelError(
                f"This model starts from a {type(init).__name__}, whose estimate differs from row "
                "to row. Train it with the default `init`; a regressor can be fitted to that "
                "estimator's residuals."
            )

    def values_of(self, member: Any) -> Array:
        return member.tree_.value[:, 0]

    def read(self) -> Ensemble:
        return self.describe(
            weights=np.full(len(self.trees), float(self.model.learning_rate)),
            offsets=_first_estimate(self.model),
            objective=objective_of(self.model._loss),
            contract=Contract(padded=self.model.n_trees_per_iteration_ > 1),
            kind="boosted",
        )

    def predict(self, model: Any, X: Any) -> Array:
        return as_columns(model.decision_function(X) if is_classifier(model) else model.predict(X))

    def write(self, trees: Sequence[Tree], weights: Array, offset: Array) -> Any:
        rounds = in_rounds(trees)
        model, blank = self.blank_model(trees), self.blank_member(trees)
        model.n_estimators_, model.train_score_ = len(rounds), np.full(len(rounds), np.nan)
        model.learning_rate = model.learning_rate or 1.0
        if model.init_ != "zero":
            model.init_ = self._constant_estimator(offset)
        # What the first estimate cannot hold goes into the first round's leaves.
        shifts = np.zeros(len(trees))
        shifts[rounds[0]] = (offset - _first_estimate(model)) / model.learning_rate
        members = np.empty(len(trees), dtype=object)
        for t, (tree, scale) in enumerate(zip(trees, weights / model.learning_rate, strict=True)):
            values = scale * tree.node_means() + shifts[t]
            members[t] = self.write_member(blank, self.columns.widen_tree(tree), values, scale)
        model.estimators_ = members[rounds]
        return model

    def final_size(self) -> dict[str, Any]:
        # The same share of the rows is held out, but it never stops the training.
        patience = self.model.n_iter_no_change and self.model.n_estimators_ + 1
        return super().final_size() | {"n_iter_no_change": patience}

    def recorded_loss(self) -> float | None:
        last = float(self.model.train_score_[-1])
        return last if self.model.loss == "squared_error" and not np.isnan(last) else None

    def _constant_estimator(self, offset: Array) -> Any:
        if not is_classifier(self.model):
            return DummyRegressor().fit([[0.0]], offset)
        if len(offset) == 1:
            offset = np.array([0.0, offset[0] * (2 if self.model.loss == "exponential" else 1)])
        prior = softmax(np.maximum(offset - offset.max(), -LARGEST_LOG_ODDS))
        return DummyClassifier().fit(np.zeros((len(prior), 1)), np.arange(len(prior)), prior)


def _first_estimate(model: Any) -> Array:
    """Return the raw score that the model starts from."""
    if model.init_ == "zero":
        return np.zeros(model.n_trees_per_iteration_)
    if not is_classifier(model):
        return np.array(model.init_.constant_, dtype=float).ravel()
    eps = np.finfo(float).eps
    prior = model.init_.predict_proba([[0.0]])[0].clip(eps, 1 - eps)
    if len(prior) > 2:
        return np.log(prior) - np.log(prior).mean()
    return logit(prior[1:]) / (2 if model.loss == "exponential" else 1)
