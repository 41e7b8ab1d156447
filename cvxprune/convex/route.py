"""Which solver runs, on which form of the problem, before the polish."""

from __future__ import annotations

import cvxpy as cp
import numpy as np

from cvxprune.convex.certificate import Certificate
from cvxprune.convex.conic import Solver, literal_problem
from cvxprune.convex.errors import SolveError
from cvxprune.convex.goal import Goal
from cvxprune.convex.newton import Newton
from cvxprune.losses import Array


def raw_answer(newton: Newton, goal: Goal, solver: Solver, reduce: bool) -> tuple[Array, Array]:
    """Return the weights and intercept that a cvxpy solver finds by itself."""
    if reduce:
        newton.run(goal, solver)
        return newton.point.weights, newton.rows.intercept(newton.point.weights, newton.point.level)
    problem, weights, intercept = literal_problem(newton.rows, goal, newton.scale)
    solver.run(problem)
    return np.asarray(weights.value), np.asarray(intercept.value)


def reach_optimum(
    newton: Newton, goal: Goal, solver: str, reduce: bool, aim: float
) -> tuple[Certificate, str]:
    """Move `newton` to the optimum; return its certificate and the name of the solver that ran."""
    if solver == "auto" and reduce:
        start = newton.point
        try:
            return newton.solve(goal, aim), cp.CLARABEL if goal.conic else "ACTIVE_SET"
        except SolveError:
            if goal.conic:
                raise
            newton.point, newton.model = start, None
    engine = Solver.named(cp.CLARABEL if solver == "auto" else solver)
    newton.start_near(*raw_answer(newton, goal, engine, reduce))
    try:
        return newton.solve(goal, aim), engine.name
    except SolveError as error:
        raise SolveError(f"{error} It started from {engine.name}'s answer.") from None
