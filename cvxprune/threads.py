"""How work is shared among the cores: folds side by side, small linear algebra on one."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import TypeVar

import numpy as np
from joblib import Parallel, cpu_count, delayed, effective_n_jobs
from threadpoolctl import ThreadpoolController

T = TypeVar("T")

# A decorator for products in float32. With five columns, OpenBLAS's AVX-512 kernel also multiplies
# stale memory that it then discards, and NumPy now and then reports that as an invalid value.
no_false_alarms = np.errstate(invalid="ignore")

_owner = Lock()  # the limit is process-wide, so only one caller at a time may set and restore it


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit BLAS, whose threads slow many small calls down, NumPy's and SciPy's in turn."""
    if not _owner.acquire(blocking=False):
        yield
        return
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _owner.release()


def _cores(n_jobs: int | None) -> int:
    """Return the threads to use: by default as many as the environment leaves to OpenMP."""
    if n_jobs is not None:
        return effective_n_jobs(n_jobs)
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]  # as joblib's workers set it
    return min(cpu_count(), int(limit)) if limit.isdigit() and int(limit) else cpu_count()


def threads_each(n_jobs: int | None, count: int) -> int:
    """Return the threads that each of this many jobs may use, when they run side by side."""
    return max(_cores(n_jobs) // count, 1)


def side_by_side(
    jobs: Sequence[Callable[[], T]], n_jobs: int | None, shared: bool = False
) -> list[T]:
    """Return the results of jobs that run through joblib; `shared` ones always in threads."""
    count = min(_cores(n_jobs), len(jobs))
    if not shared or count == 1:
        return Parallel(count, prefer="threads")(delayed(job)() for job in jobs)
    with ThreadPoolExecutor(count) as pool:  # joblib would look for results only every 10 ms
        return list(pool.map(lambda job: job(), jobs))
