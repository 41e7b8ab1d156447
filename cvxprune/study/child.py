"""Solve in a child process, which alone can be stopped at a time limit or survive a crash."""

from __future__ import annotations

import time
from contextlib import suppress
from typing import Any

import cloudpickle
import cvxpy as cp
from joblib.externals.loky import ProcessPoolExecutor

from cvxprune.convex.errors import SolveError
from cvxprune.convex.general import Problem
from cvxprune.convex.solution import RawSolution

# Idle BLAS threads spin, which would count as the solver's CPU time.
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


class Child:
    """A process that is started when it is needed, and again after it was stopped.

    loky starts it without importing the main module, so a script needs no main guard.
    """

    def __init__(self) -> None:
        self._pool: ProcessPoolExecutor | None = None

    def solve(
        self, pickled: bytes, arguments: dict[str, Any], time_limit: float | None
    ) -> tuple[RawSolution, float, float]:
        """Return a pickled problem's `solve_raw`, its seconds and its CPU seconds.

        Raises
        ------
        TimeoutError, concurrent.futures.BrokenExecutor
            Either leaves the process to be stopped.
        """
        if self._pool is None:
            self._pool = ProcessPoolExecutor(max_workers=1, env=_ONE_THREAD)
            self._pool.submit(_warm_up, cp.CLARABEL).result()  # imports count toward no limit
        return self._pool.submit(_solve, pickled, arguments).result(time_limit)

    def close(self) -> None:
        """Stop the process, whatever it is doing."""
        if self._pool is not None:
            self._pool.shutdown(kill_workers=True)
            self._pool = None


def _warm_up(solver: str) -> None:
    """Keep what a solver loads on first use out of its time."""
    with suppress(SolveError):
        Problem([[1.0]], [1.0]).solve_raw(penalty=0.1, solver=solver)


def _solve(pickled: bytes, arguments: dict[str, Any]) -> tuple[RawSolution, float, float]:
    problem = cloudpickle.loads(pickled)  # afresh, so that no solver gains from another's work
    _warm_up(arguments["solver"])
    wall, cpu = time.perf_counter(), time.process_time()
    raw = problem.solve_raw(**arguments)
    return raw, time.perf_counter() - wall, time.process_time() - cpu
