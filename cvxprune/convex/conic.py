"""Running a cvxpy solver, and deciding what its answer counts for."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import cvxpy as cp
import numpy as np

from cvxprune.convex.constraints import expected_scale, is_met, measured_scale, normalised
from cvxprune.convex.errors import InfeasibleError, SolveError, require_memory
from cvxprune_adapters.tree import Array

Links = Sequence[
    cp.Constraint
]  # they only define variables, so they are neither scaled nor checked

ACTIVE_SET = "ACTIVE_SET"
TOLERANCES = (1e-12, 1e-10, 1e-8)  # tried in turn; the last is Clarabel's default
_BYTES_PER_ENTRY = 320  # of a dense matrix, once cvxpy has compiled it and a solver factorised it
_RESCALINGS = 3  # each gains eight digits or more, and a double has sixteen


@dataclass
class Solver:
    """A cvxpy solver, or the active-set method, with the totals of its runs."""

    name: str
    options: dict[str, Any] = field(default_factory=dict)
    status: str = ""
    compile_time: float = 0.0
    solve_time: float = 0.0
    iterations: int = 0

    @classmethod
    def named(cls, name: Any, options: dict[str, Any] | None = None) -> Solver:
        """Return the solver, if it is installed."""
        installed = installed_solvers()
        if str(name).upper() not in installed:
            raise ValueError(
                f"The solver {name!r} is not installed. Choose from auto, {', '.join(installed)}."
            )
        return cls(name.upper(), options or {})

    def run(self, problem: cp.Problem) -> None:
        """Solve the problem, or raise. An inaccurate answer passes: the certificate judges it."""
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", r"\s*Solution may be inaccurate")
                problem.solve(self.name, **self.options)
        except cp.SolverError as error:
            raise SolveError(f"{self.name} failed: {error}") from error
        self.status = problem.status
        self.compile_time += problem.compilation_time or 0
        self.solve_time += problem.solver_stats.solve_time or 0
        self.iterations += int(problem.solver_stats.num_iters or 0)
        if self.status in (cp.INFEASIBLE, cp.INFEASIBLE_INACCURATE):
            raise InfeasibleError(
                f"The constraints are infeasible: {self.name} found that no non-negative weights "
                "satisfy them all."
            )
        if self.status not in cp.settings.SOLUTION_PRESENT:
            raise SolveError(f"{self.name} gave no answer; its status is {self.status!r}.")

    def run_scaled(self, problem: cp.Problem, x: cp.Variable, links: Links = ()) -> None:
        """Solve for weights x, with each constraint on the scale that it is expected to have."""
        self._run_at(problem, [expected_scale(c, x) for c in problem.constraints], links)

    def run_checked(self, problem: cp.Problem, x: cp.Variable, links: Links = ()) -> bool:
        """Solve for weights x, and say whether they meet every constraint on its own scale."""
        constraints = problem.constraints
        scales = [expected_scale(c, x) for c in constraints]
        for attempt in range(_RESCALINGS):
            last = x.value
            try:
                self._run_at(problem, scales, links)
            except (InfeasibleError, SolveError):
                if not attempt:
                    raise
                x.value = last
                break
            x.value = np.maximum(np.asarray(x.value), 0)
            broken = [i for i, c in enumerate(constraints) if not is_met(c, x)]
            if not broken:
                return True
            for i in broken:
                scales[i] = measured_scale(constraints[i], x)
        return False

    def _run_at(self, problem: cp.Problem, scales: list[Array], links: Links) -> None:
        restated = list(map(normalised, problem.constraints, scales))
        self.run(cp.Problem(problem.objective, [*restated, *links]))
        for given, solved, scale in zip(problem.constraints, restated, scales, strict=True):
            if len(given.dual_variables) == 1 and solved.dual_value is not None:
                given.dual_variables[0].save_value(solved.dual_value / scale)


@dataclass
class PreciseClarabel(Solver):
    """Clarabel at the tightest tolerance that it can meet. It raises unless it has converged."""

    name: str = cp.CLARABEL

    def run(self, problem: cp.Problem) -> None:
        failure: Exception
        # The problem is at unit scale already, and Clarabel's own scaling inflates loose bounds.
        for tolerance, equilibrate in product(TOLERANCES, (False, True)):
            # Large weights that a constraint demands would otherwise pass for infeasibility.
            self.options = {"equilibrate_enable": equilibrate, "tol_infeas_rel": tolerance**2}
            for kind in ("tol_gap_abs", "tol_gap_rel", "tol_feas"):
                self.options |= {kind: tolerance, f"reduced_{kind}": TOLERANCES[-1]}
            try:
                super().run(problem)
            except (InfeasibleError, SolveError) as error:
                failure = error
                continue
            if self.status in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):  # within the reduced tolerances
                return
            failure = SolveError(f"{self.name} did not converge; its status is {self.status!r}.")
        raise failure


def installed_solvers() -> list[str]:
    """Return the names that `Solver.named` takes."""
    return [*cp.installed_solvers(), ACTIVE_SET]


def require_conic_memory(what: str, entries: int, limit: float) -> None:
    """Refuse to hand cvxpy a dense matrix that would not fit."""
    require_memory(what, _BYTES_PER_ENTRY * entries, limit)
