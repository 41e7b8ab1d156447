"""The rows that an XGBoost DMatrix, a LightGBM Dataset or a CatBoost Pool still holds."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from cvxprune_adapters.boosters import inherits
from cvxprune_adapters.rows import WIDE, count_rows, take_rows
from cvxprune_adapters.tree import Array

Contents = list[Any]  # X, y, sample_weight, base_margin and groups; None for what is not held


def is_container(X: Any) -> bool:
    """Say whether this is a library's own container of rows."""
    return any(inherits(X, *kind) for kind in _READERS)


def unpack(container: Any, given: dict[str, Any]) -> Contents:
    """Return a container's contents, completed by the other arrays that were given.

    The container is not changed. What both it and the caller give must agree.
    """
    (read,) = (reader for kind, reader in _READERS.items() if inherits(container, *kind))
    X, *held = read(container)
    for (name, other), own in zip(given.items(), held, strict=True):
        if other is not None and own is not None and not _agree(name, own, other):
            raise ValueError(
                f"{name} differs from what the {type(container).__name__} holds. Give only one."
            )
    return [X, *(own if a is None else a for a, own in zip(given.values(), held, strict=True))]


def _agree(name: str, own: Any, other: Any) -> bool:
    own, other = np.ravel(own), np.ravel(other)
    if name == "groups":  # only the grouping is kept, not the groups' names
        return np.array_equal(pd.factorize(own)[0], pd.factorize(other)[0])
    if {own.dtype.kind, other.dtype.kind} <= set("biuf"):  # the libraries round to float32
        own, other = own.astype(np.float32), other.astype(np.float32)
    return np.array_equal(own, other)


def _gone(what: str, remedy: str = "") -> ValueError:
    return ValueError(f"{what}, so its rows cannot be read. Pass the rows themselves{remedy}.")


def numbered(sizes: Any) -> Array | None:
    """Return each row's group, given the sizes of consecutive groups."""
    return None if sizes is None else np.repeat(np.arange(len(sizes)), np.asarray(sizes, dtype=int))


def _unless_empty(values: Any) -> Array | None:
    return None if values is None or not np.size(values) else np.array(values)


def _read_dmatrix(matrix: Any) -> Contents:
    if inherits(matrix, "xgboost", "QuantileDMatrix", "ExtMemQuantileDMatrix"):
        raise _gone("A QuantileDMatrix keeps only the bins of its values", ", or a DMatrix")
    found = matrix.get_label(), matrix.get_weight(), matrix.get_base_margin(), matrix.get_group()
    y, weight, margin, sizes = map(_unless_empty, found)
    bounds = [matrix.get_float_info(f"label_{end}_bound") for end in ("lower", "upper")]
    if y is None and all(map(len, bounds)):  # an accelerated failure time model's
        y = np.column_stack(bounds)
    groups = numbered(sizes)
    if groups is not None and weight is not None and len(weight) != len(groups):
        weight = weight[groups]  # a ranker has a weight for each query
    return [_dmatrix_rows(matrix), y, weight, margin, groups]


def _dmatrix_rows(matrix: Any) -> Any:
    """Return the rows with NaN where they are missing; but wide, sparse ones stay sparse."""
    stored = matrix.get_data().tocoo()
    categorical = [k for k, kind in enumerate(matrix.feature_types or []) if kind == "c"]
    if stored.shape[1] > WIDE and 2 * stored.nnz < np.prod(stored.shape) and not categorical:
        return stored.tocsr()
    cells = np.full(stored.shape, np.nan, dtype=np.float32)
    cells[stored.row, stored.col] = stored.data
    labels = _dmatrix_categories(matrix) if categorical else {}
    if len(labels) < len(categorical) or not (labels or matrix.feature_names):
        return cells  # categories without labels are codes, which is how an array is read
    frame = pd.DataFrame(cells, columns=matrix.feature_names)
    for k, own in labels.items():
        codes = np.nan_to_num(cells[:, k], nan=-1).astype(int)
        frame.isetitem(k, pd.Categorical.from_codes(codes, own))
    return frame


def _dmatrix_categories(matrix: Any) -> dict[int, list[Any]]:
    if not hasattr(matrix, "get_categories"):  # before XGBoost 3.1, models go by the codes too
        return {}
    columns = matrix.get_categories(export_to_arrow=True).to_arrow()
    try:
        return {k: own.to_pylist() for k, (_, own) in enumerate(columns) if own is not None}
    except UnicodeDecodeError:  # XGBoost 3.2 counts characters but cuts bytes
        raise _gone("This DMatrix has garbled the categories that are not ASCII") from None


def _read_dataset(dataset: Any) -> Contents:
    # Its getters would construct it or fill its attributes, and so change it.
    if dataset.used_indices is not None:
        rows = np.array(dataset.used_indices)
        whole = _read_dataset(dataset.reference)
        X, *inherited = (None if array is None else take_rows(array, rows) for array in whole)
    else:
        X, inherited = _dataset_rows(dataset.data), [None] * 4
    # Training on from another model leaves that one's scores here, which the new model includes.
    margin = None if dataset._predictor is not None else _unless_empty(dataset.init_score)
    if margin is not None:
        margin = margin.reshape(count_rows(X), -1, order="F")
    held = _unless_empty(dataset.label), _unless_empty(dataset.weight), margin
    pairs = zip([*held, numbered(dataset.group)], inherited, strict=True)
    return [X, *(other if own is None else own for own, other in pairs)]


def _dataset_rows(data: Any) -> Any:
    if data is None:
        raise _gone("This Dataset has freed its raw data", ", or make it with free_raw_data=False")
    if isinstance(data, list) and all(isinstance(part, np.ndarray) for part in data):
        return np.vstack(data)
    if not (sparse.issparse(data) or hasattr(data, "shape")):
        raise _gone("This Dataset was made from a file or a Sequence")
    return data


def _read_pool(pool: Any) -> Contents:
    if pool.is_quantized():
        raise _gone("A quantised Pool keeps only the bins of its values")
    if (
        pool.get_cat_feature_indices()
        or pool.get_text_feature_indices()
        or pool.get_embedding_feature_indices()
    ):
        raise _gone("A Pool does not give back categories (it hashes them), text or embeddings")
    X, names, weight = pool.get_features(), pool.get_feature_names(), np.array(pool.get_weight())
    return [
        pd.DataFrame(X, columns=names) if any(names) else X,
        _unless_empty(pool.get_label()),
        None if (weight == 1).all() else weight,  # as it reads where none were set
        _unless_empty(pool.get_baseline()),
        _unless_empty(pool.get_group_id_hash()),
    ]


_READERS = {
    ("xgboost", "DMatrix"): _read_dmatrix,
    ("lightgbm", "Dataset"): _read_dataset,
    ("catboost", "Pool"): _read_pool,
}
