"""Propose the segments in which the loss rises most. Other rows must confirm them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.tree import DecisionTreeRegressor

from cvxprune.comparison.rules import Condition, Rule, column_of, numbers
from cvxprune_adapters.tree import Array

# These three keep the report short enough to read; the rate of false alarms does not rest on them.
_MOST_RULES, _MOST_CONDITIONS, _MOST_LEVELS = 3, 3, 50
FEWEST_ROWS = 30  # with fewer, Student's bound is over 4% wider than the normal one
_NUMERIC = ("integer", "floating", "mixed-integer-float", "decimal")

Path = tuple[Condition, ...]


def propose(
    table: Any, rise: Array, weight: Array, evidence: Callable[[Array], float]
) -> list[Rule]:
    """Return a few rules, for mostly different rows, with the strongest evidence of harm.

    The candidates are the nodes of a shallow tree that predicts each row's rise in loss.

    Parameters
    ----------
    table : pandas.DataFrame or sparse matrix
        From `as_columns`.
    rise, weight : ndarray of shape (n_rows,)
    evidence : callable
        Takes a mask of rows, and is positive if they look harmed.
    """
    holds = cache(lambda condition: condition.holds(table))

    def mask(path: Path) -> Array:
        return np.all([holds(condition) for condition in path], axis=0)

    @cache
    def strength(path: Path) -> float:
        return evidence(mask(path))

    def shortened(path: Path) -> Path:
        """Drop the conditions that the tree needed only to reach other nodes."""
        options = [path[:i] + path[i + 1 :] for i in range(len(path)) if len(path) > 1]
        best = max([*options, path], key=strength)
        return path if best == path else shortened(best)

    paths = [shortened(path) for path in _nodes(table, rise, weight)]
    chosen: list[Path] = []
    for path in sorted(paths, key=strength, reverse=True):
        if strength(path) > 0 and not any(_overlap(mask(path), mask(p)) for p in chosen):
            chosen.append(path)
    return [Rule(path) for path in chosen[:_MOST_RULES]]


def _overlap(first: Array, second: Array) -> bool:
    return 2 * (first & second).sum() > min(first.sum(), second.sum())


def _nodes(table: Any, rise: Array, weight: Array) -> Iterator[Path]:
    """Yield the conditions that lead to each node of the tree but its root."""
    matrix, meanings = _features(table)
    if not (meanings and rise.any()):
        return
    model = DecisionTreeRegressor(
        max_depth=_MOST_CONDITIONS, min_samples_leaf=FEWEST_ROWS, random_state=0
    )
    model.fit(matrix, np.sign(weight) * rise / np.abs(rise).max(), np.abs(weight))
    tree, reached = model.tree_, model.decision_path(matrix).toarray().T > 0
    paths: dict[int, Path] = {0: ()}
    for node in np.flatnonzero(tree.children_left >= 0).tolist():
        children = [tree.children_left[node], tree.children_right[node]]
        meaning = meanings[tree.feature[node]]
        sides = [meaning._replace(test="is not"), meaning]
        if meaning.test == ">":
            values = numbers(column_of(table, meaning.column))
            sides = _cut(meaning.column, *(values[reached[child]] for child in children))
        for child, side in zip(children, sides, strict=True):
            paths[child] = (*paths[node], side)
            yield paths[child]


def _features(table: Any) -> tuple[Any, list[Condition]]:
    """Return numbers for the tree to split, and for each the test that high values pass."""
    if sparse.issparse(table):
        matrix = table.astype(np.float32)
        matrix.data = np.nan_to_num(matrix.data)
        return matrix, [Condition(column, ">", None) for column in range(table.shape[1])]
    features: dict[Condition, Array] = {}
    for name, cells in table.items():
        kind = pd.api.types.infer_dtype(cells)
        if kind in _NUMERIC:  # ranks survive the tree's float32, whatever the column's scale
            features[Condition(name, ">", None)] = pd.Series(numbers(cells)).rank().to_numpy()
        elif kind != "mixed":  # cells such as lists have no levels
            codes, levels = pd.factorize(cells)
            names, counts = [None, *levels.tolist()], np.bincount(codes + 1)
            for k in np.argsort(-counts, kind="stable")[:_MOST_LEVELS]:
                if counts[k] >= FEWEST_ROWS:
                    features[Condition(name, "is", names[k])] = codes + 1 == k
    return np.array(list(features.values()), dtype=np.float32).T, list(features)


def _cut(column: Any, left: Array, right: Array) -> list[Condition]:
    """Return the two conditions that part some numbers as the tree did, in the fewest digits."""
    gaps = np.isnan(left), np.isnan(right)
    if gaps[0].all() or gaps[1].all():
        return [Condition(column, "is" if gap.all() else "is not", None) for gap in gaps]
    low, high = float(np.nanmax(left)), float(np.nanmin(right))
    short = (float(f"{x:.{digits}g}") for digits in range(1, 17) for x in (low, (low + high) / 2))
    cut = next((x for x in short if low <= x < high), low)
    return [
        Condition(column, "<=", cut, bool(gaps[0].any())),
        Condition(column, ">", cut, bool(gaps[1].any())),
    ]
