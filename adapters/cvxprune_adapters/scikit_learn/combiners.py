"""Voting, stacking, one model for each output or class, and a transformed target."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    StackingClassifier,
    StackingRegressor,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.model_selection import check_cv
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor

from cvxprune_adapters.description import Objective
from cvxprune_adapters.scikit_learn.common import as_columns
from cvxprune_adapters.scikit_learn.composite import CompositeAdapter, side_by_side
from cvxprune_adapters.scikit_learn.stand_ins import Recorded
from cvxprune_adapters.tree import Array


class VotingAdapter(CompositeAdapter):
    """A weighted mean of predictions or probabilities, or a count of votes."""

    wraps = VotingClassifier | VotingRegressor

    def say(self) -> Array | float:
        if self.model.weights is None:
            return 1.0
        each = zip(self.model.estimators, self.model.weights, strict=True)
        return np.abs([weight for (_, model), weight in each if model != "drop"])[self.pruned]


class StackingAdapter(CompositeAdapter):
    """Members whose answers go into a last stage, which stays as it is."""

    wraps = StackingClassifier | StackingRegressor

    def method(self, place: int) -> str:
        return [method for method in self.model.stack_method_ if method != "drop"][place]

    def objective_of_numbers(self) -> Objective:
        return Objective("squared")

    def may_be_sure(self) -> bool:
        return bool(self.kept)

    def last_stage(self) -> list[Any]:
        return [self.model.final_estimator_]

    def n_fits(self) -> int:
        return 1 + n_splits(self.model.cv)

    def caller(self) -> Any:
        shell = super().caller()
        if shell.passthrough:  # its X holds scores here, so the rows come as one more answer
            rows = Recorded(None, slice(self.n_answers, None))
            shell.estimators_, shell.passthrough = [*shell.estimators_, rows], False
            shell.stack_method_ = [*shell.stack_method_, "predict"]
        return shell


class MultiOutputAdapter(CompositeAdapter):
    """One model for each column of the labels."""

    wraps = MultiOutputClassifier | MultiOutputRegressor

    def n_numbers(self) -> int:
        return len(self.members)

    def task(self) -> dict[str, Any]:
        if not is_classifier(self.model):
            return super().task()
        label_sets = [np.asarray(classes) for classes in self.model.classes_]
        width = sum(member.n_outputs for member in self.members)
        return _several_labels(width, self.may_be_sure()) | {"label_sets": label_sets}

    def targets(self, labels: Array) -> list[Array | None]:
        return [labels[:, k] for k in side_by_side([m.n_outputs for m in self.members])]


class OneVsRestAdapter(CompositeAdapter):
    """One binary classifier for each class or label; a constant, for a label that never varied."""

    wraps = OneVsRestClassifier

    def answer_width(self, usual: int) -> int:
        return 2

    def task(self) -> dict[str, Any]:
        if not self.model.multilabel_:
            return super().task()
        return _several_labels(len(self.model.estimators_), self.may_be_sure())

    def chances(self, model: Any, X: Any) -> Array:
        return model.predict_proba(X) if model.multilabel_ else super().chances(model, X)

    def targets(self, labels: Array) -> list[Array | None]:
        return [labels[:, [place]] for place in self.pruned]


class TransformedTargetAdapter(CompositeAdapter):
    """A regressor of a transformed target. It is judged on the target's own scale."""

    wraps = TransformedTargetRegressor

    def models(self, wrapper: Any) -> list[Any]:
        return [wrapper.regressor_]

    def n_numbers(self) -> int:
        return self.members[0].n_outputs

    def objective_of_numbers(self) -> Objective:
        own = super().objective_of_numbers()  # a quantile stays one under any rising function
        return own if own.name in ("absolute", "quantile") else Objective("squared")

    def targets(self, labels: Array) -> list[Array | None]:
        with np.errstate(all="ignore"):
            found = as_columns(np.asarray(self.model.transformer_.transform(labels), dtype=float))
        return [found if np.isfinite(found).all() else None]


def n_splits(cv: Any) -> int:
    """Return about how many folds a wrapper's `cv` makes."""
    return 0 if isinstance(cv, str) else getattr(check_cv(cv), "n_splits", 5)


def _several_labels(width: int, sure: bool) -> dict[str, Any]:
    objective = Objective("brier" if sure else "logistic", multilabel=True)
    return {"objective": objective, "offsets": np.zeros(width)}
