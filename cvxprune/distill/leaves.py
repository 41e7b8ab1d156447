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
        start = [np.ascontiguousarray(weight * tree.values, dtype=float) for tree, weight in pairs]
        bounds = [np.multiply(w, leaf_bounds(candidate.ensemble, tree)) for tree, w in pairs]
        first = start, candidate.offsets[:, None] + self.score(start)
        if shrink:
            start = [s * (t.left >= 0)[:, None] for s, (t, _) in zip(start, pairs, strict=True)]
        rounds, n_values = len(start) / self.data.n_groups, sum(map(np.size, start))
        tuned = rounds <= CONSTANTS.tuned_rounds and n_values <= CONSTANTS.tuned_values
        for setting in settings if tuned else settings[:1]:
            fitted = self._minimise(setting, start, bounds, *first, once=bool(found))
            first = first if found else fitted
            trees = [replace(t, values=v / w) for (t, w), v in zip(pairs, fitted[0], strict=True)]
            found.append(replace(candidate, trees=trees))
        return found

    def _minimise(
        self,
        setting: Setting,
        start: list[Array],
        bounds: list[Array],
        tables: list[Array],
        score: Array,
        once: bool,
    ) -> tuple[list[Array], Array]:
        """Take damped Newton steps, each found by backfitting, until they gain next to nothing."""
        data, candidate = self.data, self.candidate
        ridges = [setting.ridge * data.row_curvature[tree.outputs] for tree in candidate.trees]
        ridge = np.concatenate([np.tile(r, len(s)) for r, s in zip(ridges, start, strict=True)])
        anchor, values = _flat(start), _flat(tables)
        totals = candidate.weights * candidate.ensemble.contract.simplex
        cuts = np.cumsum([table.size for table in start])[:-1]

        def objective(values: Array, score: Array) -> tuple[float, tuple[Array, Array]]:
            penalty = ridge @ np.square(values - anchor) / 2
            return data.loss(setting.blend, score) + penalty, (values, score)

        def as_tables(values: Array) -> list[Array]:
            return [v.reshape(s.shape) for v, s in zip(np.split(values, cuts), start, strict=True)]

        def step(value: float) -> tuple[float, tuple[Array, Array]] | None:
            gradient, curvature = data.gradient(setting.blend, score), data.safe_curvature(score)
            model, goal = gradient.copy(), values.copy()
            each = self.routes, as_tables(goal), start, bounds, totals, ridges
            for tree, *arguments in [*zip(candidate.trees, *each, strict=True)] * _SWEEPS:
                backfit(model[tree.outputs], curvature[tree.outputs], *arguments)
            move, change = goal - values, (model - gradient) / curvature
            slope = np.vdot(gradient, change) + (ridge * (values - anchor)) @ move
            return backtrack(
                lambda t: objective(values + t * move, score + t * change), value, slope
            )

        value = objective(values, score)[0]
        while found := step(value):
            gain, (value, (values, score)) = value - found[0], found
            if once or gain < CONSTANTS.converged * data.distance(score):
                break
        return as_tables(values), score


def _flat(tables: list[Array]) -> Array:
    return np.concatenate([table.ravel() for table in tables])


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
