"""Users' H, y, row weights and offset, as checked blocks of rows."""

from __future__ import annotations

from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from cvxprune.data.blocks import Blocks
from cvxprune.data.weights import check_not_negative
from cvxprune.losses import Loss
from cvxprune_adapters.tree import Array

Block = tuple[Array, Array, Array, Array]  # H (n, K, T), target (n, K), weight (n,), offset

_BINARY_LABELS = {"exponential": [(-1, 1)], "logistic": [(0, 1), (-1, 1)]}


def cut_rows(H: Any, y: Any, sample_weight: Any, offset: Any, loss: Loss) -> Blocks[Block]:
    """Return blocks with coded labels; an array H is viewed, not copied."""
    if y is None:
        raise ValueError("A problem needs targets, but y is None.")
    shape = np.shape(H)
    if len(shape) not in (2, 3) or 0 in shape[1:]:
        raise ValueError(
            "H must have shape (rows, learners) or (rows, outputs, learners), with at least one "
            f"learner; got {shape}."
        )
    n_outputs = shape[1] if len(shape) == 3 else 1
    offset = 0.0 if offset is None else offset
    shared = np.ndim(offset) == 0 or np.shape(offset) == (n_outputs,)
    # A pass reads a block twice, so it should stay in the cache, yet outweigh its Gram matrix.
    cells = 2**21 if loss.name == "squared" else 2**19
    rows = max(cells // shape[-1], min(4 * shape[-1], 2**25 // shape[-1]), 1024) // n_outputs + 1
    blocks = Blocks.cut(H, y, sample_weight, None if shared else offset, rows=rows)
    blocks = blocks.map(partial(_as_arrays, offset if shared else None)).persist()
    labelled = (n_outputs > 1 and loss.smooth) or (loss.name in _BINARY_LABELS and len(shape) == 2)
    if labelled and np.shape(y)[1:] in ((), (1,)):
        found = set().union(*blocks.collect(_labels))
        blocks = blocks.map(partial(_code, _classes(found, loss, n_outputs)))
    return blocks.map(partial(_as_columns, n_outputs)).persist().map(_as_dense)


def check_block(loss: Loss, block: Block) -> None:
    """Raise if anything but H, whose sums give it away, is unfit."""
    H, target, weight, offset = block
    if H.ndim != 3 or target.shape != H.shape[:2] or weight.shape != H.shape[:1]:
        raise ValueError(
            "A block needs H (rows, outputs, learners), target (rows, outputs) and weight (rows,); "
            f"got {H.shape}, {target.shape} and {weight.shape}."
        )
    for name, values in (("y", target), ("sample_weight", weight), ("offset", offset)):
        if not np.isfinite(values).all():
            raise ValueError(f"{name} contains NaN or infinity.")
    check_not_negative(weight)
    loss.check(target)


def check_amount(name: str, value: Any) -> float:
    """Return a penalty, budget or total as a float, or raise."""
    if not isinstance(value, Real) or not 0 <= float(value) < np.inf:
        raise ValueError(f"{name} must be a finite, non-negative number; got {value!r}.")
    return float(value)


def check_cost(cost: Any, n_learners: int) -> Array:
    """Return each learner's cost, by default 1, or raise."""
    cost = np.ones(n_learners) if cost is None else np.array(cost, float)
    if cost.shape != (n_learners,):
        raise ValueError(f"cost must have length {n_learners}; got {cost.shape}.")
    if not (np.isfinite(cost) & (cost >= 0)).all():
        raise ValueError("cost must be finite and non-negative.")
    return cost


def _numbers(name: str, values: Any) -> Array:
    """Return floats, with NaN for whatever is missing."""
    values = np.asarray(values)
    try:
        if values.dtype == object:
            values = np.where(pd.isna(values), np.nan, values)
        return values.astype(float, casting="same_kind" if values.dtype == complex else "unsafe")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold real numbers: {error}") from None


def _as_arrays(shared_offset: Any, block: tuple[Any, ...]) -> tuple[Any, ...]:
    H, y, weight, offset = block
    if not (type(H) is np.ndarray and H.dtype.kind in "biuf"):
        H = check_array(H, accept_sparse=True, allow_nd=True, ensure_all_finite=False)
    y = np.asarray(y)
    weight = np.ones(len(y)) if weight is None else _numbers("sample_weight", weight)
    if offset is None:
        offset = np.reshape(shared_offset, (1, -1))
    return H, y, weight, _numbers("offset", offset)


def _labels(block: tuple[Any, ...]) -> set[Any]:
    labels = pd.unique(block[1].ravel())
    if pd.isna(labels).any() or (labels.dtype.kind == "f" and np.isinf(labels).any()):
        raise ValueError("y contains NaN or infinity.")
    return set(labels.tolist())


def _classes(found: set[Any], loss: Loss, n_outputs: int) -> list[Any]:
    """Return the label that each output stands for."""
    if n_outputs == 1:
        if any(found <= set(pair) for pair in _BINARY_LABELS[loss.name]):
            return [1]
        expected = " or ".join(f"{{{a}, {b}}}" for a, b in _BINARY_LABELS[loss.name])
    elif found <= set(range(n_outputs)):
        return list(range(n_outputs))
    elif len(found) == n_outputs:
        return sorted(found)
    else:
        expected = f"0 to {n_outputs - 1}, or any {n_outputs} distinct ones"
    shown = ", ".join(sorted(map(repr, found))[:8])
    raise ValueError(f"Unknown labels in y: {loss.name} loss takes {expected}; found {shown}.")


def _code(classes: list[Any], block: tuple[Any, ...]) -> tuple[Any, ...]:
    H, y, weight, offset = block
    return H, np.column_stack([y.ravel() == label for label in classes]), weight, offset


def _as_columns(n_outputs: int, block: tuple[Any, ...]) -> tuple[Any, ...]:
    H, y, weight, offset = block
    target, offset = _numbers("y", y).reshape(len(y), -1), offset.reshape(len(offset), -1)
    if target.shape[1] != n_outputs or offset.shape[1] not in (1, n_outputs):
        raise ValueError(
            f"H has {n_outputs} output(s), y {target.shape[1]} and offset {offset.shape[1]}."
        )
    if weight.size != len(y):
        raise ValueError("sample_weight must hold one number for each row.")
    return H, target, weight.ravel(), offset


def _as_dense(block: tuple[Any, ...]) -> Block:
    H, target, weight, offset = block
    H = H.toarray() if sparse.issparse(H) else H
    return H if H.ndim == 3 else H[:, None, :], target, weight, offset
