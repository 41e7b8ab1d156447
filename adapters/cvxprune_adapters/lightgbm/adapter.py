"""Read LightGBM's models and write smaller ones."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError
from sklearn.utils.class_weight import compute_sample_weight

from cvxprune_adapters import boosters
from cvxprune_adapters.adapter import Adapter
from cvxprune_adapters.description import Contract, Objective
from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.errors import NoRecipeError
from cvxprune_adapters.labels import Queries
from cvxprune_adapters.lightgbm import text
from cvxprune_adapters.lightgbm.objective import read_task
from cvxprune_adapters.rows import Columns, Reading, check_columns
from cvxprune_adapters.training import training
from cvxprune_adapters.tree import Array, Tree
from cvxprune_adapters.writable import extent

ZERO = np.float32(1e-35)  # LightGBM reads any value up to this size as zero
# Each of these lists the names of one parameter.
ROUNDS = (
    "n_estimators num_iterations num_iteration n_iter num_tree num_trees num_round num_rounds "
    "nrounds num_boost_round max_iter"
)
LEAVES = "num_leaves num_leaf max_leaves max_leaf max_leaf_nodes"
THREADS = "num_threads num_thread nthread nthreads"
# Parameters, with their aliases, that a copy takes from elsewhere or must do without.
NOT_COPIED = {
    *("categorical_feature", "categorical_column", "cat_feature", "cat_column"),
    *("categorical_features", "machines", "workers", "nodes"),
}
ALONE_AND_SILENT = {
    "num_machines": 1,
    "tree_learner": "serial",
    "early_stopping_round": 0,
    "metric": "None",
    "verbosity": -1,
}


class LightGBMAdapter(Adapter):
    """Adapts LightGBM's Booster and its scikit-learn and Dask estimators."""

    precision = 2.0**-52

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return boosters.inherits(model, "lightgbm", "Booster", "LGBMModel")

    def read(self) -> Ensemble:
        booster = _booster(self.model)
        self.envelope, blocks = text.Envelope.open(booster.model_to_string())
        if not blocks:
            raise NotFittedError("This LightGBM model is not fitted: it has no trees.")
        header, parameters = self.envelope.fields, self.envelope.parameters
        n_outputs = int(header["num_tree_per_iteration"])
        trees = text.read_trees(blocks, n_outputs)
        self.names = header["feature_names"].split(" ")
        self.columns = Columns.used_by(trees, booster.num_feature())
        self.averaged = "average_output" in header
        self.n_rounds = len(trees) // n_outputs
        self.first_leaf = np.array([t.n_leaves - 1 for t in trees], boosters.node_type(trees))
        self.categorical, self.zero_is_missing = text.feature_kinds(blocks, self.columns.total)
        self.linear = {
            number: {key: block[key] for key in text.LINEAR_FIELDS}
            for number, block in enumerate(blocks)
            if block.get("is_linear") == "1"
        }

        coded = booster.pandas_categorical or self.categorical.any() or self.zero_is_missing.any()
        if not (coded or self.linear):
            self.reading = Reading(
                self.columns, False, None if "Column_0" in self.names else self.names
            )

        # The baseline hides in the first round, or in every round of a forest.
        offsets = np.array([tree.node_means()[0, 0] for tree in trees[:n_outputs]])
        self.baselines = np.zeros(len(trees))
        for number, tree in enumerate(trees if self.averaged else trees[:n_outputs]):
            self.baselines[number] = offsets[tree.output]
            trees[number] = boosters.rescaled(tree, 1.0, -offsets[tree.outputs])

        objective, classes, class_weight = read_task(self.model, self.envelope)
        self.squared, self.ranks = objective == Objective("squared"), objective.ranks
        listed = (parameters | header).get("monotone_constraints", "")  # old headers lack them
        signs = json.loads(f"[{listed.replace(' ', ',')}]")
        # A feature that is in no group is never used.
        groups = json.loads(f"[{parameters.get('interaction_constraints', '')}]")
        return Ensemble(
            self,
            [self.columns.narrow_tree(tree) for tree in trees],
            np.full(len(trees), 1 / self.n_rounds if self.averaged else 1.0),
            offsets,
            objective,
            Contract(free_leaves=not self.linear, free_splits=not self.linear, padded=True),
            "averaged" if self.averaged else "boosted",
            classes,
            class_weight,
            monotone=boosters.encoded_signs(signs, self.columns),
            interactions=boosters.encoded_groups(groups, self.columns) or None,
            n_features=len(self.columns.kept),
        )

    def encode(self, X: Any) -> Array:
        if (frame := boosters.as_frame(X)) is not None:
            rows = self._encode_frame(frame, from_pandas=frame is X)
        else:
            X = boosters.as_array(X)
            # Arrays of any other type are cast to float32, but the estimators convert objects.
            double = X.dtype == np.float64 or (X.dtype == object and _is_estimator(self.model))
            rows = boosters.array_numbers(X, self.columns, float if double else np.float32)
        rows[np.abs(rows) <= ZERO] = 0
        kept = self.columns.kept
        rows[:, self.categorical[kept]] = np.trunc(rows[:, self.categorical[kept]])
        if self.zero_is_missing.any():
            rows[(rows == 0) & self.zero_is_missing[kept]] = np.nan
        return rows

    def route(self, encoded: Array) -> Array:
        rows = self.columns.widen(encoded)
        if self.linear:
            rounds = self._by_rounds(self.model, rows, 1, raw_score=True)
            return (np.hstack(list(rounds)) - self.baselines)[:, :, None]
        parts = self._by_rounds(self.model, rows, pred_leaf=True)
        nodes = np.hstack([part.astype(self.first_leaf.dtype) for part in parts])
        nodes += self.first_leaf
        return nodes

    def score(self, model: Any, encoded: Array) -> Array:
        parts = self._by_rounds(model, self.columns.widen(encoded), raw_score=True)
        return reduce(np.add, parts) / self._divisor(model)

    def predict(self, model: Any, X: Any) -> Array:
        if (frame := boosters.as_frame(X)) is not None and len(_categoricals(frame)):
            X = frame  # LightGBM aborts on any categoricals but pandas'
        local = model.to_local() if hasattr(model, "to_local") else model
        total = local.predict(X, raw_score=True)
        return total.reshape(len(total), -1) / self._divisor(model)

    def write(self, trees: Sequence[Tree], weights: Array, offset: Array) -> Any:
        import lightgbm

        n_rounds = len(trees) // len(offset)
        blocks = []
        for tree, weight, shift in boosters.schedule(trees, weights, offset):
            if self.averaged:
                weight, shift = weight * n_rounds, offset[tree.outputs]
            final = self.columns.widen_tree(boosters.rescaled(tree, weight, shift))
            blocks.append(text.write_tree(final, self.zero_is_missing))
            if tree.source in self.linear:
                constant = shift[0] - weight * self.baselines[tree.source]
                blocks[-1] |= text.write_linear_leaves(self.linear[tree.source], weight, constant)
        depth, leaves = extent(trees)
        envelope = self.envelope.restated(
            num_iterations=n_rounds, max_depth=depth, num_leaves=leaves
        )
        booster = lightgbm.Booster(model_str=envelope.close(blocks))
        if not _is_estimator(self.model):
            return booster
        return _holding(self.model, booster, {"max_depth": depth, LEAVES: leaves})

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
        import lightgbm

        model, header = self.model, self.envelope.fields
        objective = header.get("objective", "custom")
        if objective == "custom":
            raise NoRecipeError("a model with a custom objective is not regrown")
        sizes = None
        if self.ranks:
            queries = Queries.of(groups)
            X, y, sample_weight, base_margin = queries.together(X, y, sample_weight, base_margin)
            sizes = queries.sizes
        if not self.envelope.parameters:
            raise NoRecipeError("the model does not hold its training parameters")
        parameters = {k: v for k, v in _booster(model).params.items() if k not in NOT_COPIED}
        parameters |= ALONE_AND_SILENT | {"num_iterations": self.n_rounds}
        parameters |= {} if n_threads is None else {"num_threads": n_threads}
        # A numeric feature is described by its [range], and a categorical one by its codes.
        kinds = header["feature_infos"].split(" ")
        categorical = [f for f, kind in enumerate(kinds) if kind[0] != "[" and kind != "none"]
        with training():
            X, y = boosters.as_table(X, partial(self._recode, X)), np.ravel(y)
            if getattr(model, "class_weight", None) is not None:
                weights = 1.0 if sample_weight is None else np.asarray(sample_weight)
                sample_weight = weights * compute_sample_weight(model.class_weight, y)
            rows = lightgbm.Dataset(
                X.astype(float) if getattr(X, "dtype", None) == np.dtype(object) else X,
                np.searchsorted(model.classes_, y) if hasattr(model, "classes_") else y,
                weight=None if sample_weight is None else np.asarray(sample_weight),
                init_score=None if base_margin is None else np.asarray(base_margin),
                group=sizes,
                categorical_feature=categorical,
            )
            booster = lightgbm.train(parameters, rows)
        if not _is_estimator(model):
            return booster
        new = _holding(boosters.local(model), booster, {THREADS: n_threads} if n_threads else {})
        new.n_jobs = n_threads or new.n_jobs
        new._fitted_with_feature_names = isinstance(X, pd.DataFrame)
        return new

    def recorded_loss(self) -> float | None:
        scores = self.model.best_score_ if _is_estimator(self.model) else self.model.best_score
        errors = [
            float(metrics[name]) ** power
            for metrics in scores.values()
            for name, power in [("l2", 1), ("rmse", 2)]
            if self.squared and name in metrics
        ]
        return min(errors, default=None)

    def _encode_frame(self, frame: pd.DataFrame, from_pandas: bool) -> Array:
        names = [str(name).replace(" ", "_") for name in frame.columns]
        if not set(names).isdisjoint(self.names):  # else the features were named some other way
            check_columns(names, self.names)
        # LightGBM pairs a frame's categorical columns with its own lists of labels by order.
        found, known = _categoricals(frame), _booster(self.model).pandas_categorical
        if known is not None and len(known) != len(found) and (len(found) or from_pandas):
            raise ValueError(
                f"X has {len(found)} categorical columns, but the model was trained with "
                f"{len(known)}. Give the columns the dtypes that they had in training."
            )
        return boosters.frame_numbers(frame, self.columns, float, partial(self._recode, frame))

    def _recode(self, X: Any, position: int, labels: pd.Index) -> Array:
        """Return the code that each of a column's labels had in training."""
        frame, known = boosters.as_frame(X), _booster(self.model).pandas_categorical
        if frame is None or not known:
            return np.arange(len(labels))
        codes = pd.Index(known[np.searchsorted(_categoricals(frame), position)]).get_indexer(labels)
        return np.where(codes < 0, np.nan, codes)

    def _by_rounds(self, model: Any, rows: Any, step: int = 0, **options: Any) -> Iterator[Array]:
        """Predict a few rounds at a time: trees that stay in the cache are up to 3 times faster."""
        booster, total = _booster(model), _rounds(model)
        options["num_threads"] = max(getattr(model, "n_jobs", None) or 0, 0)
        if not step:  # each call has a fixed cost, and reads all the columns
            step = (
                max(32, rows.shape[1], 32_000 // rows.shape[0]) // booster.num_model_per_iteration()
                + 1
            )
        for start in range(0, total, step):
            count = min(step, total - start)
            found = booster.predict(rows, start_iteration=start, num_iteration=count, **options)
            yield found.reshape(rows.shape[0], -1)

    def _divisor(self, model: Any) -> int:
        """Return the number that the link divides LightGBM's raw score by."""
        return _rounds(model) if self.averaged else 1


def _holding(estimator: Any, booster: Any, parameters: dict[str, int]) -> Any:
    """Return an estimator like this one around another Booster, with some parameters restated."""
    parameters = parameters | {ROUNDS: booster.current_iteration()}
    attributes = boosters.restated(vars(estimator), parameters)
    attributes["_other_params"] = boosters.restated(estimator._other_params, parameters)
    attributes |= {
        "_Booster": booster,
        "_evals_result": {},
        "_best_score": {},
        "_best_iteration": 0,
    }
    attributes |= dict.fromkeys(["_n_features", "_n_features_in"], booster.num_feature())
    return boosters.twin(estimator, **attributes)


def _rounds(model: Any) -> int:
    booster = _booster(model)
    return booster.best_iteration if booster.best_iteration > 0 else booster.current_iteration()


def _categoricals(frame: pd.DataFrame) -> Array:
    return np.flatnonzero([isinstance(dtype, pd.CategoricalDtype) for dtype in frame.dtypes])


def _is_estimator(model: Any) -> bool:
    return boosters.inherits(model, "lightgbm", "LGBMModel")


def _booster(model: Any) -> Any:
    return model.booster_ if _is_estimator(model) else model
