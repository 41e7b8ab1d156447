"""Queries and survival times, in the forms that the libraries train on."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from cvxprune_adapters.errors import NoRecipeError
from cvxprune_adapters.rows import take_rows
from cvxprune_adapters.tree import Array


class Queries(NamedTuple):
    """Each row's query, numbered in the order in which they first appear."""

    number: Array

    @classmethod
    def of(cls, groups: Any) -> Queries:
        """Read a label for each row."""
        if groups is None:
            raise NoRecipeError("a ranker is not regrown without its queries")
        return cls(pd.factorize(np.ravel(groups))[0])

    def together(self, *arrays: Any) -> list[Any]:
        """Return the arrays with each query's rows next to each other."""
        order = self.number.argsort(kind="stable")
        return [None if array is None else take_rows(array, order) for array in arrays]

    @property
    def sizes(self) -> Array:
        """The number of rows in each query."""
        return np.bincount(self.number)

    def means(self, values: Any) -> Array:
        """Return each query's mean of a value for each row."""
        return np.bincount(self.number, np.ravel(values)) / self.sizes


def time_bounds(y: Any) -> tuple[Array, Array]:
    """Return the earliest and the latest time at which each row's event can have come."""
    if len(fields := np.asarray(y).dtype.names or ()) == 2:  # as scikit-survival holds them
        event, time = (np.ravel(y[field]) for field in fields)
        y = np.column_stack([time, np.where(event, time, np.inf)])
    times = check_array(y, ensure_2d=False, dtype=float, ensure_all_finite=False, input_name="y")
    times = times.reshape(len(times), -1)
    if times.shape[1] == 1:
        times = np.hstack([np.abs(times), np.where(times > 0, times, np.inf)])
    lower, upper = times[:, 0].copy(), np.where(times[:, 1] == -1, np.inf, times[:, 1])
    if np.isin(lower, (0, 1)).all() and (upper < np.inf).all() and (upper > 1).any():
        raise ValueError(
            "The columns of y look like an event's indicator and its time, and would be read as "
            "bounds on the time. Pass np.where(event, time, -time)."
        )
    if times.shape[1] > 2 or not (lower <= upper).all():
        raise ValueError(
            "A survival model's labels y are times, negative where censored; or two columns of "
            "lower and upper bounds, the upper one inf or -1 where there is none. None is NaN."
        )
    return lower, upper


def signed_times(y: Any) -> Array:
    """Return the labels of a Cox model: times, which are negative where censored."""
    lower, upper = time_bounds(y)
    return np.where(lower == upper, lower, -lower)
