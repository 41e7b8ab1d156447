"""Cut trees down by merging the subtrees that matter least."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cvxprune.candidate import Candidate
from cvxprune.distill.bounds import monotone_bounds
from cvxprune.distill.leaves import Routed
from cvxprune_adapters.tree import Array, Tree
from cvxprune_adapters.writable import vote_table


def collapse(routed: Routed, n_leaves: float, depth: float = np.inf) -> Routed:
    """Return the model within this many leaves and this depth; a merged leaf is its rows' mean."""
    candidate, data = routed.candidate, routed.data
    curvature = data.safe_curvature(data.teacher)
    trees, merits = [], []
    for tree, weight, at in zip(candidate.trees, candidate.weights, routed.routes, strict=True):
        mass = np.bincount(at, curvature[tree.outputs].mean(axis=0), len(tree.left))
        weighed = replace(tree, cover=mass + data.row_curvature[tree.outputs].mean() / 4)
        trees.append(replace(tree, values=weighed.node_means()))
        merit = _merit(tree, weight**2 * weighed.gains())
        for nodes in tree.levels[int(min(depth, len(tree.levels))) :]:
            merit[nodes] = 0
        if monotone_bounds(candidate.ensemble, tree) is None:
            merit[tree.left >= 0] = np.inf
        merits.append(merit)
    ranked = np.sort(np.concatenate(merits))[::-1]
    room = int(min(n_leaves - candidate.size[0], len(ranked) - 1))
    cut = ranked[room] if room >= 0 else np.inf
    routes = []
    for t, merit in enumerate(merits):
        trees[t], home = trees[t].collapse((merit > cut) | np.isinf(merit))
        routes.append(home.astype(np.uint32).take(routed.routes[t]))
    return Routed(replace(candidate, trees=trees, method="splits"), routes, data)


def as_votes(candidate: Candidate) -> Candidate:
    """Return the trees with each leaf's majority vote, less the splits that change no vote."""
    votes, trees = vote_table(candidate.ensemble.n_outputs), []
    for tree in candidate.trees:
        winner = (tree.node_means() @ votes.T).argmax(axis=1)
        for nodes in reversed(tree.levels):
            left, right = winner[tree.left[nodes]], winner[tree.right[nodes]]
            winner[nodes] = np.where(left == right, left, -1)
        trees.append(replace(tree, values=votes[winner]).collapse(winner < 0)[0])
    return replace(candidate, trees=trees, method="splits")


def _merit(tree: Tree, gain: Array) -> Array:
    """Return what each split is worth, with the splits that it opens; never above its parent."""
    merit = gain.copy()
    for nodes in reversed(tree.levels):
        below = np.maximum(merit[tree.left[nodes]], merit[tree.right[nodes]])
        merit[nodes] = np.maximum(gain[nodes], (gain[nodes] + below) / 2)
    for nodes in tree.levels:
        for children in (tree.left[nodes], tree.right[nodes]):
            merit[children] = np.minimum(merit[children], merit[nodes] * (1 - 1e-9))
    return merit
