"""The signs that keep a pursuit monotone.

An indicator that only rises with the constrained features, times a positive value, is monotone,
and so is a sum of such terms. So a node has a direction, the sign that its value must have.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from cvxprune.convex import nonnegative_quadratic
from cvxprune_adapters.tree import Array

MIXED = 2  # the direction of an indicator that rises and falls: it may have no value of its own


def directions(parent: Array, sign: Array) -> Array:
    """Return the (n, 2) directions of the children, given their parents' and their tests' signs."""
    own, parent = sign[:, None] * np.array([-1, 1]), parent[:, None]
    return np.where(own * parent < 0, MIXED, np.where(parent, parent, own))


def keep_signs(values: Array, sign: Array, solve: Callable[[Array], Array]) -> Array:
    """Return the values of the right signs that are nearest in the metric which `solve` inverts."""
    found, held = values, np.zeros(len(sign), dtype=bool)
    while (wrong := (sign * found < 0) & ~held).any():
        held |= wrong
        normals = np.zeros((len(sign), held.sum()))
        normals[held] = np.diag(sign[held])
        moves = solve(normals)
        found = values + moves @ nonnegative_quadratic(normals.T @ moves, -values @ normals)
    return found * (sign * found >= 0)
