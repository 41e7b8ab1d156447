"""Whole trees grown again from the ensemble's own splits, each to suit all the others."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cvxprune.distill.leaves import Routed
from cvxprune.distill.lesson import Setting
from cvxprune.distill.sketch import Node, best_splits, count_children
from cvxprune.distill.vocabulary import Split, Vocabulary
from cvxprune_adapters.tree import Array

GROWTH_RIDGE = 8  # in average rows


def regrow(routed: Routed, vocabulary: Vocabulary, setting: Setting, tree_leaves: int) -> Routed:
    """Go once through the trees, and put a new one in the place of each that it improves on."""
    lesson, candidate = routed.lesson, routed.candidate
    trees, routes, score = list(candidate.trees), list(routed.routes), routed.score()
    target, ridge = lesson.target(setting.blend), GROWTH_RIDGE * lesson.row_curvature
    loss = lesson.loss(target, score)
    most = len(trees) * tree_leaves
    for t, weight in enumerate(candidate.weights):
        room = most - sum(tree.n_leaves for tree in trees) + trees[t].n_leaves
        room = min(room, max(tree_leaves, trees[t].n_leaves))
        output, present = trees[t].output, weight * trees[t].values[:, 0].take(routes[t])
        curvature = (
            lesson.curvature(score)[:, output] + lesson.row_curvature * lesson.weight[:, 0] / 50
        )
        gradient = lesson.gradient(target, score)[:, output] - curvature * present
        bounds = (0.0, weight) if candidate.ensemble.contract.simplex else (-np.inf, np.inf)
        root = _grow(gradient + 1j * curvature, vocabulary, room, ridge, bounds)
        tree, at = root.to_tree(vocabulary, lesson.cover), np.empty(len(lesson), dtype=np.int32)
        for number, node in enumerate(root.walk()):
            if not node.children:
                at[node.rows] = number
        trial = score.copy()
        trial[:, output] += tree.values[:, 0].take(at) - present
        if (trial_loss := lesson.loss(target, trial)) < loss:
            trees[t] = replace(tree, values=tree.values.clip(*bounds) / weight, output=output)
            routes[t], score, loss = at, trial, trial_loss
    return Routed(replace(candidate, trees=trees, method="regrow"), routes, lesson)


def _grow(
    derivatives: Array,
    vocabulary: Vocabulary,
    n_leaves: int,
    ridge: float,
    bounds: tuple[float, float],
) -> Node:
    """Grow one tree, best leaves first; each node's value is shrunk toward its parent's."""
    root = Node(np.arange(len(derivatives)), 0)
    (root.histogram,) = vocabulary.histograms([root.rows], [derivatives])

    def settle(node: Node, above: float) -> float:
        total = node.histogram[0].sum()
        value = min(max((ridge * above - total.real) / (total.imag + ridge), bounds[0]), bounds[1])
        node.step = value - above
        return value

    new, count = {root: settle(root, 0.0)}, 1
    offers: list[tuple[float, Node, Split, float]] = []
    while count < n_leaves:
        values = np.array(list(new.values()))
        gain, index = best_splits(list(new), vocabulary, ridge, bounds, values)
        for i, (leaf, slot) in enumerate(zip(new, gain.argmax(axis=1).tolist(), strict=True)):
            if gain[i, slot] > 0:
                offers.append((gain[i, slot], leaf, Split(slot, index[i, slot]), values[i]))
        offers.sort(key=lambda offer: -offer[0])
        batch = min(1 + count // 3, (n_leaves - count + 1) // 2)
        taken, offers = offers[:batch], offers[batch:]
        if not taken:
            break
        for _, leaf, split, _ in taken:
            leaf.children = leaf.divide(split, vocabulary)
        count_children([leaf for _, leaf, _, _ in taken], vocabulary, derivatives[None])
        new = {
            child: settle(child, value) for _, leaf, _, value in taken for child in leaf.children
        }
        count += len(taken)
    return root
