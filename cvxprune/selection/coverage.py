"""Whether rows reach all the places where the model's training rows went."""

from __future__ import annotations

import numpy as np

from cvxprune.data.rows import Rows

_TREES, _ROWS = 20, 20_000  # enough to meet each important feature, and each gap of any size
# Cover is weighted, by curvature or by weights that we may not have been given, so a node may
# hold this many times fewer rows than its cover suggests.
_OVERSTATED = 8.0
_CHANCE = 1e-6  # of so many rows all missing a node: small even over thousands of nodes
_LEAST_GAP = 0.05


def uncovered(rows: Rows) -> float:
    """Return the share of the training data that lay where none of the rows do, or else zero."""
    ensemble = rows.ensemble
    if ensemble.members:  # they all had the same training rows
        return uncovered(rows.by_member[0])
    # AdaBoost moves its weight onto a few rows, so only its first tree describes the data.
    trees = ensemble.trees[: 1 if ensemble.kind == "voting" else _TREES * ensemble.n_outputs]
    rows = rows.take(np.arange(0, len(rows), 1 + len(rows) // _ROWS))
    gaps = [0.0]
    for tree in trees:
        if tree.n_leaves > 1 and (leaves := rows.leaves(tree)).ndim == 1:
            count = tree.totals(np.bincount(leaves, minlength=len(tree.left)))
            cover, inner = tree.node_cover(), np.flatnonzero(tree.left >= 0)
            if ensemble.derived is not None:  # a statistic had other values during training
                inner = inner[ensemble.derived.table_bytes[tree.feature[inner]] == 0]
            parent, child = np.tile(inner, 2), np.append(tree.left[inner], tree.right[inner])
            expected = count[parent] * cover[child] / cover[parent] / _OVERSTATED
            missed = child[(count[child] == 0) & (expected > -np.log(_CHANCE))]
            gaps.append(cover[missed].sum() / cover[0])
    return max(gaps) if max(gaps) >= _LEAST_GAP else 0.0
