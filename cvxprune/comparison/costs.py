"""What a model costs to store and to run."""

from __future__ import annotations

from contextlib import suppress
from pickle import PicklingError
from time import perf_counter
from typing import Any

import numpy as np

from cvxprune.candidate import Candidate, pickled_size
from cvxprune.comparison.predictor import Predictor
from cvxprune_adapters.rows import count_rows

_BATCH = 1000  # rows
_CALLS = 5  # the fastest counts, as whatever else the machine does can only add time


def costs(predictor: Predictor, X: Any) -> dict[str, float]:
    """Return the sizes that can be read from a model, and the latency of its native call."""
    found: dict[str, float] = {}
    with suppress(PicklingError, TypeError):  # a model may hold a lock or a native session
        found["bytes"] = pickled_size(predictor.model)
    if (ensemble := predictor.ensemble) is not None:
        whole = Candidate(ensemble, ensemble.trees, ensemble.weights, ensemble.offsets, "original")
        if ensemble.members:  # several of them may test the same column
            whole = Candidate.whole(ensemble)
        found["trees"], found["leaves"] = len(whole.trees), sum(t.n_leaves for t in whole.trees)
        found["depth"], found["features"] = whole.depth, len(whole.columns)
    for name, n_rows in [("one row", 1), ("a batch", min(_BATCH, count_rows(X)))]:
        batches = (predictor.rows(X, np.arange(n_rows)) for _ in range(_CALLS))
        found[f"ms for {name}"] = 1000 * min(_seconds(predictor, rows) for rows in batches)
    return found


def _seconds(predictor: Predictor, rows: Any) -> float:
    start = perf_counter()
    predictor.call(rows)
    return perf_counter() - start
