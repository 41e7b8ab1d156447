"""Trees to and from XGBoost's JSON format.

XGBoost sends a value left if it is below the split, and a listed category right. So on reading,
a split moves down to the next float32 and a categorical node's children change places.
"""

from __future__ import annotations

import copy
import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError

from cvxprune_adapters.tree import Array, Tree
from cvxprune_adapters.writable import extent

Json = dict[str, Any]

NO_PARENT = 2**31 - 1
DROPOUT = ("rate_drop", "one_drop", "skip_drop", "sample_type", "normalize_type")


def load(booster: Any) -> Json:
    """Return a Booster's document without names and attributes, which XGBoost escapes badly."""
    import xgboost

    try:
        raw = booster.save_raw("json")
    except xgboost.core.XGBoostError as error:
        raise NotFittedError("This XGBoost model is not fitted.") from error
    return json.loads(b'{"learner":{"attributes":{}' + raw[raw.index(b',"gradient_booster":{') :])


def dump(document: Json, trees: Sequence[Tree]) -> bytearray:
    """Return a document that has no trees with these put in, one for each output to a round."""
    document = copy.deepcopy(document)
    n_features = int(document["learner"]["learner_model_param"]["num_feature"])
    outputs = [tree.output for tree in trees]
    document["learner"]["gradient_booster"]["model"] |= {
        "trees": [write_tree(tree, number, n_features) for number, tree in enumerate(trees)],
        "tree_info": outputs,
        "iteration_indptr": list(range(0, len(trees) + 1, len(set(outputs)))),
        "gbtree_model_param": _counts(trees),
    }
    return bytearray(json.dumps(document, separators=(",", ":")), "ascii")


def dump_config(config: Json, trees: Sequence[Tree]) -> str:
    """Return a Booster's configuration, with sizes that describe what `dump` makes of the trees."""
    config = copy.deepcopy(config)
    booster, (depth, leaves) = config["learner"]["gradient_booster"], extent(trees)
    booster["gbtree_model_param"] = _counts(trees)
    limits = booster["tree_train_param"]
    limits |= {"max_depth": str(depth), "max_leaves": str(int(limits["max_leaves"]) and leaves)}
    return json.dumps(config)


def remove_dropout(learner: Json, config: Json) -> list[float] | None:
    """Make a model and its configuration plain gbtree, and return DART's weights if it had any."""
    outer = learner["gradient_booster"]
    for part in (learner, config):  # older releases wrap the gbtree in a booster named dart
        part["gradient_booster"] = part["gradient_booster"].get("gbtree", part["gradient_booster"])
    config["learner_train_param"]["booster"] = "gbtree"
    config["gradient_booster"].get("dart_train_param", {}).update(rate_drop="0", one_drop="0")
    return learner["gradient_booster"]["model"].pop("weight_drop", outer.get("weight_drop"))


def read_labels(forest: Json) -> dict[int, list[Any]]:
    """Return each categorical column's labels in the order of their codes, text as bytes."""
    labels: dict[int, list[Any]] = {}
    for position, column in enumerate(forest.get("cats", {}).get("enc", [])):
        if column.get("offsets"):
            text = np.array(column["values"]).astype(np.uint8).tobytes()
            labels[position] = [text[start:end] for start, end in pairwise(column["offsets"])]
        elif column["values"]:
            labels[position] = column["values"]
    return labels


def cut_by_characters(labels: Iterable[Any]) -> list[bytes]:
    """Return text labels as XGBoost 3.2 stores them: it counts characters but cuts bytes."""
    words = list(map(str, labels))
    text = "".join(words).encode()
    return [text[start:end] for start, end in pairwise(accumulate(map(len, words), initial=0))]


def read_tree(entry: Json, output: int, source: int) -> tuple[Tree, Array | None]:
    """Return a tree, and the node that each of XGBoost's stands for if their numbers differ."""
    left, right = np.array(entry["left_children"]), np.array(entry["right_children"])
    conditions = np.array(entry["split_conditions"], dtype=np.float32)
    missing_left = np.array(entry["default_left"], dtype=bool)
    leaf = left < 0
    width = max(int(entry["tree_param"]["size_leaf_vector"]), 1)
    values = np.zeros((len(left), width))
    if width == 1:
        values[leaf, 0] = conditions[leaf]
    elif "leaf_weights" in entry:
        values[leaf] = np.float32(entry["leaf_weights"]).reshape(-1, width)[right[leaf]]
    else:
        values[leaf] = np.float32(entry["base_weights"]).reshape(-1, width)[leaf]
    right[leaf] = -1

    codes = np.array(entry["categories"], dtype=int)
    spans = (entry[f"categories_{key}"] for key in ("nodes", "segments", "sizes"))
    categories = {
        node: codes[start : start + size]
        for node, start, size in zip(*spans, strict=True)
        if not leaf[node]
    }
    _mirror(list(categories), left, right, missing_left)
    # Some releases store no cover for trees with vector leaves.
    cover = np.array(entry.get("sum_hessian", leaf), dtype=float)
    tree = Tree(
        left,
        right,
        np.where(leaf, -1, entry["split_indices"]),
        np.nextafter(conditions, np.float32(-np.inf)).astype(float),
        missing_left,
        values,
        np.maximum(cover, 1e-12),
        categories,
        output,
        source,
    )
    in_order = np.all(leaf | (left > np.arange(len(left))))
    if in_order and 2 * np.count_nonzero(~leaf) + 1 == len(left):
        return tree, None
    return _breadth_first(tree)  # deleted nodes have left dead or reused slots


def write_tree(tree: Tree, number: int, n_features: int) -> Json:
    """Return the entry of a tree whose values are final."""
    left, right, missing_left = tree.left.copy(), tree.right.copy(), tree.missing_left.copy()
    _mirror(list(tree.categories), left, right, missing_left)
    # XGBoost takes a right child to be the node after the left one.
    tree, _ = _breadth_first(replace(tree, left=left, right=right, missing_left=missing_left))
    n_nodes, width = tree.values.shape
    leaf, inner = tree.left < 0, np.flatnonzero(tree.left >= 0)
    parents = np.full(n_nodes, NO_PARENT if width == 1 else -1)
    parents[tree.left[inner]] = parents[tree.right[inner]] = inner
    below = tree.threshold.astype(np.float32)
    above = np.where(below > tree.threshold, below, np.nextafter(below, np.float32(np.inf)))
    nodes = sorted(tree.categories)
    above[nodes] = 0
    codes = [np.sort(tree.categories[node]).astype(int).tolist() for node in nodes]
    sizes = np.array([len(listed) for listed in codes], dtype=int)
    split_type = np.zeros(n_nodes, dtype=int)
    split_type[nodes] = 1
    arrays = {
        "left_children": tree.left,
        "right_children": tree.right,
        "parents": parents,
        "split_indices": np.where(leaf, 0, tree.feature),
        "split_conditions": np.where(leaf, tree.values[:, 0], above),
        "split_type": split_type,
        "default_left": (tree.missing_left & ~leaf).astype(int),
        "base_weights": tree.node_means().ravel(),
        "loss_changes": tree.gains(),
        "sum_hessian": tree.node_cover(),
        "categories_segments": np.cumsum(sizes) - sizes,
        "categories_sizes": sizes,
    }
    if width > 1:
        arrays["leaf_weights"] = tree.values[leaf].ravel()
        arrays["right_children"] = np.where(leaf, np.cumsum(leaf) - 1, tree.right)
    shape = {"num_deleted": 0, "num_feature": n_features, "num_nodes": n_nodes}
    return {
        **{key: array.tolist() for key, array in arrays.items()},
        "id": number,
        "categories": [code for listed in codes for code in listed],
        "categories_nodes": nodes,
        "tree_param": {key: str(n) for key, n in (shape | {"size_leaf_vector": width}).items()},
    }


def _counts(trees: Sequence[Tree]) -> Json:
    return {"num_trees": str(len(trees)), "num_parallel_tree": "1"}


def _mirror(nodes: list[int], left: Array, right: Array, missing_left: Array) -> None:
    """Exchange the children of these nodes in place."""
    if nodes:
        left[nodes], right[nodes] = right[nodes], left[nodes]
        missing_left[nodes] = ~missing_left[nodes]


def _breadth_first(tree: Tree) -> tuple[Tree, Array]:
    """Return the nodes that the root reaches, siblings side by side, and their new numbers."""
    inner = np.concatenate([np.zeros(0, dtype=int), *tree.levels])
    order = np.append(0, np.column_stack([tree.left[inner], tree.right[inner]]))
    number = np.full(len(tree.left) + 1, -1)  # the last entry keeps a leaf's -1
    number[order] = np.arange(len(order))
    ordered = replace(
        tree,
        left=number[tree.left[order]],
        right=number[tree.right[order]],
        feature=tree.feature[order],
        threshold=tree.threshold[order],
        missing_left=tree.missing_left[order],
        values=tree.values[order],
        cover=tree.cover[order],
        categories={int(number[n]): c for n, c in tree.categories.items() if number[n] >= 0},
    )
    return ordered, number
