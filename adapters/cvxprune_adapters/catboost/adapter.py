"""Read CatBoost's models and write smaller ones."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.exceptions import NotFittedError

from cvxprune_adapters import boosters
from cvxprune_adapters.adapter import Adapter
from cvxprune_adapters.catboost import document, recipe
from cvxprune_adapters.catboost.bins import Probe
from cvxprune_adapters.catboost.objective import read_error, read_signs, read_task
from cvxprune_adapters.catboost.splits import SplitTable
from cvxprune_adapters.description import Contract
from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.errors import UnsupportedModelError
from cvxprune_adapters.rows import DENSE_CELLS, Columns, Reading, check_columns
from cvxprune_adapters.training import training
from cvxprune_adapters.tree import Array, Tree

RECORDS = ("training", "train_finish_time")


class CatBoostAdapter(Adapter):
    """Adapts CatBoost and its classifier, regressor and ranker.

    Splits are free only in models that are not symmetric. With categorical features, encoded rows
    are objects that hold the user's own labels, and the trees test the bins of a `SplitTable`.
    """

    precision = 2.0**-52

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return boosters.inherits(model, "catboost", "CatBoost")

    def read(self) -> Ensemble:
        model = self.model
        if not model.is_fitted():
            raise NotFittedError("This CatBoost model is not fitted.")
        if model.get_text_feature_indices() or model.get_embedding_feature_indices():
            raise UnsupportedModelError(
                "CatBoost cannot write out a model with text or embedding features, so it cannot "
                "be pruned. Its shrink method keeps the first trees."
            )
        values, counts = model.get_leaf_values(), model.get_tree_leaf_counts().astype(int)
        tables = np.split(values.reshape(counts.sum(), -1), np.cumsum(counts)[:-1])
        saved = document.load(model)
        self.symmetric = "oblivious_trees" in saved
        self.splits = SplitTable(saved["features_info"], saved.get("ctr_data", {}))
        self.info = {key: value for key, value in saved["model_info"].items() if key not in RECORDS}
        read = document.read_symmetric if self.symmetric else document.read_nested
        entries = saved["oblivious_trees" if self.symmetric else "trees"]
        parsed = [read(entry, self.splits, tables[t], t) for t, entry in enumerate(entries)]
        trees, self.numbers, leaves = zip(*parsed, strict=True)
        self.leaf_nodes = np.concatenate(leaves).astype(boosters.node_type(trees))
        self.first_leaf = (np.cumsum(counts) - counts).astype(np.uint32)

        self.categorical = model.get_cat_feature_indices()
        total = len(model.feature_names_)
        self.columns = Columns.every(total) if self.categorical else Columns.used_by(trees, total)
        self.free_splits = not self.symmetric
        names = model.feature_names_
        self.names = None if names == list(map(str, range(total))) else names
        if not self.categorical:
            # NaN is the lowest or highest value of its feature; no single split can say otherwise.
            highest = self.splits.feature[~self.splits.missing_left]
            self.lowest = ~np.isin(self.columns.kept, highest)
            fixed = self.lowest if self.free_splits else None
            self.reading = Reading(self.columns, True, self.names, fixed)
        scale, bias = model.get_scale_and_bias()
        parameters = self.info.get("params", {})
        objective, classes, class_weight = read_task(model, parameters)
        history = json.loads(dict(model.get_metadata()).get("training", "{}"))
        self.task, squared = objective.name, objective.name == "squared"
        self.error = read_error(history, len(trees), tables[0].shape[1]) if squared else None
        # A declared class that training never saw has no output, and a score of minus infinity.
        self.trained: Any = slice(None)
        if classes is not None and tables[0].shape[1] > 1:
            labels = self.info.get("class_params") or self.info.get("multiclass_params", {})
            self.trained = labels.get("class_to_label", self.trained)
            classes = classes[self.trained]
            class_weight = None if class_weight is None else class_weight[self.trained]
        signs = read_signs(parameters, saved["features_info"], total)
        monotone, derived = boosters.encoded_signs(signs, self.columns), None
        if self.categorical:
            derived = self.splits.derived(self._bins, total)
            if monotone is not None:  # a statistic keeps no order of the columns in it
                monotone = (derived.reads @ monotone) * (derived.reads.sum(axis=1) == 1)
        return Ensemble(
            self,
            [self.columns.narrow_tree(tree) for tree in trees],
            np.full(len(trees), scale),
            np.full(tables[0].shape[1], bias, dtype=float),
            objective,
            Contract(free_splits=self.free_splits, symmetric=self.symmetric),
            "boosted",
            classes,
            class_weight,
            monotone=monotone,
            n_features=None if self.categorical else len(self.columns.kept),
            derived=derived,
        )

    def encode(self, X: Any) -> Array:
        frame = boosters.as_frame(X)
        if frame is not None and self.names is not None:
            check_columns(frame.columns, self.names)
        if self.categorical:
            return self._encode_objects(X if frame is None else frame)
        X = X if frame is None else frame.to_numpy(dtype=np.float32, na_value=np.nan)
        rows = boosters.array_numbers(boosters.as_array(X), self.columns, np.float32)
        if self.free_splits:
            np.copyto(rows, np.where(self.lowest, -np.inf, np.inf), where=np.isnan(rows))
        return rows

    def route(self, encoded: Array) -> Array:
        leaves = self.model.calc_leaf_indexes(self._pool(encoded), thread_count=self._threads)
        if self.symmetric:  # the leaves are the last nodes, in order
            return leaves.astype(self.leaf_nodes.dtype) + self.leaf_nodes[self.first_leaf]
        return self.leaf_nodes[leaves + self.first_leaf]

    def score(self, model: Any, encoded: Array) -> Array:
        return self.predict(model, self._pool(encoded))

    def predict(self, model: Any, X: Any) -> Array:
        import catboost

        if (frame := boosters.as_frame(X)) is not None:
            X = frame  # CatBoost can crash on polars' categoricals
        # A ranker's own method has no prediction_type.
        raw = catboost.CatBoost.predict(model, X, "RawFormulaVal", thread_count=self._threads)
        return raw.reshape(len(raw), -1)[:, self.trained]

    def write(self, trees: Sequence[Tree], weights: Array, offset: Array) -> Any:
        if any(tree.values.shape[1] != len(offset) for tree in trees):
            raise ValueError(f"The leaves of this model's trees must hold {len(offset)} value(s).")
        numbers = [self._split_numbers(tree) for tree in trees]
        saved, entries = self.splits.subset(np.setdiff1d(np.concatenate(numbers), -1))
        write = document.write_symmetric if self.symmetric else document.write_nested
        values = np.concatenate([w * tree.values for tree, w in zip(trees, weights, strict=True)])
        if len(self.model.classes_):  # CatBoost's ONNX export gets a classifier's bias wrong
            values[: len(trees[0].left)] += offset
            offset = np.zeros_like(offset)
        ends = np.cumsum([len(tree.left) for tree in trees])
        places = np.split(np.arange(values.size).reshape(values.shape), ends[:-1])
        saved["oblivious_trees" if self.symmetric else "trees"] = [
            write(replace(tree, values=place), splits, entries)
            for tree, place, splits in zip(trees, places, numbers, strict=True)
        ]
        sizes = recipe.sizes(trees)
        saved["model_info"] = recipe.restated_info(self.info, sizes, values, offset)
        model = boosters.twin(
            self.model,
            _object=document.dump(saved, values.ravel(), offset)._object,
            _init_params=recipe.resized(self.model._init_params, sizes),
            _canonized_params=None,
            _tree_count=len(trees),
            _loss_value_change=None,
        )
        model.get_feature_importance(type="PredictionValuesChange")  # sets feature_importances_
        return model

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
        import catboost

        threads = n_threads or self._threads
        with training():
            parameters = recipe.read_recipe(self.model, self.info.get("params", {}))
            given = recipe.training_rows(self.task, X, y, sample_weight, base_margin, groups)
            rows = catboost.Pool(**given, cat_features=self.categorical, thread_count=threads)
            trained = catboost.CatBoost(parameters | {"thread_count": threads}).fit(rows)
        return boosters.twin(self.model, **vars(trained))

    def recorded_loss(self) -> float | None:
        return self.error

    @property
    def _threads(self) -> int:
        return self.model.get_param("thread_count") or -1

    @cached_property
    def _probe(self) -> Probe:
        return Probe(self.splits)

    def _bins(self, encoded: Array) -> Array:
        pieces = 1 + len(encoded) * len(self.splits.owners) // DENSE_CELLS
        pools = map(self._pool, np.array_split(encoded, pieces))
        return np.concatenate([self._probe(pool, self._threads) for pool in pools])

    def _split_numbers(self, tree: Tree) -> Array:
        if tree.source is not None and not self.free_splits:
            return self.numbers[tree.source]
        numbers, inner = np.full(len(tree.left), -1), tree.left >= 0
        feature = self.columns.widen_tree(tree).feature[inner]
        numbers[inner] = self.splits.find(feature, tree.threshold[inner])
        return numbers

    def _encode_objects(self, X: Any) -> Array:
        if not isinstance(X, pd.DataFrame):
            X = X.toarray() if sparse.issparse(X) else boosters.as_array(X, object)
        boosters.check_width(X.shape, self.columns)
        rows = np.empty(X.shape, dtype=object, order="F")
        for position, (name, column) in enumerate(pd.DataFrame(X).items()):
            if position not in self.categorical:
                rows[:, position] = column.to_numpy(dtype=np.float32, na_value=np.nan)
            elif column.hasnans or column.dtype.kind == "f":
                raise ValueError(
                    f"Categorical column {name!r} holds missing values or floats, which CatBoost "
                    "does not take. Convert them to strings, as for training."
                )
            else:
                codes, labels = column.factorize()  # one object for each label, not each cell
                rows[:, position] = labels.to_numpy(dtype=object)[codes]
        return rows

    def _pool(self, encoded: Array) -> Any:
        import catboost

        rows = self.columns.widen(encoded)
        if self.categorical:  # CatBoost reads typed columns much faster than objects
            columns = [
                pd.Categorical.from_codes(*pd.factorize(column))
                if position in self.categorical
                else column.astype(np.float32)
                for position, column in enumerate(encoded.T)
            ]
            rows = pd.DataFrame(dict(zip(self.model.feature_names_, columns, strict=True)))
        return catboost.Pool(rows, cat_features=self.categorical, thread_count=self._threads)
