"""The one list of splits that all the trees of a CatBoost model refer to by number."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from cvxprune_adapters.description import Derived
from cvxprune_adapters.tree import Array

Json = dict[str, Any]

CELL_BYTES = 16  # in a model's file, for each hash or count of a statistic's table


class SplitTable:
    """A model's borders, one-hot values and borders of target statistics, in CatBoost's order.

    Without categorical columns, a split compares a column with a border. With them, each numeric
    column, one-hot value and statistic is a feature of its own. Its value is a bin, the number of
    its borders that a row lies above, and so its thresholds are 0, 1, 2, ...

    Attributes
    ----------
    feature, threshold, missing_left : ndarray
        As in a `Tree`, for each split, followed by an entry for a leaf's number -1.
    owners : list of dict
        For each feature of bins, the entry of its column or statistic.
    """

    def __init__(self, features: Json, tables: Json) -> None:
        self.features, self.tables = features, tables
        self.owners: list[Json] = []
        rows, rank = [], 0
        for owner, key, value in _walk(features):
            missing_left = owner.get("nan_value_treatment") != "AsTrue"
            if not features.get("categorical_features"):
                rows.append((owner["flat_feature_index"], value, missing_left))
                continue
            rank = rank + 1 if rows and owner is self.owners[-1] and key == "borders" else 0
            self.owners += [] if rank else [owner]
            rows.append((len(self.owners) - 1, rank, missing_left))
        fields = map(np.array, zip(*rows, (-1, 0.0, False), strict=True))
        self.feature, self.threshold, self.missing_left = fields

    @cached_property
    def _numbers(self) -> dict[tuple[int, float], int]:
        pairs = zip(self.feature.tolist(), self.threshold.tolist(), strict=True)
        return {pair: number for number, pair in enumerate(pairs)}

    def find(self, feature: Array, threshold: Array) -> Array:
        """Return the numbers of these splits."""
        pairs = zip(feature.tolist(), threshold.tolist(), strict=True)
        try:
            return np.array([self._numbers[pair] for pair in pairs], dtype=int)
        except KeyError as error:
            raise ValueError(f"The model has no (feature, border) pair {error}.") from None

    def derived(self, values: Callable[[Array], Array], n_columns: int) -> Derived:
        """Describe the features of bins, given the function that finds them."""
        reads = np.zeros((len(self.owners), n_columns), dtype=bool)
        for read, owner in zip(reads, self.owners, strict=True):
            read[list(_columns(self.features, owner))] = True
        names = [owner.get("identifier", "") for owner in self.owners]
        cells = [len(self.tables[name]["hash_map"]) if name else 0 for name in names]
        table = np.unique(names, return_inverse=True)[1]
        return Derived(values, reads, table, CELL_BYTES * np.array(cells))

    def subset(self, used: Array) -> tuple[Json, dict[int, Json]]:
        """Return a document's parts without what is unused, and each used split's new entry."""
        features = copy.deepcopy(self.features)
        splits = list(_walk(features))
        wanted = set(used.tolist())
        for number in wanted:
            splits[number][0]["used"] = True
        ctrs = features["ctrs"] = [ctr for ctr in features.get("ctrs", []) if "used" in ctr]
        # A statistic of several features has splits of its own among them.
        inside = [element for ctr in ctrs for element in ctr["elements"]]
        needed = {("borders", e.get("float_feature_index"), e.get("border")) for e in inside}
        needed |= {("values", e.get("cat_feature_index"), e.get("value")) for e in inside}
        for owner, key, _ in splits:
            owner.pop("used", None)
            owner[key] = []
        entries: dict[int, Json] = {}
        for number, (owner, key, value) in enumerate(splits):
            in_statistic = (
                "elements" not in owner and (key, owner["feature_index"], value) in needed
            )
            if number in wanted or in_statistic:
                owner[key].append(value)
                entries[number] = {"split_index": len(entries), **_describe(owner, key, value)}
        tables = {ctr["identifier"]: self.tables[ctr["identifier"]] for ctr in ctrs}
        return {"features_info": features} | ({"ctr_data": tables} if ctrs else {}), entries


def _walk(features: Json) -> Iterator[tuple[Json, str, Any]]:
    """Yield each split's feature or statistic, the key of its list there, and its value."""
    groups = {"float_features": "borders", "categorical_features": "values", "ctrs": "borders"}
    for group, key in groups.items():
        for owner in features.get(group, []):
            for value in owner.get(key) or []:
                yield owner, key, value


def _columns(features: Json, owner: Json) -> set[int]:
    """Return the model's columns behind a column's entry, or a statistic's."""
    if "elements" not in owner:
        return {owner["flat_feature_index"]}
    parts = (
        features["categorical_features"][element["cat_feature_index"]]
        if "cat_feature_index" in element
        else features["float_features"][element["float_feature_index"]]
        for element in owner["elements"]
    )
    return {part["flat_feature_index"] for part in parts}


def _describe(owner: Json, key: str, value: Any) -> Json:
    if "elements" in owner:
        target = owner["target_border_idx"]
        return {"split_type": "OnlineCtr", "ctr_target_border_idx": target, "border": value}
    index = owner["feature_index"]
    if key == "values":
        return {"split_type": "OneHotFeature", "cat_feature_index": index, "value": value}
    return {"split_type": "FloatFeature", "float_feature_index": index, "border": value}
