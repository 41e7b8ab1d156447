"""Exact zeros from an interior-point answer, where the active-set method cannot polish it."""

from __future__ import annotations

from collections.abc import Iterator

import cvxpy as cp
import numpy as np

from cvxprune.convex.certificate import TOLERANCE, lowest_tangent
from cvxprune.convex.conic import TOLERANCES, PreciseClarabel, Solver
from cvxprune.convex.errors import InfeasibleError, SolveError
from cvxprune.convex.reduction import ReducedProblem
from cvxprune.convex.regulariser import Regulariser
from cvxprune.convex.units import Units
from cvxprune_adapters.tree import Array

ZEROS_GAP = 0.3 * TOLERANCE  # what the zeros may add to the gap, leaving the rest to other causes
_CUTS = (1e-4, 1e-5, 1e-7, 1e-9)  # at unit scale; what lies below the last is surely noise


def sparse_minimum(reduced: ReducedProblem, solver: Solver) -> Array:
    """Solve over all columns, and then again on the smallest support that will do."""
    regulariser, units = reduced.regulariser, reduced.units
    dense, feasible = reduced.solve_checked(solver)
    gain = -reduced.gradient_at(dense / 2) @ dense  # over no weights at all
    if gain < TOLERANCES[1] * units.objective and regulariser.admits(0 * dense, units):
        return 0 * dense
    sizes = to_corner(dense, reduced.hessian, reduced.columns, regulariser, units) / units.weights
    for kept in supports(sizes):
        if len(kept) == len(dense) and feasible:
            break
        x = np.zeros_like(dense)
        try:
            x[kept], met = reduced.restrict(kept).solve_checked(solver)
        except (InfeasibleError, SolveError):
            continue
        if met:
            gradient = reduced.gradient_at(x)  # some weights that were cut may have been real
            lowest, _ = lowest_tangent(gradient, units.reach(x), regulariser, units)
            if gradient @ x - lowest < ZEROS_GAP * units.objective:
                return x
    if not feasible:
        raise SolveError(f"{solver.name}'s answer breaks a constraint, measured on its own scale.")
    return dense


def supports(sizes: Array) -> Iterator[Array]:
    """Yield ever larger guesses at the support of weights, which are given at unit scale."""
    largest = min(sizes.max(initial=0), 1)  # a tight constraint makes every weight small
    for count in sorted({np.count_nonzero(sizes > cut * largest) for cut in _CUTS} - {0}):
        yield np.sort(np.argsort(-sizes)[:count])


def to_corner(
    x: Array, gram: Array, columns: Array, regulariser: Regulariser, units: Units
) -> Array:
    """Return equally good weights with more zeros, as interior points use every duplicate."""
    used = (x > _CUTS[-1] * units.weights[columns]).nonzero()[0]
    unit, cost = units.weights[columns[used]], regulariser.cost[columns[used]]
    values, vectors = np.linalg.eigh(gram[np.ix_(used, used)] * np.outer(unit, unit))
    scoring = vectors[:, values > 1e-12 * values.max(initial=0)].T  # other moves change no score
    if len(scoring) == len(used):
        return x
    sizes, found = cp.Variable(len(used)), np.zeros_like(x)
    constraints = [sizes >= 0, *regulariser.on(units.spread(columns[used]) @ sizes)]
    if len(scoring):
        constraints.append(scoring @ sizes == scoring @ (x[used] / unit))
    if regulariser.penalty:
        constraints.append(cost * unit @ sizes <= (1 + 1e-8) * (cost @ x[used]))
    preference = np.geomspace(1, 2, len(used))  # without ties, the optimum is a corner
    try:
        PreciseClarabel().run_scaled(
            cp.Problem(cp.Minimize(preference @ sizes), constraints), sizes
        )
    except (InfeasibleError, SolveError):
        return x
    found[used] = np.maximum(np.asarray(sizes.value), 0) * unit
    return found
