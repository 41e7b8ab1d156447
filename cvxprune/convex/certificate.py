"""The Frank–Wolfe gap: how far the tangent at a point can fall over the feasible weights."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cvxprune.convex.conic import REACH, Scale, lowest_tangent
from cvxprune.convex.goal import Goal
from cvxprune.convex.rows import Point
from cvxprune.losses import Array


class Certificate(NamedTuple):
    """The gap, the limit's multiplier, and how strongly each weight is pulled upward."""

    gap: float
    price: float
    pull: Array


def certify(point: Point, goal: Goal, scale: Scale) -> Certificate:
    """Bound how far the point's objective lies above the optimum."""
    weights, slope = point.weights, point.gradient + goal.penalty * goal.cost
    size = scale.reach(weights)
    gap = 0.0
    if len(point.level):
        gap = float(np.abs(point.level_gradient) @ (REACH * (scale.score + np.abs(point.level))))
    if goal.conic:
        lowest, price = lowest_tangent(slope, size, goal, scale)
        gap = min(gap + float(slope @ weights) - lowest, point.loss + goal.charge(weights))
        return Certificate(max(gap, 0.0), price, -slope * scale.weights)

    # No loss is negative, so the optimum's penalty is at most this objective.
    cost, bound, exact = goal.limit or (goal.cost, np.inf, False)
    most = bound
    if goal.limit is None and goal.penalty:
        most = point.loss / goal.penalty + cost @ weights
    capped = most < size * scale.weights * cost
    radius = np.divide(most, cost, out=size * scale.weights, where=capped)

    def at(price: float) -> Certificate:
        pull = -slope - price * cost if price else -slope
        gain = pull * radius
        fall = gain.max(initial=0, where=capped) + gain.max(initial=0, where=~capped)
        fall += slope @ weights + (price * bound if price else 0)
        return Certificate(max(float(gap + fall), 0.0), price, pull * scale.weights)

    if goal.limit is None:
        return at(0.0)
    spent, charged = cost @ weights, cost > 0
    if spent:
        price = float(-slope[charged] @ weights[charged] / spent)
    else:
        price = float(np.max(-slope[charged] / cost[charged], initial=0))
    if exact or (price > 0 and spent >= bound * (1 - 1e-9)):
        return at(price)
    return min(at(0.0), at(max(price, 0.0)), key=lambda found: found.gap)
