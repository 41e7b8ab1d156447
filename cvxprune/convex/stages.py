"""The stages of a solve: a cvxpy solver, then the polish and its certificate."""

from __future__ import annotations

import cvxpy as cp
import numpy as np

from cvxprune.convex.certificate import Certificate
from cvxprune.convex.conic import ACTIVE_SET, Solver
from cvxprune.convex.errors import InfeasibleError, SolveError, TooLargeError
from cvxprune.convex.fitter import Fitter
from cvxprune.convex.literal import Formulate, literal_problem
from cvxprune.convex.mean_loss import Point
from cvxprune.convex.regulariser import Regulariser
from cvxprune_adapters.tree import Array


def raw_answer(
    fitter: Fitter, regulariser: Regulariser, solver: Solver, literal: Formulate | None
) -> tuple[Array, Array]:
    """Return the weights and intercept that a solver finds by itself.

    It is given the reduced problem, or the literal one if a formulation is.
    """
    if solver.name == ACTIVE_SET:
        if literal or not _active_set_suffices(fitter, regulariser):
            raise SolveError(
                f"{ACTIVE_SET} cannot solve this problem. It takes the reduced form of a smooth "
                'loss, with a budget or a total and no other constraint. Use solver="auto".'
            )
        fitter.solve(regulariser, aim=0.0)
        solver.status = cp.OPTIMAL
    elif literal:
        stated = literal_problem(literal, fitter.mean_loss, regulariser, fitter.units)
        solver.run_scaled(stated.problem, stated.alpha)
        return np.asarray(stated.weights.value), np.asarray(stated.intercept.value)
    else:
        fitter.run(regulariser, solver)
    return _answer(fitter)


def reach_optimum(
    fitter: Fitter, regulariser: Regulariser, solver: str, literal: Formulate | None, aim: float
) -> tuple[Certificate, str]:
    """Run the solver and polish its answer; return the certificate and the solver's name."""
    start = fitter.point
    engine = Solver(cp.CLARABEL) if solver == "auto" else Solver.named(solver)
    if engine.name == ACTIVE_SET and not literal and _active_set_suffices(fitter, regulariser):
        return _polish(fitter, regulariser, aim)
    if solver != "auto" or literal:
        fitter.move_near(*raw_answer(fitter, regulariser, engine, literal))
    else:
        try:
            fitter.run(regulariser, engine, hand_over=True)
        except (InfeasibleError, SolveError, TooLargeError):  # the polish has the last word
            fitter.move_to(start)
            return _polish(fitter, regulariser, aim)
        fitter.move_near(*_answer(fitter))
    try:
        found = fitter.solve(regulariser, aim)
    except SolveError as error:
        again = _restart(fitter, start, regulariser, aim)
        if again is None:
            raise SolveError(f"{error} It started from {engine.name}'s answer.") from None
        return again, engine.name
    if _active_set_suffices(fitter, regulariser) and _has_ties(fitter, found):
        # Of equally good supports, return the same one whichever solver ran.
        found = _restart(fitter, start, regulariser, aim) or found
    return found, engine.name


def continue_path(
    fitter: Fitter, regulariser: Regulariser, solver: str, aim: float
) -> tuple[Certificate, str]:
    """As `reach_optimum`, but "auto" skips the solver if the polish alone gets a certificate."""
    if solver == "auto":
        start = fitter.point
        try:
            return _polish(fitter, regulariser, aim)
        except SolveError:
            fitter.move_to(start)
    return reach_optimum(fitter, regulariser, solver, None, aim)


def _answer(fitter: Fitter) -> tuple[Array, Array]:
    weights, level = fitter.point[:2]
    return weights, fitter.mean_loss.intercept(weights, level)


def _polish(fitter: Fitter, regulariser: Regulariser, aim: float) -> tuple[Certificate, str]:
    found = fitter.solve(regulariser, aim)
    return found, cp.CLARABEL if fitter.called_clarabel else ACTIVE_SET


def _restart(
    fitter: Fitter, start: Point, regulariser: Regulariser, aim: float
) -> Certificate | None:
    """Polish from the start instead; if that fails, stay here."""
    here = fitter.point
    fitter.move_to(start)
    try:
        return fitter.solve(regulariser, aim)
    except SolveError:
        fitter.move_to(here)
        return None


def _active_set_suffices(fitter: Fitter, regulariser: Regulariser) -> bool:
    return fitter.mean_loss.loss.smooth and not regulariser.conic


def _has_ties(fitter: Fitter, found: Certificate) -> bool:
    """Whether an unused learner is as welcome as those in use, so that the optimum may vary."""
    used = fitter.point.weights > 0
    noise = 2 * np.abs(found.pull[used]).max(initial=0) + 1e-10 * fitter.units.objective
    return bool(used.any() and (found.pull[~used & (fitter.mean_loss.norms > 0)] > -noise).any())
