"""SciPy's LAPACK on lower Cholesky factors, called so that other threads can run meanwhile.

The wrappers in `scipy.linalg` hold the interpreter's lock, and so make the folds take turns.
"""

from __future__ import annotations

from ctypes import CFUNCTYPE, byref, c_int, c_void_p

import numpy as np
from numba.extending import get_cython_function_address

from cvxprune_adapters.tree import Array


def factorise(matrix: Array) -> Array:
    """Overwrite the lower triangle of a column-major matrix with its Cholesky factor."""
    return _call("dpotrf", b"L", len(matrix), matrix, len(matrix))


def solve(factor: Array, right: Array, transposed: bool = False) -> Array:
    """Return the solution of the factor's system, or of its transpose's, for each column."""
    size, solved = len(factor), np.array(right, dtype=float, order="F")
    options = b"L", b"T" if transposed else b"N", b"N"
    return _call("dtrtrs", *options, size, solved.size // size, factor, size, solved, size)


def inverse(factor: Array) -> Array:
    """Return the inverse of the matrix that has this factor."""
    lower = _call("dpotri", b"L", len(factor), factor.copy(order="F"), len(factor))
    return np.where(np.tri(len(lower), dtype=bool), lower, lower.T)


def _call(name: str, *arguments: bytes | int | Array) -> Array:
    """Call a routine, and return its last array, which holds the result."""
    arrays = [a for a in arguments if isinstance(a, np.ndarray)]
    assert all(a.flags.f_contiguous and a.dtype == np.float64 for a in arrays)
    pointers = [
        a.ctypes.data if isinstance(a, np.ndarray) else byref(c_int(a)) if isinstance(a, int) else a
        for a in arguments
    ]
    address, status = get_cython_function_address("scipy.linalg.cython_lapack", name), c_int()
    CFUNCTYPE(None, *[c_void_p] * (len(pointers) + 1))(address)(*pointers, byref(status))
    if status.value:
        raise np.linalg.LinAlgError(f"{name} ended with the status {status.value}.")
    return arrays[-1]
