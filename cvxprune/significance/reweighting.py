"""Fit the learners' weights and the cut together."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cvxprune.candidate import Candidate
from cvxprune.convex.general import Problem
from cvxprune.data.blocks import Blocks
from cvxprune.methods.base import Task
from cvxprune.methods.heuristics.search import Search
from cvxprune.significance.experiment import Experiment
from cvxprune.significance.scan import Scan
from cvxprune_adapters.tree import Array

# A budget lets the original's proportions give log-odds of this standard deviation.
_SPREADS = (0.5, 1.0, 2.0, 4.0)
_ROUNDS = 4
_MOST_OUTPUTS = 2**26  # of learners on events; beyond this, the fit sees a sample


class Reweighting:
    """Proposes weights that are non-negative and keep the original's sum."""

    def __init__(self, experiment: Experiment) -> None:
        rows, self.sign, self.seed = experiment.fit, experiment.sign, experiment.seed
        order = np.random.default_rng(self.seed).permutation(len(rows))
        self.rows = rows.take(np.sort(order[: _MOST_OUTPUTS // len(rows.ensemble.trees)]))
        self.events = experiment.events(self.rows)

    def candidates(self, search: Search | None, solver: str) -> list[Candidate]:
        """Return the convex fits, their means with the original, and what a search adds."""
        ensemble, convex = self.rows.ensemble, list(self.convex(solver))
        means = list(map(self.halfway, convex))
        if search is None:
            return [*means, *convex]
        # In these, every learner still has a weight.
        starts = [Candidate.whole(ensemble, "scan"), *means]
        return [*means, *convex, *self.search(search, max(starts, key=self.value))]

    def value(self, candidate: Candidate) -> float:
        """Return the significance of a candidate's best cut on these events."""
        return Scan(self.events, self.sign * candidate.score(self.rows)[:, 0]).peak().significance

    def convex(self, solver: str) -> Iterator[Candidate]:
        """Yield, for rising budgets, the best of a sequence of re-weighted logistic fits.

        Near the present s and b the criterion is linear in them, so that raising it is a
        classification problem with a cost for each class. Each fit gives the next costs.
        """
        ensemble, events = self.rows.ensemble, self.events
        H, original = self.rows.matrix()[:, 0], self.rows.original[:, 0]
        cost = self._price(original)
        if not (cost and original.std()):
            return
        for spread in _SPREADS:
            budget, fits = spread * ensemble.weights.sum() / original.std(), []
            for _ in range(_ROUNDS):
                weight = np.array([1, cost]) @ events.expected
                assert self.rows.labels is not None
                problem = Problem(H, self.rows.labels[:, 0], weight, "logistic", intercept=True)
                solution = problem.solve(
                    budget=budget, solver="ACTIVE_SET" if solver == "auto" else solver
                )
                if not solution.weights.any():
                    break
                fits.append(self._fixed_sum(solution.weights, solution.intercept, "convex"))
                last, cost = cost, self._price(H @ solution.weights) or cost
                if abs(np.log(cost / last)) < 0.1:
                    break
            if fits:
                yield max(fits, key=self.value)

    def halfway(self, candidate: Candidate) -> Candidate:
        """Return the mean of a candidate and the original, which overfits less."""
        ensemble = self.rows.ensemble
        weights = (self._weights(candidate) + ensemble.weights) / 2
        return self._fixed_sum(weights, (candidate.offsets + ensemble.offsets) / 2, "convex")

    def search(self, method: Search, start: Candidate) -> Iterator[Candidate]:
        """Yield what a search finds from this start, each mix being judged by its best cut."""

        def criterion(y: Array, score: Array, weight: Array) -> float:
            events = replace(self.events, is_signal=(y == 1) == (self.sign > 0), weight=weight)
            return -Scan(events, self.sign * score).peak().significance

        ensemble = replace(self.rows.ensemble, weights=self._weights(start), offsets=start.offsets)
        task = Task(ensemble, Blocks.of([self.rows]), seed=self.seed)
        for found in replace(method, criterion=criterion).candidates(task):
            yield self._fixed_sum(self._weights(found), found.offsets, method.name)

    def _price(self, score: Array) -> float | None:
        """Return how much signal one background event costs at the score's best cut."""
        score = self.sign * score
        return self.events.price(score > Scan(self.events, score).peak().threshold)

    def _weights(self, candidate: Candidate) -> Array:
        sources = np.array([tree.source for tree in candidate.trees])
        return np.bincount(sources, candidate.weights, len(self.rows.ensemble.trees))

    def _fixed_sum(self, weights: Array, offset: Array | float, method: str) -> Candidate:
        ensemble = self.rows.ensemble
        scale = ensemble.weights.sum() / weights.sum()
        # The intercept keeps a booster's cut away from where its probabilities round to 0 or 1.
        free = ensemble.kind == "boosted" and ensemble.contract.intercept
        offsets = scale * np.atleast_1d(offset) if free else None
        return Candidate.reweighted(ensemble, scale * weights, method, offsets)
