"""Hold trees, weights and offsets to a class's export contract, and add its padding."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from cvxprune_adapters.description import Description
from cvxprune_adapters.tree import Array, Tree

SLACK = 1e-6  # how far a solver's answer may be from an equality or a bound


def vote_table(n_outputs: int) -> Array:
    """Return, in row k, what a vote for class k adds to the score."""
    if n_outputs == 1:
        return np.array([[-1.0], [1.0]])
    return np.where(np.eye(n_outputs, dtype=bool), 1.0, -1 / (n_outputs - 1))


def in_rounds(trees: Sequence[Tree]) -> Array:
    """Return the trees' positions as a table with a column for each output."""
    outputs = np.array([tree.output for tree in trees])
    return np.argsort(outputs, kind="stable").reshape(outputs.max() + 1, -1).T


def extent(trees: Sequence[Tree]) -> tuple[int, int]:
    """Return the tightest limits on a tree's depth and leaves that the libraries take as valid."""
    return max(1, *(tree.depth for tree in trees)), max(2, *(tree.n_leaves for tree in trees))


def absorbed(ensemble: Description, tree: Tree) -> bool:
    """Say whether the tree is a constant that the offset takes over."""
    return tree.n_leaves == 1 and ensemble.contract.intercept and ensemble.contract.free_leaves


def padding(
    ensemble: Description, trees: Sequence[Tree], offsets: Array
) -> tuple[list[Tree], list[float]]:
    """Return the one-leaf trees, and their weights, that the class needs beside these trees."""
    contract, n_outputs = ensemble.contract, ensemble.n_outputs
    if contract.rescaled and offsets.any():
        votes = vote_table(n_outputs)
        lead = np.array([-offsets[0], offsets[0]]) if n_outputs == 1 else offsets
        weights = (lead - lead.min()) * (len(votes) - 1) / len(votes)
        return [Tree.constant(vote) for vote in votes[weights > 0]], list(weights[weights > 0])
    if contract.padded:
        counts = np.bincount([tree.output for tree in trees], minlength=n_outputs)
        lacking = np.repeat(np.arange(n_outputs), max(counts.max(), 1) - counts)
        return [Tree.constant(0.0, int(output)) for output in lacking], [1.0] * len(lacking)
    if trees:
        return [], []
    return [Tree.constant(np.zeros(ensemble.leaf_width) if contract.intercept else offsets)], [1.0]


def prepare(
    ensemble: Description, trees: Sequence[Tree], weights: Any, offsets: Any
) -> tuple[list[Tree], Array, Array]:
    """Return what the adapter is to write, or raise if the class cannot hold it."""
    contract, name = ensemble.contract, type(ensemble.adapter.model).__name__
    weights, offsets = np.array(weights, dtype=float), np.array(offsets, dtype=float)
    if weights.shape != (len(trees),):
        raise ValueError(f"Expected {len(trees)} weights, one a tree; got shape {weights.shape}.")
    if offsets.shape not in [(), (ensemble.n_outputs,)]:
        raise ValueError(f"Expected {ensemble.n_outputs} offset(s); got shape {offsets.shape}.")
    if not (np.isfinite(weights).all() and np.isfinite(offsets).all()):
        raise ValueError("The weights or the offset contain NaN or infinity.")
    offsets = np.full(ensemble.n_outputs, offsets)
    trees, weights = [trees[t] for t in np.flatnonzero(weights).tolist()], weights[weights != 0]

    if (weights < 0).any():
        if contract.simplex or contract.rescaled:
            raise ValueError(f"{name} needs non-negative weights.")
        if ensemble.is_monotone:
            raise ValueError("Negative weights would break the model's monotone constraints.")
    if contract.rescaled:
        if not trees and not offsets.any():
            raise ValueError(f"{name} divides by the sum of its weights: they cannot all be zero.")
        if ensemble.n_outputs > 1 and abs(offsets.sum()) > 1e-12 * np.abs(offsets).sum():
            raise ValueError(f"{name}'s scores sum to zero over the classes, so its offset must.")
    elif not contract.intercept and trees and np.any(offsets != ensemble.offsets):
        raise ValueError(f"{name} has no intercept, so its offset cannot be changed.")
    if contract.simplex and (trees or not offsets.any()):
        if abs(weights.sum() - 1) > SLACK:
            raise ValueError(
                f"{name} averages probabilities, so its weights must sum to one; "
                f"these sum to {weights.sum():.7g}."
            )
        weights /= weights.sum()

    kept = [t for t, tree in enumerate(trees) if not absorbed(ensemble, tree)]
    extra, extra_weights = padding(ensemble, [trees[t] for t in kept], offsets)
    if not contract.intercept and extra:
        offsets = ensemble.offsets  # the constant learners carry the offset
    for tree in trees + extra:
        if problem := _tree_problem(ensemble, tree):
            raise ValueError(f"{name} cannot hold this tree: {problem}.")
    for tree, weight in zip(trees, weights, strict=True):
        if absorbed(ensemble, tree):
            offsets[tree.outputs] += weight * tree.values[0]
    return [trees[t] for t in kept] + extra, np.append(weights[kept], extra_weights), offsets


def _tree_problem(ensemble: Description, tree: Tree) -> str | None:
    contract = ensemble.contract
    source = None if tree.source is None else ensemble.trees[tree.source]
    if tree is source or (source is not None and tree.same_leaves(source)):
        return None
    leaves = tree.values[tree.left < 0]
    if not np.isfinite(leaves).all():
        return "a leaf is NaN or infinite"
    if not (tree.cover[tree.left < 0] > 0).all():
        return "a leaf has no positive cover"
    if tree.output < 0 or tree.outputs.stop > ensemble.n_outputs:
        return f"the model has only {ensemble.n_outputs} output(s)"
    constant = source is None and tree.n_leaves == 1
    if not (contract.free_splits or constant or (source and tree.same_splits(source))):
        if not contract.symmetric:
            return "its splits cannot be changed"
        if source is not None or not tree.is_symmetric:
            return "a new tree must be symmetric, and have no source"
    if contract.rescaled:
        votes = vote_table(ensemble.n_outputs)
        nearest = votes[(leaves @ votes.T).argmax(axis=1)]
        if np.abs(leaves - nearest).max() > 1e-12:
            return "each leaf must be a vote for one class"
    elif not (contract.free_leaves or constant):
        return "its leaves cannot take new values"
    if contract.simplex:
        total = leaves.sum(axis=1) if ensemble.n_outputs > 1 else 1.0
        if leaves.min() < -SLACK or leaves.max() > 1 + SLACK or np.abs(total - 1).max() > SLACK:
            return "each leaf must be a probability distribution"
    return None
