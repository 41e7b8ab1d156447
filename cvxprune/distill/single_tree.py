"""One tree, grown greedily from the ensemble's own splits for given derivatives."""

from __future__ import annotations

import numpy as np

from cvxprune.distill import histograms
from cvxprune.distill.bounds import clip
from cvxprune.distill.constants import CONSTANTS
from cvxprune.distill.leaves import backfit
from cvxprune.distill.sketch import Sketch
from cvxprune.distill.splits import Binned
from cvxprune_adapters.compiled import compiled
from cvxprune_adapters.tree import Array

_KEPT_CELLS = 2**21  # of histograms: 32 MB


def grow_tree(
    binned: Binned,
    slope: Array,
    curvature: Array,
    shape: tuple[int, int],
    ridge: Array,
    limits: tuple[float, float, float],
    seed: int,
) -> tuple[Sketch, Array, Array]:
    """Return a tree's splits, its nodes' values, and each row's leaf.

    `shape` is the most leaves and the greatest depth. `limits` are the least and greatest value,
    and what a node's values must add up to, or zero. Of many outputs, a few random mixtures
    choose the splits.
    """
    if len(slope) <= CONSTANTS.sketch_width or binned.monotone.any():
        derivatives = np.ascontiguousarray(slope + 1j * curvature)
        parent, test, values, at = _grow(binned, derivatives, *shape, ridge, *limits)
        return Sketch(parent, test), values, at
    mixtures = np.random.default_rng(seed).standard_normal((CONSTANTS.sketch_width, len(slope)))
    unit, ones = ridge[:, None] ** -0.5, np.ones(len(mixtures))
    derivatives = mixtures @ (unit * slope) + 1j * (unit**2 * curvature).mean(axis=0)
    parent, test, _, at = _grow(binned, derivatives, *shape, ones, -np.inf, np.inf, 0.0)
    values = np.zeros((2 * len(test) + 1, len(slope)))
    bounds = np.tile(np.reshape(limits[:2], (2, 1, 1)), (len(values), 1))
    slight = ridge / 100  # only keeps a step finite: the refit that follows has the real ridge
    backfit(slope.copy(), curvature, at, values, values.copy(), bounds, limits[2], slight)
    return Sketch(parent, test), values, at


@compiled
def _grow(
    binned: Binned,
    derivatives: Array,
    n_leaves: int,
    depth: int,
    ridge: Array,
    least: float,
    most: float,
    total: float,
) -> tuple[Array, Array, Array, Array]:
    """Grow one tree, best leaf first; return its sketch, its nodes' values and each row's leaf."""
    width, n_rows = derivatives.shape
    n_nodes = 2 * n_leaves - 1
    parent, test = np.zeros(n_leaves - 1, np.intp), np.zeros(n_leaves - 1, np.intp)
    values, low = np.zeros((n_nodes, width)), np.full((n_nodes, width), least)
    high, gain = np.full((n_nodes, width), most), np.zeros(n_nodes)
    best, level = np.zeros(n_nodes, np.intp), np.zeros(n_nodes, np.intp)
    start, stop = np.zeros(n_nodes, np.intp), np.full(n_nodes, n_rows)
    order, spare = np.empty(n_rows, np.uint32), np.empty(n_rows, np.uint32)
    for row in range(n_rows):
        order[row] = row
    # Open leaves keep their histograms while there is room, so that one child's gives the other's.
    room = min(n_leaves, max(_KEPT_CELLS // (width * binned.n_cells), 1))
    counted = np.empty((room + 2, width, binned.n_cells + 1), np.complex128)
    at, place = np.zeros(n_rows, np.uint32), np.zeros(n_nodes, np.intp)
    n_splits, node = 0, 0
    while True:
        small, large = max(2 * n_splits - 1, 0), 2 * n_splits
        new = range(small, large + 1)
        if stop[small] - start[small] > stop[large] - start[large]:
            small, large = large, small
        place[small] = min(n_splits, room)
        rows = order[start[small] : stop[small]]
        histograms.count(binned, rows, derivatives, counted[place[small]])
        if n_splits and place[node] < room:
            place[large] = place[node]
            histograms.subtract(counted[place[large]], counted[place[small]])
        elif n_splits:
            place[large], rows = room + 1, order[start[large] : stop[large]]
            histograms.count(binned, rows, derivatives, counted[room + 1])
        for child in new:
            for k in range(width):  # each value is shrunk toward its parent's
                sums = counted[place[child], k, -1]
                values[child, k] = (ridge[k] * values[node, k] - sums.real) / (sums.imag + ridge[k])
                if child:
                    low[child, k], high[child, k] = low[node, k], high[node, k]
            clip(values[child], low[child], high[child], total)
        sign = binned.monotone[binned.slot[best[node]]] if n_splits else 0
        if sign:
            lower, upper = 2 * n_splits - (sign > 0), 2 * n_splits - (sign < 0)
            for k in range(width):
                high[lower, k] = low[upper, k] = middle = (values[lower, k] + values[upper, k]) / 2
                values[lower, k] = min(values[lower, k], middle)
                values[upper, k] = max(values[upper, k], middle)
        for child in new:
            if level[child] < depth and n_splits < n_leaves - 1:
                allowed = histograms.open_slots(binned, parent, test, child)
                gain[child], best[child] = _best_test(
                    binned,
                    counted[place[child]],
                    allowed,
                    ridge,
                    values[child],
                    low[child],
                    high[child],
                )
        node = 0
        for other in range(2 * n_splits + 1):
            if gain[other] > gain[node]:
                node = other
        if n_splits == n_leaves - 1 or gain[node] <= 0:
            return parent[:n_splits], test[:n_splits], values[: 2 * n_splits + 1], at
        parent[n_splits], test[n_splits], gain[node] = node, best[node], 0
        left, column = binned.left[best[node]], binned.columns[binned.slot[best[node]]]
        middle_row, n_right, first = start[node], 0, 2 * n_splits + 1
        for row in order[start[node] : stop[node]]:
            goes_left = left[column[row]]
            order[middle_row] = spare[n_right] = row
            at[row] = first + 1 - goes_left
            middle_row, n_right = middle_row + goes_left, n_right + 1 - goes_left
        for i in range(n_right):
            order[middle_row + i] = spare[i]
        start[first], stop[first] = start[node], middle_row
        start[first + 1], stop[first + 1] = middle_row, stop[node]
        level[first] = level[first + 1] = level[node] + 1
        n_splits += 1


@compiled
def _best_test(
    binned: Binned,
    histogram: Array,
    allowed: Array,
    ridge: Array,
    value: Array,
    low: Array,
    high: Array,
) -> tuple[float, int]:
    """Return the gain and number of the best test, for children that start from this value."""
    left, gains = np.empty(len(binned.slot), np.complex128), np.zeros(len(binned.slot))
    signs = np.empty(len(gains))
    for t in range(len(gains)):
        signs[t] = binned.monotone[binned.slot[t]]
    for k in range(len(histogram)):
        histograms.left_sums(binned, histogram[k], left)
        whole, start, damping = histogram[k, -1], value[k], ridge[k]
        down, up = low[k] - start, high[k] - start
        for t in range(len(gains)):
            here, there = left[t].imag, whole.imag - left[t].imag
            g, other = left[t].real + here * start, whole.real - left[t].real + there * start
            step = min(max(-g / (here + damping), down), up)
            rest = min(max(-other / (there + damping), down), up)
            gain = -step * (2 * g + (here + damping) * step)
            gain -= rest * (2 * other + (there + damping) * rest)
            valid = (signs[t] * (rest - step) >= 0) & (min(here, there) > 1e-9 * whole.imag)
            gains[t] += gain if valid else -np.inf
    gain, best = 0.0, 0
    for t in range(len(gains)):
        if gains[t] > gain and allowed[binned.slot[t]]:
            gain, best = gains[t], t
    return gain, best
