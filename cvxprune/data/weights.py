"""Row weights, which may be negative: a fit takes their sizes, and a judgement their signs too."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from cvxprune_adapters.tree import Array


def check_not_negative(weight: Array) -> None:
    """Raise if a row weight is negative."""
    if (weight < 0).any():
        raise ValueError(
            "sample_weight has negative values, which break convexity. prune, compare and "
            "maximize_significance take them: they fit the model's outputs under the absolute "
            "values, and judge with the signs."
        )


def check_total(weight: Array, rows: str) -> None:
    """Raise unless the weights of some rows add up to more than rounding leaves of zero."""
    if not weight.sum() > 1e-9 * np.abs(weight).sum():
        raise ValueError(
            f"sample_weight must have a positive sum over {rows}, or no mean over them is defined: "
            "the weights are zero, or the negative ones cancel the others."
        )


def counts(weight: Array, member: Array) -> Array:
    """Return one for each positive row, and for the negative ones a common negative number.

    In each class (a column of `member`), they then cancel the same share as their weights do.
    """
    negative = weight < 0
    if not negative.any():
        return np.ones(len(weight))
    mean_weight = weight.clip(0) @ member / (~negative @ member).clip(1)
    mean_debt = weight.clip(max=0) @ member / (negative @ member).clip(1)
    return np.where(negative, member @ (mean_debt / mean_weight.clip(1e-300)), 1.0)


def training_weights(given: Any) -> Iterator[Any]:
    """Yield the weights that a model may have been trained with, given those of its rows.

    Many libraries refuse negative ones, so their users take absolute values or drop those rows.
    """
    yield given
    if given is not None and ((weight := np.ravel(given).astype(float)) < 0).any():
        yield np.abs(weight)
        yield weight.clip(0)
