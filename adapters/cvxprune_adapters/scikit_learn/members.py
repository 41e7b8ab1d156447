"""The base of the ensembles whose members are scikit-learn decision trees."""

from __future__ import annotations

import copy
from abc import abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.errors import UnsupportedModelError
from cvxprune_adapters.rows import Columns, Reading
from cvxprune_adapters.scikit_learn import nodes
from cvxprune_adapters.scikit_learn.common import copy_without, for_encoded_rows, set_limits
from cvxprune_adapters.scikit_learn.recipe import EstimatorAdapter
from cvxprune_adapters.tree import Array, Tree
from cvxprune_adapters.writable import extent


class MembersAdapter(EstimatorAdapter):
    """Reads, routes and rebuilds the decision trees in a model's `estimators_`."""

    precision = 1e-12

    def __init__(self, model: Any) -> None:
        check_is_fitted(model, "estimators_")
        super().__init__(model)
        self.refuse_unsupported()
        self.seeds: nodes.Seeds = {}
        stride = getattr(model, "n_trees_per_iteration_", 1)
        trees = [
            nodes.read_tree(
                member.tree_,
                self.values_of(member),
                self.features_of(t),
                self.seeds,
                output=t % stride,
                source=t,
            )
            for t, member in enumerate(self.members)
        ]
        self.columns = Columns.used_by(trees, model.n_features_in_)
        self.trees = [self.columns.narrow_tree(tree) for tree in trees]
        # At every level, each column that is tried is sorted: five times a whole histogram tree.
        first = self.members[0]
        self.training_cost = 5 * first.get_depth() * first.max_features_ / model.n_features_in_
        if getattr(model, "is_categorical_", None) is None:
            self.reading = Reading(self.columns, True, getattr(model, "feature_names_in_", None))

    @cached_property
    def members(self) -> list[Any]:
        """The fitted decision trees."""
        return list(self.model.estimators_)

    @abstractmethod
    def values_of(self, member: Any) -> Array:
        """Return a member's output at each of its nodes."""

    def features_of(self, t: int) -> Array | None:
        """Return the model's columns that a member sees, or None if it sees them all."""
        return None

    def refuse_unsupported(self) -> None:
        """Raise if a setting makes the model anything but a sum of trees."""
        model, name = self.model, type(self.model).__name__
        if is_classifier(model) and getattr(model, "n_outputs_", 1) > 1:
            raise UnsupportedModelError(
                f"This {name} predicts several labels at once. Fit and prune one model for each."
            )
        if is_classifier(model) and len(model.classes_) < 2:
            raise UnsupportedModelError(f"This {name} knows one class only, so it is a constant.")
        if getattr(self.members[0], "_preprocessor", None) is not None:
            raise UnsupportedModelError(
                f"Each tree of this {name} codes categories in its own way. Use a random forest, "
                "or code the categories in a Pipeline."
            )

    def describe(self, **fields: Any) -> Ensemble:
        """Return the ensemble, given the fields that are particular to its class."""
        fields["contract"] = replace(fields["contract"], free_sets=not self.seeds)
        return Ensemble(
            self,
            list(self.trees),
            classes=self.model.classes_.copy() if is_classifier(self.model) else None,
            monotone=self._monotone(),
            n_features=len(self.columns.kept),
            **fields,
        )

    def encode(self, X: Any) -> Array:
        if getattr(self.model, "is_categorical_", None) is not None:
            return self.columns.narrow(self.model._validate_X_predict(X))
        allow_nan = get_tags(self.model).input_tags.allow_nan and not sparse.issparse(X)
        X = validate_data(
            self.model,
            X,
            reset=False,
            dtype=np.float32,
            accept_sparse="csr",
            ensure_all_finite="allow-nan" if allow_nan else True,
        )
        return self.columns.narrow(X)

    def route(self, encoded: Array) -> Array:
        if encoded.shape[1] != len(self.columns.kept):  # the native call would read past the row
            raise ValueError(f"Encoded rows have {len(self.columns.kept)} columns.")
        rows, routers = np.ascontiguousarray(encoded, dtype=np.float32), self._routers
        dtype = np.min_scalar_type(max(router.node_count for router in routers))
        routes = np.empty((len(routers), len(rows)), dtype=dtype)
        n_threads = effective_n_jobs(getattr(self.model, "n_jobs", None))

        def fill(first: int) -> None:
            for t in range(first, len(routers), n_threads):
                routes[t] = routers[t].apply(rows)

        with ThreadPoolExecutor(n_threads) as pool:  # starts no thread until it is given work
            list((pool.map if n_threads > 1 else map)(fill, range(n_threads)))
        return routes.T

    def score(self, model: Any, encoded: Array) -> Array:
        rows = self.columns.widen(encoded)
        if sparse.issparse(rows) and np.isnan(rows.data).any():
            rows = rows.toarray()  # only dense input can have held NaN
        return self.predict(for_encoded_rows(model), rows)

    def blank_model(self, trees: Sequence[Tree]) -> Any:
        """Return a copy of the model that is sized for the trees, without members or records."""
        records = [name for name in vars(self.model) if name.startswith("oob_") and name[-1] == "_"]
        model = copy_without(self.model, "estimators_", "estimators_features_", *records)
        model.n_estimators = len(trees) // getattr(model, "n_trees_per_iteration_", 1)
        for part in (model, getattr(model, "estimator", None), getattr(model, "estimator_", None)):
            set_limits(part, *extent(trees))
        for name, nothing in [("_sample_weight", None), ("oob_score", False)]:
            if hasattr(model, name):
                setattr(model, name, nothing)
        return model

    def blank_member(self, trees: Sequence[Tree]) -> Any:
        """Return a copy of a member that is sized for the trees, for `write_member` to fill."""
        member = copy_without(self.members[0], "tree_")
        set_limits(member, *extent(trees))
        return member

    def write_member(
        self, blank: Any, tree: Tree, values: Array, scale: float, n_features: int | None = None
    ) -> Any:
        """Return a fitted decision tree; the features of `tree` count that member's columns."""
        like, member = self.members[tree.source or 0], copy.copy(blank)
        # A generator's state would take kilobytes, and a fitted tree has no use for it.
        member.random_state = like.random_state if isinstance(like.random_state, int) else None
        member.n_features_in_ = n_features or self.columns.total
        member.tree_ = nodes.write_tree(
            like.tree_, tree, values, scale, member.n_features_in_, self.seeds
        )
        return member

    @cached_property
    def _routers(self) -> list[Any]:
        """The native trees, testing the columns of encoded rows."""
        return [
            member.tree_
            if self.columns.whole and self.features_of(t) is None
            else nodes.with_features(member.tree_, tree.feature, len(self.columns.kept))
            for t, (member, tree) in enumerate(zip(self.members, self.trees, strict=True))
        ]

    def _monotone(self) -> Array | None:
        """Return the constraint on each column, where all members that see it agree."""
        signs = getattr(self.members[0], "monotonic_cst", None)
        if signs is None:
            return None
        low, high = np.ones(self.columns.total, int), -np.ones(self.columns.total, int)
        for t in range(len(self.members)):
            features = self.features_of(t)
            features = np.arange(len(low)) if features is None else features
            np.minimum.at(low, features, signs)
            np.maximum.at(high, features, signs)
        return np.where(low == high, low, 0)[self.columns.kept]
