"""Random forests, ExtraTrees and Bagging: the mean of their trees."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.base import is_classifier
from sklearn.tree import BaseDecisionTree

from cvxprune_adapters.description import Contract, Objective, class_weights
from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.errors import UnsupportedModelError
from cvxprune_adapters.scikit_learn.common import as_columns
from cvxprune_adapters.scikit_learn.members import MembersAdapter
from cvxprune_adapters.tree import Array, Tree
from cvxprune_adapters.writable import SLACK


class ForestAdapter(MembersAdapter):
    """Random forests and ExtraTrees, for classification and regression."""

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return isinstance(
            model,
            ensemble.RandomForestClassifier
            | ensemble.RandomForestRegressor
            | ensemble.ExtraTreesClassifier
            | ensemble.ExtraTreesRegressor,
        )

    def values_of(self, member: Any) -> Array:
        values = as_columns(member.tree_.value)
        return values[:, 1:] if getattr(member, "n_classes_", None) == 2 else values

    def read(self) -> Ensemble:
        classifier = is_classifier(self.model)
        loss = "absolute" if self.members[0].criterion == "absolute_error" else "squared"
        # A forest of counts must never predict below zero, which a new leaf or offset could cause.
        signed = self.members[0].criterion != "poisson"
        forest = self.describe(
            weights=np.full(len(self.trees), 1 / len(self.trees)),
            offsets=np.zeros(self.trees[0].values.shape[1]),
            objective=Objective("brier" if classifier else loss),
            contract=Contract(
                intercept=signed and not classifier, free_leaves=signed, simplex=classifier
            ),
            kind="averaged",
            class_weight=self._class_weight() if classifier else None,
        )
        return _unstretched(forest) if classifier else forest

    def predict(self, model: Any, X: Any) -> Array:
        if not is_classifier(model):
            return as_columns(model.predict(X))
        probabilities = model.predict_proba(X)
        return probabilities[:, 1:] if len(model.classes_) == 2 else probabilities

    def write(self, trees: Sequence[Tree], weights: Array, offset: Array) -> Any:
        model, blank = self.blank_model(trees), self.blank_member(trees)
        scales = len(trees) * weights
        if is_classifier(model):
            # Equal weights leave probabilities in every tree. Unequal ones could round their
            # mean to just outside [0, 1].
            scales = scales * (1 - 1e-12) if np.ptp(scales) > SLACK else np.ones(len(trees))
        model.estimators_ = []
        for tree, scale in zip(trees, scales, strict=True):
            means = tree.node_means()
            values = _stretch(means, scale) if is_classifier(model) else scale * means + offset
            self._append(model, blank, self.columns.widen_tree(tree), values, scale)
        return model

    def out_of_bag(self, routes: Array) -> Array | None:
        if len(routes) != self.model._n_samples:
            return None
        unseen = np.ones(routes.shape, dtype=bool, order="F")
        for t, drawn in enumerate(self.model.estimators_samples_):
            unseen[drawn, t] = False
            # Only the training rows, in their order, give the counts that the leaves recorded.
            leaves = self.trees[t].left < 0
            counts = np.bincount(routes[~unseen[:, t], t], minlength=len(leaves))
            if not np.array_equal(counts[leaves], self.members[t].tree_.n_node_samples[leaves]):
                return None
        return unseen if unseen.any() else None

    def member_loss(self) -> float | None:
        if self.members[0].criterion not in ("squared_error", "friedman_mse"):
            return None
        pairs = (
            (member.tree_.impurity, tree.cover * (tree.left < 0))
            for member, tree in zip(self.members, self.trees, strict=True)
        )
        return float(np.mean([np.average(impurity, weights=cover) for impurity, cover in pairs]))

    def recorded_loss(self) -> float | None:
        model, first = self.model, self.members[0]
        squared = first.criterion in ("squared_error", "friedman_mse")
        # A mean of several targets' R² does not give their mean error.
        if not (squared and first.n_outputs_ == 1 and hasattr(model, "oob_score_")):
            return None
        if callable(model.oob_score):
            return None
        # The roots hold the mean and the variance of each tree's sample of the target.
        means, variances = np.array(
            [(member.tree_.value[0, 0, 0], member.tree_.impurity[0]) for member in self.members]
        ).T
        return float((1 - model.oob_score_) * (variances.mean() + means.var()))

    def _append(self, model: Any, blank: Any, tree: Tree, values: Array, scale: float) -> None:
        model.estimators_.append(self.write_member(blank, tree, values, scale))

    def _class_weight(self) -> Array | str | None:
        return class_weights(self.model.class_weight, self.model.classes_)


class BaggingAdapter(ForestAdapter):
    """Bagging of decision trees, each of which may see only some of the columns."""

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return isinstance(model, ensemble.BaggingClassifier | ensemble.BaggingRegressor)

    def refuse_unsupported(self) -> None:
        if not isinstance(self.members[0], BaseDecisionTree):
            raise UnsupportedModelError(
                f"Bagging gives its members equal weights, and a {type(self.members[0]).__name__} "
                "has no leaves to carry other ones. Pass the list `model.estimators_` instead, "
                "if each member sees all columns."
            )
        super().refuse_unsupported()

    def features_of(self, t: int) -> Array | None:
        return self.model.estimators_features_[t] if self._draws_columns else None

    def blank_model(self, trees: Sequence[Tree]) -> Any:
        model = super().blank_model(trees)
        model.estimators_features_, model._seeds = [], []
        return model

    @cached_property
    def _draws_columns(self) -> bool:
        every = np.arange(self.model.n_features_in_)
        return not all(np.array_equal(seen, every) for seen in self.model.estimators_features_)

    def _append(self, model: Any, blank: Any, tree: Tree, values: Array, scale: float) -> None:
        features = np.arange(model.n_features_in_)
        if self._draws_columns:
            features = np.unique(tree.feature[tree.left >= 0]) if tree.levels else features[:1]
            tree = replace(tree, feature=np.searchsorted(features, tree.feature))
        model.estimators_.append(self.write_member(blank, tree, values, scale, len(features)))
        model.estimators_features_.append(features)
        seeds = self.model._seeds  # after a warm start, those of the last batch only
        model._seeds.append(seeds[(tree.source or 0) % len(seeds)])

    def _class_weight(self) -> Array | str | None:
        return class_weights(self.members[0].class_weight, self.members[0].classes_)


def _stretch(fractions: Array, scale: float) -> Array:
    """Put a tree's weight into its class fractions, keeping each node's sum at one for SHAP."""
    fractions = fractions.clip(0, 1)
    if fractions.shape[1] == 1:
        # ONNX reads the second column alone, and as a probability only if none is negative.
        return np.hstack([1 - scale * fractions, scale * fractions])
    fractions /= fractions.sum(axis=1, keepdims=True)
    return scale * fractions + (1 - scale) / fractions.shape[1]


def _unstretched(forest: Ensemble) -> Ensemble:
    """Undo `_stretch`, so that the leaves of a forest written here are distributions again."""
    trees, width = forest.trees, forest.n_outputs
    if all(tree.values.min() >= -1e-9 and tree.values.max() <= 1 + 1e-9 for tree in trees):
        return forest
    # The scales are not stored. Any will do that average one and bring the leaves into range.
    least = np.array([1 - width * t.values.min() if width > 1 else t.values.max() for t in trees])
    scales = least.clip(0) + max(1 - least.clip(0).mean(), 1e-12)
    shifts = (1 - scales) / width * (width > 1)
    trees = [
        replace(tree, values=((tree.values - shift) / scale).clip(0, 1))
        for tree, scale, shift in zip(trees, scales, shifts, strict=True)
    ]
    return replace(forest, trees=trees, weights=scales / len(trees))
