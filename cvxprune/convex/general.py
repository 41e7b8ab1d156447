"""The general problem, whose zero weights prune an ensemble."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, Literal, Self

import cvxpy as cp
import numpy as np

from cvxprune.convex.certificate import TOLERANCE, Certificate, certify
from cvxprune.convex.conic import Solver
from cvxprune.convex.constraints import Constraints, check_constraints
from cvxprune.convex.errors import InfeasibleError, SolveError, quiet
from cvxprune.convex.fitter import Fitter
from cvxprune.convex.gram import ALWAYS_WHOLE, Gram
from cvxprune.convex.inputs import Block, check_amount, check_cost, cut_rows
from cvxprune.convex.literal import Terms, literal_problem
from cvxprune.convex.mean_loss import GRAM_BYTES, MeanLoss, Point
from cvxprune.convex.moments import take_moments
from cvxprune.convex.newton import Newton, empty_model
from cvxprune.convex.piecewise import Piecewise
from cvxprune.convex.piecewise_loss import PiecewiseMeanLoss
from cvxprune.convex.regulariser import Regulariser, restricted
from cvxprune.convex.solution import Assessment, RawSolution, Solution
from cvxprune.convex.stages import continue_path, raw_answer, reach_optimum
from cvxprune.convex.units import Units
from cvxprune.data.blocks import Blocks
from cvxprune.losses import Loss, PiecewiseLoss, get_loss
from cvxprune.progress import progress_bar
from cvxprune_adapters.tree import Array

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
        "squared", "logistic", "exponential", "softmax", "poisson", "gamma", "tweedie", "absolute",
        "huber" or "quantile". `cvxprune.losses.get_loss` sets a power, width or quantile.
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
        A Gram matrix or conic problem that would need more bytes than this is refused.
    """

    form: Form = "penalty"  # what `path` varies by default

    @quiet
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
    @quiet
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
        self._mean_loss = _mean_loss(blocks, self.loss, intercept, memory_limit)
        self.n_rows = blocks.n_rows
        self.n_outputs, self.n_learners = self._mean_loss.centre.shape
        self.cost = check_cost(cost, self.n_learners)
        if total is not None and not check_amount("total", total):
            raise ValueError("total must be positive.")
        if constraints is not None:
            check_constraints(constraints, self.n_learners)
        self.total, self.constraints = total, constraints
        self._columns = np.arange(self.n_learners)

    @quiet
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
            An installed cvxpy solver, whose answer is then polished to exact zeros; "auto" is
            Clarabel. "ACTIVE_SET" is the polish alone, for smooth losses without `constraints`.
        reduce : bool
            If False, the solver gets the literal problem with all its rows.

        Raises
        ------
        InfeasibleError, NotAttainedError, TooLargeError, SolveError
        """
        fitter, regulariser = self._fitter(), self._regulariser(penalty, budget)
        literal = None if reduce else self._formulate
        found = reach_optimum(fitter, regulariser, solver, literal, _SINGLE_AIM)
        return self._solution(fitter.point, regulariser, *found)

    def iter_path(
        self, values: Iterable[float] | None = None, solver: str = "auto", form: Form | None = None
    ) -> Iterator[Solution]:
        """Return the solutions of `path` one at a time, so that a caller can stop early."""
        form = form or self.form
        if form not in ("penalty", "budget"):
            raise ValueError(f"form must be 'penalty' or 'budget', not {form!r}.")
        values = self.grid(form) if values is None else values
        regularisers = [self._regulariser(**{form: value}) for value in values]
        fitter, aim = self._fitter(), TOLERANCE if len(regularisers) > 1 else _SINGLE_AIM

        @quiet
        def advance(regulariser: Regulariser) -> Solution:
            found = continue_path(fitter, regulariser, solver, aim)
            return self._solution(fitter.point, regulariser, *found)

        return (advance(regulariser) for regulariser in regularisers)

    def path(
        self, values: Iterable[float] | None = None, solver: str = "auto", form: Form | None = None
    ) -> list[Solution]:
        """Return a solution for each value, in the order given.

        Parameters
        ----------
        values : iterable of float, optional
            By default `grid`, which starts at the empty model.
        solver : str
            As in `solve`, but "auto" skips Clarabel wherever the polish alone gets from the last
            solution to a certificate.
        form : {"penalty", "budget"}, optional
            What the values are: by default budgets for the Constrained classes, else penalties.
        """
        solutions = self.iter_path(values, solver, form)
        return list(progress_bar(iterable=solutions, desc="Path", unit=" solutions"))

    @quiet
    def grid(self, form: Form | None = None) -> Array:
        """Return 50 penalties that fall 10,000-fold from the empty model's, or budgets to match."""
        cost, gradient = self.cost[self._columns], self._empty[0].gradient
        if not cost.all() and self.total is None and self.constraints is None:
            largest = self.path([0], form="budget")[0].penalty  # the free learners come first
        else:
            largest = np.max(-gradient[cost > 0] / cost[cost > 0], initial=0)
        if not self.loss.smooth:
            largest *= 1.001  # at exactly that penalty, a linear programme ties with a larger model
        penalties = largest * _GRID if largest else np.zeros(1)
        if (form or self.form) == "penalty":
            return penalties
        first, last = self.path(penalties[[0, -1]], form="penalty")
        return np.linspace(first.budget, last.budget, len(penalties))

    @quiet
    def restrict(self, columns: Any) -> Self:
        """Return the problem in which only these learners (indices or a mask) may have weight.

        Its ``solve(penalty=0)`` is the refit on a support. Weights keep their full length,
        constraints still hold, and a Gram matrix that is already formed is reused.
        """
        chosen = np.arange(self.n_learners)[np.asarray(columns) if len(columns) else slice(0)]
        kept = np.isin(self._columns, chosen).nonzero()[0]
        problem = copy.copy(self)
        problem._mean_loss, problem._columns = self._mean_loss.restrict(kept), self._columns[kept]
        point, units = self._empty
        problem._empty = (
            point._replace(weights=point.weights[kept], gradient=point.gradient[kept]),
            units._replace(weights=units.weights[kept]),
        )
        return problem

    @quiet
    def to_cvxpy(self, *, penalty: float | None = None, budget: float | None = None) -> cp.Problem:
        """Return the literal cvxpy problem; its variables are named "weights" and "intercept"."""
        return literal_problem(
            self._formulate, self._mean_loss, self._regulariser(penalty, budget)
        )[0]

    @quiet
    def solve_raw(
        self,
        *,
        penalty: float | None = None,
        budget: float | None = None,
        solver: str = cp.CLARABEL,
        reduce: bool = True,
        **options: Any,
    ) -> RawSolution:
        """Return what a solver finds by itself; `options` go to it. See `solve`."""
        regulariser, engine = self._regulariser(penalty, budget), Solver.named(solver, options)
        found = raw_answer(self._fitter(), regulariser, engine, None if reduce else self._formulate)
        weights, intercept = self._publish(*found)
        effort = engine.compile_time, engine.solve_time, engine.iterations
        return RawSolution(weights, intercept, engine.name, engine.status, *effort)

    @quiet
    def assess(
        self,
        weights: Any,
        intercept: Any = 0.0,
        *,
        penalty: float | None = None,
        budget: float | None = None,
    ) -> Assessment:
        """Return the objective, gap and infeasibility of any weights."""
        regulariser, weights = self._regulariser(penalty, budget), np.asarray(weights, float)
        if weights.shape != (self.n_learners,) or not np.isfinite(weights).all():
            raise ValueError(f"weights must be {self.n_learners} finite numbers.")
        stray = np.abs(np.delete(weights, self._columns)).max(initial=0)
        weights = weights[self._columns]
        point = self._mean_loss.evaluate(weights, self._mean_loss.level(weights, intercept))
        objective = point.loss + regulariser.charge(weights)
        gap = certify(point, regulariser, self._empty[1]).gap
        if not self.loss.smooth:  # near a kink one subgradient says little, so take the dual bound
            with suppress(InfeasibleError, SolveError):
                best = self.solve(penalty=penalty, budget=budget)
                gap = max(objective - best.objective + best.gap, 0.0)
        return Assessment(objective, gap, max(regulariser.infeasibility(weights), float(stray)))

    @property
    def empty_loss(self) -> float:
        """The loss without any learner, which is the scale on which to read a gap."""
        return self._empty[0].loss

    @cached_property
    @quiet
    def _empty(self) -> tuple[Point, Units]:
        if isinstance(self._mean_loss, PiecewiseMeanLoss):
            return self._mean_loss.empty_model()
        return empty_model(self._mean_loss)

    def _fitter(self) -> Fitter:
        return (Newton if self.loss.smooth else Piecewise)(self._mean_loss, *self._empty)

    def _formulate(self, terms: Terms) -> cp.Problem:
        return terms.general()

    def _regulariser(
        self, penalty: float | None = None, budget: float | None = None
    ) -> Regulariser:
        if (penalty is None) == (budget is None):
            raise ValueError("Give exactly one of penalty and budget.")
        return Regulariser(
            self.cost[self._columns],
            0.0 if penalty is None else check_amount("penalty", penalty),
            None if budget is None else check_amount("budget", budget),
            self.total,
            restricted(self.constraints, self._columns, self.n_learners),
        )

    def _solution(
        self, point: Point, regulariser: Regulariser, found: Certificate, name: str
    ) -> Solution:
        weights, level, loss = point[:3]
        budget = regulariser.budget
        binds = budget is not None and (regulariser.conic or regulariser.total is None)
        return Solution(
            *self._publish(weights, self._mean_loss.intercept(weights, level)),
            objective=loss + regulariser.charge(weights),
            gap=float(found.gap),
            penalty=found.multiplier if binds else regulariser.penalty,
            budget=float(regulariser.cost @ weights) if budget is None else budget,
            loss=loss,
            solver=name,
        )

    def _publish(self, weights: Array, intercept: Array) -> tuple[Array, float | Array]:
        everyone = np.zeros(self.n_learners)
        everyone[self._columns] = weights
        return everyone, float(intercept[0]) if self.n_outputs == 1 else intercept


def _mean_loss(blocks: Blocks[Block], loss: Loss, intercept: bool, limit: float) -> MeanLoss:
    whole = int(min(ALWAYS_WHOLE, (limit / GRAM_BYTES) ** 0.5)) if loss.name == "squared" else 0
    moments = take_moments(blocks, loss, intercept, gram_up_to=whole)
    if isinstance(loss, PiecewiseLoss):
        return PiecewiseMeanLoss(blocks, loss, moments, intercept, limit)
    if not loss.smooth:
        raise ValueError(f"{loss.name} loss must be smooth, or else a PiecewiseLoss.")
    return (Gram if loss.name == "squared" else MeanLoss)(blocks, loss, moments, intercept, limit)
