"""Pipelines, searches and frozen estimators around any supported model."""

from __future__ import annotations

import copy
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from cvxprune_adapters.adapter import Adapter
from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.errors import NoRecipeError, UnsupportedModelError
from cvxprune_adapters.registry import adapter_for
from cvxprune_adapters.scikit_learn.common import copy_without
from cvxprune_adapters.scikit_learn.recipe import quiet_clone
from cvxprune_adapters.scikit_learn.stand_ins import swapped
from cvxprune_adapters.training import training
from cvxprune_adapters.tree import Array, Tree


class WrapperAdapter(Adapter):
    """Hands the work to the inner model's adapter, and wraps what that writes."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.inner = adapter_for(self.unwrap(model))
        self.precision = self.inner.precision

    @abstractmethod
    def unwrap(self, model: Any) -> Any:
        """Return the model inside a wrapper."""

    @abstractmethod
    def wrap(self, inner: Any) -> Any:
        """Return a copy of the wrapper around another model."""

    def transform(self, model: Any, X: Any) -> Any:
        """Return the rows as the wrapper passes them on."""
        return X

    def around(self, inner: Any) -> WrapperAdapter:
        """Return an adapter for the same wrapper around another adapter's model."""
        new = copy.copy(self)
        new.model, new.inner, new.precision = self.wrap(inner.model), inner, inner.precision
        return new

    def read(self) -> Ensemble:
        ensemble = self.inner.read()
        self.recipe_is_stored = self.inner.recipe_is_stored
        self.training_cost = self.inner.training_cost
        return replace(ensemble, adapter=self, samples={})

    def encode(self, X: Any) -> Array:
        return self.inner.encode(self.transform(self.model, X))

    def route(self, encoded: Array) -> Array:
        return self.inner.route(encoded)

    def score(self, model: Any, encoded: Array) -> Array:
        return self.inner.score(self.unwrap(model), encoded)

    def predict(self, model: Any, X: Any) -> Array:
        return self.inner.predict(self.unwrap(model), self.transform(model, X))

    def write(self, trees: Sequence[Tree], weights: Array, offset: Array) -> Any:
        return self.wrap(self.inner.write(trees, weights, offset))

    def column_names(self, encoded: Array) -> list[Any]:
        return self.inner.column_names(encoded)

    def enclose(self, model: Any) -> Any:
        return self.wrap(self.inner.enclose(model))

    def portable(self, thresholds: Array) -> Array:
        return self.inner.portable(thresholds)

    def out_of_bag(self, routes: Array) -> Array | None:
        return self.inner.out_of_bag(routes)

    def regrow(self, *rows: Any, **options: Any) -> Any:
        return self.inner.regrow(*rows, **options)

    def member_loss(self) -> float | None:
        return self.inner.member_loss()

    def recorded_loss(self) -> float | None:
        return self.inner.recorded_loss()


class PipelineAdapter(WrapperAdapter):
    """A pipeline whose last step is pruned; the other steps are copied."""

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return isinstance(model, Pipeline)

    def unwrap(self, model: Any) -> Any:
        return model.steps[-1][1]

    def wrap(self, inner: Any) -> Any:
        model = copy_without(self.model, "steps")
        model.steps = [*copy.deepcopy(self.model.steps[:-1]), (self.model.steps[-1][0], inner)]
        return model

    def column_names(self, encoded: Array) -> list[Any]:
        found = self.inner.column_names(encoded)
        # Not every step names its outputs, and with no step at all the names are None.
        with suppress(AttributeError, ValueError, IndexError, TypeError):
            names = self.model[:-1].get_feature_names_out()
            return [str(names[column]) if isinstance(column, int) else column for column in found]
        return found

    def transform(self, model: Any, X: Any) -> Any:
        for _, step in model.steps[:-1]:
            if hasattr(step, "transform"):  # not "passthrough", nor a sampler used only in `fit`
                X = step.transform(X)
        return X

    def regrow(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        base_margin: Any = None,
        *,
        seed: int,
        n_threads: int | None = None,
        groups: Any = None,
    ) -> Any:
        model, steps = copy.copy(self.model), []
        X = copy.deepcopy(X)  # a step may work in place
        with training():
            for name, step in self.model.steps[:-1]:
                if hasattr(step, "fit"):
                    step = quiet_clone(step, seed, n_threads)
                    X, y = _fit_step(step, X, y)
                steps.append((name, step))
        options = {"n_threads": n_threads} | ({} if groups is None else {"groups": groups})
        last = self.inner.regrow(X, y, sample_weight, base_margin, seed=seed, **options)
        model.steps = [*steps, (self.model.steps[-1][0], last)]
        return model


class SearchAdapter(WrapperAdapter):
    """A search whose `best_estimator_` is pruned; its scores remain those of the search."""

    @classmethod
    def accepts(cls, model: Any) -> bool:
        # The searches have no public base class. These are its parameters.
        return all(hasattr(model, name) for name in ("estimator", "refit", "return_train_score"))

    def unwrap(self, model: Any) -> Any:
        check_is_fitted(model)
        if not hasattr(model, "best_estimator_"):
            raise UnsupportedModelError(
                "This search ran with refit=False and holds no fitted model. Fit one with its "
                "`best_params_` and pass that."
            )
        return model.best_estimator_

    def wrap(self, inner: Any) -> Any:
        return swapped(self.model, [self.model.best_estimator_], [inner])


class FrozenAdapter(WrapperAdapter):
    """A FrozenEstimator, whose export is frozen too."""

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return isinstance(model, FrozenEstimator)

    def unwrap(self, model: Any) -> Any:
        return model.estimator

    def wrap(self, inner: Any) -> Any:
        return FrozenEstimator(inner)

    def regrow(self, *rows: Any, **options: Any) -> Any:
        raise NoRecipeError("a frozen model is not regrown")


def _fit_step(step: Any, X: Any, y: Any) -> tuple[Any, Any]:
    """Fit a step of a pipeline, and return what it passes on in training."""
    if hasattr(step, "fit_resample"):
        return step.fit_resample(X, y)
    if hasattr(step, "fit_transform"):
        return step.fit_transform(X, y), y
    return step.fit(X, y).transform(X), y
