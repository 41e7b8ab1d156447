"""AdaBoost's trees after a collapse: every leaf must again be a vote for one class."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cvxprune.candidate import Candidate
from cvxprune_adapters.writable import vote_table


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
