"""The cvxpy solvers and the active-set method on the same problems, literal and reduced."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import BrokenExecutor
from contextlib import closing
from dataclasses import asdict, dataclass
from itertools import product
from numbers import Real
from typing import TYPE_CHECKING, Any

import cloudpickle
import numpy as np
import pandas as pd
from sklearn.utils import check_scalar

from cvxprune.convex.conic import Solver, installed_solvers
from cvxprune.convex.errors import TooLargeError
from cvxprune.convex.general import Problem
from cvxprune.plots.solvers import plot_profile, plot_times
from cvxprune.study.child import Child

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Amount = float | Callable[[Problem], float] | None

_FORMS = ("literal", "reduced")
_ZERO = 1e-6  # of the largest weight
_COLUMNS = (
    "problem n_rows n_learners solver form status solved time cpu_time compile_time solve_time "
    "iterations objective excess gap infeasibility support exact_support message"
)


@dataclass(frozen=True, repr=False, eq=False)
class SolverStudy:
    """What `compare_solvers` found.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each `problem` (with `n_rows` and `n_learners`), `solver` and `form`.

        - `status` is cvxpy's, or "unsupported", "too_large", "time_limit", "failed" or "crashed",
          with a `message`.
        - `time` and `cpu_time` are the seconds of the whole solve, `compile_time` those in cvxpy
          and `solve_time` those that the solver reports, as it does its `iterations`.
        - `objective`, `gap` and `infeasibility` are `Problem.assess` of the unpolished answer.
          `excess` is its objective less the certified optimum, over the empty model's loss.
        - `support` counts the weights above a millionth of the largest, and `exact_support` those
          of the certified optimum.
        - `solved` says whether the answer is within `accuracy`.
    """

    table: pd.DataFrame

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw time against problem size. An inaccurate answer has a hollow marker."""
        return plot_times(self.table, ax)

    def plot_profile(self, ax: Axes | None = None) -> Axes:
        """Draw the share of the problems solved within each multiple of the fastest time."""
        return plot_profile(self.table, ax)

    def _overview(self) -> pd.DataFrame:
        return self.table.set_index(["problem", "solver", "form"])[
            ["status", "time", "iterations", "excess", "gap", "infeasibility", "support"]
        ]

    def __repr__(self) -> str:
        return self._overview().to_string(float_format="{:.3g}".format)

    def _repr_html_(self) -> str:
        return self._overview().to_html(border=0, float_format="{:.3g}".format)


def compare_solvers(
    problem: Problem | Iterable[Problem] | Mapping[str, Problem],
    *,
    penalty: Amount = None,
    budget: Amount = None,
    solvers: Iterable[str] | Mapping[str, dict[str, Any]] | None = None,
    forms: Iterable[str] = _FORMS,
    time_limit: float | None = 60.0,
    accuracy: float = 1e-4,
) -> SolverStudy:
    """Run each solver by itself, and measure its answer before any polish.

    A solver that fails, crashes, lacks the cone or passes the time limit is a row like any other.

    Parameters
    ----------
    problem : Problem, or an iterable or mapping of them
    penalty, budget : float or callable, optional
        λ or c, or a function from a problem to it. By default, the middle of the problem's `grid`.
    solvers : iterable of str or mapping, optional
        cvxpy's names and "ACTIVE_SET", or a mapping from them to their options. By default, all
        that are installed.
    forms : iterable of {"literal", "reduced"}
    time_limit : float or None
        The seconds after which a solve, compilation included, is stopped.
    accuracy : float
        The largest `excess`, and infeasibility over the sum of the weights, that counts as solved.

    Returns
    -------
    SolverStudy
    """
    problems = _label(problem)
    if not isinstance(solvers, Mapping):
        names = [solvers] if isinstance(solvers, str) else solvers
        solvers = {name: {} for name in (installed_solvers() if names is None else names)}
    engines = [Solver.named(name, options) for name, options in solvers.items()]
    forms = [forms] if isinstance(forms, str) else list(forms)
    if not (engines and forms and set(forms) <= set(_FORMS)):
        raise ValueError(f"Give at least one solver, and forms from {_FORMS}.")
    for name, value in ("time_limit", time_limit), ("accuracy", accuracy):
        if value is not None:
            check_scalar(value, name, Real, min_val=0, max_val=1e9, include_boundaries="right")
    rows = []
    with closing(Child()) as child:
        for label, problem in problems.items():
            case = _Case(problem, _amounts(problem, penalty, budget), accuracy)
            known = {"problem": label, "n_rows": problem.n_rows, "n_learners": problem.n_learners}
            known |= {"exact_support": len(case.optimum.support), "solved": False, "message": ""}
            for engine, form in product(engines, forms):
                found = case.run(child, engine, form, time_limit)
                rows.append(known | {"solver": engine.name, "form": form} | found)
    table = pd.DataFrame(rows, columns=_COLUMNS.split())
    return SolverStudy(table.astype({"iterations": "Int64", "support": "Int64"}))


class _Case:
    """One problem at one penalty or budget, with its certified optimum."""

    def __init__(self, problem: Problem, amounts: dict[str, Any], accuracy: float) -> None:
        self.problem, self.amounts, self.accuracy = problem, amounts, accuracy
        self.pickled, self.optimum = cloudpickle.dumps(problem), problem.solve(**amounts)

    def run(self, child: Child, engine: Solver, form: str, limit: float | None) -> dict[str, Any]:
        arguments = (
            self.amounts | engine.options | {"solver": engine.name, "reduce": form != "literal"}
        )
        try:
            raw, seconds, cpu_seconds = child.solve(self.pickled, arguments, limit)
            found = self.problem.assess(raw.weights, raw.intercept, **self.amounts)
        except TimeoutError:
            child.close()
            return {"status": "time_limit", "message": f"Stopped after {limit:g} s."}
        except BrokenExecutor as error:
            child.close()
            return {"status": "crashed", "message": str(error)}
        except TooLargeError as error:
            return {"status": "too_large", "message": str(error)}
        except Exception as error:  # each solver's binding has errors of its own
            status = "unsupported" if "cannot solve this problem" in str(error) else "failed"
            return {"status": status, "message": str(error)}
        excess = (found.objective - self.optimum.objective) / (self.problem.empty_loss or 1.0)
        stray = found.infeasibility / (self.optimum.weights.sum() or 1.0)
        figures: dict[str, Any] = {"time": seconds, "cpu_time": cpu_seconds, "excess": excess}
        figures["support"] = np.count_nonzero(raw.weights > _ZERO * raw.weights.max(initial=0))
        figures["solved"] = abs(excess) <= self.accuracy and stray <= self.accuracy
        return vars(raw) | asdict(found) | figures


def _label(problems: Any) -> dict[Any, Problem]:
    if not isinstance(problems, Mapping):
        problems = dict(enumerate(problems if isinstance(problems, Iterable) else [problems]))
    if not problems or not all(isinstance(problem, Problem) for problem in problems.values()):
        raise TypeError("compare_solvers takes a cvxprune Problem, or a list or mapping of them.")
    return dict(problems)


def _amounts(problem: Problem, penalty: Amount, budget: Amount) -> dict[str, Any]:
    if penalty is None and budget is None:
        grid = problem.grid()
        return {problem.form: grid[len(grid) // 2]}
    given = {"penalty": penalty, "budget": budget}
    return {name: value(problem) if callable(value) else value for name, value in given.items()}
