"""Users' cvxpy constraints, each measured and restated on its own scale.

A solver's tolerances are absolute, so it takes ``sum_squares(α) <= 1e-14`` to hold at 1e-10, and
lets ``α <= 1e10`` drown everything else. A constraint's scale is the size of the terms that it
adds up. Divided by that, every constraint is met to the same number of digits.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.affine_atom import AffAtom
from scipy import sparse

from cvxprune_adapters.tree import Array

Constraints = Callable[[cp.Expression], Iterable[cp.Constraint]]

FEASIBLE = 1e-7  # of a constraint's scale: ten times the loosest tolerance that Clarabel is given

# The classes behind cvxpy's functions move between versions, so they are read from examples.
_v = cp.Variable(2)
_ENTRYWISE: Any = (type(_v <= 0), type(_v == 0), cp.NonNeg, cp.Zero)
_PRODUCT, _QUOTIENT, _POWER = type(np.eye(2) @ _v), type(_v / 2), type(cp.square(_v))
_SUM_OF_SQUARES, _QUADRATIC_FORM = type(cp.sum_squares(_v)), type(cp.quad_form(_v, np.eye(2)))
_HOMOGENEOUS: Any = (
    *map(type, [_v + _v, -_v, _v[0], cp.sum(_v), cp.hstack([_v, _v]), cp.promote(_v[0], (2,))]),
    *map(type, [cp.norm(_v), cp.norm1(_v), cp.norm_inf(_v), cp.abs(_v), cp.sum_largest(_v, 1)]),
    *map(type, [cp.max(_v), cp.min(_v), cp.maximum(_v, 0), cp.minimum(_v, 0)]),
)


def check_constraints(constraints: Constraints, n_learners: int) -> None:
    """Raise unless the function gives a list of convex constraints."""
    found = constraints(cp.Variable(n_learners)) if callable(constraints) else None
    if not isinstance(found, list | tuple) or not all(isinstance(c, cp.Constraint) for c in found):
        raise TypeError(
            "constraints must be a function from the cvxpy variable to a list of cvxpy "
            "constraints, such as lambda weights: [weights <= 1]."
        )
    problem = cp.Problem(cp.Minimize(0), list(found))
    if problem.is_mixed_integer() or any(isinstance(c, cp.FiniteSet) for c in found):
        raise ValueError("Integer and boolean constraints are not convex, so they are refused.")
    if not problem.is_dcp():
        raise ValueError("The constraints are not convex by cvxpy's rules (DCP).")


def expected_scale(constraint: cp.Constraint, x: cp.Variable) -> Array:
    """Return the scale to expect before a solve, for weights x at unit scale.

    Where it binds, a norm or square equals the other terms, so those alone set the scale.
    """
    # Beside a constant, the weights count as summing to one; without one, as being one each.
    has_constant = _terms(constraint, lambda e: None).any()
    x.value = np.full(x.shape, 1 / x.size if has_constant else 1.0)
    others = _terms(constraint, lambda e: e.value if e is x else None)
    return _positive(np.where(others > 0, others, _terms(constraint, lambda e: e.value)))


def measured_scale(constraint: cp.Constraint, x: cp.Variable) -> Array:
    """Return the scale at the variables' present values."""
    terms, constant = _terms(constraint, lambda e: e.value), _terms(constraint, lambda e: None)
    # All the terms of α[0] <= α[1] can be a solver's noise, which the largest weight sets.
    floor = np.full(x.shape, 1e-3 * np.abs(np.asarray(x.value)).max())
    noise = _terms(constraint, lambda e: floor if e is x else None)
    return _positive(np.where(constant > 0, terms, terms + noise))


def is_met(constraint: cp.Constraint, x: cp.Variable) -> bool:
    """Say whether the variables' present values meet the constraint, on its own scale."""
    if any(variable.value is None for variable in constraint.variables()):
        return False
    return bool(np.all(constraint.violation() <= FEASIBLE * measured_scale(constraint, x)))


def normalised(constraint: cp.Constraint, scale: Array) -> cp.Constraint:
    """Return the same constraint, divided by its scale."""
    if np.ndim(scale) and all(side.is_affine() for side in constraint.args):
        return constraint.copy([cp.multiply(1 / scale, side) for side in constraint.args])
    return constraint.copy([_divided(side, float(np.max(scale))) for side in constraint.args])


def _divided(e: Any, by: float) -> cp.Expression:
    """Return ``e / by``, dividing inside norms and squares so that their cones are scaled too."""
    if e.is_affine():
        return e / by
    first, last = e.args[0], e.args[-1]
    if isinstance(e, _HOMOGENEOUS):
        return e.copy([_divided(part, by) for part in e.args])
    if isinstance(e, _PRODUCT):
        factor = _largest(first if first.is_constant() else last)
        return e.copy([p / factor if p.is_constant() else _divided(p, by / factor) for p in e.args])
    if isinstance(e, _QUOTIENT):
        return e.copy([_divided(first, by * _largest(last)), last / _largest(last)])
    if isinstance(e, _POWER):
        return e.copy([_divided(first, by ** (1 / float(e.p.value)))])  # type: ignore[attr-defined]
    if isinstance(e, _SUM_OF_SQUARES) and last.is_constant():
        return e.copy([_divided(first, (by * _largest(last)) ** 0.5), last / _largest(last)])
    if isinstance(e, _QUADRATIC_FORM) and e.is_convex():
        root = _divided(first, (by / _largest(last)) ** 0.5)
        return cp.quad_form(root, last.value / _largest(last), assume_PSD=True)
    return e / by


def _terms(constraint: cp.Constraint, value_of: Callable[[Any], Any]) -> Array:
    """Return the sum of the terms' sizes: for each entry, or the largest for a cone."""
    sides = [_size(side, value_of) for side in constraint.args]
    sides = [side.toarray() if sparse.issparse(side) else side for side in sides]
    if isinstance(constraint, _ENTRYWISE):
        return np.asarray(sum(sides), float)
    return np.asarray(max(map(np.max, sides)), float)


def _size(e: Any, value_of: Callable[[Any], Any]) -> Any:
    """Evaluate without cancellation; `value_of` gives variables and non-linear parts, or None."""
    if e.is_constant():
        return abs(e.value)
    if isinstance(e, AffAtom):
        return abs(e.numeric([_size(part, value_of) for part in e.args]))  # type: ignore[attr-defined]
    value = value_of(e)
    return np.zeros(e.shape) if value is None else np.abs(value)


def _largest(constant: Any) -> float:
    value = constant.value
    return float(abs(value if sparse.issparse(value) else np.asarray(value)).max()) or 1.0


def _positive(scale: Array) -> Array:
    return np.where(np.isfinite(scale) & (scale > 0), scale, 1.0)
