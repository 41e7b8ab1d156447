"""A ridge-penalised linear model on indicator columns, which can be added and removed cheaply."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular

from cvxprune.distill.elimination import Elimination
from cvxprune.distill.lesson import Lesson, Setting
from cvxprune_adapters.tree import Array

GRAM_ROWS = 24  # for each column
FEWEST_GRAM_ROWS = 5_000


class Offer(NamedTuple):
    """Columns that may be added, with their products and slopes."""

    columns: Array
    output: Array
    cross: Array
    among: Array
    slopes: tuple[Array, Array]  # of the present columns, and of these


class Indicators:
    """The values that minimise a lesson's loss; the first columns are the outputs' intercepts.

    Gradients come from all the rows. The Gram matrix only shapes the steps and ranks the
    columns, so a sample of the rows is enough for it.

    Attributes
    ----------
    values, output : ndarray of shape (n_columns,)
        Each column's coefficient, and the output that it feeds.
    score : ndarray of shape (n_rows, n_outputs)
    curvature : ndarray of shape (n_outputs, n_rows)
        As it was when the Gram matrix was last formed.
    """

    def __init__(self, lesson: Lesson, capacity: int) -> None:
        self.lesson, self.setting = lesson, Setting()
        self.n_outputs = n_outputs = lesson.rows.ensemble.n_outputs
        self._store = np.empty((capacity + n_outputs, len(lesson)), dtype=np.float32)
        self._store[:n_outputs] = 1
        self.output, self.values = np.arange(n_outputs), np.zeros(n_outputs)
        self.score = lesson.rows.margin + lesson.centre
        self.target = lesson.target(self.setting.blend)
        self._gradient = lesson.gradient(self.target, self.score)
        self._weigh()
        self._step()

    @property
    def ridge(self) -> float:
        """The penalty on each value but the intercepts."""
        return self.setting.ridge * self.lesson.row_curvature

    def gradient(self) -> Array:
        """Return the loss's derivative in each score, after renewing a stale Gram matrix."""
        if len(self.values) > 1.6 * self._weighed_at:
            self._weigh()
        return self._gradient

    def weigh_up(self, members: list[Array], output: Array) -> tuple[Offer, Elimination]:
        """Return new columns, given by their rows, and their gains beyond the present ones."""
        columns = np.zeros((len(members), len(self.lesson)), dtype=np.float32)
        for column, rows in zip(columns, members, strict=True):
            column[rows] = 1
        sample = slice(self._metric.shape[1])
        weighted = self._metric[output] * columns[:, sample]
        cross = (self._columns[:, sample] @ weighted.T) * (self.output[:, None] == output)
        among = (columns[:, sample] @ weighted.T) * (output[:, None] == output)
        slopes = self._slope(), _correlate(columns, output, self._gradient)
        solved = solve_triangular(self._factor, np.c_[cross, slopes[0]], lower=True)
        known, known_slope = solved[:, :-1], solved[:, -1]
        rest = self._damped(among, self.ridge) - known.T @ known
        offer = Offer(columns, output, cross, among, slopes)
        return offer, Elimination(rest, slopes[1] - known.T @ known_slope)

    def add(self, offer: Offer, taken: list[int]) -> None:
        """Add some of the offered columns, and refit."""
        self._store[len(self.values) :][: len(taken)] = offer.columns[taken]
        self.output = np.append(self.output, offer.output[taken])
        self.values = np.append(self.values, np.zeros(len(taken)))
        cross, among = offer.cross[:, taken], offer.among[np.ix_(taken, taken)]
        self._gram: Array = np.block([[self._gram, cross], [cross.T, among]])
        self._factor = self._factorise(self.setting)
        self._step(np.append(offer.slopes[0], offer.slopes[1][taken]))

    def harms(self) -> Elimination:
        """Return what removing each column would cost, once the others have made up for it."""
        return Elimination(cho_solve((self._factor, True), np.eye(len(self.values))), self.values)

    def keep(self, kept: Array, values: Array) -> None:
        """Remove all other columns; `values` are the refitted values of them all."""
        for new in np.flatnonzero(kept != np.arange(len(kept))):
            self._store[new] = self._store[kept[new]]
        self.output, self.values = self.output[kept], values[kept]
        self._gram = self._gram[np.ix_(kept, kept)]
        self._factor = self._factorise(self.setting)
        self.score = self.lesson.rows.margin + self.lesson.centre + self._predict(self.values)
        self._gradient = self.lesson.gradient(self.target, self.score)

    def tune(self, trust: float) -> None:
        """Choose blend and ridge by where one Newton step leads, and refit under them."""
        lesson, held_out = self.lesson, self.lesson.held_out
        self._step()
        gradients = (lesson.gradient(lesson.target(blend), self.score) for blend in (0, 1))
        closeness, labels = (_correlate(self._columns, self.output, g) for g in gradients)
        factors = {self.setting.ridge: self._factor}

        def fit(setting: Setting) -> tuple[Array, Array]:
            if setting.ridge not in factors:
                factors[setting.ridge] = self._factorise(setting)
            slope = closeness + setting.blend * (labels - closeness)
            slope += self._ridges(setting) * self.values
            move = -cho_solve((factors[setting.ridge], True), slope)
            return self.score[held_out] + self._predict(move, held_out), slope

        self.setting, slope = lesson.tune(fit, self.setting, trust)
        self.target, self._factor = lesson.target(self.setting.blend), factors[self.setting.ridge]
        self._gradient = lesson.gradient(self.target, self.score)
        self._step(slope)
        self._step()

    @property
    def _columns(self) -> Array:
        return self._store[: len(self.values)]

    def _weigh(self) -> None:
        self.curvature = self.lesson.curvature(self.score).T.copy()
        n_rows, self._weighed_at = self.lesson.held_out.start, len(self.values)
        count = min(max(GRAM_ROWS * len(self.values) // self.n_outputs, FEWEST_GRAM_ROWS), n_rows)
        self._metric = (self.curvature[:, :count] * (n_rows / count)).astype(np.float32)
        # A column may have a few rows that the sample has missed.
        self._slack = 2 * (n_rows / count - 1) * self.curvature[:, :n_rows].mean()
        self._gram = np.zeros((len(self.values),) * 2)
        for output, metric in enumerate(self._metric):
            own = np.flatnonzero(self.output == output)
            scaled = self._columns[own, :count] * np.sqrt(metric)
            self._gram[np.ix_(own, own)] = scaled @ scaled.T
        self._factor = self._factorise(self.setting)

    def _ridges(self, setting: Setting) -> Array:
        ridge = setting.ridge * self.lesson.row_curvature
        return np.where(np.arange(len(self.values)) < self.n_outputs, 0.0, ridge)

    def _damped(self, gram: Array, ridges: Array | float) -> Array:
        rounding = 2e-5 * gram.diagonal() + 1e-9 * self.lesson.row_curvature
        return gram + np.diag(ridges + self._slack + rounding)

    def _factorise(self, setting: Setting) -> Array:
        return cholesky(self._damped(self._gram, self._ridges(setting)), lower=True)

    def _predict(self, values: Array, rows: slice = slice(None)) -> Array:
        by_output = (self.output == np.arange(self.n_outputs)[:, None]) * values
        return (by_output.astype(np.float32) @ self._columns[:, rows]).T.astype(float)

    def _slope(self) -> Array:
        penalty = self._ridges(self.setting) * self.values
        return _correlate(self._columns, self.output, self._gradient) + penalty

    def _step(self, slope: Array | None = None) -> None:
        """Take one damped Newton step in all the values."""
        lesson, ridges = self.lesson, self._ridges(self.setting)
        if slope is None:
            slope = self._slope()
        move = -cho_solve((self._factor, True), slope)
        change = self._predict(move)
        bend = np.sum(self.curvature.T * change**2) + ridges @ move**2
        for length in -(slope @ move) / (bend or 1) * 0.5 ** np.arange(8):
            values, score = self.values + length * move, self.score + length * change
            gradient = lesson.gradient(self.target, score)
            # By convexity, the step is good unless the loss rises steeply at its end.
            if np.sum(gradient * change) + (ridges * values) @ move <= -(slope @ move) / 2:
                self.values, self.score, self._gradient = values, score, gradient
                return


def _correlate(columns: Array, output: Array, gradient: Array) -> Array:
    return (columns @ gradient.astype(np.float32))[np.arange(len(output)), output].astype(float)
