"""scikit-learn's scorers, for weights of either sign."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.metrics import get_scorer, make_scorer

from cvxprune.data.weights import check_total
from cvxprune.guards.ranking import auc
from cvxprune_adapters.tree import Array


def scorer_for(metric: Any, weight: Array) -> Any:
    """Return a metric's scorer for rows with these weights."""
    check_total(weight, "the rows of each fold")
    if metric == "roc_auc" and (weight < 0).any():  # scikit-learn's needs a curve that only rises
        return make_scorer(_signed_auc, response_method="decision_function")
    return get_scorer(metric)


def _signed_auc(y: Any, score: Array, sample_weight: Array) -> float:
    if np.ndim(score) > 1:
        raise ValueError('The metric "roc_auc" needs two classes.')
    positive = sample_weight * (y == np.unique(y)[-1])
    negative = sample_weight - positive
    if not min(positive.sum(), negative.sum()) > 0:
        return np.nan
    return auc(np.unique(score, return_inverse=True)[1], positive, negative)[0]
