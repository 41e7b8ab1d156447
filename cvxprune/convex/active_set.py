"""The small problem, solved with exact zeros: a quadratic in non-negative variables."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from cvxprune.losses import Array
from cvxprune.threads import one_thread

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
        scale = np.sqrt(np.maximum(self.gram.diagonal(), 0))
        self.scale = np.where(scale > 0, scale, scale.max(initial=0) or 1)
        self.free = np.zeros(len(gram), bool)
        self._store = np.empty((len(gram) * 5 // 4 + 64, len(gram)))
        self.root = self._store[:0]

    @one_thread()
    def solve(
        self, start: Array, slope: Array, limit: Limit | None = None, noise: float = 0.0
    ) -> Array:
        """Return the minimiser of the quadratic that has this slope at `start`.

        Slopes below `noise` times their column's norm count as zero.
        """
        barred, support = np.zeros(len(start), bool), start > 0
        if limit and limit.bound == 0:
            barred, limit = limit.cost > 0, None
            support &= ~barred
        elif limit and limit.exact and not support.any():
            support[np.argmin(limit.bound * self.gram.diagonal() / 2 + slope)] = True
        if (support != self.free).any():
            self._factorise(support)
        self._start, self._slope = start, slope
        x = start * self.free
        x, slope, price = self._settle(
            x, self._slope_at(x) if (x != start).any() else slope, 0.0, limit
        )
        residual, cautious = np.inf, False
        for _ in range(50 + 10 * len(x)):
            pull = -(slope + price * limit.cost if limit else slope) / self.scale
            pulls = np.abs(pull[self.free])
            before, residual = residual, pulls.max(initial=0)
            tolerance = noise + self.scale @ (_ROUNDING * x + self.precision * np.abs(x - start))
            entering = ((pull > max(tolerance, 2 * residual)) & ~(self.free | barred)).nonzero()[0]
            if not len(entering):
                if residual <= tolerance or residual > 0.9 * before:
                    break
                x, slope, price = self._settle(x, slope, price, limit, cautious=True)
                continue
            batch = entering[np.argsort(-pull[entering], kind="stable")][: 16 + len(pulls) // 8]
            self._release(batch)
            found, residual = self._settle(x, slope, price, limit, cautious), np.inf
            if (slope + found[1]) @ (found[0] - x) >= 0:  # no better
                if cautious:
                    barred[batch[0]] = True  # its pull was rounding error
                else:
                    self._factorise(x > 0)
                    x = x * self.free
                    found, cautious = (x, self._slope_at(x), price), True
            x, slope, price = found
        return limit.enforce(x) if limit else x

    @one_thread()
    def learn(self, move: Array, change: Array, rescale: bool) -> float:
        """Make `move` change the slope by `change`, by the BFGS update.

        With `rescale`, first multiply the whole matrix by the factor that fits best; return it.
        """
        inside = move * self.free
        bend = self.gram @ inside
        if (inside != move).any():
            change = change - (self.gram @ move - bend)
        found, expected, factor = inside @ change, inside @ bend, 1.0
        if not expected / 4 < found < 4 * expected or len(self.root) == len(self._store):
            return factor
        if rescale:
            factor = found / expected
            self.root /= factor**0.5
        pair = np.stack([change, bend])
        scaled = pair * [[1 / found], [-factor / expected]]
        self.gram = blas.dgemm(1.0, pair.T, scaled, factor, self.gram.T, overwrite_c=True).T
        blas.dger(-1 / found, inside, self.root @ change, a=self.root.T, overwrite_a=True)
        self.root = self._store[: len(self.root) + 1]
        self.root[-1] = inside / found**0.5
        return factor

    def _slope_at(self, x: Array) -> Array:
        return self._slope + self.gram @ (x - self._start)

    def _settle(
        self,
        x: Array,
        slope: Array,
        price: float,
        limit: Limit | None,
        cautious: bool = False,
    ) -> tuple[Array, Array, float]:
        """Minimise over the free variables, fixing at zero those that turn negative.

        Fixing all of them at once is quick but can overshoot. A `cautious` move stops where the
        first reaches zero, as Lawson and Hanson's does, and never raises the objective.
        """
        while True:
            if limit is None:
                goal = x - (self.root @ slope) @ self.root
            else:
                step, along = self.root @ (slope + price * limit.cost), self.root @ limit.cost
                excess, give = limit.cost @ x - along @ step - limit.bound, along @ along
                rise = excess / give if give else -price
                rise = rise if limit.exact else max(rise, -price)
                goal, price = x - (step + rise * along) @ self.root, price + rise
            leaving = (self.free & (goal <= 0)).nonzero()[0]
            if not len(leaving):
                return goal, self._slope_at(goal), price
            if cautious:
                reach = x[leaving] / np.maximum(x[leaving] - goal[leaving], 1e-300)
                x = np.maximum(x + reach.min() * (goal - x), 0)
                slope, leaving = self._slope_at(x), leaving[reach == reach.min()]
            slope = slope - x[leaving] @ self.gram[leaving]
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
        root, scale, rows = self.root, self.scale[columns], self.gram[columns]
        overlap = rows @ root.T
        new = (rows[:, columns] - overlap @ overlap.T) / scale / scale[:, None]
        # The damping keeps a dependent column solvable, and later steps undo its bias.
        np.fill_diagonal(new, np.maximum(new.diagonal(), 0) + self.precision)
        independent = max(10 * self.precision, 1e-9)  # the share of a column that must be new
        if new[0, 0] < independent and len(root):
            new = new[:1, :1]
        factor, order, rank, _ = lapack.dpstrf(new, tol=independent, lower=True)
        if not rank:
            factor, order, rank = np.sqrt(new[:1, :1]), np.ones(1, int), 1
        order = order[:rank] - 1
        inverse = np.tril(lapack.dtrtri(factor[:rank, :rank], lower=True)[0]) / scale[order]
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
