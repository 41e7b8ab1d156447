"""Where a leaf's value may lie: among probabilities, and in the order of monotone splits."""

from __future__ import annotations

import numpy as np

from cvxprune_adapters.compiled import compiled
from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.tree import Array, Tree


@compiled
def clip(value: Array, low: Array, high: Array, total: float) -> None:
    """Move a leaf to the nearest point within bounds; given a total, to a distribution of it."""
    if total and len(value) > 1:
        shift, count = -np.inf, 0
        while True:  # Michelot's projection: share the excess among the entries that stay positive
            excess, kept = -total, 0
            for entry in value:
                if entry > shift:
                    excess, kept = excess + entry, kept + 1
            if kept == count:
                break
            shift, count = max(shift, excess / kept), kept
        for k in range(len(value)):
            value[k] -= shift
    for k in range(len(value)):
        own = min(k, len(low) - 1)  # one bound may stand for all the outputs
        value[k] = min(max(value[k], low[own]), high[own])


def leaf_bounds(ensemble: Ensemble, tree: Tree) -> Array:
    """Return the (2, n_nodes, 1 or width) least and greatest value of each leaf."""
    bounds = monotone_bounds(ensemble, tree) or [tree.values] * 2
    limits = (0, 1) if ensemble.contract.simplex else (-np.inf, np.inf)
    return np.clip(np.array(bounds, dtype=float), *limits)


def monotone_bounds(ensemble: Ensemble, tree: Tree) -> tuple[Array, Array] | None:
    """Return bounds that keep the two sides of each monotone split apart.

    None means that the sides overlap already: the tree is monotone in a subtler way, and so
    must stay as it is.
    """
    low, high = np.full((2, len(tree.left), 1), [[[-np.inf]], [[np.inf]]])
    if ensemble.monotone is None or not ensemble.monotone.any():
        return low, high
    if tree.values.shape[1] > 1:
        return None
    least, most = np.array(tree.values, dtype=float), np.array(tree.values, dtype=float)
    for nodes in reversed(tree.levels):
        least[nodes] = np.minimum(least[tree.left[nodes]], least[tree.right[nodes]])
        most[nodes] = np.maximum(most[tree.left[nodes]], most[tree.right[nodes]])
    for nodes in tree.levels:
        for children in (tree.left[nodes], tree.right[nodes]):
            low[children], high[children] = low[nodes], high[nodes]
        sign = ensemble.monotone[tree.feature[nodes]]
        lower = np.where(sign > 0, tree.left[nodes], tree.right[nodes])[sign != 0]
        upper = np.where(sign > 0, tree.right[nodes], tree.left[nodes])[sign != 0]
        if (most[lower] > least[upper] + 1e-7 * np.abs(tree.values).max()).any():
            return None
        high[lower] = low[upper] = (most[lower] + least[upper]) / 2
    return low, high
