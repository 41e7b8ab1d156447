"""The small problem, solved with exact zeros: a quadratic in non-negative variables."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from cvxprune.threads import one_thread
from cvxprune_adapters.tree import Array

_ROUNDING = 1e-12


class Limit(NamedTuple):
    """The constraint ``cost @ x <= bound``, or ``==`` if `exact`."""

    cost: Array
    bound: float
    exact: bool

    def enforce(self, x: Array) -> Array:
        """Return x, rescaled if it breaks the constraint."""
        spent = self.cost @ x
        if spent > self.bound or (self.exact and spent):
            return np.where(self.cost > 0, x * (self.bound / spent), x)
        return x


def nonnegative_quadratic(
    gram: Array, linear: Array, total: float | None = None, start: Array | None = None
) -> Array:
    """Minimise ``x @ gram @ x / 2 - linear @ x`` over ``x >= 0``.

    Parameters
    ----------
    gram : ndarray of shape (n, n)
        Positive semidefinite; it may be singular.
    linear : ndarray of shape (n,)
    total : float, optional
        Demand ``x.sum() == total``.
    start : ndarray of shape (n,), optional
        A guess, which need not be feasible.

    Returns
    -------
    ndarray of shape (n,)
        The minimiser, with exact zeros.
    """
    gram, linear = np.asarray(gram, float), np.asarray(linear, float)
    limit = None if total is None else Limit(np.ones(len(linear)), total, exact=True)
    start = np.zeros(len(linear)) if start is None else np.maximum(start, 0, dtype=float)
    return ActiveSet(gram, fixed_sum=total is not None).solve(start, gram @ start - linear, limit)


class ActiveSet:
    """An active-set method that frees and fixes variables in batches.

    It keeps `root`, whose ``root.T @ root`` inverts the Gram matrix on the free variables and is
    zero elsewhere. Updating it takes only matrix products, and it lasts from one call to the
    next, so a whole path costs little more than one factorisation.
    """

    def __init__(self, gram: Array, fixed_sum: bool, precision: float = _ROUNDING) -> None:
        # Under a fixed sum, adding (Σ x)² changes nothing, but makes the free block invertible.
        positive = gram.diagonal()[gram.diagonal() > 0]
        self.gram = gram + positive.min() if fixed_sum and len(positive) else gram
        self.precision = precision  # of the Gram matrix's entries
        norms = np.sqrt(np.maximum(self.gram.diagonal(), 0))
        self.norms = np.where(norms > 0, norms, norms.max(initial=0) or 1)
        # A tilt well above rounding makes the first of identical columns win, on any BLAS.
        self.norms *= 1 + 1e-7 * np.arange(len(gram))
        self.free = np.zeros(len(gram), bool)
        self._store = np.empty((len(gram) * 5 // 4 + 64, len(gram)))
        self.root = self._store[:0]

    @one_thread()
    def solve(
        self, start: Array, gradient: Array, limit: Limit | None = None, noise: float = 0.0
    ) -> Array:
        """Return the minimiser of the quadratic that has this gradient at `start`.

        Gradients below `noise` times their column's norm count as zero.
        """
        barred, support = np.zeros(len(start), bool), start > 0
        if limit and limit.bound == 0:
            barred, limit = limit.cost > 0, None
            support &= ~barred
        elif limit and limit.exact and not support.any():
            support[np.argmin(limit.bound * self.gram.diagonal() / 2 + gradient)] = True
        if (support != self.free).any():
            self._factorise(support)
        self._start, self._gradient = start, gradient
        x = start * self.free
        x, gradient, multiplier = self._settle(
            x, self._gradient_at(x) if (x != start).any() else gradient, 0.0, limit
        )
        residual, cautious = np.inf, False
        for _ in range(50 + 10 * len(x)):
            pull = -(gradient + multiplier * limit.cost if limit else gradient) / self.norms
            pulls = np.abs(pull[self.free])
            before, residual = residual, pulls.max(initial=0)
            tolerance = noise + self.norms @ (_ROUNDING * x + self.precision * np.abs(x - start))
            entering = ((pull > max(tolerance, 2 * residual)) & ~(self.free | barred)).nonzero()[0]
            if not len(entering):
                if residual <= tolerance or residual > 0.9 * before:
                    break
                x, gradient, multiplier = self._settle(
                    x, gradient, multiplier, limit, cautious=True
                )
                continue
            batch = entering[np.argsort(-pull[entering], kind="stable")][: 16 + len(pulls) // 8]
            self._release(batch)
            found, residual = self._settle(x, gradient, multiplier, limit, cautious), np.inf
            if (gradient + found[1]) @ (found[0] - x) >= 0:  # no better
                if cautious:
                    barred[batch[0]] = True  # its pull was rounding error
                else:
                    self._factorise(x > 0)
                    x = x * self.free
                    found, cautious = (x, self._gradient_at(x), multiplier), True
            x, gradient, multiplier = found
        return limit.enforce(x) if limit else x

    @one_thread()
    def learn(self, move: Array, change: Array, rescale: bool) -> float:
        """Make `move` change the gradient by `change`, by the BFGS update.

        With `rescale`, first multiply the whole matrix by the factor that fits best; return it.
        """
        inside = move * self.free
        predicted = self.gram @ inside
        if (inside != move).any():
            change = change - (self.gram @ move - predicted)
        found, expected, factor = inside @ change, inside @ predicted, 1.0
        if not expected / 4 < found < 4 * expected or len(self.root) == len(self._store):
            return factor
        if rescale:
            factor = found / expected
            self.root /= factor**0.5
        pair = np.stack([change, predicted])
        scaled = pair * [[1 / found], [-factor / expected]]
        self.gram = blas.dgemm(1.0, pair.T, scaled, factor, self.gram.T, overwrite_c=True).T
        blas.dger(-1 / found, inside, self.root @ change, a=self.root.T, overwrite_a=True)
        self.root = self._store[: len(self.root) + 1]
        self.root[-1] = inside / found**0.5
        return factor

    def _gradient_at(self, x: Array) -> Array:
        return self._gradient + self.gram @ (x - self._start)

    def _settle(
        self,
        x: Array,
        gradient: Array,
        multiplier: float,
        limit: Limit | None,
        cautious: bool = False,
    ) -> tuple[Array, Array, float]:
        """Minimise over the free variables, fixing at zero those that turn negative.

        Fixing all of them at once is quick but can overshoot. A `cautious` move stops where the
        first reaches zero, as Lawson and Hanson's does, and never raises the objective.
        """
        while True:
            if limit is None:
                target = x - (self.root @ gradient) @ self.root
            else:
                step, along = (
                    self.root @ (gradient + multiplier * limit.cost),
                    self.root @ limit.cost,
                )
                excess, give = limit.cost @ x - along @ step - limit.bound, along @ along
                rise = excess / give if give else -multiplier
                rise = rise if limit.exact else max(rise, -multiplier)
                target, multiplier = x - (step + rise * along) @ self.root, multiplier + rise
            leaving = (self.free & (target <= 0)).nonzero()[0]
            if not len(leaving):
                return target, self._gradient_at(target), multiplier
            if cautious:
                reach = x[leaving] / np.maximum(x[leaving] - target[leaving], 1e-300)
                x = np.maximum(x + reach.min() * (target - x), 0)
                gradient, leaving = self._gradient_at(x), leaving[reach == reach.min()]
            gradient = gradient - x[leaving] @ self.gram[leaving]
            self._fix(leaving)
            x = x * self.free

    def _factorise(self, support: Array) -> None:
        self.free[:], self.root = False, self._store[:0]
        self._release(support.nonzero()[0])

    def _release(self, columns: Array) -> None:
        """Free the columns, but of those that depend on the others only the first."""
        if not len(columns):
            return
        spent = len(self.root) - np.count_nonzero(self.free)
        if spent > 256 or len(self.root) + len(columns) > len(self._store):
            self._factorise(self.free.copy())
        root, norms, rows = self.root, self.norms[columns], self.gram[columns]
        overlap = rows @ root.T
        new = (rows[:, columns] - overlap @ overlap.T) / norms / norms[:, None]
        # The damping keeps a dependent column solvable, and later steps undo its bias.
        np.fill_diagonal(new, np.maximum(new.diagonal(), 0) + self.precision)
        independent = max(10 * self.precision, 1e-9)  # the share of a column that must be new
        if new[0, 0] < independent and len(root):
            new = new[:1, :1]
        factor, order, rank, _ = lapack.dpstrf(new, tol=independent, lower=True)
        if not rank:
            factor, order, rank = np.sqrt(new[:1, :1]), np.ones(1, int), 1
        order = order[:rank] - 1
        inverse = np.tril(lapack.dtrtri(factor[:rank, :rank], lower=True)[0]) / norms[order]
        self.root = self._store[: len(root) + rank]
        np.matmul(-inverse @ overlap[order], root, out=self.root[len(root) :])
        self.root[len(root) :, columns[order]] = inverse
        self.free[columns[order]] = True

    def _fix(self, columns: Array) -> None:
        """Fix the columns at zero, by projecting their directions out of the root."""
        basis = lapack.dorgqr(*lapack.dgeqrf(self.root[:, columns])[:2])[0]
        parts = basis.T @ self.root
        blas.dgemm(-1.0, parts.T, basis, 1.0, self.root.T, trans_b=True, overwrite_c=True)
        self.root[:, columns] = 0
        self.free[columns] = False
