"""HistGradientBoostingClassifier and HistGradientBoostingRegressor."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import combinations
from typing import Any

import numpy as np
from joblib import cpu_count
from sklearn.base import is_classifier
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import ThreadpoolController

from cvxprune_adapters.bitsets import to_bitset, to_codes
from cvxprune_adapters.description import Contract, class_weights
from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.rows import Columns, Reading
from cvxprune_adapters.scikit_learn import common
from cvxprune_adapters.scikit_learn.recipe import EstimatorAdapter
from cvxprune_adapters.tree import Array, Tree
from cvxprune_adapters.writable import extent, in_rounds


class HistGradientBoostingAdapter(EstimatorAdapter):
    """Histogram gradient boosting. Encoded rows have the categorical columns first."""

    precision = 1e-12

    def __init__(self, model: Any) -> None:
        check_is_fitted(model, "_predictors")
        super().__init__(model)
        self.predictors = [predictor for stage in model._predictors for predictor in stage]
        if model.is_categorical_ is None:
            columns = Columns.every(model.n_features_in_)
            self.reading = Reading(columns, False, getattr(model, "feature_names_in_", None))

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return isinstance(model, HistGradientBoostingClassifier | HistGradientBoostingRegressor)

    def read(self) -> Ensemble:
        model, n_outputs = self.model, self.model.n_trees_per_iteration_
        ensemble = Ensemble(
            self,
            [_read_tree(p, t % n_outputs, t) for t, p in enumerate(self.predictors)],
            np.ones(len(self.predictors)),
            np.array(model._baseline_prediction, dtype=float).ravel(),
            common.objective_of(model._loss),
            Contract(padded=n_outputs > 1),
            "boosted",
            monotone=_read_signs(model),
            interactions=_read_groups(model),
            n_features=model.n_features_in_,
        )
        if is_classifier(model):
            ensemble.classes = model.classes_.copy()
            codes = np.arange(len(model.classes_))
            ensemble.class_weight = class_weights(model.class_weight, codes)
        return ensemble

    def model_columns(self, encoded: Array) -> Array:
        categorical = self.model.is_categorical_
        return encoded if categorical is None else np.argsort(~categorical, kind="stable")[encoded]

    def encode(self, X: Any) -> Array:
        return np.asarray(self.model._preprocess_X(X, reset=False), dtype=float)

    def route(self, encoded: Array) -> Array:
        if encoded.shape[1] != self.model.n_features_in_:  # the native call would read past the row
            raise ValueError(f"Encoded rows have {self.model.n_features_in_} columns.")
        rows, routers = np.asarray(encoded, dtype=float), self._routers
        known = self.model._bin_mapper.make_known_categories_bitsets()
        dtype = np.min_scalar_type(max(len(router.nodes) for router in routers))
        routes = np.empty((len(routers), len(rows)), dtype=dtype)
        n_threads = min(
            [
                cpu_count(only_physical_cores=True),
                *(pool["num_threads"] for pool in _openmp().info()),
            ]
        )
        for t, router in enumerate(routers):
            routes[t] = router.predict(rows, *known, n_threads)
        return routes.T

    def score(self, model: Any, encoded: Array) -> Array:
        return self.predict(common.for_encoded_rows(model), encoded)

    def predict(self, model: Any, X: Any) -> Array:
        if is_classifier(model):
            return common.as_columns(model.decision_function(X))
        logarithmic = common.objective_of(model._loss).name in ("poisson", "gamma", "tweedie")
        return common.as_columns(np.log(model.predict(X)) if logarithmic else model.predict(X))

    def write(self, trees: Sequence[Tree], weights: Array, offset: Array) -> Any:
        model = common.copy_without(self.model, "_predictors")
        model._predictors = [
            [self._write_predictor(trees[t], weights[t]) for t in stage]
            for stage in in_rounds(trees)
        ]
        model.max_iter = len(model._predictors)
        common.set_limits(model, *extent(trees))
        model._baseline_prediction = np.array(offset).reshape(1, -1)
        model.train_score_, model.validation_score_ = np.empty(0), np.empty(0)
        return model

    def final_size(self) -> dict[str, Any]:
        # The same share of the rows is held out, but it never stops the training.
        return {
            "max_iter": self.model.n_iter_,
            "early_stopping": self.model.do_early_stopping_,
            "n_iter_no_change": self.model.n_iter_ + 1,
            "scoring": "loss",
        }

    def recorded_loss(self) -> float | None:
        model = self.model
        if model.loss != "squared_error" or model.scoring != "loss":
            return None
        histories = model.train_score_, model.validation_score_  # of minus half the error
        return min((-2 * float(scores[-1]) for scores in histories if len(scores)), default=None)

    @cached_property
    def _routers(self) -> list[Any]:
        """Predictors whose leaves hold their own node numbers: the class has no `apply`."""
        routers = copy.deepcopy(self.predictors)
        for router in routers:
            router.nodes["value"] = np.arange(len(router.nodes))
        return routers

    def _write_predictor(self, tree: Tree, weight: float) -> Any:
        inner, categorical = tree.left >= 0, list(tree.categories)
        nodes = np.zeros(len(inner), dtype=self.predictors[0].nodes.dtype)
        nodes["value"], nodes["count"] = weight * tree.node_means()[:, 0], tree.counts()
        nodes["gain"], nodes["is_leaf"] = np.where(inner, weight**2 * tree.gains(), -1), ~inner
        for name, column in [
            ("left", tree.left),
            ("right", tree.right),
            ("feature_idx", tree.feature),
            ("num_threshold", tree.threshold),
            ("missing_go_to_left", tree.missing_left),
        ]:
            nodes[name] = np.where(inner, column, 0)
        for depth, level in enumerate(tree.levels, start=1):
            nodes["depth"][tree.left[level]] = nodes["depth"][tree.right[level]] = depth
        edges = self._bin_edges[nodes["feature_idx"]]
        nodes["bin_threshold"] = (edges < nodes["num_threshold"][:, None]).sum(axis=1)
        nodes["is_categorical"][categorical] = True
        nodes["bitset_idx"][categorical] = np.arange(len(categorical))
        bitsets = np.zeros((len(categorical), common.BITSET_WORDS), dtype=np.uint32)
        for bitset, codes in zip(bitsets, tree.categories.values(), strict=True):
            bitset[:] = to_bitset(codes, common.BITSET_WORDS)
        return type(self.predictors[0])(nodes, bitsets, bitsets)  # codes are their own bins

    @cached_property
    def _bin_edges(self) -> Array:
        edges = np.full((self.model.n_features_in_, self.model.max_bins), np.inf)
        for row, thresholds in zip(edges, self.model._bin_mapper.bin_thresholds_, strict=True):
            row[: len(thresholds)] = thresholds
        return edges


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


def _read_signs(model: Any) -> Array | None:
    signs = model.monotonic_cst
    if isinstance(signs, dict):
        signs = [signs.get(name, 0) for name in model.feature_names_in_]
    if signs is None or not np.any(signs):
        return None
    if model.is_categorical_ is None:
        return np.array(signs, dtype=int)
    return np.array(signs, dtype=int)[np.argsort(~model.is_categorical_, kind="stable")]


def _read_groups(model: Any) -> list[frozenset[int]] | None:
    groups, features = model.interaction_cst, range(model.n_features_in_)
    if groups is None:
        return None
    if isinstance(groups, str):
        groups = list(combinations(features, 2 if groups == "pairwise" else 1))
    rest = frozenset(features).difference(*groups)  # these form one more group
    return [frozenset(group) for group in (*groups, rest) if len(group)]


def _read_tree(predictor: Any, output: int, source: int) -> Tree:
    nodes = predictor.nodes
    leaf = nodes["is_leaf"] > 0
    categorical = np.flatnonzero((nodes["is_categorical"] > 0) & ~leaf).tolist()
    bitsets = predictor.raw_left_cat_bitsets
    return Tree(
        np.where(leaf, -1, nodes["left"].astype(np.intp)),
        np.where(leaf, -1, nodes["right"].astype(np.intp)),
        np.where(leaf, 0, nodes["feature_idx"]),
        nodes["num_threshold"].copy(),
        nodes["missing_go_to_left"] > 0,
        nodes["value"][:, None].copy(),
        np.maximum(nodes["count"], 1.0),
        {node: to_codes(bitsets[nodes["bitset_idx"][node]]) for node in categorical},
        output,
        source,
    )
