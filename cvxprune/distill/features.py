"""The few features from which the original is best imitated."""

from __future__ import annotations

from copy import copy

import numpy as np
import pandas as pd

from cvxprune.budget import Budget
from cvxprune.distill.constants import CONSTANTS
from cvxprune.distill.pursuit import Pursuit
from cvxprune.distill.splits import SplitCandidates
from cvxprune.distill.targets import DistillationSet, Setting
from cvxprune_adapters.description import Derived
from cvxprune_adapters.tree import Array


def with_features(data: DistillationSet, budget: Budget) -> DistillationSet:
    """Return the distillation set with split candidates on no more columns than are allowed.

    A small model is built again and again, each time without the columns that it used least. So
    of two that say the same, one comes to do the work of both. Under a limit on bytes, features
    also compete for the room that their tables take.
    """
    source = data.real.ensemble
    if source.derived is not None and budget.bytes < np.inf:
        data = _among(data, _affordable(source.derived, data, budget))
    if budget.features == np.inf:
        return data
    feature, column = source.inputs(features := data.splits.features)
    if len(np.unique(column)) <= budget.features:
        return data
    # A weak column would take credit for its partners in a combination, so those sit out.
    single = np.bincount(feature) == 1
    alone = data if single.all() else _among(data, features[single])
    while True:
        own = source.inputs(alone.splits.features)[1]
        if len(columns := pd.unique(own)) <= budget.features:
            break
        use = np.bincount(own, _use(alone, budget))
        count = max(int(budget.features), min(3 * len(columns) // 4, int(np.count_nonzero(use))))
        kept = columns[np.argsort(-use[columns], kind="stable")[:count]]
        alone = _among(data, np.concatenate([alone.splits.features[own == c] for c in kept]))
    if single.all():
        return alone
    return _among(data, features[np.bincount(feature, ~np.isin(column, columns)) == 0])


def _use(data: DistillationSet, budget: Budget) -> Array:
    """Return what each feature of the split candidates gains in a small model."""
    trial = Budget(leaves=min(budget.leaves, CONSTANTS.trial_leaves), depth=budget.depth)
    # A derived feature may hold the labels of its own rows.
    setting = Setting() if data.real.ensemble.derived is None else Setting(blend=0.0)
    (model,) = Pursuit(data)(trial, [setting])
    use = np.zeros(data.rows.tested.shape[1])
    for tree in model.trees:
        np.add.at(use, tree.feature.clip(0), tree.gains())
    return use[data.splits.features]


def _affordable(derived: Derived, data: DistillationSet, budget: Budget) -> Array:
    """Return the features whose tables fit, taking first those that gain most for each byte."""
    features, room = data.splits.features, CONSTANTS.table_share * budget.bytes
    table, size = derived.table[features], derived.table_bytes[features]
    kept, worth = size == 0, np.bincount(table, _use(data, budget))[table] / (size + 1)
    for f in np.argsort(-worth, kind="stable"):
        if not kept[f] and size[f] <= room:
            kept, room = kept | (table == table[f]), room - size[f]
    return features[kept]


def _among(data: DistillationSet, features: Array) -> DistillationSet:
    data = copy(data)
    data.splits = SplitCandidates(data.real.ensemble, data.rows.tested, features)
    return data
