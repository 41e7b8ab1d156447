"""Users' rows in whatever container they come: counting, slicing, names and width."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from cvxprune_adapters.tree import Array, Tree

WIDE = 1000  # a model with more columns than this is encoded by those that it uses
DENSE_CELLS = 1 << 24  # the most cells of sparse input that are made dense at a time


def count_rows(X: Any) -> int:
    """Return the number of rows of an array, frame, sparse matrix or list."""
    if len(getattr(X, "shape", ())):
        return int(X.shape[0])
    if isinstance(X, Sequence) and not isinstance(X, str):
        return len(X)
    raise TypeError(f"X must be an array, data frame, sparse matrix or list, not {type(X)}.")


def take_rows(X: Any, rows: Array) -> Any:
    """Return a copy of some rows, in the same kind of container."""
    if sparse.issparse(X):
        return X.tocsr()[rows]
    if isinstance(X, Sequence):
        return [X[row] for row in rows]
    return X.take(rows) if hasattr(X, "iloc") or hasattr(X, "column_names") else X[rows]


def pieces(X: Any, width: int | None) -> Iterator[Any]:
    """Yield dense rows whole, and sparse rows in pieces that are cheap to make dense."""
    if not sparse.issparse(X):
        yield X
        return
    X, step = X.tocsr(), max(1, DENSE_CELLS // (width or X.shape[1]))
    for first in range(0, X.shape[0], step):
        yield X[first : first + step]


def check_columns(found: Sequence[Any], expected: Sequence[Any]) -> None:
    """Refuse column names that are not the model's, in the model's order."""
    found, expected = list(map(str, found)), list(map(str, expected))
    if found == expected:
        return
    if sorted(found) == sorted(expected):
        problem = f"they are in another order, and should begin {expected[:5]}"
    else:
        missing, unknown = set(expected) - set(found), set(found) - set(expected)
        problem = f"missing {sorted(missing)[:5]}, unknown {sorted(unknown)[:5]}"
    raise ValueError(f"The columns of X are not the model's features: {problem}.")


@dataclass(frozen=True, eq=False)
class Columns:
    """Which of a model's columns its encoded rows hold: all, unless the model is wide.

    Attributes
    ----------
    total : int
        The number of columns that the model reads.
    kept : ndarray of int
        The model's column for each encoded one, in rising order.
    """

    total: int
    kept: Array

    @classmethod
    def every(cls, total: int) -> Columns:
        """Keep all the columns."""
        return cls(total, np.arange(total))

    @classmethod
    def used_by(cls, trees: Iterable[Tree], total: int) -> Columns:
        """Choose the columns for trees whose features count the model's columns."""
        if total <= WIDE:
            return cls.every(total)
        used = [tree.feature[tree.left >= 0] for tree in trees]
        return cls(total, np.unique(np.concatenate([[0], *used])))

    @property
    def whole(self) -> bool:
        """Whether the encoded rows hold every column."""
        return len(self.kept) == self.total

    def narrow_tree(self, tree: Tree) -> Tree:
        """Return the tree with features that count encoded columns."""
        if self.whole:
            return tree
        return replace(tree, feature=np.searchsorted(self.kept, tree.feature))

    def widen_tree(self, tree: Tree) -> Tree:
        """Return the tree with features that count the model's columns."""
        if self.whole:
            return tree
        return replace(tree, feature=self.kept[np.maximum(tree.feature, 0)])

    def narrow(self, X: Any, absent: float = 0.0) -> Array:
        """Return the kept columns of an array or sparse matrix of floats, dense.

        Entries that a sparse matrix does not store become `absent`.
        """
        if not sparse.issparse(X):
            return X if self.whole else X[:, self.kept]
        stored = X.tocsr()[:, self.kept].tocoo()
        stored.sum_duplicates()
        dense = np.full(stored.shape, absent, dtype=stored.dtype)
        dense[stored.row, stored.col] = stored.data
        return dense

    def widen(self, encoded: Array, absent: float = 0.0) -> Any:
        """Return rows of the model's width: unchanged if `whole`, else CSR without `absent`."""
        if self.whole:
            return encoded
        row, column = np.nonzero(~np.isnan(encoded) if np.isnan(absent) else encoded != absent)
        places = row.astype(np.int32), self.kept[column].astype(np.int32)
        return sparse.csr_matrix((encoded[row, column], places), (len(encoded), self.total))


@dataclass(frozen=True, eq=False)
class Reading:
    """How a model reads rows of plain numbers, in which NaN alone is missing.

    Attributes
    ----------
    columns : Columns
    single : bool
        Whether cells are rounded to float32.
    names : sequence or None
        The names of the model's columns, if it was trained with any.
    missing_left : ndarray of bool or None
        For each encoded column, whether NaN is encoded as its lowest value rather than its
        highest. None if NaN stays NaN.
    """

    columns: Columns
    single: bool
    names: Any = None
    missing_left: Array | None = None
