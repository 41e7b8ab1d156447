"""Read XGBoost's models and write smaller ones."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.exceptions import NotFittedError

from cvxprune_adapters import boosters
from cvxprune_adapters.adapter import Adapter
from cvxprune_adapters.description import Contract
from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.errors import NoRecipeError, UnsupportedModelError
from cvxprune_adapters.labels import Queries, signed_times, time_bounds
from cvxprune_adapters.rows import Columns, Reading, check_columns
from cvxprune_adapters.training import training
from cvxprune_adapters.tree import Array, Tree
from cvxprune_adapters.writable import extent
from cvxprune_adapters.xgboost import constraints, document, recipe
from cvxprune_adapters.xgboost.objective import is_custom, read_task

LARGEST = np.finfo(np.float32).max
EARLY_STOPPING = ("best_iteration", "best_score", "best_ntree_limit", "best_msg")


class XGBoostAdapter(Adapter):
    """Adapts XGBoost's Booster and its scikit-learn and Dask estimators."""

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return boosters.inherits(model, "xgboost", "Booster", "XGBModel")

    def read(self) -> Ensemble:
        booster = _booster(self.model)
        self.document = document.load(booster)
        self.config = json.loads(booster.save_config())
        learner = self.document["learner"]
        if learner["gradient_booster"]["name"] == "gblinear":
            raise UnsupportedModelError(
                "A gblinear model is one linear function and has no trees to prune. To make it "
                "sparse, train it with a larger reg_alpha; to prune trees, use booster='gbtree'."
            )
        self.parameters = recipe.configured(self.config)
        weights = document.remove_dropout(learner, self.config["learner"])
        forest = learner["gradient_booster"]["model"]
        entries, outputs, ends = map(forest.pop, ("trees", "tree_info", "iteration_indptr"))
        self.n_rounds = _rounds(self.model) or len(ends) - 1
        if not 0 < self.n_rounds < len(ends):
            raise NotFittedError("This XGBoost model is not fitted, or not up to best_iteration.")
        parsed = [document.read_tree(entries[t], outputs[t], t) for t in range(ends[self.n_rounds])]
        trees = [tree for tree, _ in parsed]
        self.renumbered = {t: nodes for t, (_, nodes) in enumerate(parsed) if nodes is not None}
        self.node_type = boosters.node_type(trees)
        self.columns = Columns.used_by(trees, booster.num_features())
        self.labels = document.read_labels(forest)
        own_missing = not np.isnan(np.float32(getattr(self.model, "missing", np.nan)))
        if not (own_missing or "c" in (booster.feature_types or [])):
            self.reading = Reading(self.columns, True, booster.feature_names)
        n_outputs = max(tree.outputs.stop for tree in trees)
        self.width = trees[0].values.shape[1]

        # XGBoost itself says what base_score comes to, whatever the objective's link.
        nothing = [Tree.constant(np.zeros(self.width), k) for k in range(0, n_outputs, self.width)]
        row = np.zeros((1, len(self.columns.kept)), dtype=np.float32)
        self.base = self.score(self._assemble(nothing), row)[0]

        self._recover_parameters(entries, trees, nothing)
        objective, classes, class_weight = read_task(self.model, learner)
        self.task = objective.name
        signs, groups = self._recover_constraints(trees)
        one_forest = len(ends) == 2 and len(trees) > len(nothing)
        return Ensemble(
            self,
            [self.columns.narrow_tree(tree) for tree in trees],
            np.array(weights or [1] * len(trees), dtype=np.float32)[: len(trees)].astype(float),
            self.base.copy(),
            objective,
            Contract(padded=self.width == 1),
            "averaged" if one_forest else "boosted",
            classes,
            class_weight,
            monotone=boosters.encoded_signs(signs, self.columns),
            interactions=[g for g in boosters.encoded_groups(groups, self.columns) if g] or None,
            margin_replaces=self.base.copy(),
            n_features=len(self.columns.kept),
        )

    def encode(self, X: Any) -> Array:
        booster = _booster(self.model)
        if (frame := boosters.as_frame(self._features(X))) is not None:
            self._check_frame(frame, booster.feature_names)
            rows = boosters.frame_numbers(frame, self.columns, np.float32, self._recode)
        else:
            rows = boosters.array_numbers(boosters.as_array(X), self.columns, np.float32, np.nan)
        if not np.isnan(missing := np.float32(getattr(self.model, "missing", np.nan))):
            rows[rows == missing] = np.nan
        if "c" in (types := booster.feature_types or []):
            categorical = (np.array(types) == "c")[self.columns.kept]
            rows[:, categorical] = np.floor(rows[:, categorical])
        return np.clip(rows, -LARGEST, LARGEST, out=rows)  # a DMatrix takes no infinity

    def route(self, encoded: Array) -> Array:
        import xgboost

        threads = getattr(self.model, "n_jobs", None)
        rows = xgboost.DMatrix(self.columns.widen(encoded, np.nan), nthread=threads)
        leaves = _booster(self.model).predict(
            rows, pred_leaf=True, iteration_range=(0, self.n_rounds), validate_features=False
        )
        leaves = leaves.reshape(len(encoded), -1)
        for t, nodes in self.renumbered.items():
            leaves[:, t] = nodes[leaves[:, t].astype(np.intp)]
        return leaves.astype(self.node_type)

    def score(self, model: Any, encoded: Array) -> Array:
        margin = _booster(model).inplace_predict(
            self.columns.widen(encoded, np.nan),
            iteration_range=(0, _rounds(model)),
            predict_type="margin",
            validate_features=False,
        )
        return margin.reshape(len(encoded), -1).astype(float)

    def predict(self, model: Any, X: Any) -> Array:
        import xgboost

        X = sparse.csr_matrix(X) if sparse.issparse(X) else self._features(X)
        if _is_estimator(model):  # the base class predicts without a Dask client
            margin = xgboost.XGBModel.predict(model, X, output_margin=True)
        else:
            margin = model.inplace_predict(X, predict_type="margin")
        return margin.reshape(len(margin), -1).astype(float)

    def write(self, trees: Sequence[Tree], weights: Array, offset: Array) -> Any:
        if any(tree.values.shape[1] != self.width for tree in trees):
            raise ValueError(f"The leaves of this model's trees must hold {self.width} value(s).")
        # base_score stays, so that a base margin replaces the same amount as in the original.
        rounds = boosters.schedule(trees, weights, offset - self.base)
        final = [self.columns.widen_tree(boosters.rescaled(*entry)) for entry in rounds]
        booster = self._assemble(final)
        if not _is_estimator(self.model):
            return booster
        depth, leaves = extent(trees)
        model = _holding(self.model, booster, n_estimators=len(trees) * self.width // len(offset))
        model.max_depth, model.max_leaves = depth, model.max_leaves and leaves
        model.num_parallel_tree = model.num_parallel_tree and 1
        if model.booster == "dart":
            model.booster = "gbtree"
        for name in document.DROPOUT:
            getattr(model, "kwargs", {}).pop(name, None)
        return model

    def portable(self, thresholds: Array) -> Array:
        # A split is a training row's value, which its decimal text may overshoot as a float64.
        below = thresholds.astype(np.float32)
        splits = np.nextafter(below, np.float32(np.inf))
        overshot = splits.astype(str).astype(float) > splits
        return np.where(overshot, np.nextafter(below, np.float32(-np.inf)), thresholds)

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
        import xgboost

        if is_custom(self.model, self.document["learner"]):
            raise NoRecipeError("a model with a custom objective is not regrown")
        X, labels = self._features(X), {"label": y, "weight": sample_weight}
        if self.task == "ranking":
            queries = Queries.of(groups)
            X, y, base_margin = queries.together(X, y, base_margin)
            weight = None if sample_weight is None else queries.means(sample_weight)
            labels = {"label": y, "weight": weight, "group": queries.sizes}
        elif self.task == "cox":
            labels["label"] = signed_times(y)
        elif self.task == "aft":
            labels["label_lower_bound"], labels["label_upper_bound"] = time_bounds(
                labels.pop("label")
            )
        threads = {} if n_threads is None else {"n_jobs": n_threads}
        parameters = self.parameters | threads | {"validate_parameters": False}
        types = _booster(self.model).feature_types or []
        with training(), xgboost.config_context(verbosity=0):
            rows = xgboost.DMatrix(
                boosters.as_table(X, self._recode),
                **labels,
                base_margin=base_margin,
                missing=getattr(self.model, "missing", None),
                feature_types=types if "c" in types and boosters.as_frame(X) is None else None,
                feature_weights=getattr(self.model, "feature_weights", None),
                nthread=int(parameters["n_jobs"]) or None,
                enable_categorical=True,
            )
            booster = xgboost.train(parameters, rows, self.n_rounds)
            if not self.recipe_is_stored:  # so that its constraints are read as the original's are
                booster = xgboost.Booster({"n_jobs": parameters["n_jobs"]}, (), booster.save_raw())
        if not _is_estimator(self.model):
            return booster
        # A forest has one round, and counts its trees in n_estimators.
        size = {"n_estimators": self.n_rounds} if self.n_rounds > 1 else {}
        return _holding(boosters.local(self.model), booster, **size, **threads)

    def recorded_loss(self) -> float | None:
        unused = _booster(self.model).num_boosted_rounds() - self.n_rounds
        sets = getattr(self.model, "evals_result_", {}).values() if self.task == "squared" else []
        histories = [metrics.get("rmse", []) for metrics in sets]
        return min((h[-1 - unused] ** 2 for h in histories if len(h) > unused), default=None)

    def _recover_parameters(
        self, entries: list[document.Json], trees: list[Tree], nothing: list[Tree]
    ) -> None:
        """Complete the configuration, which loading a file resets to the defaults."""
        import xgboost

        blank = xgboost.Booster(model_file=document.dump(self.document, nothing))
        defaults = json.loads(blank.save_config())["learner"]["gradient_booster"]
        own = self.config["learner"]["gradient_booster"]["tree_train_param"]
        changed = {key for key in own if own[key] != defaults["tree_train_param"][key]}
        if _is_estimator(self.model):  # loading sets these two, and training does not
            lost = self.model.base_score is not None and self.model.booster is not None
        else:  # a Booster shows no sign of where it came from
            lost = changed <= {"monotone_constraints", "interaction_constraints"}
        self.recipe_is_stored = not lost
        if lost:
            guess = recipe.revealed(entries[: len(trees)], trees, self.parameters)
            self.parameters |= {key: guess[key] for key in guess.keys() - changed}
        self.parameters |= recipe.stated(self.model, self.parameters)

    def _recover_constraints(self, trees: list[Tree]) -> tuple[list[int], list[list[int]]]:
        """Return the stated constraints; or, as a file holds none, those that the trees keep."""
        names = _booster(self.model).feature_names or [""] * self.columns.total
        signs = constraints.stated_signs(self.parameters, names)
        groups = constraints.stated_groups(self.parameters, names)
        if not self.recipe_is_stored:
            signs = signs or constraints.kept_signs(trees, len(names))
            groups = groups or constraints.kept_groups(trees)
            # Exports state them all. Copies are trained under those that are no accident.
            own = self.config["learner"]["gradient_booster"]["tree_train_param"]
            own |= constraints.as_parameters(signs, groups)
            sure = constraints.as_parameters(*constraints.deliberate(signs, groups, trees))
            self.parameters |= {k: v for k, v in sure.items() if self.parameters[k] in ("", "()")}
        return signs, groups

    def _assemble(self, trees: Sequence[Tree]) -> Any:
        """Return a Booster like the original but for its trees."""
        import xgboost

        original, booster = _booster(self.model), xgboost.Booster()
        booster.load_model(document.dump(self.document, trees))
        booster.load_config(document.dump_config(self.config, trees))
        booster.feature_names = original.feature_names
        booster.feature_types = original.feature_types
        booster.set_attr(**original.attributes() | dict.fromkeys(EARLY_STOPPING))
        return booster

    def _features(self, X: Any) -> Any:
        """Return the rows without the column in which an XGBRanker may be given its queries."""
        ranker = boosters.inherits(self.model, "xgboost", "XGBRanker")
        return X.drop(columns="qid") if ranker and hasattr(X, "iloc") and "qid" in X else X

    def _check_frame(self, frame: pd.DataFrame, names: list[str] | None) -> None:
        if names is not None:
            nested = frame.columns.nlevels > 1
            check_columns([" ".join(map(str, c)) if nested else c for c in frame.columns], names)
        for position, (name, dtype) in enumerate(frame.dtypes.items() if self.labels else []):
            if isinstance(dtype, pd.CategoricalDtype) != (position in self.labels):
                was = "categorical" if position in self.labels else "numeric"
                raise ValueError(f"Column {name!r} was {was} in training, but is {dtype} in X.")

    def _recode(self, position: int, labels: pd.Index) -> Array:
        """Return the code that each of a column's labels had in training."""
        known = self.labels.get(position)
        own = [label.encode() if isinstance(label, str) else label for label in labels]
        if known is None or known == document.cut_by_characters(labels):
            return np.arange(len(labels))
        codes = pd.Index(known).get_indexer(pd.Index(own))
        if (codes < 0).any():
            raise ValueError(
                f"Column {position} has categories that the model does not know: "
                f"{labels[codes < 0][:5].tolist()}. Give it the dtype that it had in training."
            )
        return codes


def _is_estimator(model: Any) -> bool:
    return boosters.inherits(model, "xgboost", "XGBModel")


def _booster(model: Any) -> Any:
    return model.get_booster() if _is_estimator(model) else model


def _holding(estimator: Any, booster: Any, **attributes: Any) -> Any:
    """Return an estimator like this one around another Booster."""
    model = boosters.twin(estimator, _Booster=booster, **attributes)
    vars(model).pop("evals_result_", None)
    return model


def _rounds(model: Any) -> int:
    """Return the rounds that the model predicts with; 0 for all, which is what a Booster uses."""
    return getattr(model, "best_iteration", -1) + 1 if _is_estimator(model) else 0
