"""One block of rows, encoded for an ensemble."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from sklearn.utils import check_array

from cvxprune.data.blocks import Blocks
from cvxprune.data.scoring import Scoring
from cvxprune.data.weights import check_weights
from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.tree import Array

Encoded = tuple[Array, Array | None, Array, Array]  # the arrays of `Rows`


@dataclass(eq=False)
class Rows:
    """Encoded rows, with what the original model makes of them.

    Attributes
    ----------
    ensemble : Ensemble
    encoded : ndarray of shape (n_rows, n_columns)
    labels : ndarray of shape (n_rows, n_outputs) or None
        As `Scoring.code` gives them.
    weight : ndarray of shape (n_rows,)
    margin : ndarray of shape (n_rows, n_outputs)
        What the base margin adds to any model's score; zero without one.
    """

    ensemble: Ensemble
    encoded: Array
    labels: Array | None
    weight: Array
    margin: Array

    @classmethod
    def read(
        cls, ensemble: Ensemble, X: Any, y: Any = None, weight: Any = None, margin: Any = None
    ) -> Rows:
        """Check and encode the user's rows."""
        return cls(ensemble, *_encode(ensemble, (X, y, weight, margin)))

    @classmethod
    def join(cls, parts: list[Rows]) -> Rows:
        """Return the rows of all the parts, without labels."""
        encoded, weight, margin, original = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("encoded", "weight", "margin", "original")
        )
        rows = cls(parts[0].ensemble, encoded, None, weight, margin)
        rows.original = original
        return rows

    def __len__(self) -> int:
        return len(self.encoded)

    def take(self, which: Array) -> Rows:
        """Return some of the rows."""
        labels = None if self.labels is None else self.labels[which]
        rows = Rows(
            self.ensemble, self.encoded[which], labels, self.weight[which], self.margin[which]
        )
        for known in vars(self).keys() & {"routes", "original"}:
            setattr(rows, known, getattr(self, known)[which])
        return rows

    def weighted(self) -> Rows:
        """Return the rows that have a weight, with weights that average one."""
        if not self.weight.any():
            raise ValueError("sample_weight is zero for all rows.")
        rows = self.take(np.flatnonzero(self.weight))
        rows.weight /= rows.weight.mean()
        return rows

    @cached_property
    def routes(self) -> Array:
        """Each row's leaf in each of the original trees."""
        return np.asfortranarray(self.ensemble.adapter.route(self.encoded))

    @cached_property
    def original(self) -> Array:
        """The original model's raw score, margin included."""
        adapter = self.ensemble.adapter
        return self.margin + adapter.score(adapter.model, self.encoded)

    def output(self, learner: int, rows: Array) -> Array:
        """Return one learner's (len(rows), width) outputs."""
        found = self.routes[:, learner].take(rows, axis=0)
        return found if found.ndim == 2 else self.ensemble.trees[learner].values.take(found, axis=0)

    def matrix(self, learners: Array | None = None) -> Array:
        """Return the (n_rows, n_outputs, n_learners) outputs of all or some of the learners."""
        return self.ensemble.gather(self.routes, learners)


def encode_blocks(
    ensemble: Ensemble, X: Any, y: Any = None, weight: Any = None, margin: Any = None
) -> Blocks[Encoded]:
    """Return the user's rows as blocks that are checked and encoded when they are used."""
    for name, given in [("X", X), ("y", y), ("sample_weight", weight), ("base_margin", margin)]:
        sized = hasattr(given, "__len__") and type(given) not in (str, dict, set)
        if (not sized or getattr(given, "ndim", 1) == 0) and (given is not None or name == "X"):
            raise TypeError(
                f"{name} must be an array, data frame or list with an entry for each row, "
                f"not {type(given).__name__}."
            )
    if margin is not None and not ensemble.contract.intercept:
        raise ValueError(f"{type(ensemble.adapter.model).__name__} takes no base_margin.")
    return Blocks.cut(X, y, weight, margin, rows=16_384).map(partial(_encode, ensemble))


def as_rows(ensemble: Ensemble) -> Callable[[Encoded], Rows]:
    """Return the function that wraps an encoded block."""
    return lambda block: Rows(ensemble, *block)


def _encode(ensemble: Ensemble, block: tuple[Any, ...]) -> Encoded:
    X, y, weight, margin = block
    encoded, scoring = ensemble.encode(X), Scoring(ensemble)
    shape = (len(encoded), ensemble.n_outputs)
    labels = scoring.code(y) if y is not None and scoring.reads_labels else None
    weight = _numbers(np.ones(shape[0]) if weight is None else weight, "sample_weight", shape[:1])
    check_weights(weight)
    if margin is None:
        return encoded, labels, weight, np.zeros(shape)
    return (
        encoded,
        labels,
        weight,
        _numbers(margin, "base_margin", shape) - ensemble.margin_replaces,
    )


def _numbers(values: Any, name: str, shape: tuple[int, ...]) -> Array:
    array = check_array(values, ensure_2d=False, dtype=float, input_name=name)
    if array.size != np.prod(shape):
        raise ValueError(f"{name} must have shape {shape}, but has {array.shape}.")
    return array.reshape(shape)
