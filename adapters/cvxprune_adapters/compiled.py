"""Numba kernels, compiled once and kept on disk."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from numba import njit

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    """Return the function as machine code that other threads can run beside."""
    kernel = njit(nogil=True, error_model="numpy", fastmath={"reassoc", "nsz"})(function)
    with suppress(RuntimeError):  # no folder can be written to, so each process compiles anew
        kernel.enable_caching()
    return cast(F, kernel)
