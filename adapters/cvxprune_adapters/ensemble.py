"""A trained ensemble, described without reference to its library."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from cvxprune_adapters import checks, writable
from cvxprune_adapters.adapter import Adapter
from cvxprune_adapters.rows import count_rows, pieces
from cvxprune_adapters.tree import Array, Tree

CACHED_CELLS = 1 << 15  # as many indices as stay in a core's cache


@dataclass(frozen=True)
class Contract:
    """What a model's class can hold on export.

    Attributes
    ----------
    intercept : bool
        The offset can be changed at no cost in size.
    free_leaves : bool
        Leaves can take new values.
    free_splits : bool
        Trees can take any shape made of the ensemble's own splits, and `Tree.apply` routes
        encoded rows as the library does.
    free_sets : bool
        A categorical split may also list just a part of one of the ensemble's own sets.
    simplex : bool
        Weights sum to one and leaves are distributions, as in a forest classifier.
    rescaled : bool
        The library divides the score by the sum of the weights, as AdaBoost does.
    padded : bool
        Every output needs as many trees as the one with the most.
    mixable_rows : bool
        Encoded rows are features, so new rows can be made by mixing their cells.
    """

    intercept: bool = True
    free_leaves: bool = True
    free_splits: bool = True
    free_sets: bool = True
    simplex: bool = False
    rescaled: bool = False
    padded: bool = False
    mixable_rows: bool = True


@dataclass(frozen=True)
class Objective:
    """The loss that a model was trained on, which gives its raw score a meaning.

    Attributes
    ----------
    name : str
        "squared"; "brier" (scores are probabilities); "logistic" (log-odds, one column for each
        class if one-against-all); "softmax"; "exponential" (half log-odds, or SAMME votes);
        "poisson", "gamma", "tweedie" (logarithms of means); "absolute", "huber", "quantile";
        or "unknown" for ranking, survival and custom objectives.
    parameter : float, tuple of float or None
        Tweedie's power, Huber's width or the quantile; of several quantiles, one for each output.
    scale : float
        The loss reads the raw score times this.
    root_target : bool
        The model was fitted to the signed square root of the target.
    """

    name: str
    parameter: float | tuple[float, ...] | None = None
    scale: float = 1.0
    root_target: bool = False


@dataclass(eq=False, repr=False)
class Ensemble:
    """Learners and their weights: the raw score is ``offset + matrix(X) @ weights``.

    Attributes
    ----------
    adapter : Adapter
        The way back to the native library.
    trees : list of Tree
        The learners. One that is no tree stands here as a single leaf.
    weights : ndarray of shape (n_trees,)
    offsets : ndarray of shape (n_outputs,)
        Binary classifiers have one output, for the second class.
    objective : Objective
    contract : Contract
    kind : {"boosted", "averaged", "voting"}
        Gradient boosting, forests and bagging, or AdaBoost.
    classes : ndarray or None
        A classifier's labels, in the order of its outputs.
    class_weight : ndarray, "balanced" or None
        The weight that each class had in training.
    monotone : ndarray or None
        For each encoded column, +1 or -1 if the score must rise or fall with it, else 0.
    interactions : list of frozenset or None
        If given, the encoded columns on any path of a tree lie within one of these sets.
    margin_replaces : ndarray or float
        The part of the offset that a per-row base margin takes the place of.
    n_features : int or None
        The number of encoded columns, if rows of numbers can be made up for the model.
    samples : dict
        For each type of container seen so far, the rows on which exports are checked.
    """

    adapter: Adapter
    trees: list[Tree]
    weights: Array
    offsets: Array
    objective: Objective
    contract: Contract
    kind: Literal["boosted", "averaged", "voting"]
    classes: Array | None = None
    class_weight: Array | str | None = None
    monotone: Array | None = None
    interactions: list[frozenset[int]] | None = None
    margin_replaces: Array | float = 0.0
    n_features: int | None = None
    samples: dict[type, checks.Sample] = field(default_factory=dict)

    @property
    def n_outputs(self) -> int:
        """The number of scores for each row."""
        return len(self.offsets)

    @property
    def offset(self) -> Any:
        """The constant in the score: a float, or an array if there are several outputs."""
        return float(self.offsets[0]) if self.n_outputs == 1 else self.offsets

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"samples": {}}  # users' rows stay out of pickles, and on the workers

    def __repr__(self) -> str:
        name, leaves = type(self.adapter.model).__name__, sum(t.n_leaves for t in self.trees)
        return f"<Ensemble of {name}: {len(self.trees):,} trees, {leaves:,} leaves>"

    def size(self, trees: Sequence[Tree], offsets: Array | None = None) -> tuple[int, int]:
        """Return how many trees and leaves the export of these trees has, padding included.

        Given `offsets`, the constant learners that AdaBoost needs for them are counted too.
        """
        offsets = np.zeros(self.n_outputs) if offsets is None else offsets
        extra = len(writable.padding(self, trees, offsets)[0])
        return len(trees) + extra, sum(tree.n_leaves for tree in trees) + extra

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

    def export_trees(self, trees: Sequence[Tree], weights: Array, offsets: Array) -> Any:
        """Return a native model of any trees that the contract allows, checked against them."""
        trees, weights, offsets = writable.prepare(self, trees, weights, offsets)
        model = self.adapter.write(trees, weights, offsets)
        checks.check_export(self, model, trees, weights, offsets)
        return model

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
