"""Convert between `Tree` and the node table inside scikit-learn's decision trees."""

from __future__ import annotations

from typing import Any

import numpy as np

from cvxprune_adapters.bitsets import to_bitset, to_codes
from cvxprune_adapters.scikit_learn.common import BITSET_WORDS
from cvxprune_adapters.tree import Array, Tree

LEAF, BITSET, HASH = -1, 1, 2  # `split_kind`, from scikit-learn 1.10 on
UNDEFINED = -2  # a leaf's feature and threshold
LEAST_COVER = 1e-100  # AdaBoost's row weights can underflow to zero

Seeds = dict[tuple[int, bytes], int]


def read_tree(
    native: Any, values: Array, features: Array | None, seeds: Seeds, **fields: Any
) -> Tree:
    """Parse a `tree_` whose columns are these features of the ensemble (None: all of them).

    ExtraTrees store a categorical split as the seed of a hash. `seeds` collects those, since a
    set of more than 256 codes can be written in no other way.
    """
    nodes = native.__getstate__()["nodes"]
    feature = np.maximum(nodes["feature"], 0)
    categories = {}
    if "split_kind" in nodes.dtype.names:
        kinds, bitsets = nodes["split_kind"], nodes["left_cat_bitset"]
        for node in np.flatnonzero((kinds >= BITSET) & (nodes["left_child"] >= 0)).tolist():
            if kinds[node] == BITSET:
                categories[node] = to_codes(bitsets[node])
            else:
                seed, count = bitsets[node, 0], native._n_categories[feature[node]]
                categories[node] = codes = _hashed_left(seed, count)
                if count > 256:
                    seeds[feature[node], codes.tobytes()] = seed
    return Tree(
        nodes["left_child"].copy(),
        nodes["right_child"].copy(),
        feature if features is None else features[feature],
        nodes["threshold"].copy(),
        nodes["missing_go_to_left"] > 0,
        np.ascontiguousarray(values),
        np.maximum(nodes["weighted_n_node_samples"], LEAST_COVER),
        categories,
        **fields,
    )


def write_tree(
    like: Any, tree: Tree, values: Array, scale: float, n_features: int, seeds: Seeds
) -> Any:
    """Return a `tree_` of the same make as `like`, with these values at all of its nodes.

    Impurity becomes the variance of the tree's output times `scale`, so that importances
    describe the tree as it is now.
    """
    old = like.__getstate__()["nodes"]
    inner, cover = tree.left >= 0, tree.node_cover()
    rows_per_cover = old["n_node_samples"][0] / old["weighted_n_node_samples"][0]
    below = tree.gains()
    for level in reversed(tree.levels):
        below[level] += below[tree.left[level]] + below[tree.right[level]]

    nodes = np.zeros(len(inner), dtype=old.dtype)
    nodes["left_child"], nodes["right_child"] = tree.left, tree.right
    nodes["feature"] = np.where(inner, tree.feature, UNDEFINED)
    nodes["threshold"] = np.where(inner, tree.threshold, UNDEFINED)
    nodes["missing_go_to_left"] = tree.missing_left & inner
    nodes["impurity"] = scale**2 * below / cover
    nodes["weighted_n_node_samples"] = cover
    nodes["n_node_samples"] = tree.counts(rows_per_cover)
    if "split_kind" in old.dtype.names:
        nodes["split_kind"][~inner] = LEAF
        for node, codes in tree.categories.items():
            seed = seeds.get((tree.feature[node], np.asarray(codes, np.intp).tobytes()))
            nodes["split_kind"][node] = BITSET if seed is None else HASH
            nodes["left_cat_bitset"][node] = (
                to_bitset(codes, BITSET_WORDS) if seed is None else seed
            )
    values = values.reshape(len(inner), *like.value.shape[1:])
    return _assemble(like, n_features, nodes, values, len(tree.levels))


def with_features(native: Any, feature: Array, n_features: int) -> Any:
    """Return a copy of a `tree_` that tests other columns."""
    nodes = native.__getstate__()["nodes"].copy()
    nodes["feature"] = feature
    return _assemble(native, n_features, nodes, native.value, native.max_depth)


def _assemble(like: Any, n_features: int, nodes: Array, values: Array, depth: int) -> Any:
    make, (old_width, n_classes, n_outputs, *n_categories), _ = like.__reduce__()
    if n_features != old_width:
        n_categories = [np.full(n_features, -1, dtype=np.intp) for _ in n_categories]
    native = make(n_features, n_classes, n_outputs, *n_categories)
    values = np.ascontiguousarray(values, dtype=float)
    native.__setstate__(
        {"max_depth": depth, "node_count": len(nodes), "nodes": nodes, "values": values}
    )
    return native


def _hashed_left(seed: np.uint32, n_categories: int) -> Array:
    """Return the codes that scikit-learn's 32-bit hash sends left."""
    mixed = np.arange(n_categories, dtype=np.uint32) ^ seed
    for shift, factor in [(16, 0x7FEB352D), (15, 0x846CA68B)]:
        mixed = (mixed ^ (mixed >> shift)) * np.uint32(factor)
    return np.flatnonzero((mixed ^ (mixed >> 16)) & 1)
