"""One block of rows, encoded for an ensemble."""

from __future__ import annotations

from copy import copy
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from sklearn.utils import check_array

from cvxprune.data.blocks import Blocks
from cvxprune.data.dataset import Dataset
from cvxprune.data.scoring import Scoring, each_class
from cvxprune.data.weights import check_total
from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.tree import Array, Tree

Encoded = tuple[Array, Array | None, Array, Array]  # the arrays of `Rows`

_BLOCK_ROWS = 16_384
_BLOCK_CELLS = 2**24  # of H: 128 MiB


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
        Of either sign; a method is only given rows that are `unsigned`.
    margin : ndarray of shape (n_rows, n_outputs or 1)
        What the base margin adds to any model's score; one column of zeros without one.
    position : ndarray of shape (n_rows,)
        Where each row, or the one that it was made from, stands in the user's data.
    """

    ensemble: Ensemble
    encoded: Array
    labels: Array | None
    weight: Array
    margin: Array
    position: Array = field(default_factory=lambda: np.zeros(0, dtype=np.intp))

    def __post_init__(self) -> None:
        if self.encoded.dtype != object:  # trees are walked row by row
            self.encoded = np.ascontiguousarray(self.encoded)
        if not len(self.position):
            self.position = np.arange(len(self.encoded))

    @classmethod
    def read(
        cls, ensemble: Ensemble, X: Any, y: Any = None, weight: Any = None, margin: Any = None
    ) -> Rows:
        """Check and encode the user's rows."""
        return cls(ensemble, *_encode(ensemble, (X, y, weight, margin, None)))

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

    def take(self, which: Array | slice) -> Rows:
        """Return some of the rows."""
        labels = None if self.labels is None else self.labels[which]
        weight, margin, position = self.weight[which], self.margin[which], self.position[which]
        rows = Rows(self.ensemble, self.encoded[which], labels, weight, margin, position)
        derived = {"tested"} if self.ensemble.derived else set()
        for known in vars(self).keys() & {"routes", "original", *derived}:
            setattr(rows, known, getattr(self, known)[which])
        return rows

    def but(self, **changes: Any) -> Rows:
        """Return the same rows with other labels or weights, and all that is known of them."""
        rows = copy(self)
        vars(rows).update(changes)
        return rows

    def weighted(self) -> Rows:
        """Return the rows that have a weight, with weights whose sizes average one."""
        if not self.weight.any():
            raise ValueError("sample_weight is zero for all rows.")
        rows = self.take(np.flatnonzero(self.weight))
        rows.weight /= np.abs(rows.weight).mean()
        if rows.signed:
            check_total(rows.weight, "the rows of X, and those of validation")
            if rows.labels is not None and (classes := self.ensemble.classes) is not None:
                for label, member in zip(classes.tolist(), rows.in_class.T, strict=True):
                    if member.any():
                        check_total(rows.weight * member, f"the rows of class {label!r}")
        return rows

    @property
    def signed(self) -> bool:
        """Whether any weight is negative."""
        return bool((self.weight < 0).any())

    def unsigned(self) -> Rows:
        """Return the rows under absolute weights, which keep a fit convex.

        Their labels are then no longer drawn as the real ones are, but the model's outputs are as
        good a target as before.
        """
        return self.but(weight=np.abs(self.weight)) if self.signed else self

    @property
    def in_class(self) -> Array:
        """Which class each row is in, with a column for each; without classes, one of ones."""
        if self.labels is None or self.ensemble.classes is None:
            return np.ones((len(self), 1))
        return each_class(self.labels)

    @cached_property
    def tested(self) -> Array:
        """The numbers that the trees test: `encoded`, unless the model derives its features."""
        return self.ensemble.tested(self.encoded)

    @cached_property
    def routes(self) -> Array:
        """Each row's leaf in each of the original trees."""
        return np.asfortranarray(self.ensemble.adapter.route(self.encoded))

    @cached_property
    def original(self) -> Array:
        """The original model's raw score, margin included."""
        adapter = self.ensemble.adapter
        return self.margin + adapter.score(adapter.model, self.encoded)

    @cached_property
    def by_member(self) -> list[Rows]:
        """The rows as each model inside a wrapper reads them, without labels or weights."""
        head, ones = self.ensemble.head, np.ones(len(self))
        each = zip(self.ensemble.members, head.split(self.encoded) if head else [], strict=True)
        return [Rows(m, rows, None, ones, np.zeros((len(rows), 1))) for m, rows in each]

    def leaves(self, tree: Tree) -> Array:
        """Return each row's leaf in a tree; or its outputs, for a learner that is no tree."""
        walk = self.ensemble.contract.free_splits and "routes" not in vars(self)
        if walk or tree.source is None or tree.left is not self.ensemble.trees[tree.source].left:
            return tree.apply(self.tested)
        return self.routes[:, tree.source]

    def output(self, tree: Tree) -> Array:
        """Return a learner's (n_rows, width) outputs."""
        found = self.leaves(tree)
        return found if found.ndim == 2 else tree.values.take(found, axis=0)

    def matrix(self, learners: Array | None = None) -> Array:
        """Return the (n_rows, n_outputs, n_learners) outputs of all or some of the learners."""
        return self.ensemble.gather(self.routes, learners)


def encode_blocks(
    ensemble: Ensemble,
    X: Any,
    y: Any = None,
    weight: Any = None,
    margin: Any = None,
    groups: Any = None,
    rows: int = _BLOCK_ROWS,
) -> Blocks[Encoded]:
    """Return the user's rows as blocks that are checked and encoded when they are used."""
    if margin is not None and not ensemble.contract.intercept:
        raise ValueError(f"{type(ensemble.adapter.model).__name__} takes no base_margin.")
    return Blocks.cut(*Dataset.of(X, y, weight, margin, groups), rows=rows).map(
        partial(_encode, ensemble)
    )


def read_blocks(ensemble: Ensemble, dataset: Dataset) -> Blocks[Rows]:
    """Return blocks of `Rows` whose H is bounded, without the groups: a query may span blocks."""
    blocks = encode_blocks(ensemble, *dataset[:4], rows=min(most_rows(ensemble), _BLOCK_ROWS))
    return blocks.map(lambda block: Rows(ensemble, *block))


def most_rows(ensemble: Ensemble) -> int:
    """Return how many rows of H may be gathered at once."""
    return max(_BLOCK_CELLS // (len(ensemble.trees) * ensemble.n_outputs), 1)


def _encode(ensemble: Ensemble, block: tuple[Any, ...]) -> Encoded:
    X, y, weight, margin, groups = block
    encoded, scoring = ensemble.encode(X), Scoring(ensemble)
    shape = (len(encoded), ensemble.n_outputs)
    labels = scoring.labels(y, groups)
    weight = _numbers(np.ones(shape[0]) if weight is None else weight, "sample_weight", shape[:1])
    if margin is None:
        return encoded, labels, weight, np.zeros((shape[0], 1))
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
