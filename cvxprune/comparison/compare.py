"""The function `compare`."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from cvxprune.comparison import scores
from cvxprune.comparison.costs import costs
from cvxprune.comparison.intervals import Change
from cvxprune.comparison.orders import order_metrics
from cvxprune.comparison.paired import Paired, checked
from cvxprune.comparison.predictor import Predictor
from cvxprune.comparison.report import Comparison
from cvxprune.comparison.segments import disagreement, harm, members
from cvxprune.data.dataset import Dataset
from cvxprune.data.pairing import labels_by_index
from cvxprune.guards import Flips
from cvxprune_adapters.tree import Array, usual_rounding


@usual_rounding
def compare(
    original: Any,
    small: Any,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    threshold: float | None = None,
    segments: Any = None,
    groups: Any = None,
    base_margin: Any = None,
) -> Comparison:
    """Report what changes when one fitted model replaces another.

    Parameters
    ----------
    original, small : object
        Any two fitted models of the same task, of any classes. Neither is changed.
    X : array-like, data frame or sparse matrix
        Rows that neither model was trained on, as the models' own ``predict`` takes them. A
        DMatrix, Dataset or Pool brings its labels, weights, margins and groups.
    y : array-like, optional
        Without labels, the report has the decisions, the changes and the costs.
    sample_weight : array-like, optional
        Weights may be negative. Losses, scores and rates keep the signs; the share of flips and
        the percentiles of the changes use absolute values.
    threshold : float, optional
        The cut on the probability of the second class, or on a regressor's prediction. By
        default each classifier decides as its own ``predict`` does.
    segments : str, int or callable, optional
        A column of X, or a function from X to a label for each row, as `guards.Segments` takes.
    groups : array-like, optional
        Rows with the same value, such as one customer's, count as one unit in the intervals.
        For a ranker they are the queries, and give its NDCG.
    base_margin : array-like, optional
        The per-row margins (``init_score``, ``baseline``) that both models are used with.

    Returns
    -------
    Comparison
    """
    Flips(0.0, threshold)  # checks the threshold
    data = checked(raw := Dataset.of(X, y, sample_weight, base_margin, groups))
    given = members(segments, data.X)
    models = [Predictor.of(original), Predictor.of(small)]
    paired = Paired.of(models, data, threshold)
    if paired.labels and (indexed := labels_by_index(raw)) is not None:
        paired.check_against(checked(raw._replace(y=indexed)).y)
    flipped, moved, size = paired.flipped(), paired.moved(), np.abs(paired.weight)
    if losses := scores.row_losses(paired):
        table, rules = harm(paired, losses, given)
    else:
        table, rules = disagreement(given, {"flips": flipped, "mean change": moved}, size), {}
    flips, interval = (None, None) if flipped is None else _share(flipped, size, paired.units)
    metrics = scores.metrics(paired, losses)
    if models[0].order is not None and data.y is not None:
        metrics = order_metrics(models[0].order, paired, data.y)
    spent = pd.DataFrame([costs(model, data.X) for model in models], ["original", "small"]).T
    return Comparison(
        names=(type(original).__name__, type(small).__name__),
        n_rows=data.n_rows,
        threshold=threshold,
        flips=flips,
        flips_interval=interval,
        changes=None if moved is None else _percentiles(moved, size),
        rates=scores.rates(paired),
        metrics=metrics,
        loss_names=[loss.name for loss in losses],
        segments=table,
        rules=rules,
        costs=spent.sort_index(key=lambda names: names.str.startswith("ms"), kind="stable"),
    )


def _share(flipped: Array, weight: Array, units: Array) -> tuple[float, tuple[float, float]]:
    found = Change.of_means(np.zeros_like(flipped), flipped, weight, units)
    return float(np.average(flipped, weights=weight)), (max(found.low, 0.0), min(found.high, 1.0))


def _percentiles(moved: Array, weight: Array) -> pd.Series:
    levels = np.arange(1001) / 10
    return pd.Series(np.percentile(moved, levels, weights=weight, method="inverted_cdf"), levels)
