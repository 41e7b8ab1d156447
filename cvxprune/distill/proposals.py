"""The splits that would gain most by themselves, at the leaves of a pursuit's trees."""

from __future__ import annotations

import numpy as np

from cvxprune.distill import bitsets, histograms
from cvxprune.distill.splits import Binned
from cvxprune_adapters.compiled import compiled
from cvxprune_adapters.tree import Array


@compiled
def best_tests(
    binned: Binned,
    parent: Array,
    test: Array,
    bits: Array,
    columns: Array,
    wanted: Array,
    derivatives: Array,
    ridge: float,
    depth: int,
) -> tuple[Array, Array]:
    """Return the (n_nodes, n_slots) gain and number of the best test, at the wanted nodes.

    The trees, of at most this depth, are walked depth first. Of two children, the one that is a
    column is counted, and the other is what is left of the parent.
    """
    n_slots, width = binned.cells.shape[1], len(derivatives)
    gain, best = np.zeros((len(wanted), n_slots)), np.zeros((len(wanted), n_slots), np.intp)
    below, needed = np.full(len(wanted), -1), wanted.copy()
    for split in range(len(parent) - 1, -1, -1):
        if needed[2 * split + 1] or needed[2 * split + 2]:
            below[parent[split]], needed[parent[split]] = split, True
    scratch = np.empty(derivatives.shape[1], np.uint32)
    gains = np.empty(len(binned.slot))
    stack = np.empty((depth + 3, width, binned.n_cells + 1), np.complex128)
    nodes, flat = np.zeros(depth + 3, np.intp), stack.reshape(depth + 3, -1)
    histograms.count(binned, bitsets.members(bits[0], scratch), derivatives, stack[0])
    for root in range(-1, len(parent)):  # -1 stands for the root of a new tree
        if root >= 0 and parent[root]:
            continue
        top, nodes[1] = 1, 0
        for cell in range(flat.shape[1]):
            flat[1, cell] = flat[0, cell]
        while top:
            node = nodes[top]
            split = below[node] if node else root
            if split >= 0:
                counted = columns[split + 1]
                rows = bitsets.members(bits[split + 1], scratch)
                histograms.count(binned, rows, derivatives, stack[top + 1])
                histograms.subtract(stack[top], stack[top + 1])
                nodes[top], nodes[top + 1] = 4 * split + 3 - counted, counted
                top += 1
                continue
            if wanted[node]:
                gains[:] = 0
                histograms.add_gains(binned, stack[top], ridge, gains)
                allowed = histograms.open_slots(binned, parent, test, node)
                for t in range(len(gains)):
                    slot = binned.slot[t]
                    if gains[t] > gain[node, slot] and allowed[slot]:
                        gain[node, slot], best[node, slot] = gains[t], t
            top -= 1
    return gain, best
