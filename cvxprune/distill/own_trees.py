"""The builders that keep the original's own trees, whole or cut down."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cvxprune.budget import Budget
from cvxprune.candidate import Candidate
from cvxprune.distill.collapse import as_votes, collapse
from cvxprune.distill.constants import CONSTANTS
from cvxprune.distill.forward import ForwardSelection
from cvxprune.distill.leaves import Routed
from cvxprune.distill.targets import Setting
from cvxprune.distill.weights import reweigh


def whole(selection: ForwardSelection, budget: Budget, settings: list[Setting]) -> list[Candidate]:
    """Return the best whole trees, with their leaves refitted."""
    candidate = selection.select(budget)
    return _refit(Routed.of(candidate, selection.data), settings) if candidate.trees else []


def reweighted(
    solver: str, selection: ForwardSelection, budget: Budget, settings: list[Setting]
) -> list[Candidate]:
    """Return the best whole trees, with only their weights refitted."""
    candidate = selection.select(budget)
    return [reweigh(candidate, selection.data, solver)] if candidate.trees else []


def collapsed(
    selection: ForwardSelection, budget: Budget, settings: list[Setting]
) -> list[Candidate]:
    """Return more trees than would fit whole, less their weakest subtrees."""
    routed = _collapse(selection, budget, CONSTANTS.spread)
    return _refit(routed, settings) if routed else []


def revoted(
    solver: str, selection: ForwardSelection, budget: Budget, settings: list[Setting]
) -> list[Candidate]:
    """Return AdaBoost's best trees, whole or cut down, whichever is closer, with new weights."""
    data = selection.data
    spreads = (1.0, CONSTANTS.spread)[: 1 + (data.largest_tree > 2)]
    cut = filter(None, (_collapse(selection, budget, spread) for spread in spreads))
    found = [reweigh(as_votes(routed.candidate), data, solver) for routed in cut]
    return sorted(found, key=lambda c: data.loss(0, (c.score(data.rows) - data.rows.margin).T))[:1]


def _collapse(selection: ForwardSelection, budget: Budget, spread: float) -> Routed | None:
    data = selection.data
    fewest = data.ensemble.fewest_trees
    n_trees = min(budget.trees, max(budget.leaves // 3, fewest))
    n_leaves = max(spread * budget.leaves, data.largest_tree + fewest)
    candidate = selection.select(Budget(n_trees, n_leaves, features=budget.features))
    if not candidate.trees:
        return None
    return collapse(Routed.of(candidate, data), budget.leaves, budget.depth)


def _refit(routed: Routed, settings: list[Setting]) -> list[Candidate]:
    if routed.data.ensemble.contract.simplex:  # only then does every tree hold probabilities
        weights = np.full_like(routed.candidate.weights, 1 / len(routed.routes))
        routed = replace(routed, candidate=replace(routed.candidate, weights=weights))
    return routed.refit(settings)
