"""The user's rows, in the user's own containers."""

from __future__ import annotations

from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from cvxprune.data.containers import is_container, numbered, unpack
from cvxprune_adapters.rows import count_rows, take_rows
from cvxprune_adapters.tree import Array


class Dataset(NamedTuple):
    """Arrays, frames or lists with an entry for each row; all but X may be None."""

    X: Any
    y: Any = None
    sample_weight: Any = None
    base_margin: Any = None
    groups: Any = None

    @classmethod
    def of(cls, *arrays: Any) -> Dataset:
        """Check the containers; an object that only converts to an array becomes one.

        A DMatrix, Dataset or Pool in the place of X gives its rows, and all else that it holds.
        """
        if is_container(arrays[0]):
            arrays = tuple(unpack(arrays[0], dict(zip_longest(cls._fields[1:], arrays[1:]))))
        found = [
            np.asarray(a) if hasattr(a, "__array__") and not hasattr(a, "shape") else a
            for a in arrays
        ]
        for name, given in zip(cls._fields, found, strict=False):
            sized = hasattr(given, "__len__") and type(given) not in (str, dict, set)
            if (not sized or getattr(given, "ndim", 1) == 0) and (given is not None or name == "X"):
                raise TypeError(
                    f"{name} must be an array, data frame or list with an entry for each row, "
                    f"not {type(given).__name__}."
                )
        return cls(*found)._by_row()

    def _by_row(self) -> Dataset:
        """Spell out sparse labels, and groups that come as the sizes of consecutive queries."""
        y, groups = self.y.toarray() if sparse.issparse(self.y) else self.y, self.groups
        if isinstance(groups, list | tuple | np.ndarray | pd.Series) and y is not None:
            sizes = np.asarray(groups)
            if len(sizes) < len(y) and sizes.dtype.kind in "iu" and sizes.sum() == len(y):
                groups = numbered(sizes)
        return self._replace(y=y, groups=groups)

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return count_rows(self.X)

    def take(self, rows: Array) -> Dataset:
        """Return the rows at some positions."""
        return Dataset(*(None if array is None else take_rows(array, rows) for array in self))
