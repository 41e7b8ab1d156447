"""What is asked of the weights beside a low loss."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import cvxpy as cp
import numpy as np

from cvxprune.convex.active_set import Limit
from cvxprune.convex.errors import InfeasibleError
from cvxprune.losses import Array

Constraints = Callable[[cp.Expression], Iterable[cp.Constraint]]


@dataclass(frozen=True)
class Goal:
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
        """The one linear constraint of a goal that is not conic."""
        if self.total is not None:
            return Limit(np.ones_like(self.cost), self.total, exact=True)
        return None if self.budget is None else Limit(self.cost, self.budget, exact=False)

    @property
    def bounded(self) -> bool:
        """Whether every learner's weight is held back."""
        charged = self.penalty > 0 or self.budget is not None
        return self.total is not None or (charged and bool(self.cost.all()))

    def charge(self, weights: Array) -> float:
        """Return the penalty term."""
        return self.penalty * float(self.cost @ weights)

    def on(self, weights: cp.Expression) -> list[cp.Constraint]:
        """Return every constraint but non-negativity, the budget first."""
        found = []
        if self.budget is not None:
            found.append(self.cost @ weights <= self.budget)
        if self.total is not None:
            found.append(cp.sum(weights) == self.total)
        if self.constraints is not None:
            found.extend(self.constraints(weights))
        return found

    def infeasibility(self, weights: Array) -> float:
        """Return the largest violation of any constraint."""
        variable = cp.Variable(len(weights), value=weights)
        constraints = [variable >= 0, *self.on(variable)]
        if len(cp.Problem(cp.Minimize(0), constraints).variables()) > 1:
            # The user's own variables take whatever values suit these weights best.
            nearest = cp.Problem(cp.Minimize(cp.norm_inf(variable - weights)), constraints)
            return max(float(nearest.solve(cp.CLARABEL)), 0.0)
        return max(float(np.max(constraint.violation())) for constraint in constraints)


def check_constraints(constraints: Constraints, n_learners: int) -> None:
    """Raise unless the function gives a list of convex constraints."""
    found = constraints(cp.Variable(n_learners)) if callable(constraints) else None
    if not isinstance(found, list | tuple) or not all(isinstance(c, cp.Constraint) for c in found):
        raise TypeError(
            "constraints must be a function from the cvxpy variable to a list of cvxpy "
            "constraints, such as lambda weights: [weights <= 1]."
        )
    problem = cp.Problem(cp.Minimize(0), list(found))
    if problem.is_mixed_integer() or any(isinstance(c, cp.FiniteSet) for c in found):
        raise ValueError("Integer and boolean constraints are not convex, so they are refused.")
    if not problem.is_dcp():
        raise ValueError("The constraints are not convex by cvxpy's rules (DCP).")
