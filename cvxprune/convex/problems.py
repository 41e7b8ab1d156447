"""The convex problems whose zero weights prune an ensemble."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from numbers import Real
from typing import Any, Literal, Self

import cvxpy as cp
import numpy as np
from scipy import sparse

from cvxprune.convex.certificate import certify
from cvxprune.convex.conic import Scale, Solver, literal_problem
from cvxprune.convex.goal import Constraints, Goal, check_constraints
from cvxprune.convex.gram import ALWAYS_WHOLE, Gram
from cvxprune.convex.inputs import Block, cut_rows
from cvxprune.convex.moments import take_moments
from cvxprune.convex.newton import TOLERANCE, Newton, empty_model
from cvxprune.convex.route import raw_answer, reach_optimum
from cvxprune.convex.rows import GRAM_BYTES, Point, Rows
from cvxprune.convex.solution import Assessment, RawSolution, Solution
from cvxprune.data.blocks import Blocks
from cvxprune.losses import Array, Loss, get_loss
from cvxprune.progress import progress_bar

Form = Literal["penalty", "budget"]

MEMORY_LIMIT = 4 * 2**30
_SINGLE_AIM = 1e-9  # a lone solve can afford a step or two more than a point on a path
_GRID = np.geomspace(1, 1e-4, 50)


class Problem:
    """Minimise ``Σ w_n loss(y_n, offset + H[n] @ α + intercept)`` over ``α >= 0``.

    `solve` either adds ``penalty * cost @ α`` or demands ``cost @ α <= budget``.

    Parameters
    ----------
    H : array-like of shape (n_rows, n_learners) or (n_rows, n_outputs, n_learners)
        Each learner's output for each row. It may be sparse, a data frame or a Dask collection.
        An array is not copied, so leave it unchanged while the problem is in use.
    y : array-like of shape (n_rows,) or (n_rows, n_outputs)
        Labels are {-1, +1} for exponential loss, and those or {0, 1} for logistic loss. With
        several outputs they are 0 to ``n_outputs - 1``, or any `n_outputs` labels in sorted order.
        If H has three axes, a y with a column for each output holds targets or probabilities.
    sample_weight : array-like of shape (n_rows,), optional
        Non-negative; they are scaled to sum to one.
    loss : str or Loss
        "squared", "logistic", "exponential", "softmax", "poisson", "gamma" or "tweedie".
    intercept : bool
        Fit an unpenalised constant for each output.
    offset : float or array-like, optional
        A fixed part of the score: one number, one for each output, or one for each row.
    cost : array-like of shape (n_learners,), optional
        What a unit of each learner's weight counts in the penalty or budget; by default 1.
    constraints : callable, optional
        A function from the cvxpy expression of the weights to a list of convex constraints.
    total : float, optional
        Demand that the weights sum to this, which is much faster than a constraint that says so.
    memory_limit : float
        A Gram matrix or literal problem that would need more bytes than this is refused.
    """

    form: Form = "penalty"  # what `path` varies by default

    def __init__(
        self,
        H: Any,
        y: Any,
        sample_weight: Any = None,
        loss: str | Loss = "squared",
        intercept: bool = False,
        offset: Any = None,
        cost: Any = None,
        constraints: Constraints | None = None,
        total: float | None = None,
        memory_limit: float = MEMORY_LIMIT,
    ) -> None:
        blocks = cut_rows(H, y, sample_weight, offset, get_loss(loss))
        self._set_up(blocks, loss, intercept, cost, constraints, total, memory_limit)

    @classmethod
    def from_blocks(
        cls,
        blocks: Blocks[Block],
        loss: str | Loss = "squared",
        intercept: bool = False,
        cost: Any = None,
        constraints: Constraints | None = None,
        total: float | None = None,
        memory_limit: float = MEMORY_LIMIT,
    ) -> Self:
        """Return the problem over blocks, which may be made on demand so that H is never whole.

        Each block is ``(H, target, weight, offset)`` with shapes (n, n_outputs, n_learners),
        (n, n_outputs), (n,) and any that broadcasts to the target's. Classification targets are
        probabilities. The other parameters are those of `Problem`.
        """
        problem = cls.__new__(cls)
        problem._set_up(blocks, loss, intercept, cost, constraints, total, memory_limit)
        return problem

    def _set_up(
        self,
        blocks: Blocks[Block],
        loss: str | Loss,
        intercept: bool,
        cost: Any,
        constraints: Constraints | None,
        total: float | None,
        memory_limit: float,
    ) -> None:
        self.loss = get_loss(loss)
        if not self.loss.smooth:
            raise ValueError(
                f"A Problem needs a smooth loss, and {self.loss.name} loss is not. "
                "Fit squared loss to the model's own outputs instead."
            )
        kind = Gram if self.loss.name == "squared" else Rows
        whole = int(min(ALWAYS_WHOLE, (memory_limit / GRAM_BYTES) ** 0.5)) if kind is Gram else 0
        moments = take_moments(blocks, self.loss, intercept, gram_up_to=whole)
        self._rows: Rows = kind(blocks, self.loss, moments, intercept, memory_limit)
        self.n_rows = blocks.n_rows
        self.n_outputs, self.n_learners = self._rows.centre.shape
        self.cost = np.ones(self.n_learners) if cost is None else np.array(cost, float)
        if self.cost.shape != (self.n_learners,):
            raise ValueError(f"cost must have length {self.n_learners}; got {self.cost.shape}.")
        if not (np.isfinite(self.cost) & (self.cost >= 0)).all():
            raise ValueError("cost must be finite and non-negative.")
        if total is not None and not _amount("total", total):
            raise ValueError("total must be positive.")
        if constraints is not None:
            check_constraints(constraints, self.n_learners)
        self.total, self.constraints = total, constraints
        self._columns = np.arange(self.n_learners)

    def solve(
        self,
        *,
        penalty: float | None = None,
        budget: float | None = None,
        solver: str = "auto",
        reduce: bool = True,
    ) -> Solution:
        """Return the certified optimum.

        Parameters
        ----------
        penalty, budget : float
            λ or c; give exactly one.
        solver : str
            An installed cvxpy solver, whose answer is then polished. "auto" is Clarabel, which is
            skipped whenever the polish alone reaches a certificate.
        reduce : bool
            If False, the solver gets the literal problem with all its rows.

        Raises
        ------
        InfeasibleError, NotAttainedError, TooLargeError, SolveError
        """
        return self._solve(self._newton(), self._goal(penalty, budget), solver, reduce, _SINGLE_AIM)

    def iter_path(
        self, values: Iterable[float] | None = None, solver: str = "auto", form: Form | None = None
    ) -> Iterator[Solution]:
        """Return the solutions of `path` one at a time, so that a caller can stop early."""
        form = form or self.form
        if form not in ("penalty", "budget"):
            raise ValueError(f"form must be 'penalty' or 'budget', not {form!r}.")
        goals = [self._goal(**{form: v}) for v in (self.grid(form) if values is None else values)]
        newton = self._newton()
        return (self._solve(newton, goal, solver, True, TOLERANCE) for goal in goals)

    def path(
        self, values: Iterable[float] | None = None, solver: str = "auto", form: Form | None = None
    ) -> list[Solution]:
        """Return a solution for each value, in the order given.

        Parameters
        ----------
        values : iterable of float, optional
            By default `grid`, which starts at the empty model.
        solver : str
            As in `solve`.
        form : {"penalty", "budget"}, optional
            What the values are: by default budgets for the Constrained classes, else penalties.
        """
        solutions = self.iter_path(values, solver, form)
        return list(progress_bar(iterable=solutions, desc="Path", unit=" solutions"))

    def grid(self, form: Form | None = None) -> Array:
        """Return 50 penalties that fall 10,000-fold from the empty model's, or budgets to match."""
        cost, slope = self.cost[self._columns], self._empty[0].gradient
        if not cost.all() and self.total is None and self.constraints is None:
            largest = self.solve(budget=0).penalty  # the free learners come first
        else:
            largest = np.max(-slope[cost > 0] / cost[cost > 0], initial=0)
        penalties = largest * _GRID if largest else np.zeros(1)
        if (form or self.form) == "penalty":
            return penalties
        first, last = self.path(penalties[[0, -1]], form="penalty")
        return np.linspace(first.budget, last.budget, len(penalties))

    def restrict(self, columns: Any) -> Self:
        """Return the problem in which only these learners (indices or a mask) may have weight.

        Its ``solve(penalty=0)`` is the refit on a support. Weights keep their full length,
        constraints still hold, and a Gram matrix that is already formed is reused.
        """
        chosen = np.arange(self.n_learners)[np.asarray(columns) if len(columns) else slice(0)]
        kept = np.isin(self._columns, chosen).nonzero()[0]
        problem = copy.copy(self)
        problem._rows, problem._columns = self._rows.restrict(kept), self._columns[kept]
        point, scale = self._empty
        problem._empty = (
            point._replace(weights=point.weights[kept], gradient=point.gradient[kept]),
            scale._replace(weights=scale.weights[kept]),
        )
        return problem

    def to_cvxpy(self, *, penalty: float | None = None, budget: float | None = None) -> cp.Problem:
        """Return the literal cvxpy problem; its variables are named "weights" and "intercept"."""
        return literal_problem(self._rows, self._goal(penalty, budget))[0]

    def solve_raw(
        self,
        *,
        penalty: float | None = None,
        budget: float | None = None,
        solver: str = cp.CLARABEL,
        reduce: bool = True,
        **options: Any,
    ) -> RawSolution:
        """Return what a cvxpy solver finds by itself; `options` go to it. See `solve`."""
        goal, engine = self._goal(penalty, budget), Solver.named(solver, options)
        weights, intercept = self._publish(*raw_answer(self._newton(), goal, engine, reduce))
        effort = engine.compile_time, engine.solve_time, engine.iterations
        return RawSolution(weights, intercept, engine.name, engine.status, *effort)

    def assess(
        self,
        weights: Any,
        intercept: Any = 0.0,
        *,
        penalty: float | None = None,
        budget: float | None = None,
    ) -> Assessment:
        """Return the objective, gap and infeasibility of any weights."""
        goal, weights = self._goal(penalty, budget), np.asarray(weights, float)
        if weights.shape != (self.n_learners,) or not np.isfinite(weights).all():
            raise ValueError(f"weights must be {self.n_learners} finite numbers.")
        stray = np.abs(np.delete(weights, self._columns)).max(initial=0)
        weights = weights[self._columns]
        point = self._rows.evaluate(weights, self._rows.level(weights, intercept))
        gap = certify(point, goal, self._empty[1]).gap
        infeasibility = max(goal.infeasibility(weights), float(stray))
        return Assessment(point.loss + goal.charge(weights), gap, infeasibility)

    @property
    def empty_loss(self) -> float:
        """The loss without any learner, which is the scale on which to read a gap."""
        return self._empty[0].loss

    @cached_property
    def _empty(self) -> tuple[Point, Scale]:
        return empty_model(self._rows)

    def _newton(self) -> Newton:
        return Newton(self._rows, *self._empty)

    def _goal(self, penalty: float | None = None, budget: float | None = None) -> Goal:
        if (penalty is None) == (budget is None):
            raise ValueError("Give exactly one of penalty and budget.")
        constraints = self.constraints
        if constraints and len(self._columns) < self.n_learners:
            spread = sparse.eye_array(self.n_learners, format="csc")[:, self._columns]
            constraints = partial(_on_all_learners, constraints, spread)
        return Goal(
            self.cost[self._columns],
            0.0 if penalty is None else _amount("penalty", penalty),
            None if budget is None else _amount("budget", budget),
            self.total,
            constraints,
        )

    def _solve(self, newton: Newton, goal: Goal, solver: str, reduce: bool, aim: float) -> Solution:
        found, name = reach_optimum(newton, goal, solver, reduce, aim)
        weights, level, loss = newton.point[:3]
        priced = goal.budget is not None and (goal.conic or goal.total is None)
        return Solution(
            *self._publish(weights, self._rows.intercept(weights, level)),
            objective=loss + goal.charge(weights),
            gap=float(found.gap),
            penalty=found.price if priced else goal.penalty,
            budget=float(goal.cost @ weights) if goal.budget is None else goal.budget,
            loss=loss,
            solver=name,
        )

    def _publish(self, weights: Array, intercept: Array) -> tuple[Array, float | Array]:
        everyone = np.zeros(self.n_learners)
        everyone[self._columns] = weights
        return everyone, float(intercept[0]) if self.n_outputs == 1 else intercept


class PenalizedMSE(Problem):
    """Minimise ``Σ w_n (y_n - H[n] @ α)² + penalty * Σ α``; the options are `Problem`'s."""

    def __init__(self, H: Any, y: Any, sample_weight: Any = None, **options: Any) -> None:
        super().__init__(H, y, sample_weight, loss="squared", **options)


class ConstrainedMSE(PenalizedMSE):
    """Minimise ``Σ w_n (y_n - H[n] @ α)²`` with ``Σ α <= budget``; the options are `Problem`'s."""

    form = "budget"


class ConstrainedExponential(Problem):
    """Minimise ``Σ w_n exp(-y_n H[n] @ α)`` with ``Σ α <= budget``; the options are `Problem`'s."""

    form = "budget"

    def __init__(self, H: Any, y: Any, sample_weight: Any = None, **options: Any) -> None:
        super().__init__(H, y, sample_weight, loss="exponential", **options)


def _amount(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < np.inf:
        raise ValueError(f"{name} must be a finite, non-negative number; got {value!r}.")
    return float(value)


def _on_all_learners(constraints: Constraints, spread: Any, weights: cp.Expression) -> Any:
    return constraints(spread @ weights)
