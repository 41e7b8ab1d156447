"""What is asked of the weights beside a low loss."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import cvxpy as cp
import numpy as np
from scipy import sparse

from cvxprune.convex.active_set import Limit
from cvxprune.convex.conic import PreciseClarabel
from cvxprune.convex.constraints import Constraints, is_met
from cvxprune.convex.errors import InfeasibleError
from cvxprune.convex.units import Units
from cvxprune_adapters.tree import Array


@dataclass(frozen=True)
class Regulariser:
    """Add ``penalty * cost @ α``; keep ``α >= 0``, ``cost @ α <= budget`` and ``Σ α == total``."""

    cost: Array
    penalty: float = 0.0
    budget: float | None = None
    total: float | None = None
    constraints: Constraints | None = None

    def __post_init__(self) -> None:
        if self.total is None:
            return
        if not len(self.cost):
            raise InfeasibleError(f"A total of {self.total} is infeasible without learners.")
        if self.budget is not None and self.budget < self.total * self.cost.min() * (1 - 1e-12):
            raise InfeasibleError(
                f"The budget is infeasible: weights that sum to {self.total} cost more."
            )

    @cached_property
    def conic(self) -> bool:
        """Whether there are more constraints than the active-set method can hold."""
        if self.total is not None and self.budget is not None:
            return self.constraints is not None or self.total * self.cost.max() > self.budget
        return self.constraints is not None

    @cached_property
    def limit(self) -> Limit | None:
        """The one linear constraint of a regulariser that is not conic."""
        if self.total is not None:
            return Limit(np.ones_like(self.cost), self.total, exact=True)
        return None if self.budget is None else Limit(self.cost, self.budget, exact=False)

    @cached_property
    def relaxed(self) -> Regulariser:
        """As much of this as the active-set method can hold."""
        budget = self.budget if self.total is None else None
        return Regulariser(self.cost, self.penalty, budget, self.total)

    @property
    def bounded(self) -> bool:
        """Whether every learner's weight is held back."""
        charged = self.penalty > 0 or self.budget is not None
        return self.total is not None or (charged and bool(self.cost.all()))

    def charge(self, weights: Array) -> float:
        """Return the penalty term."""
        return self.penalty * float(self.cost @ weights)

    def further(self, weights: cp.Expression) -> list[cp.Constraint]:
        """Return the constraints that the formulations lack: the total, and the user's own."""
        found = [] if self.total is None else [cp.sum(weights) == self.total]
        return found if self.constraints is None else [*found, *self.constraints(weights)]

    def on(self, weights: cp.Expression) -> list[cp.Constraint]:
        """Return every constraint but non-negativity, the budget first."""
        within = [] if self.budget is None else [self.cost @ weights <= self.budget]
        return [*within, *self.further(weights)]

    def admits(self, weights: Array, units: Units) -> bool:
        """Say whether the weights are seen to be feasible, without a search for other variables."""
        if not len(weights):
            return True
        x = cp.Variable(len(weights), value=weights / units.weights)
        return all(is_met(c, x) for c in self.on(cp.multiply(units.weights, x)))

    def infeasibility(self, weights: Array) -> float:
        """Return the largest violation of any constraint."""
        variable = cp.Variable(len(weights), value=weights)
        constraints = [variable >= 0, *self.on(variable)]
        if len(cp.Problem(cp.Minimize(0), constraints).variables()) > 1:
            # The user's own variables take whatever values suit these weights best.
            nearest = cp.Problem(cp.Minimize(cp.norm_inf(variable - weights)), constraints)
            return max(float(nearest.solve(cp.CLARABEL)), 0.0)
        return max(float(np.max(constraint.violation())) for constraint in constraints)


def restricted(
    constraints: Constraints | None, columns: Array, n_learners: int
) -> Constraints | None:
    """Return the constraints as a function of these columns' weights, all others being zero."""
    if constraints is None or len(columns) == n_learners:
        return constraints
    if len(columns):
        spread = sparse.eye_array(n_learners, format="csc")[:, columns]
        return lambda weights: constraints(spread @ weights)
    x = cp.Variable(1)  # nothing is left to choose, but the zeros must still be feasible
    on_zeros = constraints(np.zeros((n_learners, 1)) @ x)
    PreciseClarabel().run_scaled(cp.Problem(cp.Minimize(x), [x >= 0, *on_zeros]), x)
    return None
