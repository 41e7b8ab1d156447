"""Sparse non-negative weights from an L1 penalty or budget."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from cvxprune.candidate import Candidate
from cvxprune.convex import InfeasibleError, NotAttainedError
from cvxprune.convex.general import Problem
from cvxprune.convex.solution import Solution
from cvxprune.data.blocks import Blocks
from cvxprune.data.rows import Rows, most_rows
from cvxprune.ensemble.scales import Scale
from cvxprune.losses import Loss, get_loss
from cvxprune.methods.base import Method, NotApplicableError, Task


@dataclass(frozen=True)
class Lasso(Method):
    """Follow the lasso's path from the empty model, and refit the weights on each support.

    Parameters
    ----------
    loss : str or Loss, optional
        By default the model's own. A classifier also takes "squared", "logistic" and
        "exponential"; the fit is converted to the scale that the model reads. A regressor without
        a link also takes "absolute", "huber" and "quantile"; the first and last are slow.
    penalty, budget : float, optional
        λ or c, on the scale of the loss. Either makes that one solution the only candidate.
    refit : bool
        Solve again on the support, with an intercept and without the penalty or budget.
    cost : array-like of shape (n_trees,), optional
        What a unit of each tree's weight counts in the penalty or budget.
    constraints : callable, optional
        A function from the cvxpy weights to a list of constraints. The refit obeys them too.
    target : {"auto", "labels", "model"}
        What to fit. "auto" is the labels if a loss, penalty or budget is given or the model is a
        forest, and else the model's outputs, as a booster's training labels make it overfit.
        A model of absolute, Huber or quantile loss is fitted to the labels only if `loss` is one
        of those or `target` says so; otherwise, to its own outputs by squared loss.
    """

    name = "lasso"
    streams = True
    loss: str | Loss | None = None
    penalty: float | None = None
    budget: float | None = None
    refit: bool = True
    cost: Any = None
    constraints: Callable[[Any], list[Any]] | None = None
    target: Literal["auto", "labels", "model"] = "auto"

    def __post_init__(self) -> None:
        if self.target not in ("auto", "labels", "model"):
            raise ValueError(f"target must be 'auto', 'labels' or 'model', not {self.target!r}.")

    @property
    def sets_size(self) -> bool:
        return self.penalty is not None or self.budget is not None

    @property
    def constrained(self) -> bool:
        return self.constraints is not None

    def candidates(self, task: Task) -> Iterator[Candidate]:
        scale = Scale(task.ensemble, _small_blocks(task), self.loss, self._fits_labels(task))
        problem = scale.problem(self.refit, cost=self.cost, constraints=self.constraints)
        if self.sets_size:
            solutions = iter(
                [problem.solve(penalty=self.penalty, budget=self.budget, solver=task.solver)]
            )
        else:
            solutions = _path(problem, task)
        seen = set()
        for solution in solutions:
            support = solution.support.tobytes()
            if not solution.weights.any() and self.sets_size:
                raise NotApplicableError("This penalty or budget leaves no tree at all.")
            if solution.weights.any() and not (self.refit and support in seen):
                seen.add(support)
                yield scale.candidate(_refit(problem, solution, task) if self.refit else solution)

    def _fits_labels(self, task: Task) -> bool:
        if self.target != "auto":
            return self.target == "labels"
        wanted = self.loss is not None or self.sets_size or task.ensemble.kind == "averaged"
        labelled = task.blocks.first().collect(lambda rows: rows.labels is not None)[0]
        piecewise = self.loss is not None and not get_loss(self.loss).smooth
        possible = task.scoring.reads_labels if piecewise else task.scoring.fits_labels
        return wanted and labelled and possible


def _small_blocks(task: Task) -> Blocks[Rows]:
    """Return the rows in blocks of a bounded H. A sample comes as one, however large it is."""
    if task.blocks.remote:
        return task.blocks
    size = most_rows(task.ensemble)
    return Blocks.of(
        rows.take(slice(start, start + size))
        for rows in task.blocks.collect(lambda rows: rows)
        for start in range(0, len(rows), size)
    )


def _path(problem: Problem, task: Task) -> Iterator[Solution]:
    """Yield the path up to the size limit, and then close in on that limit."""

    def fits(solution: Solution) -> bool:
        return task.fits(Candidate.reweighted(task.ensemble, solution.weights, Lasso.name))

    grid = problem.grid("penalty")
    within = grid[0]
    # A booster's last trees enter at penalties far below the usual grid.
    for solution in problem.iter_path([*grid, *grid[-1] * 0.6 ** np.arange(1, 13)], task.solver):
        if not fits(solution):
            break
        within = solution.penalty
        yield solution
    else:
        return
    beyond = solution
    for _ in range(10):
        solution = _solve(problem, np.sqrt(within * beyond.penalty), task)
        if not fits(solution):
            beyond = solution
            continue
        within = solution.penalty
        yield solution
        if len(solution.support) == task.max_trees:
            return
    if problem.constraints is None:  # trees that tie enter together, so keep the heaviest of them
        weights = beyond.weights.copy()
        while weights.any() and not fits(replace(beyond, weights=weights)):
            weights[np.where(weights, weights, np.inf).argmin()] = 0
        if weights.any():
            yield _solve(problem.restrict(weights > 0), beyond.penalty, task)


def _solve(problem: Problem, penalty: float, task: Task) -> Solution:
    """Solve as a path does, where "auto" calls Clarabel only if the polish needs it."""
    return next(problem.iter_path([penalty], task.solver, "penalty"))


def _refit(problem: Problem, solution: Solution, task: Task) -> Solution:
    kept = problem.restrict(solution.support)
    if task.ensemble.contract.simplex and problem.loss.name == "squared":
        kept.total = 1.0
    try:
        return _solve(kept, 0, task)
    except (NotAttainedError, InfeasibleError):
        # Separable labels have no best refit, and users' constraints may forbid a sum of one.
        return solution
