"""The folds' losses as a table, and the rule of one standard error."""

from __future__ import annotations

import numpy as np
import pandas as pd

from cvxprune.selection.frontier import Frontier, Point
from cvxprune_adapters.tree import Array


def tabulate(found: Frontier, penalties: Array | None) -> tuple[list[Point], pd.DataFrame]:
    """Return the models on offer and then the original, and a row for each."""
    points = [*(point for point in found.points if point is not found.original), found.original]
    table = pd.DataFrame(
        [(*point.candidate.size, point.candidate.method) for point in points],
        columns=["n_trees", "n_leaves", "method"],
    )
    if penalties is not None:
        table["penalty"] = [np.nan if p.rank is None else penalties[p.rank] for p in points]
    losses = pd.DataFrame([point.fold_losses for point in points], dtype=float)
    rises = losses - losses.iloc[-1]
    table = table.assign(
        mean_loss=losses.mean(axis=1),
        loss_error=losses.sem(axis=1),
        mean_rise=rises.mean(axis=1),
        rise_error=rises.sem(axis=1),
        qualifies=[point.qualifies and point in found.points for point in points],
    )
    return points, table.join(losses.rename(columns="split{}_loss".format))


def within_one_standard_error(table: pd.DataFrame) -> int:
    """Return the first row that qualifies and is within a standard error of the best that does."""
    table = table[table["qualifies"]]
    best = table.loc[table["mean_loss"].idxmin()]
    return int((table["mean_loss"] <= best["mean_loss"] + best["loss_error"]).idxmax())
