"""Evaluate a described ensemble, and export smaller ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cvxprune_adapters import checks, writable
from cvxprune_adapters.description import Description
from cvxprune_adapters.head import Head
from cvxprune_adapters.rows import count_rows, pieces
from cvxprune_adapters.tree import Array, Tree, usual_rounding

CACHED_CELLS = 1 << 15  # as many indices as stay in a core's cache


@dataclass(eq=False, repr=False)
class Ensemble(Description):
    """Learners and their weights: the raw score is ``offset + matrix(X) @ weights``.

    It has the attributes of a `Description`, and one more.

    Attributes
    ----------
    samples : dict
        For each type of container seen so far, the rows on which exports are checked.
    """

    samples: dict[type, checks.Sample] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"samples": {}}  # users' rows stay out of pickles, and on the workers

    def __repr__(self) -> str:
        name, leaves = type(self.adapter.model).__name__, sum(t.n_leaves for t in self.trees)
        return f"<Ensemble of {name}: {len(self.trees):,} trees, {leaves:,} leaves>"

    def size(self, trees: Sequence[Tree], offsets: Array | None = None) -> tuple[int, int]:
        """Return how many trees and leaves the export of these trees has, padding included.

        Constant trees that the offset takes over are not counted. Given `offsets`, the constant
        learners that AdaBoost needs for them are.
        """
        if self.head is not None and not trees:  # the least that a wrapper can have
            least = self.members[: 1 if self.head.refits else None]
            count, kept = sum(member.fewest_trees for member in least), self.head.kept
            return count + len(kept), count + sum(tree.n_leaves for tree in kept)
        trees = [tree for tree in trees if not writable.absorbed(self, tree)]
        offsets = np.zeros(self.n_outputs) if offsets is None else offsets
        extra = len(writable.padding(self, trees, offsets)[0])
        return len(trees) + extra, sum(tree.n_leaves for tree in trees) + extra

    @property
    def fewest_trees(self) -> int:
        """The number of trees that even the export of a constant has."""
        return self.size([])[0]

    @usual_rounding
    def encode(self, X: Any) -> Array:
        """Return the rows as the trees read them, after checking the import on some of them."""
        encoded = self.adapter.encode(X)
        seen = self.samples.get(type(X))
        if min(len(encoded), checks.ROWS) > (len(seen.encoded) if seen else 0):
            self.samples[type(X)] = checks.check_import(self, X, encoded)
        return encoded

    def gather(self, routes: Array, learners: Array | None = None) -> Array:
        """Return the (n_rows, n_outputs, n_learners) outputs for rows that are already routed.

        `routes` covers all trees. The result is a new array, in whichever memory order is
        quickest to fill.
        """
        chosen = np.arange(len(self.trees))[slice(None) if learners is None else learners]
        trees = [self.trees[t] for t in chosen]
        by_row = routes.ndim == 2 and routes.strides[0] > routes.strides[1]
        if by_row and trees and all(tree.values.shape[1] == 1 for tree in trees):
            return _gather_rows(
                trees, routes if learners is None else routes[:, chosen], self.n_outputs
            )
        H = np.zeros((len(trees), len(routes), self.n_outputs))
        for out, t, tree in zip(H, chosen, trees, strict=True):
            if routes.ndim == 3:
                out[:, tree.outputs] = routes[:, t]
            else:
                values = np.asarray(tree.values, dtype=float)
                values.take(routes[:, t], axis=0, out=out[:, tree.outputs], mode="clip")
        return H.transpose(1, 2, 0)

    def matrix(self, X: Any) -> Array:
        """Return H: (n_rows, n_trees), or (n_rows, n_outputs, n_trees) for several outputs."""
        H = self.gather(self._route(X))
        return H[:, 0] if self.n_outputs == 1 else H

    def votes(self, X: Any) -> Array:
        """Return each learner's label for each row."""
        if self.classes is None:
            raise ValueError("Only classifiers vote, and this model is no classifier.")
        if self.kind == "boosted":
            raise ValueError(
                "Gradient-boosted trees are no classifiers on their own, so they have no votes. "
                "Forests, Bagging and AdaBoost do."
            )
        return self.classes[self.winners(self.gather(self._route(X)))]

    def winners(self, scores: Array) -> Array:
        """Return the positions of the classes that scores, with outputs on axis 1, stand for."""
        if self.n_outputs > 1:
            return scores.argmax(axis=1).astype(np.min_scalar_type(self.n_outputs))
        cut = 0.5 if self.objective.name == "brier" else 0.0
        return (scores[:, 0] > cut).astype(np.uint8)

    def export(self, weights: Any, offset: Any = None) -> Any:
        """Return a native model that scores ``offset + H @ weights``.

        Parameters
        ----------
        weights : array-like of shape (n_trees,)
            Trees of weight zero are dropped.
        offset : float or array-like of shape (n_outputs,), optional
            None keeps the model's own.

        Raises
        ------
        ValueError
            If the model's class cannot hold these weights or this offset.
        """
        return self.export_trees(self.trees, weights, self.offsets if offset is None else offset)

    @usual_rounding
    def export_trees(self, trees: Sequence[Tree], weights: Array, offsets: Array) -> Any:
        """Return a native model of any trees that the contract allows, checked against them."""
        if self.head is not None:  # it refuses, and says why
            return self.adapter.write(trees, weights, offsets)
        trees, weights, offsets = writable.prepare(self, trees, weights, offsets)
        model = self.adapter.write(trees, weights, offsets)
        checks.check_export(self, list(self.samples.values()), model, trees, weights, offsets)
        return model

    @usual_rounding
    def export_members(self, head: Head, models: Sequence[Any]) -> Any:
        """Return the native wrapper around exports of its members, checked against its head."""
        model = self.adapter.enclose(head.holding(models))
        for sample in self.samples.values():
            checks.check_head(self, "exported", model, sample)
        return model

    @usual_rounding
    def _route(self, X: Any) -> Array:
        if not count_rows(X):
            raise ValueError("X has no rows.")
        routes = [self.adapter.route(self.encode(rows)) for rows in pieces(X, self.n_features)]
        return routes[0] if len(routes) == 1 else np.concatenate(routes)


def _gather_rows(trees: list[Tree], routes: Array, n_outputs: int) -> Array:
    """Look up routes that are stored row by row, a few rows at a time, in one table."""
    table = np.concatenate([tree.values[:, 0] for tree in trees], dtype=float)
    starts = np.cumsum([0] + [len(tree.left) for tree in trees[:-1]])
    outputs, columns = np.array([tree.output for tree in trees]), np.arange(len(trees))
    H = np.zeros((len(routes), n_outputs, len(trees)))
    step = max(1, CACHED_CELLS // len(trees))
    for first in range(0, len(routes), step):
        rows = slice(first, first + step)
        if n_outputs == 1:
            table.take(routes[rows] + starts, out=H[rows, 0], mode="clip")
        else:
            H[rows, outputs, columns] = table.take(routes[rows] + starts)
    return H
