"""The ensemble's own splits, and the best of them for any set of rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.tree import Array

MAX_FEATURES = 96
CELLS = 1200  # bins over all features, which sets the cost of weighing one leaf
_NODES = 60_000  # a larger ensemble has shown all its useful splits by then


class Split(NamedTuple):
    """One of the vocabulary's tests: its feature's slot, and its number there."""

    slot: int
    index: int  # type: ignore[assignment]  # hides tuple.index


@dataclass(frozen=True)
class Test:
    """A node's test, as `Tree` stores it."""

    feature: int
    threshold: float
    missing_left: bool
    categories: Array | None = None


class Vocabulary:
    """The most useful splits of each feature, with the rows binned so that they can be compared.

    Attributes
    ----------
    features : ndarray of shape (n_slots,)
    tests : list of list of Test
    bins : ndarray of shape (n_slots, n_rows)
    table : ndarray of shape (n_slots, n_bins, n_tests)
        Whether a test sends a bin left.
    """

    def __init__(self, ensemble: Ensemble, encoded: Array) -> None:
        self.interactions = ensemble.interactions
        feature, threshold, missing_left, use, sets = _nodes(ensemble)
        total = np.bincount(feature, use)
        self.features = np.argsort(-total, kind="stable")[:MAX_FEATURES]
        self.features = self.features[total[self.features] > 0]
        self.width = width = int(np.clip(CELLS // max(len(self.features), 1), 24, 128))
        self.bins = np.zeros((len(self.features), len(encoded)), dtype=np.uint8)
        self.table = np.zeros((len(self.features), width, width), dtype=bool)
        self.tests: list[list[Test]] = []
        for slot, column in enumerate(self.features.tolist()):
            nodes, values = np.flatnonzero(feature == column), encoded[:, column].astype(float)
            if nodes[0] in sets:
                nodes = nodes[np.argsort(-use[nodes], kind="stable")].tolist()
                found = [(sets[node], missing_left[node]) for node in nodes if node in sets]
                free = ensemble.contract.free_sets
                tests, typical, bins = _categorical(column, values, found, width, free)
            else:
                cuts = threshold[nodes], missing_left[nodes], use[nodes]
                tests, typical, bins = _numeric(column, values, *cuts, width)
            self.bins[slot] = np.where(np.isnan(values), width - 1, bins)
            for index, test in enumerate(tests):
                self.table[slot, -1, index] = test.missing_left
                self.table[slot, : len(typical), index] = (
                    typical <= test.threshold
                    if test.categories is None
                    else np.isin(typical, test.categories)
                )
            self.tests.append(tests)
        self._sums = self.table.astype(np.float32)

    def sends_left(self, split: Split, rows: Array) -> Array:
        """Return which of the rows go left."""
        return self.table[split.slot, :, split.index].take(self.bins[split.slot].take(rows))

    def allowed(self, path: Sequence[Split]) -> Array:
        """Return the slots that interaction constraints allow below these splits."""
        assert self.interactions is not None
        used = {int(self.features[split.slot]) for split in path}
        open_to = used.union(*(group for group in self.interactions if used <= group))
        return np.isin(self.features, list(open_to))

    def histograms(self, groups: Sequence[Array], derivatives: Sequence[Array]) -> Array:
        """Return the (n_groups, n_slots, n_bins) sums of each group's derivatives.

        A derivative is ``gradient + 1j * curvature``, so that one pass adds both. Rows beyond the
        end of the derivatives are left out.
        """
        groups = [g[: g.searchsorted(len(d))] for d, g in zip(derivatives, groups, strict=True)]
        rows = np.concatenate(groups)
        values = np.concatenate([d.take(g) for d, g in zip(derivatives, groups, strict=True)])
        first = np.repeat(np.arange(len(groups)) * self.width, [len(group) for group in groups])
        sums = np.zeros((len(self.bins), len(groups) * self.width), dtype=complex)
        for start in range(0, len(rows), 32_768):  # pieces that stay in the cache
            part = slice(start, start + 32_768)
            for slot_sums, bins in zip(sums, self.bins, strict=True):
                np.add.at(slot_sums, first[part] + bins.take(rows[part]), values[part])
        return sums.reshape(len(sums), len(groups), self.width).swapaxes(0, 1)

    def best(
        self, histograms: Array, ridge: float, room: tuple[Array, Array] | None = None
    ) -> tuple[Array, Array]:
        """Return the gain and number of each group's best test, in each slot.

        The gain is twice the fall in loss from one Newton step on either side. The step starts
        from the group's own best value, or with `room`, from zero and within those bounds.
        """
        gradient, curvature = histograms.real.swapaxes(0, 1), histograms.imag.swapaxes(0, 1)
        slope, mass = gradient[0].sum(axis=1)[:, None], curvature[0].sum(axis=1)[:, None]
        unit = max(np.abs(gradient).max(), 1e-300), max(mass.max(), 1e-300)  # for float32's range
        left_slope = (gradient / unit[0]).astype(np.float32) @ self._sums
        left_mass = (curvature / unit[1]).astype(np.float32) @ self._sums
        slope, mass = np.float32(slope / unit[0]), np.float32(mass / unit[1])
        right_mass, ridge = mass - left_mass, float(ridge / unit[1])
        if room is None:
            left_slope -= slope / (mass + 1e-30) * left_mass
            gain = np.square(left_slope, out=left_slope)
            gain *= 1 / (left_mass + ridge) + 1 / (np.abs(right_mass) + ridge)
        else:
            low, high = ((bound * unit[1] / unit[0]).astype("f4")[:, None] for bound in room)
            gain = np.zeros_like(left_slope)
            for g, h in [(left_slope, left_mass + ridge), (slope - left_slope, right_mass + ridge)]:
                step = np.clip(-g / h, low, high)
                gain -= step * (2 * g + h * step)
        gain *= np.minimum(left_mass, right_mass) > 1e-5 * mass
        index = gain.argmax(axis=2)
        gain = np.take_along_axis(gain, index[..., None], axis=2)[..., 0]
        return gain.T * (unit[0] ** 2 / unit[1]), index.T


def _nodes(ensemble: Ensemble) -> tuple[Array, Array, Array, Array, dict[int, Array]]:
    """Return the inner nodes' tests and how much each is used, with category sets by position."""
    columns, count = [], 0
    sets: dict[int, Array] = {}
    stride = 1 + sum(tree.n_leaves for tree in ensemble.trees) // _NODES
    for t in np.sort(np.random.default_rng(0).permutation(len(ensemble.trees))[::stride]):
        tree = ensemble.trees[t]
        inner = np.flatnonzero(tree.left >= 0)
        use = np.sqrt(tree.cover[inner] / tree.cover[0])
        columns.append((tree.feature[inner], tree.threshold[inner], tree.missing_left[inner], use))
        sets |= {count + int(inner.searchsorted(n)): c for n, c in tree.categories.items()}
        count += len(inner)
    feature, threshold, missing_left, use = map(np.concatenate, zip(*columns, strict=True))
    return feature, threshold, missing_left, use, sets


def _numeric(
    column: int, values: Array, threshold: Array, missing_left: Array, use: Array, width: int
) -> tuple[list[Test], Array, Array]:
    """Return tests at quantiles of the thresholds' use, a value from each bin, and the bins."""
    sides = (False, True) if np.isnan(values).any() else None
    edges, first, which = np.unique(threshold, return_index=True, return_inverse=True)
    most = (width - 2) // (2 if sides else 1)
    if len(edges) > most:
        share = np.cumsum(np.bincount(which, use))
        chosen = np.unique(share.searchsorted((np.arange(most) + 0.5) / most * share[-1]))
        edges, first = edges[chosen], first[chosen]
    tests = [
        Test(column, edge, side)
        for edge, own in zip(edges.tolist(), missing_left[first].tolist(), strict=True)
        for side in sides or [own]
    ]
    return tests, np.append(edges, np.inf), edges.searchsorted(values)


def _categorical(
    column: int, values: Array, found: list[tuple[Array, bool]], width: int, free: bool
) -> tuple[list[Test], Array, Array]:
    """Return the first distinct sets, cut down to the commonest codes, which get a bin each."""
    codes, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    common = np.sort(codes[np.argsort(-counts, kind="stable")[: width - 2]])
    tests: dict[tuple[bytes, bool], Test] = {}
    for listed, missing_left in found:
        kept = listed[np.isin(listed, common)]
        if (len(kept) if free else len(kept) == len(listed)) and len(tests) < width:
            test = Test(column, 0.0, bool(missing_left), kept)
            tests.setdefault((kept.tobytes(), bool(missing_left)), test)
    bins = np.where(np.isin(values, common), common.searchsorted(values), len(common))
    return list(tests.values()), common, bins
