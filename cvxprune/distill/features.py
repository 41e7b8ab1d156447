"""The few features from which the original is best imitated."""

from __future__ import annotations

import numpy as np
import pandas as pd

from cvxprune.budget import Budget
from cvxprune.candidate import Candidate
from cvxprune.distill.constants import CONSTANTS
from cvxprune.distill.leaves import Routed
from cvxprune.distill.pursuit import Pursuit
from cvxprune.distill.targets import DistillationSet, Setting
from cvxprune_adapters.description import Derived
from cvxprune_adapters.tree import Array


def with_features(data: DistillationSet, budget: Budget) -> DistillationSet:
    """Return the distillation set with split candidates on no more columns than are allowed.

    A small model is built again and again, each time without the columns that it used least. Two
    columns that say the same may both be used much, so the last to go are those that are missed
    least. Under a limit on bytes, features also compete for the room that their tables take.
    """
    source = data.real.ensemble
    if source.derived is not None and budget.bytes < np.inf:
        data = data.among(_affordable(source.derived, data, budget))
    if budget.features == np.inf:
        return data
    feature, column = source.inputs(features := data.splits.features)
    if len(np.unique(column)) <= budget.features:
        return data
    # A weak column would take credit for its partners in a combination, so those sit out.
    single = np.bincount(feature) == 1
    data, most = data.mostly_real(), int(budget.features)
    alone = data if single.all() else data.among(features[single])
    careful = max(most, min(most + CONSTANTS.last_columns, CONSTANTS.few_columns))
    while len(columns := pd.unique(_columns(alone))) > most:
        use = np.bincount(_columns(alone), _use(alone, budget))
        ranked = columns[np.argsort(-use[columns], kind="stable")]
        if len(columns) <= careful:
            weakest = ranked[-CONSTANTS.tried_columns :]
            rests = (_keeping(alone, ranked[ranked != weak]) for weak in weakest)
            alone = min(rests, key=lambda rest: _loss(rest, budget))
        else:
            count = max(careful, min(3 * len(columns) // 4, int(np.count_nonzero(use))))
            alone = _keeping(alone, ranked[:count])
    if single.all():
        return alone
    return data.among(features[np.bincount(feature, ~np.isin(column, columns)) == 0])


def _columns(data: DistillationSet) -> Array:
    return data.real.ensemble.inputs(data.splits.features)[1]


def _keeping(data: DistillationSet, columns: Array) -> DistillationSet:
    return data.among(np.concatenate([data.splits.features[_columns(data) == c] for c in columns]))


def _trial(data: DistillationSet, budget: Budget) -> tuple[Candidate, Setting]:
    """Return a small model, and the setting that it was built under."""
    size = Budget(leaves=min(budget.leaves, CONSTANTS.trial_leaves), depth=budget.depth)
    # A derived feature may hold the labels of its own rows.
    setting = Setting(0.5 if data.real.ensemble.derived is None else 0.0, ridge=32.0)
    return Pursuit(data)(size, [setting])[0], setting


def _loss(data: DistillationSet, budget: Budget) -> float:
    model, setting = _trial(data, budget)
    tables = [weight * tree.values for tree, weight in zip(model.trees, model.weights, strict=True)]
    return data.loss(setting.blend, model.offsets[:, None] + Routed.of(model, data).score(tables))


def _use(data: DistillationSet, budget: Budget) -> Array:
    """Return what each feature of the split candidates gains in a small model."""
    use = np.zeros(data.rows.tested.shape[1])
    for tree in _trial(data, budget)[0].trees:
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
