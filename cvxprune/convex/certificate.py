"""The Frank–Wolfe gap: how far the tangent at a point can fall over the feasible weights."""

from __future__ import annotations

from typing import NamedTuple

import cvxpy as cp
import numpy as np

from cvxprune.convex.conic import TOLERANCES, PreciseClarabel
from cvxprune.convex.errors import InfeasibleError, SolveError
from cvxprune.convex.mean_loss import Point
from cvxprune.convex.regulariser import Regulariser
from cvxprune.convex.units import REACH, Units
from cvxprune_adapters.tree import Array

TOLERANCE = 1e-6  # the largest gap that is returned, as a share of the empty model's loss


class Certificate(NamedTuple):
    """The gap, the limit's multiplier, and how strongly each weight is pulled upward."""

    gap: float
    multiplier: float
    pull: Array


def certify(point: Point, regulariser: Regulariser, units: Units) -> Certificate:
    """Bound how far the point's objective lies above the optimum."""
    if regulariser.conic:
        return _under_constraints(point, regulariser, units)
    weights, gradient = point.weights, point.gradient + regulariser.penalty * regulariser.cost
    size, gap = units.reach(weights), _beside_weights(point, units)

    # No loss is negative, so the optimum's penalty is at most this objective.
    cost, bound, exact = regulariser.limit or (regulariser.cost, np.inf, False)
    most = bound
    if regulariser.limit is None and regulariser.penalty:
        most = point.loss / regulariser.penalty + cost @ weights
    capped = most < size * units.weights * cost
    radius = np.divide(most, cost, out=size * units.weights, where=capped)

    def at(multiplier: float) -> Certificate:
        pull = -gradient - multiplier * cost if multiplier else -gradient
        gain = pull * radius
        fall = gain.max(initial=0, where=capped) + gain.max(initial=0, where=~capped)
        fall += gradient @ weights + (multiplier * bound if multiplier else 0)
        return Certificate(max(float(gap + fall), 0.0), multiplier, pull * units.weights)

    if regulariser.limit is None:
        return at(0.0)
    spent, charged = cost @ weights, cost > 0
    if spent:
        multiplier = float(-gradient[charged] @ weights[charged] / spent)
    else:
        multiplier = float(np.max(-gradient[charged] / cost[charged], initial=0))
    if exact or (multiplier > 0 and spent >= bound * (1 - 1e-9)):
        return at(multiplier)
    return min(at(0.0), at(max(multiplier, 0.0)), key=lambda found: found.gap)


def required_gap(point: Point, regulariser: Regulariser, units: Units) -> float:
    """Return the largest gap at which this point counts as the optimum."""
    return TOLERANCE * max(units.objective, point.loss + regulariser.charge(point.weights))


def lowest_tangent(
    gradient: Array, size: float, regulariser: Regulariser, units: Units
) -> tuple[float, float]:
    """Return a lower bound on ``gradient @ α`` over feasible α within `size`.

    The budget's multiplier comes with it. A solve that did not converge bounds nothing.
    """
    x, costs = cp.Variable(len(gradient)), gradient * units.weights / units.objective
    constraints = [*regulariser.on(cp.multiply(units.weights, x)), cp.sum(x) <= size, x >= 0]
    try:
        PreciseClarabel().run_scaled(cp.Problem(cp.Minimize(costs @ x), constraints), x)
    except (InfeasibleError, SolveError):
        return -np.inf, 0.0
    multiplier = 0.0 if regulariser.budget is None else float(constraints[0].dual_value)
    lowest = float(costs @ np.asarray(x.value))
    margin = TOLERANCES[-1] * max(1, abs(lowest))
    return (lowest - margin) * units.objective, multiplier * units.objective


def _under_constraints(point: Point, regulariser: Regulariser, units: Units) -> Certificate:
    # Dropping constraints can only lower the optimum, so where none binds, no solver is needed.
    relaxed, weights = certify(point, regulariser.relaxed, units), point.weights
    if relaxed.gap <= TOLERANCES[-1] * units.objective:
        return relaxed if regulariser.total is None else relaxed._replace(multiplier=0.0)
    gradient = point.gradient + regulariser.penalty * regulariser.cost
    lowest, multiplier = lowest_tangent(gradient, units.reach(weights), regulariser, units)
    gap = _beside_weights(point, units) + float(gradient @ weights) - lowest
    gap = min(gap, relaxed.gap, point.loss + regulariser.charge(weights))
    return Certificate(max(gap, 0.0), multiplier, -gradient * units.weights)


def _beside_weights(point: Point, units: Units) -> float:
    """Return the part of the gap that is due to the level, and to the tangent's slack."""
    reach = REACH * (units.score + np.abs(point.level))
    return point.slack + float(np.abs(point.level_gradient) @ reach)
