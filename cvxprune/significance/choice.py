"""Choose a score and its cut on held-out events, and say what that choice is worth."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from sklearn.model_selection import StratifiedKFold

from cvxprune.significance.events import Events
from cvxprune.significance.scan import Scan
from cvxprune_adapters.tree import Array

FOLDS = 10


def choose(events: Events, scores: Array) -> tuple[int, float]:
    """Return which of the (n_models, n_events) scores to cut on, and where.

    The first is the one to expect most of. Another must beat it by a paired standard error.
    """
    # A hard cut that no background passes by luck has no spread either. So models are
    # compared as if one more background event had passed.
    extra = np.abs(events.expected[1, ~events.is_signal]).mean()
    wary = replace(events, criterion=lambda s, b: events.criterion(s, b + extra))
    cuts, values = np.transpose([Scan(wary, score).smoothed() for score in scores])
    best = int(values.argmax())
    first, other = (wary.influence(scores[model] > cuts[model]) for model in (0, best))
    if not values[best] - values[0] > np.linalg.norm(other - first):
        best = 0
    return best, Scan(events, scores[best]).smoothed().threshold


def cross_fit(events: Events, scores: Array, seed: int) -> Array:
    """Return whether each event passes the model and cut that the other folds choose.

    On the events that chose it a cut looks better than it is; these passes carry no such luck.
    """
    passes = np.empty(scores.shape[1], dtype=bool)
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=seed)
    for others, fold in folds.split(passes, events.is_signal):
        best, cut = choose(events.take(others), scores[:, others])
        passes[fold] = scores[best, fold] > cut
    return passes
