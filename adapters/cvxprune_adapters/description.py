"""A trained ensemble, described without reference to its library."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from cvxprune_adapters.head import Head
from cvxprune_adapters.native import NativeModel
from cvxprune_adapters.tree import Array, Tree


@dataclass(frozen=True)
class Contract:
    """What a model's class can hold on export.

    Attributes
    ----------
    intercept : bool
        The offset can be changed at no cost in size.
    free_leaves : bool
        Leaves can take new values. False for learners that are no trees.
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
    symmetric : bool
        Although splits are not free, any `Tree.symmetric` of the ensemble's own splits can be
        written, and `Tree.apply` routes encoded rows as the library does.
    """

    intercept: bool = True
    free_leaves: bool = True
    free_splits: bool = True
    free_sets: bool = True
    simplex: bool = False
    rescaled: bool = False
    padded: bool = False
    mixable_rows: bool = True
    symmetric: bool = False


@dataclass(frozen=True)
class Objective:
    """The loss that a model was trained on, which gives its raw score a meaning.

    Attributes
    ----------
    name : str
        "squared"; "brier" (scores are probabilities); "logistic" (log-odds, one column for each
        class if one-against-all); "softmax"; "exponential" (half log-odds, or SAMME votes);
        "poisson", "gamma", "tweedie" (logarithms of means); "absolute", "huber", "quantile";
        "ranking" (an order within each query); "cox" (logarithms of hazard ratios); "aft"
        (logarithms of survival times); or "unknown" for custom objectives.
    parameter : float, tuple of float or None
        Tweedie's power, Huber's width or the quantile; of several quantiles, one for each output.
    scale : float
        The loss reads the raw score times this.
    root_target : bool
        The model was fitted to the signed square root of the target.
    multilabel : bool
        Each output is the log-odds of a label of its own, which the model gives or withholds.
    exponentiates : bool
        A survival model predicts the exponential of its score.
    """

    name: str
    parameter: float | tuple[float, ...] | None = None
    scale: float = 1.0
    root_target: bool = False
    multilabel: bool = False
    exponentiates: bool = False

    @property
    def ranks(self) -> bool:
        """Whether the score only orders the rows within each query."""
        return self.name == "ranking"


@dataclass(frozen=True, eq=False)
class Derived:
    """Features that a model works out from several columns, or several from one.

    Attributes
    ----------
    values : callable
        Turns encoded rows into the (n_rows, n_features) numbers that the trees test.
    reads : ndarray of bool, of shape (n_features, n_columns)
        The encoded columns behind each feature.
    table, table_bytes : ndarray of int, of shape (n_features,)
        The number and rough size of the table that a model must store to test a feature.
    """

    values: Callable[[Array], Array]
    reads: Array
    table: Array
    table_bytes: Array


@dataclass(eq=False, repr=False)
class Description:
    """A model's learners and their weights, what its score means, and what its class can hold.

    Attributes
    ----------
    adapter : NativeModel
        The way back to the native library.
    trees : list of Tree
        The learners. One that is no tree stands here as a single leaf.
    weights : ndarray of shape (n_trees,)
    offsets : ndarray of shape (n_outputs,)
        Binary classifiers have one output, for the second class.
    objective : Objective
    contract : Contract
    kind : {"boosted", "averaged", "voting", "composite"}
        Gradient boosting; forests and bagging; AdaBoost, or any wrapper that only decides; and the
        other wrappers that have a `head`.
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
    derived : Derived or None
        If given, the trees and the constraints count these features, not the encoded columns.
    threshold : float or None
        From this probability on, a binary classifier decides for its second class.
    label_sets : list of ndarray or None
        The classes of each label of a multilabel model, unless all are 0 and 1. A label of more
        than two classes has an output for each.
    members : list of Ensemble
        The models that are pruned inside a wrapper. `trees` then only lists theirs, in order.
    head : Head or None
        What makes the wrapper's score of theirs.
    """

    adapter: NativeModel
    trees: list[Tree]
    weights: Array
    offsets: Array
    objective: Objective
    contract: Contract
    kind: Literal["boosted", "averaged", "voting", "composite"]
    classes: Array | None = None
    class_weight: Array | str | None = None
    monotone: Array | None = None
    interactions: list[frozenset[int]] | None = None
    margin_replaces: Array | float = 0.0
    n_features: int | None = None
    derived: Derived | None = None
    threshold: float | None = None
    label_sets: list[Array] | None = None
    members: list[Any] = field(default_factory=list)
    head: Head | None = None

    @property
    def n_outputs(self) -> int:
        """The number of scores for each row."""
        return len(self.offsets)

    @property
    def leaf_width(self) -> int:
        """The number of outputs that one tree feeds."""
        return self.trees[0].values.shape[1] if self.trees else 1

    @property
    def is_monotone(self) -> bool:
        """Whether any feature has a monotone constraint."""
        return self.monotone is not None and bool(self.monotone.any())

    @property
    def offset(self) -> Any:
        """The constant in the score: a float, or an array if there are several outputs."""
        return float(self.offsets[0]) if self.n_outputs == 1 else self.offsets

    def tested(self, encoded: Array) -> Array:
        """Return the numbers that the trees test in these rows."""
        return encoded if self.derived is None else self.derived.values(encoded)

    def inputs(self, features: Array) -> tuple[Array, ...]:
        """Return pairs of a position among these features, and an encoded column that it reads."""
        if self.derived is None:
            return np.arange(len(features)), features
        return np.nonzero(self.derived.reads[features])


def class_weights(setting: Any, labels: Array) -> Array | str | None:
    """Translate a `class_weight` parameter whose keys are these labels."""
    if isinstance(setting, Mapping):
        return np.array([setting.get(label, 1.0) for label in labels], dtype=float)
    return None if setting is None else "balanced"
