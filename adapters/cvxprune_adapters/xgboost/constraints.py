"""An XGBoost model's constraints: those that it states, and those that its trees keep."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from cvxprune_adapters.tree import Tree
from cvxprune_adapters.xgboost.document import Json

LUCKY_SPLITS = 10  # more splits than this seldom agree on a direction by accident


def stated_signs(parameters: Json, names: list[str]) -> list[int]:
    """Return each feature's monotone constraint, or nothing if none is stated."""
    signs = parameters["monotone_constraints"]
    if isinstance(signs, dict):
        return [signs.get(name, 0) for name in names]
    return list(map(int, re.findall(r"-?\d+", signs) if isinstance(signs, str) else signs))


def stated_groups(parameters: Json, names: list[str]) -> list[list[int]]:
    """Return the groups of features that may share a path, or nothing if none is stated."""
    if not (groups := parameters["interaction_constraints"]):
        return []
    groups = [
        [names.index(feature) if feature in names else int(feature) for feature in group]
        for group in (json.loads(groups) if isinstance(groups, str) else groups)
    ]
    # A feature that is in no group may still be split on, alone.
    alone = set(range(len(names))).difference(*groups)
    return groups + [[feature] for feature in sorted(alone)]


def kept_signs(trees: Sequence[Tree], n_features: int) -> list[int]:
    """Return +1 or -1 for each feature at all of whose splits one side lies above the other.

    A constraint makes XGBoost order the leaves so. Luck does too, for a feature with few splits.
    """
    may_rise, may_fall = np.ones((2, n_features), dtype=bool)
    for tree in trees:
        low, high = tree.values.copy(), tree.values.copy()
        for nodes in reversed(tree.levels):
            left, right, feature = tree.left[nodes], tree.right[nodes], tree.feature[nodes]
            may_rise[feature[(high[left] > low[right]).any(axis=1)]] = False
            may_fall[feature[(low[left] < high[right]).any(axis=1)]] = False
            low[nodes] = np.minimum(low[left], low[right])
            high[nodes] = np.maximum(high[left], high[right])
        unordered = tree.feature[list(tree.categories)]
        may_rise[unordered] = may_fall[unordered] = False
    return (may_rise.astype(int) - may_fall).tolist()


def kept_groups(trees: Sequence[Tree]) -> list[list[int]]:
    """Return groups that hold every path of the trees, but no pair that never shares a path.

    Each is as large as it can be. There are none if every pair of the used features has met.
    """
    paths = sorted({path for tree in trees for path in _paths(tree)}, key=int.bit_count)
    met: dict[int, int] = {}  # sets of features are the bits of integers
    uses: Counter[int] = Counter()
    for path in paths:
        for feature in _members(path):
            met[feature] = met.get(feature, 0) | path
            uses[feature] += 1
    by_use = [feature for feature, _ in uses.most_common()]
    groups: list[int] = []
    holders = dict.fromkeys(met, 0)  # the groups that each feature is in, also as bits
    for path in reversed(paths):
        group, common, fitting = path, -1, -1
        for feature in _members(path):
            common, fitting = common & holders[feature], fitting & met[feature]
        if common:
            continue
        for feature in by_use:
            if fitting >> feature & 1:
                group, fitting = group | 1 << feature, fitting & met[feature]
                holders[feature] |= 1 << len(groups)
        groups.append(group)
    return [_members(group) for group in groups] if len(groups) > 1 else []


def deliberate(
    signs: list[int], groups: list[list[int]], trees: Sequence[Tree]
) -> tuple[list[int], list[list[int]]]:
    """Return the signs of features that are split often, and the groups if they do not overlap."""
    splits = Counter(f for tree in trees for f in tree.feature[tree.left >= 0].tolist())
    apart = sum(map(len, groups)) == len(set().union(*groups))
    return [s * (splits[f] > LUCKY_SPLITS) for f, s in enumerate(signs)], groups if apart else []


def as_parameters(signs: list[int], groups: list[list[int]]) -> dict[str, str]:
    """Return constraints as a Booster's configuration spells them."""
    return {
        "monotone_constraints": f"({','.join(map(str, signs if any(signs) else []))})",
        "interaction_constraints": json.dumps(groups) if groups else "",
    }


def _paths(tree: Tree) -> set[int]:
    """Return the features on each path from the root to a leaf."""
    above, paths = [0] * len(tree.left), set()
    nodes = zip(tree.left.tolist(), tree.right.tolist(), tree.feature.tolist(), strict=True)
    for node, (left, right, feature) in enumerate(nodes):
        if left < 0:
            paths.add(above[node])
        else:
            above[left] = above[right] = above[node] | 1 << feature
    return paths


def _members(bits: int) -> list[int]:
    members = []
    while bits:
        members.append(bits.bit_length() - 1)
        bits ^= 1 << members[-1]
    return members
