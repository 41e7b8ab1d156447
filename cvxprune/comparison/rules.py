"""Segments as readable conditions on the columns of X."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from cvxprune_adapters.boosters import as_frame
from cvxprune_adapters.tree import Array


class Condition(NamedTuple):
    """A test of one column.

    Attributes
    ----------
    column : str or int
    test : {"<=", ">", "is", "is not"}
    value : object
        None stands for a missing value.
    or_missing : bool
        Whether a missing value passes a comparison with a number.
    """

    column: Hashable
    test: Literal["<=", ">", "is", "is not"]
    value: Any
    or_missing: bool = False

    def __str__(self) -> str:
        name = self.column if isinstance(self.column, str) else f"column {self.column}"
        value = "missing" if self.value is None else repr(self.value).removesuffix(".0")
        text = f"{name} {self.test} {value}"
        return f"({text} or missing)" if self.or_missing else text

    def holds(self, table: Any) -> Array:
        """Return which rows of a table from `as_columns` pass."""
        cells = column_of(table, self.column)
        if self.test in ("is", "is not"):
            same = cells.isna() if self.value is None else cells.isin([self.value])
            return same.to_numpy() == (self.test == "is")
        values = numbers(cells)
        passes = values <= self.value if self.test == "<=" else values > self.value
        return passes | (np.isnan(values) & self.or_missing)


@dataclass(frozen=True, repr=False)
class Rule:
    """Conditions that all hold in a segment. As a function of X, it says which rows are in it."""

    conditions: tuple[Condition, ...]

    def __repr__(self) -> str:
        return " and ".join(map(str, self.conditions))

    def __call__(self, X: Any) -> Array:
        table = as_columns(X)
        return np.all([condition.holds(table) for condition in self.conditions], axis=0)


def as_columns(X: Any) -> Any:
    """Return any rows as a sparse matrix, or as a pandas frame whose columns have unique names."""
    if sparse.issparse(X):
        return X.tocsr()
    if (frame := as_frame(X)) is None:
        frame = X.reshape(len(X), -1) if isinstance(X, np.ndarray) else list(X)
    frame = pd.DataFrame(frame, copy=False)
    return frame if frame.columns.is_unique else frame.set_axis(range(frame.shape[1]), axis=1)


def column_of(table: Any, column: Hashable) -> pd.Series:
    """Return one column of a table from `as_columns`."""
    return (
        pd.Series(table[:, [column]].toarray()[:, 0]) if sparse.issparse(table) else table[column]
    )


def numbers(cells: pd.Series) -> Array:
    """Return a column as floats, with NaN for whatever is missing."""
    return cells.to_numpy(dtype=float, na_value=np.nan)
