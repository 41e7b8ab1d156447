"""What every split candidate would gain on a set of rows.

A derivative is ``gradient + 1j * curvature``, so that one pass adds both. Derivatives have the
shape (width, n_rows), and histograms (width, n_cells + 1), with the sum over all rows last.
"""

from __future__ import annotations

import numpy as np

from cvxprune.distill.splits import Binned
from cvxprune_adapters.compiled import compiled
from cvxprune_adapters.tree import Array


@compiled
def count(binned: Binned, rows: Array, derivatives: Array, histogram: Array) -> None:
    """Fill the histogram of these rows."""
    cells = binned.cells
    for k in range(len(histogram)):
        sums, total = histogram[k], 0j
        sums[:] = 0
        for row in rows:
            value = derivatives[k, row]
            total += value
            for slot in range(cells.shape[1]):
                sums[cells[row, slot]] += value
        sums[-1] = total


@compiled
def subtract(histogram: Array, part: Array) -> None:
    """Leave the histogram of the rows that are not in the part."""
    for k in range(len(histogram)):
        sums, less = histogram[k], part[k]
        for cell in range(len(sums)):
            sums[cell] -= less[cell]


@compiled
def left_sums(binned: Binned, sums: Array, out: Array) -> None:
    """Fill in what each test sends left of one output's histogram."""
    running, added, adds_to, afresh = 0j, binned.added, binned.adds_to, binned.afresh
    for at in range(len(added)):
        running = sums[added[at]] if afresh[at] else running + sums[added[at]]
        out[adds_to[at]] = running


@compiled
def add_gains(binned: Binned, histogram: Array, ridge: float, out: Array) -> None:
    """Add twice the fall in loss from a Newton step on each side, beyond one for both."""
    left = np.empty(len(out), np.complex128)
    for k in range(len(histogram)):
        left_sums(binned, histogram[k], left)
        mass = histogram[k, -1].imag
        mean, least = histogram[k, -1].real / (mass + 1e-300), 1e-9 * mass + 1e-9
        for t in range(len(out)):
            here, there = left[t].imag, mass - left[t].imag
            gain = (left[t].real - mean * here) ** 2 * (mass + 2 * ridge)
            out[t] += gain / ((here + ridge) * (there + ridge)) if min(here, there) > least else 0


@compiled
def open_slots(binned: Binned, parent: Array, test: Array, node: int) -> Array:
    """Return the slots that interaction constraints allow at a node of a `Sketch`."""
    allowed = np.zeros(binned.groups.shape[1], np.bool_)
    for group in binned.groups:
        at = node
        while at and group[binned.slot[test[(at - 1) // 2]]]:
            at = parent[(at - 1) // 2]
        if not at:
            for slot in range(len(group)):
                allowed[slot] |= group[slot]
    return allowed
