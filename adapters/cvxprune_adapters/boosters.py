"""What the adapters of XGBoost, LightGBM and CatBoost have in common."""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from cvxprune_adapters.description import Objective
from cvxprune_adapters.rows import Columns
from cvxprune_adapters.tree import Array, Tree
from cvxprune_adapters.writable import in_rounds

UNKNOWN, RANKING = Objective("unknown"), Objective("ranking")


def inherits(model: Any, package: str, *names: str) -> bool:
    """Say whether the model is an instance of one of a package's classes, without importing it."""
    return any(
        cls.__name__ in names and cls.__module__.partition(".")[0] == package
        for cls in type(model).__mro__
    )


def twin(estimator: Any, **attributes: Any) -> Any:
    """Return an estimator like this one but for some attributes, whose old values go uncopied."""
    new = object.__new__(type(estimator))
    for name, value in (vars(estimator) | attributes).items():
        vars(new)[name] = copy.copy(value) if isinstance(value, dict | list | np.ndarray) else value
    disown_requests(new)
    return new


def disown_requests(copied: Any) -> None:
    """Make a copy's `set_fit_request` settings name their owner, and not hold all of it."""
    if (request := vars(copied).get("_metadata_request")) is not None:
        memo = {id(request.owner): type(copied).__name__}
        vars(copied)["_metadata_request"] = copy.deepcopy(request, memo)


def restated(parameters: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the parameters with new values for those that are set.

    A key of `values` lists all the names of one parameter, with spaces between them.
    """
    new = {name: value for names, value in values.items() for name in names.split()}
    return {key: old if old is None else new.get(key, old) for key, old in parameters.items()}


def local(estimator: Any) -> Any:
    """Return a Dask estimator as one of its library's plain class, and any other as it is."""
    package, name = type(estimator).__module__.partition(".")[0], type(estimator).__name__
    plain = getattr(sys.modules[package], name.removeprefix("Dask"), None)
    if plain is None or not name.startswith("Dask"):
        return estimator
    new = object.__new__(plain)
    vars(new).update({k: v for k, v in vars(estimator).items() if k not in ("client", "_client")})
    return new


def schedule(
    trees: Sequence[Tree], weights: Array, offset: Array
) -> list[tuple[Tree, float, Array]]:
    """Order padded trees round by round, each with its weight and its share of the offset.

    The first round carries the whole offset.
    """
    return [
        (trees[t], weights[t], offset[trees[t].outputs] * (number == 0))
        for number, members in enumerate(in_rounds(trees))
        for t in members
    ]


def rescaled(tree: Tree, weight: float, shift: Array) -> Tree:
    """Return the tree with a weight and a constant folded into its values."""
    return replace(tree, values=weight * tree.values + shift)


def node_type(trees: Iterable[Tree]) -> np.dtype[Any]:
    """Return the smallest integer type that can number the nodes of every tree."""
    return np.min_scalar_type(max(len(tree.left) for tree in trees) - 1)


def as_frame(X: Any) -> pd.DataFrame | None:
    """Return a pandas, polars or Arrow table as a pandas frame, and None for other rows."""
    if isinstance(X, pd.DataFrame):
        return X
    return X.to_pandas() if hasattr(X, "to_pandas") else None


def as_array(X: Any, dtype: Any = None) -> Any:
    """Return a sparse matrix as it is, and other rows as an array."""
    if sparse.issparse(X):
        return X
    if not (hasattr(X, "__array__") or isinstance(X, list | tuple)):
        raise TypeError(
            f"X must be an array, data frame, sparse matrix or list, not {type(X).__name__}. "
            "Pass the rows themselves."
        )
    return np.asarray(X, dtype=dtype)


def as_table(X: Any, recode: Callable[[int, pd.Index], Array] | None = None) -> Any:
    """Return rows in a container that each of the libraries trains on.

    With `recode`, as for `frame_numbers`, categories are put in the order of their codes.
    """
    if (frame := as_frame(X)) is not None:
        frame = frame.copy(deep=False)
        for position, (_, column) in enumerate(frame.items()):
            if recode and isinstance(column.dtype, pd.CategoricalDtype):
                labels = column.cat.categories
                order = np.argsort(recode(position, labels), kind="stable")
                frame.isetitem(position, column.cat.reorder_categories(labels[order]))
        return frame
    if sparse.issparse(X):
        return sparse.csr_matrix(X)
    return as_array(X, object if isinstance(X, list | tuple) else None)


def frame_numbers(
    frame: pd.DataFrame, columns: Columns, dtype: Any, recode: Callable[[int, pd.Index], Array]
) -> Array:
    """Return a frame's kept columns as numbers.

    `recode` takes a categorical column's position and labels, and gives each label's code.
    """
    check_width(frame.shape, columns)
    numbers = np.empty((len(frame), len(columns.kept)), dtype=dtype)
    for out, position in zip(numbers.T, columns.kept.tolist(), strict=True):
        column = frame.iloc[:, position]
        if column.dtype == object:  # as polars' booleans with nulls come
            column = column.convert_dtypes()
        if isinstance(column.dtype, pd.CategoricalDtype):
            codes = np.append(recode(position, column.cat.categories), np.nan)
            out[:] = codes[column.cat.codes]
        elif pd.api.types.is_numeric_dtype(column.dtype):
            out[:] = column.to_numpy(dtype=dtype, na_value=np.nan)
        else:
            raise TypeError(
                f"Column {column.name!r} has the dtype {column.dtype}, but the model takes only "
                "numbers and categoricals."
            )
    return numbers


def array_numbers(X: Any, columns: Columns, dtype: Any, absent: float = 0.0) -> Array:
    """Return the kept columns of an array or sparse matrix as a new dense array of numbers."""
    check_width(X.shape, columns)
    if sparse.issparse(X):
        return columns.narrow(X.astype(dtype, copy=False), absent)
    return np.array(columns.narrow(X), dtype=dtype, order="C")


def encoded_groups(groups: Iterable[Iterable[int]], columns: Columns) -> list[frozenset[int]]:
    """Return groups of the model's columns as groups of encoded ones."""
    return [frozenset(np.flatnonzero(np.isin(columns.kept, list(g))).tolist()) for g in groups]


def encoded_signs(signs: Array | list[int], columns: Columns) -> Array | None:
    """Return the monotone constraints of the encoded columns, or None if there are none."""
    padded = np.zeros(max(columns.total, len(signs)), dtype=int)
    padded[: len(signs)] = signs
    return padded[columns.kept] if padded.any() else None


def check_width(shape: tuple[int, ...], columns: Columns) -> None:
    """Refuse rows that have another number of columns than the model."""
    if shape[1:] != (columns.total,):
        raise ValueError(f"X has the shape {shape}, but the model reads {columns.total} features.")
