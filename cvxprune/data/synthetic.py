"""Rows that the model has not memorised, made from real rows and their near neighbours."""

from __future__ import annotations

import numpy as np
import pandas as pd

from cvxprune.data.rows import Rows
from cvxprune.threads import no_false_alarms
from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.tree import Array

_NEIGHBOURS = 40
_GROUP = 256  # neighbours are sought among at most this many rows, so the time is linear
_DIMENSIONS = 32
_CELLS = 2**24  # wide rows are drawn in smaller numbers


class NeighbourSampler:
    """Makes rows whose every cell comes from a real row or from one of its neighbours (MUNGE).

    Each cell is a value that its column really has, so NaN and categories need no special care.
    """

    def __init__(self, rows: Rows, rng: np.random.Generator) -> None:
        self.rows, self.rng = rows, rng
        self.neighbours = _neighbours(_coordinates(rows), rng)

    def draw(self, count: int, interest: Array | float = 1.0) -> Rows:
        """Return new rows of the same total weight as the real ones.

        Heavy and interesting rows are drawn more often, and the weights make up for it.
        """
        rows, rng = self.rows, self.rng
        count = min(count, max(_CELLS // rows.encoded.shape[1], 1000))
        chance = np.sqrt(np.abs(rows.weight) * interest)
        chance /= chance.sum()
        spaced = (np.arange(count) + rng.random(count)) / count
        anchors = np.searchsorted(np.cumsum(chance)[:-1], spaced)
        shape = (count, rows.encoded.shape[1])
        picks = rng.integers(self.neighbours.shape[1], size=shape, dtype=np.uint8)
        swapped = rng.integers(2, size=shape, dtype=bool)
        donors = np.where(swapped, self.neighbours[anchors[:, None], picks], anchors[:, None])
        if head := rows.ensemble.head:  # every member of a wrapper must see the same row
            donors = donors[:, head.sources]
        encoded = np.take_along_axis(rows.encoded, donors, axis=0)
        weight = rows.weight[anchors] / chance[anchors] / count
        margin, position = rows.margin[anchors], rows.position[anchors]
        return Rows(rows.ensemble, encoded, None, weight, margin, position)


def _importance(ensemble: Ensemble, n_columns: int) -> Array:
    """Return the cover of the splits on each encoded column."""
    trees = ensemble.trees[:: 1 + len(ensemble.trees) // 100]
    feature = np.concatenate([tree.feature[tree.left >= 0] for tree in trees])
    cover = np.concatenate([tree.cover[tree.left >= 0] / tree.cover[0] for tree in trees])
    split, column = ensemble.inputs(feature[feature >= 0])
    return np.bincount(column, cover[feature >= 0][split], n_columns)[:n_columns]


def _coordinates(rows: Rows) -> Array:
    """Return ranks of the columns that the model uses most, stretched by how much it does."""
    use = _importance(rows.ensemble, rows.encoded.shape[1]) + 1e-9
    columns = np.argsort(-use, kind="stable")[:_DIMENSIONS]
    ranks = np.empty((len(rows), len(columns)), dtype=np.float32)
    for i, column in enumerate(rows.encoded.T[columns]):
        codes = pd.factorize(column, sort=True)[0] + 1  # NaN first
        counts = np.bincount(codes)
        ranks[:, i] = (np.cumsum(counts) - counts / 2)[codes] / len(rows)
    return ranks * np.sqrt(use[columns] / use.max(), dtype=np.float32)


@no_false_alarms
def _neighbours(points: Array, rng: np.random.Generator) -> Array:
    """Return near neighbours: halve along the widest direction, then compare."""
    count = max(min(_NEIGHBOURS, len(points) // 4), 1)
    found = np.zeros((len(points), count), dtype=np.int32)
    groups = [np.arange(len(points))]
    while groups:
        group = groups.pop()
        centred = points[group] - points[group].mean(axis=0)
        if len(group) > _GROUP:
            direction = rng.standard_normal(points.shape[1], dtype=np.float32)
            for _ in range(2):
                direction = centred.T @ (centred @ direction) / len(group)
            groups += np.array_split(group[np.argsort(centred @ direction, kind="stable")], 2)
        else:
            length = np.square(centred).sum(axis=1)
            distance = length + length[:, None] - 2 * centred @ centred.T
            distance[distance <= 1e-5 * length] = 1e9  # neither the row itself nor its copies
            found[group] = group[np.argpartition(distance, count - 1, axis=1)[:, :count]]
    return found
