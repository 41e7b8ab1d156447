"""AdaBoost: weighted votes."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor
from sklearn.tree import BaseDecisionTree
from sklearn.utils.validation import validate_data

from cvxprune_adapters.description import Contract, Objective
from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.errors import UnsupportedModelError
from cvxprune_adapters.scikit_learn.common import (
    as_columns,
    copy_without,
    for_encoded_rows,
    set_limits,
)
from cvxprune_adapters.scikit_learn.members import MembersAdapter
from cvxprune_adapters.scikit_learn.recipe import EstimatorAdapter
from cvxprune_adapters.tree import Array, Tree
from cvxprune_adapters.writable import vote_table


class AdaBoostAdapter(MembersAdapter):
    """AdaBoostClassifier over decision trees. AdaBoostRegressor is taken only to be refused."""

    def __init__(self, model: Any) -> None:
        if isinstance(model, AdaBoostRegressor):
            raise UnsupportedModelError(
                "AdaBoostRegressor predicts a weighted median of its members, not a sum, so it "
                "cannot be pruned. GradientBoostingRegressor can, and so can the list "
                "`model.estimators_`, as a weighted mean."
            )
        super().__init__(model)

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return isinstance(model, AdaBoostClassifier | AdaBoostRegressor)

    def values_of(self, member: Any) -> Array:
        return _votes(self.model)[member.tree_.value[:, 0].argmax(axis=1)]

    def read(self) -> Ensemble:
        return self.describe(**_fields(self.model, free_splits=True))

    def predict(self, model: Any, X: Any) -> Array:
        return _raw_score(model, X)

    def write(self, trees: Sequence[Tree], weights: Array, offset: Array) -> Any:
        blank, votes, members = self.blank_member(trees), _votes(self.model), []
        for tree in trees:
            if tree.source is not None and tree.same_leaves(self.trees[tree.source]):
                members.append(copy.deepcopy(self.members[tree.source]))
                set_limits(members[-1], blank.max_depth, blank.max_leaf_nodes)
                continue
            # Each node's share of votes for each class: all for one class, at a leaf.
            shares = (tree.node_means() @ np.linalg.pinv(votes) + 1 / len(votes)).round(12) + 0.0
            members.append(self.write_member(blank, self.columns.widen_tree(tree), shares, 1.0))
        model = self.blank_model(trees)
        if model.estimator is None and model.estimator_.max_depth > 1:  # None stands for stumps
            model.estimator = model.estimator_
        return _assemble(model, members, trees, weights)


class AdaBoostOfOthersAdapter(EstimatorAdapter):
    """AdaBoostClassifier over learners that are no trees, which are kept or dropped whole."""

    precision = 1e-12

    @classmethod
    def accepts(cls, model: Any) -> bool:
        members = getattr(model, "estimators_", []) if isinstance(model, AdaBoostClassifier) else []
        return not all(isinstance(member, BaseDecisionTree) for member in members)

    def read(self) -> Ensemble:
        model = self.model
        return Ensemble(
            self,
            [Tree.constant(_votes(model)[0], source=t) for t in range(len(model.estimators_))],
            classes=model.classes_.copy(),
            n_features=model.n_features_in_,
            **_fields(model, free_splits=False),
        )

    def encode(self, X: Any) -> Array:
        return validate_data(self.model, X, reset=False)

    def route(self, encoded: Array) -> Array:
        labels = np.column_stack([member.predict(encoded) for member in self.model.estimators_])
        return _votes(self.model)[np.searchsorted(self.model.classes_, labels)]

    def score(self, model: Any, encoded: Array) -> Array:
        return _raw_score(for_encoded_rows(model), encoded)

    def predict(self, model: Any, X: Any) -> Array:
        return _raw_score(model, X)

    def write(self, trees: Sequence[Tree], weights: Array, offset: Array) -> Any:
        members = [
            self._constant(tree.values[0])
            if tree.source is None
            else copy.deepcopy(self.model.estimators_[tree.source])
            for tree in trees
        ]
        return _assemble(self.model, members, trees, weights)

    def _constant(self, vote: Array) -> DummyClassifier:
        label = self.model.classes_[[(_votes(self.model) @ vote).argmax()]]
        return DummyClassifier().fit([[0.0]], label)


def _votes(model: Any) -> Array:
    return vote_table(1 if model.n_classes_ == 2 else model.n_classes_)


def _loss_scale(model: Any) -> float:
    """Return the factor on `estimator_weights_` at which the score enters the exponential loss."""
    return (model.n_classes_ - 1) / model.n_classes_


def _fields(model: Any, free_splits: bool) -> dict[str, Any]:
    return {
        "weights": _loss_scale(model) * model.estimator_weights_[: len(model.estimators_)],
        "offsets": np.zeros(_votes(model).shape[1]),
        "objective": Objective("exponential"),
        "contract": Contract(
            intercept=False, free_leaves=False, free_splits=free_splits, rescaled=True
        ),
        "kind": "voting",
    }


def _raw_score(model: Any, X: Any) -> Array:
    """Undo the division by the weights' sum, and the doubling of a binary score."""
    total = _loss_scale(model) * model.estimator_weights_.sum()
    return as_columns(model.decision_function(X)) * (total / 2 if model.n_classes_ == 2 else total)


def _assemble(original: Any, members: list[Any], trees: Sequence[Tree], weights: Array) -> Any:
    model = copy_without(original, "estimators_")
    model.estimators_, model.n_estimators = members, len(members)
    model.estimator_weights_ = weights / _loss_scale(model)
    model.estimator_errors_ = np.array(
        [np.nan if t.source is None else original.estimator_errors_[t.source] for t in trees]
    )
    return model
