"""What a wrapper's adapter needs to know of the models inside it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.tree import BaseDecisionTree

from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.errors import NoAdapterError, UnsupportedModelError
from cvxprune_adapters.registry import adapt
from cvxprune_adapters.scikit_learn.nodes import read_tree
from cvxprune_adapters.scikit_learn.wrappers import WrapperAdapter
from cvxprune_adapters.tree import Tree


def read_member(model: Any, wrapper: str) -> Ensemble | None:
    """Return a model's ensemble, or None if it is of a class that has no trees to prune."""
    try:
        member = adapt(model)
    except NoAdapterError:
        return None
    if member.objective.name in ("unknown", "ranking", "cox", "aft") or member.objective.multilabel:
        problem = "has an objective that cvxprune cannot read there"
    elif member.threshold is not None:
        problem = "has a threshold of its own"
    else:
        return member
    raise UnsupportedModelError(
        f"The {type(model).__name__} in this {wrapper} {problem}. Prune it on its own, and put the "
        "result in its place."
    )


def kept_trees(model: Any) -> list[Tree]:
    """Return the trees of a model that stays as it is; they test none of the encoded columns."""
    if isinstance(model, BaseDecisionTree):
        trees = [read_tree(model.tree_, model.tree_.value[:, 0], None, {})]
    else:
        try:
            trees = adapt(model).trees
        except NoAdapterError:
            trees = []
    return [replace(tree, feature=np.full_like(tree.feature, -1), source=None) for tree in trees]


def encoded_width(member: Ensemble) -> int:
    """Return the number of a member's encoded columns."""
    if member.head is not None:
        return member.head.width
    if member.n_features is not None:
        return member.n_features
    adapter: Any = member.adapter
    while isinstance(adapter, WrapperAdapter):
        adapter = adapter.inner
    return len(adapter.columns.kept)


def search_fits(model: Any) -> int:
    """Return how many models a search trains; one, for anything else."""
    return 1 + getattr(model, "n_splits_", 0) * len(
        getattr(model, "cv_results_", {}).get("params", ())
    )
