"""Row weights."""

from __future__ import annotations

from cvxprune_adapters.tree import Array


def check_weights(weight: Array) -> None:
    """Raise if a row weight is negative."""
    if (weight < 0).any():
        raise ValueError(
            "sample_weight has negative values, which break convexity. Drop those rows, take "
            "absolute values, or merge them with similar rows so that every weight is non-negative."
        )
