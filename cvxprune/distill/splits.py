"""The split candidates: the ensemble's own tests, with the rows binned to compare them."""

from __future__ import annotations

from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cvxprune.distill.constants import CONSTANTS
from cvxprune_adapters.compiled import compiled
from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.tree import Array

_MOST_BINS = 255
_FEWEST_BINS = 16
_NODES = 60_000  # a larger ensemble has shown all its useful splits by then


class Test(NamedTuple):
    """A node's test, as `Tree` stores it."""

    feature: int
    threshold: float
    missing_left: bool
    categories: Array | None = None


class Binned(NamedTuple):
    """What the kernels know of the rows and tests. A slot is a feature that has tests.

    Attributes
    ----------
    cells : ndarray of shape (n_rows, n_slots)
        Each value's bin, numbered through all the slots.
    columns : ndarray of shape (n_slots, n_rows)
        The same, in the order in which one test reads them.
    n_cells : int
    slot : ndarray of shape (n_tests,)
    left : ndarray of shape (n_tests, n_cells)
        Whether a test sends a bin left.
    added, adds_to, afresh : ndarray
        The bins that a running sum takes in, the test that each is for, and whether the sum starts
        again there. After its last bin, the sum holds all that a test sends left.
    monotone : ndarray of shape (n_slots,)
    groups : ndarray of shape (n_groups, n_slots)
        The slots on any path lie within one group.
    """

    cells: Array
    columns: Array
    n_cells: int
    slot: Array
    left: Array
    added: Array
    adds_to: Array
    afresh: Array
    monotone: Array
    groups: Array


class SplitCandidates:
    """The most used splits of each of the most used features.

    Attributes
    ----------
    features : ndarray of shape (n_slots,)
    tests : list of Test
    feature, threshold, missing_left : ndarray
        Their fields, and then those of a leaf, for the test number -1.
    binned : Binned
    """

    def __init__(self, ensemble: Ensemble, encoded: Array, among: Array | None = None) -> None:
        feature, threshold, missing_left, use, sets = _nodes(ensemble)
        total = np.bincount(feature, use)
        features = (
            np.argsort(-total, kind="stable")[: CONSTANTS.features] if among is None else among
        )
        self.features = features = features[total[features] > 0]
        share = np.sqrt(total[features]) / np.sqrt(total[features]).sum()
        many = ensemble.leaf_width > CONSTANTS.sketch_width
        bins = CONSTANTS.bins / (CONSTANTS.sketch_width if many else 1)
        widths = np.clip(bins * share, _FEWEST_BINS, _MOST_BINS).astype(int)
        cells = np.empty((len(encoded), len(features)), dtype=np.uint16)
        self.tests: list[Test] = []
        either_side = not ensemble.contract.symmetric  # there NaN has one side for each feature
        sent, slots, first = [], [], 0
        for slot, (column, width) in enumerate(zip(features.tolist(), widths, strict=True)):
            nodes, values = np.flatnonzero(feature == column), encoded[:, column].astype(float)
            if nodes[0] in sets:
                nodes = nodes[np.argsort(-use[nodes], kind="stable")].tolist()
                found = [(sets[node], missing_left[node]) for node in nodes if node in sets]
                free = ensemble.contract.free_sets
                tests, left, found_in = _categorical(column, values, found, width, free)
            else:
                cuts = ensemble.adapter.portable(threshold[nodes]), missing_left[nodes], use[nodes]
                tests, left, found_in = _numeric(column, values, *cuts, width, either_side)
            cells[:, slot] = first + np.where(np.isnan(values), left.shape[1], found_in)
            sent.append((first, np.c_[left, np.array([t.missing_left for t in tests], bool)]))
            self.tests += tests
            slots += [slot] * len(tests)
            first += left.shape[1] + 1
        fields = zip(*(test[:3] for test in [*self.tests, Test(-1, 0.0, False)]), strict=True)
        self.feature, self.threshold, self.missing_left = map(np.array, fields)

        left = np.zeros((len(slots) + 1, first + 1), dtype=bool)
        at = 1
        for start, table in sent:
            left[at : at + len(table), start : start + table.shape[1]] = table
            at += len(table)
        extends = np.asarray((left[1:] >= left[:-1]).all(axis=1))
        new = left[1:] & ~(left[:-1] & extends[:, None])
        new[:, -1] = ~new.any(axis=1)  # every test takes in a bin, if only one that no row is in
        test, added = np.nonzero(new)
        signs = np.zeros(encoded.shape[1]) if ensemble.monotone is None else ensemble.monotone
        groups = [
            np.isin(features, list(g)) for g in ensemble.interactions or [frozenset(features)]
        ]
        self.binned = Binned(
            cells,
            np.ascontiguousarray(cells.T),
            first + 1,
            np.array(slots, dtype=np.intp),
            left[1:],
            added.astype(np.uint16),
            test.astype(np.uint16),
            (np.diff(test, prepend=-1) > 0) & ~extends[test],
            signs[features].astype(np.intp),
            np.array(groups),
        )

    def take(self, rows: Array) -> SplitCandidates:
        """Return the same tests, for some of the rows."""
        new, binned = copy(self), self.binned
        new.binned = binned._replace(cells=binned.cells[rows], columns=binned.columns.take(rows, 1))
        vars(new).pop("sent_left", None)
        return new

    @cached_property
    def sent_left(self) -> Array:
        """The rows that each test sends left, as bits; and last, all the rows."""
        return _sent_left(self.binned)


@compiled
def _sent_left(binned: Binned) -> Array:
    n_words = (len(binned.cells) + 63) // 64
    sent = np.zeros((len(binned.slot) + 1, n_words), np.uint64)
    inside = np.zeros((binned.n_cells, n_words), np.uint64)
    for row in range(len(binned.cells)):
        bit = np.uint64(1) << np.uint64(row & 63)
        sent[-1, row >> 6] |= bit
        for cell in binned.cells[row]:
            inside[cell, row >> 6] |= bit
    running = np.zeros(n_words, np.uint64)
    for at, cell in enumerate(binned.added):
        for w in range(n_words):
            running[w] = inside[cell, w] if binned.afresh[at] else running[w] | inside[cell, w]
            sent[binned.adds_to[at], w] = running[w]
    return sent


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
    column: int,
    values: Array,
    threshold: Array,
    missing_left: Array,
    use: Array,
    width: int,
    either_side: bool,
) -> tuple[list[Test], Array, Array]:
    """Return tests at quantiles of the thresholds' use, the bins each sends left, and the bins."""
    edges, first, which = np.unique(threshold, return_index=True, return_inverse=True)
    if len(edges) > width:
        share = np.cumsum(np.bincount(which, use))
        chosen = np.unique(share.searchsorted((np.arange(width) + 0.5) / width * share[-1]))
        edges, first = edges[chosen], first[chosen]
    # Where no row is missing, NaN keeps its side; sorting by side keeps the running sums long.
    pairs = sorted(zip(missing_left[first].tolist(), edges.tolist(), strict=True))
    if either_side and np.isnan(values).any():
        pairs = [(side, edge) for side in (False, True) for edge in edges.tolist()]
    tests = [Test(column, edge, side) for side, edge in pairs]
    left = np.append(edges, np.inf) <= np.array([edge for _, edge in pairs])[:, None]
    return tests, left, edges.searchsorted(values)


def _categorical(
    column: int, values: Array, found: list[tuple[Array, bool]], width: int, free: bool
) -> tuple[list[Test], Array, Array]:
    """Do as `_numeric` for the first distinct sets, cut down to the commonest codes."""
    codes, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    common = np.sort(codes[np.argsort(-counts, kind="stable")[:_MOST_BINS]])
    tests: dict[tuple[bytes, bool], Test] = {}
    known = set(common.tolist())
    for listed, missing_left in found:
        kept = listed[[code in known for code in listed.tolist()]]
        if len(kept) if free else len(kept) == len(listed):
            test = Test(column, 0.0, bool(missing_left), kept)
            tests.setdefault((kept.tobytes(), bool(missing_left)), test)
        if len(tests) == width:
            break
    left = np.zeros((len(tests), len(common) + 1), dtype=bool)
    for sent, test in zip(left, tests.values(), strict=True):
        sent[common.searchsorted(test.categories)] = True  # type: ignore[arg-type]
    bins = np.where(np.isin(values, common), common.searchsorted(values), len(common))
    return list(tests.values()), left, bins
