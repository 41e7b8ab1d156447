"""The refit of all leaf values, and the collapse of the subtrees that matter least."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, minimize

from cvxprune.candidate import Candidate
from cvxprune.distill.lesson import Lesson, Setting
from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.tree import Array, Tree

ITERATIONS = 25


def by_outputs(trees: Sequence[Tree]) -> list[tuple[slice, list[int]]]:
    """Return the positions of the trees, grouped by the outputs that they feed."""
    groups: dict[int, list[int]] = {}
    for t, tree in enumerate(trees):
        groups.setdefault(tree.output, []).append(t)
    return [(trees[members[0]].outputs, members) for members in groups.values()]


@dataclass(eq=False)
class Routed:
    """A candidate, with the leaf that each of a lesson's rows reaches in each of its trees."""

    candidate: Candidate
    routes: list[Array]
    lesson: Lesson

    @classmethod
    def of(cls, candidate: Candidate, lesson: Lesson) -> Routed:
        """Route a candidate whose trees have their original shapes."""
        return cls(candidate, [lesson.rows.routes[:, t.source] for t in candidate.trees], lesson)

    def score(self) -> Array:
        """Return the score of the lesson's rows."""
        candidate = self.candidate
        score = self.lesson.rows.margin + candidate.offsets
        for tree, weight, at in zip(candidate.trees, candidate.weights, self.routes, strict=True):
            score[:, tree.outputs] += (weight * tree.values).take(at, axis=0)
        return score

    def refit(self, start: Setting, trust: float | None) -> tuple[Setting, Routed]:
        """Return a setting and the leaves refitted under it; with a `trust`, it is tuned."""
        problem = _LeafProblem(self)
        if trust is not None:
            start, change = self.lesson.tune(problem.solve, start, trust)
        else:
            change = problem.solve(start)[1]
        return start, replace(self, candidate=problem.apply(change))

    def collapse(self, n_leaves: int) -> Routed:
        """Return the model cut down to this many leaves; a merged leaf takes its rows' mean."""
        candidate, lesson = self.candidate, self.lesson
        curvature = (
            lesson.curvature(lesson.rows.original) + lesson.row_curvature * lesson.weight / 20
        )
        trees, merits = [], []
        for tree, weight, at in zip(candidate.trees, candidate.weights, self.routes, strict=True):
            mass = np.bincount(at, curvature[:, tree.outputs].mean(axis=1), len(tree.left))
            weighed = replace(tree, cover=mass + lesson.row_curvature / 4)
            trees.append(replace(tree, values=weighed.node_means()))
            merit = _merit(tree, weight**2 * weighed.gains())
            if _monotone_bounds(candidate.ensemble, tree) is None:
                merit[tree.left >= 0] = np.inf
            merits.append(merit)
        ranked = np.sort(np.concatenate(merits))[::-1]
        room = n_leaves - candidate.size[0]
        cut = ranked[room] if 0 <= room < len(ranked) else np.inf
        routes = []
        for t, merit in enumerate(merits):
            trees[t], home = trees[t].collapse((merit > cut) | np.isinf(merit))
            routes.append(home.astype(self.routes[t].dtype).take(self.routes[t]))
        return Routed(replace(candidate, trees=trees, method="splits"), routes, lesson)


class _LeafProblem:
    """Minimise the lesson's loss plus a ridge on each leaf's change, within the leaves' bounds."""

    def __init__(self, routed: Routed) -> None:
        self.candidate, self.lesson = candidate, lesson = routed.candidate, routed.lesson
        self.start = routed.score()
        self.groups, self.parts = [], {}
        lows: list[Array] = []
        highs: list[Array] = []
        first = 0
        for outputs, members in by_outputs(candidate.trees):
            indices = np.empty((len(members), len(lesson)), dtype=np.int32)
            width, count = outputs.stop - outputs.start, 0
            for row, t in zip(indices, members, strict=True):
                tree = candidate.trees[t]
                leaf = tree.left < 0
                row[:] = (count + np.cumsum(leaf) - 1).take(routed.routes[t])
                self.parts[t] = slice(first + count * width, first + (count + leaf.sum()) * width)
                count += tree.n_leaves
                for found, bound in zip(
                    (lows, highs), _bounds(candidate.ensemble, tree), strict=True
                ):
                    found.append(candidate.weights[t] * (bound - tree.values)[leaf].ravel())
            starts = np.arange(0, indices.size + 1, len(members), dtype=np.int32)
            member = sparse.csr_array(
                (np.ones(indices.size), indices.T.ravel(), starts), shape=(len(lesson), count)
            )
            self.groups.append((outputs, slice(first, first + count * width), member))
            first += count * width
        self.low, self.high = (
            np.minimum(np.concatenate(lows), 0),
            np.maximum(np.concatenate(highs), 0),
        )
        self.mass = self._per_leaf(lesson.curvature(self.start))
        self.change = np.zeros(first)

    def _per_leaf(self, per_row: Array) -> Array:
        return np.concatenate([(member.T @ per_row[:, k]).ravel() for k, _, member in self.groups])

    def _score(self, change: Array) -> Array:
        score = self.start.copy()
        for outputs, part, member in self.groups:
            score[:, outputs] += member @ change[part].reshape(member.shape[1], -1)
        return score

    def solve(self, setting: Setting) -> tuple[Array, Array]:
        """Return the held-out rows' score and each leaf's change, starting from the last answer."""
        lesson, target = self.lesson, self.lesson.target(setting.blend)
        ridge = setting.ridge * lesson.row_curvature
        unit = max(lesson.loss(target, self.start), 1e-300)
        scale = np.sqrt(unit / (self.mass + ridge))  # brings every curvature to about one

        def objective(x: Array) -> tuple[float, Array]:
            change = scale * x
            score = self._score(change)
            slope = self._per_leaf(lesson.gradient(target, score)) + ridge * change
            return (
                lesson.loss(target, score) + ridge * change @ change / 2
            ) / unit, scale * slope / unit

        bounded = np.isfinite(self.low).any() or np.isfinite(self.high).any()
        found = minimize(
            objective,
            self.change / scale,
            jac=True,
            method="L-BFGS-B",
            bounds=Bounds(self.low / scale, self.high / scale) if bounded else None,
            options={"maxiter": ITERATIONS, "maxcor": 6, "ftol": 1e-5, "gtol": 0},
        )
        self.change = scale * found.x
        return self._score(self.change)[lesson.held_out], self.change

    def apply(self, change: Array) -> Candidate:
        """Return the candidate with these changes made to its leaves."""
        candidate, trees = self.candidate, []
        for t, tree in enumerate(candidate.trees):
            values = np.array(tree.values, dtype=float)
            moved = change[self.parts[t]].reshape(tree.n_leaves, -1) / candidate.weights[t]
            values[tree.left < 0] += moved
            values = np.clip(values, *_bounds(candidate.ensemble, tree))  # against rounding
            if candidate.ensemble.contract.simplex and values.shape[1] > 1:
                values += 1e-12
                values /= values.sum(axis=1, keepdims=True)
            trees.append(replace(tree, values=values))
        return replace(candidate, trees=trees)


def _bounds(ensemble: Ensemble, tree: Tree) -> tuple[Array, Array]:
    """Return the (n_nodes, 1) range in which each leaf may move."""
    low, high = _monotone_bounds(ensemble, tree) or (tree.values, tree.values)
    return (low.clip(0, 1), high.clip(0, 1)) if ensemble.contract.simplex else (low, high)


def _monotone_bounds(ensemble: Ensemble, tree: Tree) -> tuple[Array, Array] | None:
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
