"""Trees to and from LightGBM's text format.

A tree's inner nodes keep LightGBM's numbers, and its leaves follow them in LightGBM's order.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cvxprune_adapters.bitsets import to_bitset, to_codes
from cvxprune_adapters.errors import UnsupportedModelError
from cvxprune_adapters.tree import Array, Tree

Fields = dict[str, str]

# The bits of a node's `decision_type`.
CATEGORICAL, DEFAULT_LEFT, ZERO_IS_MISSING, NAN_IS_MISSING = 1, 2, 4, 8
LINEAR_FIELDS = ("leaf_const", "num_features", "leaf_features", "leaf_coeff")
# Parameters in old files that LightGBM complains of whenever it loads one.
RETIRED = (
    *("max_conflict_rate", "sparse_threshold", "enable_load_from_binary_file"),
    *("max_position", "lambdamart_norm"),
)


@dataclass(frozen=True)
class Envelope:
    """The text that stands before and after the trees of a model."""

    header: str
    trailer: str

    @classmethod
    def open(cls, text: str) -> tuple[Envelope, list[Fields]]:
        """Split a model into its envelope and the fields of each tree."""
        body, trailer = text.split("\nend of trees\n", 1)
        header, *blocks = body.split("\nTree=")
        # Stale tree sizes would abort the process on loading, and the line is optional.
        header = re.sub(r"\ntree_sizes=.*", "", header)
        trailer = re.sub(rf"\n\[({'|'.join(RETIRED)}): .*", "", trailer)
        return cls(header, trailer), [_fields(block) for block in blocks]

    @property
    def fields(self) -> Fields:
        """The entries of the header."""
        return _fields(self.header)

    @property
    def parameters(self) -> Fields:
        """The training parameters, under their main names."""
        return dict(re.findall(r"^\[(\w+): (.*)\]$", self.trailer, flags=re.MULTILINE))

    def restated(self, **parameters: int) -> Envelope:
        """Return the envelope with new values for those of these parameters that it lists."""
        trailer = self.trailer
        for key, value in parameters.items():
            trailer = re.sub(rf"^\[{key}: .*\]$", f"[{key}: {value}]", trailer, flags=re.MULTILINE)
        return Envelope(self.header, trailer)

    def close(self, blocks: Sequence[Fields]) -> str:
        """Return the text of a model with these trees."""
        trees = (
            f"Tree={number}\n" + "".join(f"{key}={value}\n" for key, value in block.items())
            for number, block in enumerate(blocks)
        )
        return "\n".join([self.header, *trees, "end of trees", self.trailer])


def read_trees(blocks: Sequence[Fields], n_outputs: int) -> list[Tree]:
    """Return the trees, parsing each field of all of them at once."""
    n_leaves = np.array([int(block["num_leaves"]) for block in blocks])
    ends = np.cumsum(2 * n_leaves - 1)
    starts = ends - (2 * n_leaves - 1)
    n_inner = np.repeat(n_leaves - 1, ends - starts)
    inner = np.arange(ends[-1]) - np.repeat(starts, ends - starts) < n_inner

    def spread(key: str, where: Array, fill: float) -> Array:
        nodes = np.full(len(where), fill)
        nodes[where] = numbers(blocks, key, nodes.dtype)
        return nodes

    def children(key: str) -> Array:
        child = spread(key, inner, 0)
        return np.where(inner, np.where(child < 0, n_inner + ~child, child), -1)

    left, right = children("left_child"), children("right_child")
    feature, threshold = spread("split_feature", inner, -1), spread("threshold", inner, 0.0)
    decision = spread("decision_type", inner, 0)
    categorical = decision & CATEGORICAL > 0
    # A node that knows of no missing values reads NaN as zero.
    missing_left = np.where(decision >= ZERO_IS_MISSING, decision & DEFAULT_LEFT, threshold >= 0)
    missing_left = (missing_left > 0) & inner & ~categorical
    values = spread("leaf_value", ~inner, 0.0)[:, None]
    cover = spread("internal_count", inner, 1.0)
    cover[~inner & (n_inner > 0)] = numbers([b for b in blocks if b["left_child"]], "leaf_count")
    arrays = (left, right, feature, threshold, missing_left, values, np.maximum(cover, 1))

    trees = []
    for number, (block, nodes) in enumerate(zip(blocks, map(slice, starts, ends), strict=True)):
        categories = _read_categories(block, categorical[nodes], threshold[nodes])
        parts: list[Any] = [*(a[nodes] for a in arrays), categories, number % n_outputs, number]
        trees.append(Tree(*parts))
    return trees


def feature_kinds(blocks: Sequence[Fields], n_features: int) -> tuple[Array, Array]:
    """Return which features are split as categories, and in which of them zero is missing."""
    feature, decision = numbers(blocks, "split_feature", int), numbers(blocks, "decision_type", int)
    kind = np.where(decision & CATEGORICAL, CATEGORICAL, decision & ~DEFAULT_LEFT)
    categorical, zero, nan = (
        np.bincount(feature[kind == wanted], minlength=n_features) > 0
        for wanted in (CATEGORICAL, ZERO_IS_MISSING, NAN_IS_MISSING)
    )
    if (zero & nan).any():
        raise UnsupportedModelError(
            "Some of this model's trees were trained with zero_as_missing and some without. "
            "Train it with one setting throughout."
        )
    return categorical, zero


def write_tree(tree: Tree, zero_is_missing: Array) -> Fields:
    """Return the fields of a tree whose values are final."""
    inner, leaves = np.flatnonzero(tree.left >= 0), np.flatnonzero(tree.left < 0)
    number = np.empty(len(tree.left), dtype=int)
    number[inner], number[leaves] = np.arange(len(inner)), ~np.arange(len(leaves))
    decision = np.where(zero_is_missing[tree.feature[inner]], ZERO_IS_MISSING, NAN_IS_MISSING)
    decision += DEFAULT_LEFT * tree.missing_left[inner]
    threshold = tree.threshold[inner].astype(float)
    categorical = number[list(tree.categories)]
    decision[categorical] = CATEGORICAL | NAN_IS_MISSING
    threshold[categorical] = np.arange(len(categorical))
    count, means, gains = tree.counts(), tree.node_means()[:, 0], tree.gains()
    arrays = {
        "split_feature": tree.feature[inner],
        # Importances skip a split that gains nothing.
        "split_gain": np.maximum(gains[inner], np.finfo(np.float32).tiny),
        "threshold": threshold,
        "decision_type": decision,
        "left_child": number[tree.left[inner]],
        "right_child": number[tree.right[inner]],
        "leaf_value": tree.values[leaves, 0],
        "leaf_weight": count[leaves],
        "leaf_count": count[leaves],
        "internal_value": means[inner],
        "internal_weight": count[inner],
        "internal_count": count[inner],
        **_write_categories(tree.categories),
    }
    return {
        "num_leaves": str(len(leaves)),
        "num_cat": str(len(categorical)),
        **{key: _join(array) for key, array in arrays.items()},
        "is_linear": "0",
        "shrinkage": "1",
    }


def write_linear_leaves(source: Fields, weight: float, shift: float) -> Fields:
    """Return the fields that make a tree's leaves `shift + weight *` the source's linear ones."""
    return source | {
        "is_linear": "1",
        "leaf_const": _join(shift + weight * numbers([source], "leaf_const")),
        "leaf_coeff": _join(weight * numbers([source], "leaf_coeff")),
    }


def numbers(blocks: Sequence[Fields], key: str, dtype: Any = float) -> Array:
    """Return one field of the trees as a single array."""
    text = " ".join(block.get(key, "") for block in blocks).strip()
    return np.fromstring(text, dtype=dtype, sep=" ")


def _read_categories(block: Fields, categorical: Array, position: Array) -> dict[int, Array]:
    if block["num_cat"] == "0":
        return {}
    words, bounds = numbers([block], "cat_threshold", int), numbers([block], "cat_boundaries", int)
    sets = np.split(words, bounds[1:-1])
    nodes = np.flatnonzero(categorical).tolist()
    return {node: to_codes(sets[int(position[node])]) for node in nodes}


def _write_categories(categories: Mapping[int, Array]) -> dict[str, Array]:
    if not categories:
        return {}
    sets = [to_bitset(codes) for codes in categories.values()]
    return {"cat_boundaries": np.cumsum([0, *map(len, sets)]), "cat_threshold": np.hstack(sets)}


def _fields(text: str) -> Fields:
    return {key: value for key, _, value in (line.partition("=") for line in text.split("\n"))}


def _join(array: Array) -> str:
    return " ".join(map(repr, array.tolist()))
