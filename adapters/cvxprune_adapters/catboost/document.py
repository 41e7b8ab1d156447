"""Trees to and from CatBoost's JSON format.

A symmetric tree is spelt out in full, level by level, so its leaves come last and in CatBoost's
order. Beside each tree stands the number of each node's split in `SplitTable`, or -1 at a leaf.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from cvxprune_adapters.catboost.splits import Json, SplitTable
from cvxprune_adapters.tree import Array, Tree, full_tree

EMPTY = 1e-12  # the cover of a leaf that no training row reached


def load(model: Any) -> Json:
    """Return a model's document, with each leaf value replaced by its place among them all."""
    import catboost

    with TemporaryDirectory() as folder:
        path = Path(folder, "model")
        model.save_model(str(path))
        numbered = catboost.CatBoost().load_model(str(path))  # `copy` gives a read-only model
        numbered.set_leaf_values(np.arange(len(model.get_leaf_values()), dtype=float))
        numbered.save_model(str(path), format="json")
        return json.loads(path.read_bytes())


def dump(document: Json, values: Array, bias: Array) -> Any:
    """Return the model of a document whose leaves hold places in `values`.

    The numbers bypass the text, as CatBoost's parser gets their last digit wrong.
    """
    import catboost

    with TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        path.write_text(json.dumps(document, ensure_ascii=False), encoding="utf-8")
        model = catboost.CatBoost().load_model(str(path), format="json")
    model.set_leaf_values(values[model.get_leaf_values().astype(int)])
    model.set_scale_and_bias(1.0, bias.tolist())
    return model


def read_symmetric(
    entry: Json, splits: SplitTable, table: Array, source: int
) -> tuple[Tree, Array, Array]:
    """Return a tree with these leaf values, its nodes' splits, and the node of each leaf."""
    # The last split sets the highest bit of a leaf's index, so it is the root.
    levels = np.array([split["split_index"] for split in entry["splits"] or []], dtype=int)[::-1]
    left, right, depths = full_tree(len(levels))
    numbers = np.append(levels, -1)[depths]
    leaves = np.flatnonzero(left < 0)
    weights = entry.get("leaf_weights") or np.ones(len(leaves))
    return _tree(left, right, numbers, splits, leaves, table, weights, source)


def read_nested(
    entry: Json, splits: SplitTable, table: Array, source: int
) -> tuple[Tree, Array, Array]:
    """Do as `read_symmetric` for any tree, given an entry whose values count the table's cells."""
    nodes, left = [entry], []
    for node in nodes:  # grows as it goes
        left.append(len(nodes) if "split" in node else -1)
        nodes += [node["left"], node["right"]] if "split" in node else []
    first = np.array(left)
    numbers = np.array([node["split"]["split_index"] if "split" in node else -1 for node in nodes])
    leaves = np.flatnonzero(first < 0)
    leaves = leaves[np.argsort([np.min(nodes[leaf]["value"]) for leaf in leaves])]
    weights = [nodes[leaf].get("weight", 1) for leaf in leaves]
    right = np.where(first < 0, -1, first + 1)
    return _tree(first, right, numbers, splits, leaves, table, weights, source)


def write_symmetric(tree: Tree, numbers: Array, entries: Mapping[int, Json]) -> Json:
    """Return the entry of a symmetric tree."""
    leaves, depth = tree.left < 0, tree.n_leaves.bit_length() - 1
    return {
        "leaf_values": tree.values[leaves].ravel().tolist(),
        "leaf_weights": _weights(tree)[leaves].tolist(),
        "splits": [entries[numbers[2**level - 1]] for level in reversed(range(depth))],
    }


def write_nested(tree: Tree, numbers: Array, entries: Mapping[int, Json]) -> Json:
    """Return the entry of any tree."""
    values = tree.values[:, 0] if tree.values.shape[1] == 1 else tree.values
    nodes = [
        {"value": value, "weight": weight}
        for value, weight in zip(values.tolist(), _weights(tree).tolist(), strict=True)
    ]
    for node in np.flatnonzero(tree.left >= 0)[::-1]:
        left, right = nodes[tree.left[node]], nodes[tree.right[node]]
        nodes[node] = {"left": left, "right": right, "split": entries[numbers[node]]}
    return nodes[0]


def _tree(
    left: Array,
    right: Array,
    numbers: Array,
    splits: SplitTable,
    leaves: Array,
    table: Array,
    weights: Any,
    source: int,
) -> tuple[Tree, Array, Array]:
    values, cover = np.zeros((len(left), table.shape[1])), np.zeros(len(left))
    values[leaves], cover[leaves] = table, np.maximum(weights, EMPTY)
    tests = splits.feature[numbers], splits.threshold[numbers], splits.missing_left[numbers]
    tree = Tree(left, right, *tests, values, cover, source=source)
    cover[:] = tree.totals(cover)
    return tree, numbers, leaves


def _weights(tree: Tree) -> Array:
    return np.where(tree.cover > EMPTY, tree.cover, 0.0)
