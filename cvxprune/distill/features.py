"""The few features from which the original is best imitated."""

from __future__ import annotations

from copy import copy

import numpy as np

from cvxprune.budget import Budget
from cvxprune.distill.constants import CONSTANTS
from cvxprune.distill.pursuit import Pursuit
from cvxprune.distill.splits import SplitCandidates
from cvxprune.distill.targets import DistillationSet, Setting


def with_features(data: DistillationSet, budget: Budget) -> DistillationSet:
    """Return the distillation set with split candidates on no more features than are allowed.

    A small model is built again and again, each time without the features that it used least. So
    of two features that say the same, one comes to do the work of both.
    """
    if budget.features == np.inf:
        return data
    trial = Budget(leaves=min(budget.leaves, CONSTANTS.trial_leaves), depth=budget.depth)
    while len(features := data.splits.features) > budget.features:
        (model,) = Pursuit(data)(trial, [Setting()])
        use = np.zeros(data.rows.encoded.shape[1])
        for tree in model.trees:
            np.add.at(use, tree.feature.clip(0), tree.gains())
        count = max(int(budget.features), min(3 * len(features) // 4, int(np.count_nonzero(use))))
        kept = features[np.argsort(-use[features], kind="stable")[:count]]
        data = copy(data)
        data.splits = SplitCandidates(data.real.ensemble, data.rows.encoded, kept)
    return data
