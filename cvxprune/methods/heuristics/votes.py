"""The learners' votes, for the heuristics that need them."""

from __future__ import annotations

import numpy as np
from sklearn.utils import gen_batches

from cvxprune.data.rows import Rows
from cvxprune.methods.base import NotApplicableError
from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.tree import Array


def require_votes(ensemble: Ensemble, method: str) -> None:
    """Raise `NotApplicableError` unless the learners are classifiers."""
    if ensemble.classes is None:
        reason = "this model is no classifier"
    elif ensemble.kind == "boosted" or ensemble.leaf_width < ensemble.n_outputs:
        reason = "gradient-boosted trees are no classifiers on their own"
    else:
        return
    raise NotApplicableError(
        f"{method!r} compares the learners' votes, but {reason}. It serves AdaBoost and forest "
        "classifiers; 'auto' and 'reduce_error' serve any model."
    )


def read_votes(rows: Rows) -> Array:
    """Return the (n_rows, n_learners) positions of the classes that the learners vote for."""
    ensemble = rows.ensemble
    everyone = np.arange(len(ensemble.trees))
    parts = gen_batches(len(everyone), max(64 // ensemble.n_outputs, 1))
    return np.hstack([ensemble.winners(rows.matrix(everyone[part])) for part in parts])
