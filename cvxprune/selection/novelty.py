"""Signs that rows are not new: the model was trained on them, or they repeat other rows."""

from __future__ import annotations

import numpy as np
import pandas as pd

from cvxprune.data.rows import Rows
from cvxprune_adapters.tree import Array


def are_training_rows(rows: Rows) -> bool:
    """Say whether the rows fill the first tree's leaves just as its training rows did."""
    ensemble, tree = rows.ensemble, rows.ensemble.trees[0]
    if ensemble.members:
        return are_training_rows(rows.by_member[0])
    if ensemble.kind == "averaged":
        return ensemble.adapter.out_of_bag(rows.routes) is not None
    if tree.n_leaves < 4:  # so few could agree by chance
        return False
    leaves, at = tree.left < 0, rows.leaves(tree)
    cover = tree.cover[leaves] / tree.cover[leaves].sum()
    each = (np.bincount(at, weight, len(leaves))[leaves] for weight in (None, rows.weight))
    return any(np.allclose(found, cover * found.sum(), rtol=1e-3, atol=1e-3) for found in each)


def repeats(rows: Rows, others: Rows) -> bool:
    """Say whether rows are among the others, more often than those repeat each other."""
    own, known = map(_fingerprints, (rows, others))
    natural = pd.Series(known).duplicated(keep=False).mean()
    return bool(np.isin(own, known).mean() > natural + 0.1 + 2 * len(own) ** -0.5 * natural)


def _fingerprints(rows: Rows) -> Array:
    return pd.util.hash_pandas_object(pd.DataFrame(rows.encoded), index=False).to_numpy()
