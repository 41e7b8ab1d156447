"""What solving a problem returns."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from cvxprune_adapters.tree import Array


@dataclass(frozen=True, eq=False)
class Solution:
    """A certified optimum.

    Attributes
    ----------
    weights : ndarray of shape (n_learners,)
        Non-negative, and exactly zero for the learners that are dropped.
    intercept : float or ndarray of shape (n_outputs,)
        What is added to the offset; zero unless the problem has an intercept.
    objective : float
        The weighted mean loss, plus the penalty term if a penalty was given.
    gap : float
        A bound on how far `objective` lies above the optimum.
    penalty : float
        The given λ, or the one that the budget amounts to.
    budget : float
        The given c, or the ``cost @ weights`` that the penalty amounts to.
    loss : float
        The weighted mean loss alone.
    solver : str
        The cvxpy solver that ran, or "ACTIVE_SET" if none was needed.
    """

    weights: Array = field(repr=False)
    intercept: float | Array
    objective: float
    gap: float
    penalty: float
    budget: float
    loss: float
    solver: str

    @property
    def support(self) -> Array:
        """The indices of the learners that are kept."""
        return np.flatnonzero(self.weights)


@dataclass(frozen=True, eq=False)
class RawSolution:
    """A solver's own answer, before any polish.

    Attributes
    ----------
    weights : ndarray of shape (n_learners,)
    intercept : float or ndarray of shape (n_outputs,)
    solver, status : str
        The solver's name, and the status that it gave last.
    compile_time, solve_time : float
        Seconds in cvxpy and in the solver, added over all calls.
    iterations : int
        The solver's iterations, added over all calls.
    """

    weights: Array = field(repr=False)
    intercept: float | Array
    solver: str
    status: str
    compile_time: float
    solve_time: float
    iterations: int


@dataclass(frozen=True)
class Assessment:
    """How good some weights are, whoever found them.

    Attributes
    ----------
    objective, gap : float
        As in `Solution`.
    infeasibility : float
        The largest violation of any constraint, non-negativity included.
    """

    objective: float
    gap: float
    infeasibility: float
