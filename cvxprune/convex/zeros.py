"""Exact zeros under a user's own constraints, which only a conic solver can hold."""

from __future__ import annotations

import cvxpy as cp
import numpy as np

from cvxprune.convex.conic import PreciseClarabel, Scale, lowest_tangent, quadratic_step
from cvxprune.convex.errors import InfeasibleError, SolveError
from cvxprune.convex.goal import Goal
from cvxprune.losses import Array

_CUTS = (1e-4, 1e-5, 1e-7, 1e-9)  # at unit scale; what lies below the last is surely noise


def sparse_step(gram: Array, linear: Array, goal: Goal, scale: Scale) -> Array:
    """Take a Newton step with Clarabel, and then again on the smallest support that will do."""
    dense = quadratic_step(gram, linear, np.arange(len(linear)), goal, scale, PreciseClarabel())
    sizes = _to_corner(dense, gram, goal, scale) / scale.weights
    counts = sorted({np.count_nonzero(sizes > cut) for cut in _CUTS})
    for count in counts:
        if count == len(dense):
            break
        kept, x = np.sort(np.argsort(-sizes)[:count]), np.zeros_like(dense)
        if count:
            part = gram[np.ix_(kept, kept)], linear[kept], kept
            try:
                x[kept] = quadratic_step(*part, goal, scale, PreciseClarabel())
            except (InfeasibleError, SolveError):
                continue
        elif goal.infeasibility(x) > 0:
            continue
        if count == counts[-1]:
            return x
        slope = gram @ x - linear  # some weights that were cut may have been real
        lowest, _ = lowest_tangent(slope, scale.reach(x), goal, scale)
        if slope @ x - lowest < 3e-7 * scale.objective:
            return x
    return dense


def _to_corner(x: Array, gram: Array, goal: Goal, scale: Scale) -> Array:
    """Return equally good weights with more zeros, as interior points use every duplicate."""
    used = (x > _CUTS[-1] * scale.weights).nonzero()[0]
    units = scale.weights[used]
    values, vectors = np.linalg.eigh(gram[np.ix_(used, used)] * np.outer(units, units))
    scoring = vectors[:, values > 1e-12 * values.max(initial=0)].T  # other moves change no score
    if len(scoring) == len(used):
        return x
    sizes = cp.Variable(len(used), nonneg=True)
    weights = scale.spread(used) @ sizes
    constraints = [scoring @ sizes == scoring @ (x[used] / units), *goal.on(weights)]
    if goal.penalty:
        constraints.append(goal.cost @ weights <= (1 + 1e-8) * (goal.cost @ x))
    preference = np.geomspace(1, 2, len(used))  # without ties, the optimum is a corner
    try:
        PreciseClarabel().run(cp.Problem(cp.Minimize(preference @ sizes), constraints))
    except (InfeasibleError, SolveError):
        return x
    return np.asarray(weights.value)
