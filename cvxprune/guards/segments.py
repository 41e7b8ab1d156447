"""The guard on the loss in each part of the data."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from cvxprune.guards.guard import Guard, check_limit
from cvxprune.guards.held_out import HeldOut
from cvxprune.guards.loss import rises
from cvxprune.guards.risk import Risk
from cvxprune_adapters.rows import count_rows
from cvxprune_adapters.tree import Array

_MOST_VALUES = 20  # a numeric column with more is a measurement, and is cut at its quartiles


@dataclass(frozen=True, eq=False)
class Segments(Guard):
    """In each segment of the rows, the loss rises by at most this share.

    Parameters
    ----------
    by : str, int or callable
        A column of X, by name or position, or a function from X to a label for each row. Each
        value is a segment, the missing one too. More than 20 numbers are cut at their quartiles.
    tolerance : float
    """

    by: Any
    tolerance: float = 0.05

    def __post_init__(self) -> None:
        check_limit(self.tolerance, "tolerance")
        if not (callable(self.by) or np.ndim(self.by) == 0):
            raise TypeError("by must be the name or position of a column, or a function of X.")

    def risks(self, rows: HeldOut, score: Array) -> Iterator[Risk]:
        scoring = rows.scoring
        if scoring.order is not None:
            raise ValueError(
                "Segments needs a loss for each row, which rankers and survival models lack."
            )
        codes, names = rows.once(self, lambda: self.split(*(part.given.X for part in rows.parts)))
        before, after = (scoring.losses(rows.labels, s) for s in (rows.original, score))
        for code, name in enumerate(names):
            if (weight := rows.loss_weight * (codes == code)).any():
                label = f"{scoring.name} where {name}"
                yield from rises(rows, label, before, after, weight, self.tolerance)

    def split(self, *tables: Any) -> tuple[Array, list[str]]:
        """Return the number of the segment of each row of some tables, and the segments' names."""
        found = np.concatenate([self._values(X) for X in tables])
        values = pd.Series(np.where(pd.isna(found), np.nan, found)).infer_objects()  # not pd.NA
        if pd.api.types.is_numeric_dtype(values) and values.nunique() > _MOST_VALUES:
            edges = np.unique(values.quantile([0.25, 0.5, 0.75]))
            values = pd.cut(values, [-np.inf, *edges, np.inf], include_lowest=True)
        codes, labels = pd.factorize(values, use_na_sentinel=False)
        subject = "the segment" if callable(self.by) else f"column {self.by!r}"
        return codes, [f"{subject} is {label}" for label in labels]

    def _values(self, X: Any) -> Array:
        if callable(self.by):
            found = self.by(X)
        elif self.by in list(getattr(X, "columns", ())):
            found = X[self.by]
        elif isinstance(self.by, int | np.integer) and abs(self.by + 0.5) < np.shape(X)[1]:
            table: Any = getattr(
                X, "iloc", np.asarray(X, dtype=object) if isinstance(X, list) else X
            )
            found = table[:, [self.by]].toarray() if sparse.issparse(X) else table[:, self.by]
        else:
            raise ValueError(f"X has no column {self.by!r} to take segments from.")
        if np.size(found) != count_rows(X):
            raise ValueError("The function of Segments must return one label for each row of X.")
        return np.asarray(found, dtype=object).ravel()
