"""The problems as cvxpy states them: a Newton step, the gap and the literal problem."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse

from cvxprune.convex.errors import InfeasibleError, SolveError, require_memory
from cvxprune.convex.goal import Goal
from cvxprune.convex.inputs import Block
from cvxprune.convex.moments import flat
from cvxprune.convex.rows import Rows
from cvxprune.losses import Array

REACH = 10
_TOLERANCES = (1e-12, 1e-10, 1e-8)
_BYTES_PER_ENTRY = 320  # of a dense matrix, once cvxpy has compiled it and a solver factorised it


class Scale(NamedTuple):
    """The natural size of the objective, of a score and of each weight."""

    objective: float
    score: float
    weights: Array

    def spread(self, columns: Array) -> sparse.csr_array:
        """Return the matrix that takes these columns' weights, in these units, to all weights."""
        entries = self.weights[columns], (columns, np.arange(len(columns)))
        return sparse.csr_array(entries, shape=(len(self.weights), len(columns)))

    def reach(self, weights: Array) -> float:
        """Return the size, in these units, of the largest weights that the gap compares with."""
        return REACH * (1 + float(np.abs(weights) @ (1 / self.weights)))


@dataclass
class Solver:
    """A cvxpy solver, with the totals of its runs."""

    name: str
    options: dict[str, Any] = field(default_factory=dict)
    status: str = ""
    compile_time: float = 0.0
    solve_time: float = 0.0
    iterations: int = 0

    @classmethod
    def named(cls, name: Any, options: dict[str, Any] | None = None) -> Solver:
        """Return the solver, if it is installed."""
        installed = cp.installed_solvers()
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


@dataclass
class PreciseClarabel(Solver):
    """Clarabel at the tightest tolerance that it can meet."""

    name: str = cp.CLARABEL

    def run(self, problem: cp.Problem) -> None:
        for tolerance in _TOLERANCES:
            self.options = {"equilibrate_min_scaling": 1e-9, "equilibrate_max_scaling": 1e9}
            for kind in ("tol_gap_abs", "tol_gap_rel", "tol_feas"):
                self.options |= {kind: tolerance, f"reduced_{kind}": _TOLERANCES[-1]}
            try:
                return super().run(problem)
            except SolveError:
                if tolerance == _TOLERANCES[-1]:
                    raise


def require_conic_memory(what: str, entries: int, rows: Rows) -> None:
    """Refuse to hand cvxpy a dense matrix that would not fit."""
    require_memory(what, _BYTES_PER_ENTRY * entries, rows.memory_limit)


def quadratic_step(
    gram: Array, linear: Array, columns: Array, goal: Goal, scale: Scale, solver: Solver
) -> Array:
    """Minimise ``x @ gram @ x / 2 - linear @ x`` over these columns' weights, at unit scale."""
    units = scale.weights[columns]
    x = cp.Variable(len(columns), nonneg=True)
    bend = gram * np.outer(units, units / scale.objective)
    bend[np.diag_indices_from(bend)] *= 1 + 1e-12  # rounding must not make it indefinite
    # A weight that the penalty rules out many times over would otherwise spoil the scaling.
    pull = linear * units / scale.objective
    pull = pull if goal.conic or goal.total else np.maximum(pull, -1e4)
    objective = cp.quad_form(x, (bend + bend.T) / 4, assume_PSD=True) - pull @ x
    solver.run(cp.Problem(cp.Minimize(objective), goal.on(scale.spread(columns) @ x)))
    return np.maximum(np.asarray(x.value), 0) * units


def lowest_tangent(slope: Array, size: float, goal: Goal, scale: Scale) -> tuple[float, float]:
    """Return the least ``slope @ α`` over feasible α within `size`, and the budget's multiplier."""
    x, costs = cp.Variable(len(slope), nonneg=True), slope * scale.weights / scale.objective
    if goal.budget is not None:  # one that is out of reach would only spoil the scaling
        goal = replace(goal, budget=min(goal.budget, size * (goal.cost * scale.weights).max()))
    constraints = [*goal.on(cp.multiply(scale.weights, x)), cp.sum(x) <= size]
    problem = cp.Problem(cp.Minimize(costs @ x), constraints)
    try:
        PreciseClarabel().run(problem)
    except (InfeasibleError, SolveError):
        return -np.inf, 0.0
    price = 0.0 if goal.budget is None else float(constraints[0].dual_value)
    lowest = np.asarray(problem.value).item()
    margin = _TOLERANCES[-1] * max(1, abs(lowest))
    return (lowest - margin) * scale.objective, price * scale.objective


def literal_problem(
    rows: Rows, goal: Goal, scale: Scale | None = None
) -> tuple[cp.Problem, cp.Expression, cp.Expression]:
    """Return the problem over all rows, its weights and intercept; at unit scale if given one."""
    n_outputs, n_learners = rows.centre.shape
    what = f"The literal problem of {rows.blocks.n_rows:,} rows and {n_learners:,} learners"
    require_conic_memory(what, rows.blocks.n_rows * rows.centre.size, rows)
    H, target, w, offset = map(np.concatenate, zip(*rows.blocks.collect(_counted), strict=True))

    weights: cp.Expression = cp.Variable(n_learners, nonneg=True, name="weights")
    intercept: cp.Expression = cp.Constant(np.zeros(n_outputs))
    if scale:
        weights = cp.multiply(scale.weights, weights)
    score = cp.reshape(flat(H) @ weights, target.shape, order="C") + offset
    if rows.basis.size:
        level = cp.Variable(rows.basis.shape[1], name="intercept")
        intercept = (scale.score if scale else 1) * rows.basis @ level
        score = score + np.ones((len(H), 1)) @ cp.reshape(intercept, (1, n_outputs), order="C")
    unit = scale.score if scale else 1.0  # other than 1 only for squared loss
    objective = w / rows.mass @ rows.loss.expression(target / unit, score / unit)
    if goal.penalty:
        objective = objective + goal.penalty / unit**2 * (goal.cost @ weights)
    return cp.Problem(cp.Minimize(objective), goal.on(weights)), weights, intercept


def _counted(block: Block) -> tuple[Array, ...]:
    H, target, weight, offset = block
    parts = H, target, weight, np.broadcast_to(offset, target.shape)
    return tuple(part[weight > 0].astype(float, copy=False) for part in parts)
