"""The refit of all leaf values, within the bounds that the model's class and constraints set."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from cvxprune.candidate import Candidate
from cvxprune.convex.line_search import backtrack
from cvxprune.distill.bounds import clip, leaf_bounds
from cvxprune.distill.constants import CONSTANTS
from cvxprune.distill.targets import DistillationSet, Setting
from cvxprune_adapters.compiled import compiled
from cvxprune_adapters.tree import Array

_SWEEPS = 3  # for each Newton step: a sweep costs about as much as the step's derivatives


@dataclass(eq=False)
class Routed:
    """A candidate, with the leaf that each row of a distillation set reaches in each tree."""

    candidate: Candidate
    routes: list[Array]
    data: DistillationSet

    @classmethod
    def of(cls, candidate: Candidate, data: DistillationSet) -> Routed:
        """Route the rows through a candidate's trees."""
        routes = [data.rows.leaves(tree).astype(np.uint32) for tree in candidate.trees]
        return cls(candidate, routes, data)

    def score(self, tables: list[Array]) -> Array:
        """Return the sum of one table of values for each tree."""
        score = np.zeros_like(self.data.teacher)
        for tree, table, at in zip(self.candidate.trees, tables, self.routes, strict=True):
            score[tree.outputs] += table.take(at, axis=0).T
        return score

    def refit(self, settings: list[Setting], shrink: bool = False) -> list[Candidate]:
        """Return the leaves that minimise the loss plus a ridge on their change, by setting.

        With `shrink`, the ridge is on the values themselves. The fit for each further setting is
        one Newton step from that for the first. A very large model is only fitted under the first.
        """
        candidate = self.candidate
        found: list[Candidate] = []
        pairs = list(zip(candidate.trees, candidate.weights, strict=True))
        values = np.concatenate([weight * tree.values for tree, weight in pairs], dtype=float)
        values = np.ascontiguousarray(values)  # another layout would need its own kernel
        bounds = [np.multiply(w, leaf_bounds(candidate.ensemble, tree)) for tree, w in pairs]
        first = values, candidate.offsets[:, None] + self.score(self._by_tree(values))
        start = values
        if shrink:
            start = values * np.concatenate([tree.left >= 0 for tree, _ in pairs])[:, None]
        rounds = len(pairs) / self.data.n_groups
        tuned = rounds <= CONSTANTS.tuned_rounds and values.size <= CONSTANTS.tuned_values
        for setting in settings if tuned else settings[:1]:
            fitted = self._minimise(setting, start, bounds, *first, once=bool(found))
            first = first if found else fitted
            each = zip(pairs, self._by_tree(fitted[0]), strict=True)
            found.append(replace(candidate, trees=[replace(t, values=v / w) for (t, w), v in each]))
        return found

    def _by_tree(self, values: Array) -> list[Array]:
        """Return views of a table that has a line for each node of each tree."""
        return np.split(values, np.cumsum([len(tree.left) for tree in self.candidate.trees])[:-1])

    def _minimise(
        self,
        setting: Setting,
        start: Array,
        bounds: list[Array],
        values: Array,
        score: Array,
        once: bool,
    ) -> tuple[Array, Array]:
        """Take damped Newton steps, each found by backfitting, until they gain next to nothing.

        With many outputs the tables are as large as the model, so the steps are made in place.
        """
        data, trees = self.data, self.candidate.trees
        ridges = [setting.ridge * data.row_curvature[tree.outputs] for tree in trees]
        scalar = values.shape[1] == 1  # else every tree feeds every output
        ridge = (
            np.repeat(ridges, [len(tree.left) for tree in trees], 0) if scalar else ridges[0][None]
        )
        totals = self.candidate.weights * self.candidate.ensemble.contract.simplex
        values, move = values.copy(), np.empty_like(values)
        each = self.routes, self._by_tree(move), self._by_tree(start), bounds, totals, ridges

        def product(a: Array, b: Array) -> float:
            return float(np.einsum("nk,nk,nk", ridge, a, b))

        def step(loss: float) -> tuple[float, tuple[float, float, Array]] | None:
            gradient, curvature = data.gradient(setting.blend, score), data.safe_curvature(score)
            model = gradient.copy()
            move[:] = values  # the sweeps turn it into the step's end
            for tree, *arguments in [*zip(trees, *each, strict=True)] * _SWEEPS:
                backfit(model[tree.outputs], curvature[tree.outputs], *arguments)
            move[:] -= values
            change = (model - gradient) / curvature
            pull, bend = product(values, move) - product(start, move), product(move, move)

            def trial(length: float) -> tuple[float, tuple[float, float, Array]]:
                reached = score + length * change
                loss = data.loss(setting.blend, reached)
                return loss + length * (pull + length * bend / 2), (length, loss, reached)

            return backtrack(trial, loss, np.vdot(gradient, change) + pull)

        loss = data.loss(setting.blend, score)
        while found := step(loss):
            gain, (length, loss, score) = loss - found[0], found[1]
            move *= length
            values += move
            if once or gain < CONSTANTS.converged * data.distance(score):
                break
        return values, score


@compiled
def backfit(
    gradient: Array,
    curvature: Array,
    at: Array,
    values: Array,
    start: Array,
    bounds: Array,
    total: float,
    ridge: Array,
) -> None:
    """Move one tree's leaves to the minimum of a quadratic model, and update its gradient."""
    old, sums, step = values.copy(), np.empty(len(values), np.complex128), np.empty(len(values))
    for k in range(len(ridge)):
        sums[:] = 0
        for row in range(len(at)):
            sums[at[row]] += complex(gradient[k, row], curvature[k, row])
        for node in range(len(values)):
            slope = sums[node].real + ridge[k] * (values[node, k] - start[node, k])
            values[node, k] -= slope / (sums[node].imag + ridge[k])
    for node in range(len(values)):
        if sums[node].imag:  # no row reaches the others, so the ridge holds them where they are
            clip(values[node], bounds[0, node], bounds[1, node], total)
    for k in range(len(ridge)):
        for node in range(len(values)):
            step[node] = values[node, k] - old[node, k]
        slopes, bends = gradient[k], curvature[k]
        for row in range(len(at)):
            slopes[row] += bends[row] * step[at[row]]
