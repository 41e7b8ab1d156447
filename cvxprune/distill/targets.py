"""The distillation set: what a small model learns from."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from cvxprune.data.rows import Rows
from cvxprune.data.scoring import Scoring
from cvxprune.data.synthetic import NeighbourSampler
from cvxprune.distill.constants import CONSTANTS
from cvxprune.distill.splits import SplitCandidates
from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.tree import Array


class Setting(NamedTuple):
    """How far the targets move toward the labels, and the ridge, in average rows.

    Up to a blend of 1, real rows move to their labels. From there to 2, each synthetic row moves
    by the residual of the real row that it was made from.
    """

    blend: float = 0.5
    ridge: float = 8.0

    def neighbours(self, labelled: bool) -> list[Setting]:
        """Return the settings that are one step away on either grid."""
        grids = {"blend": CONSTANTS.blends if labelled else (), "ridge": CONSTANTS.ridges}
        return [
            self._replace(**{field: value})
            for field, grid in grids.items()
            for at, value in enumerate(grid)
            if abs(at - grid.index(getattr(self, field))) == 1
        ]


class DistillationSet:
    """Real and synthetic rows, with the original's outputs as targets.

    Scores have the shape (n_outputs, n_rows), and leave out the rows' margins.

    Parameters
    ----------
    real : Rows
    seed : int
    into : Ensemble, optional
        What the small model will be exported by, if not by the original's class.

    Attributes
    ----------
    rows : Rows
        The real ones come first. Weights add up to the number of real rows.
    labelled : bool
        Whether `Setting.blend` does anything.
    teacher : ndarray
        The score to imitate.
    row_curvature : ndarray of shape (n_outputs,)
        The loss's second derivative for a row of average weight.
    """

    def __init__(self, real: Rows, seed: int, into: Ensemble | None = None) -> None:
        self.ensemble, self.real = into or real.ensemble, real
        self.scoring = scoring = Scoring(self.ensemble)
        rows, anchors = _with_synthetic(real, seed)
        self.rows, self.anchors = rows, anchors
        original = scoring.read(Scoring(real.ensemble), rows.original)
        self.teacher = np.ascontiguousarray((original - rows.margin).T)
        self._margin = np.ascontiguousarray(rows.margin.T)
        self._soft = np.asfortranarray(scoring.soft((self._margin + self.teacher).T))
        self._moved = self._soft
        self.labelled = scoring.fits_labels and real.labels is not None
        if self.labelled:
            residual = (real.labels - self._soft[: len(real)])[anchors]
            self._moved = np.asfortranarray((self._soft + residual).clip(*scoring.fit.domain))
            if scoring.fit.name == "softmax":
                self._moved /= self._moved.sum(axis=1, keepdims=True)
        self._targets: dict[float, Array] = {}
        self.centre = np.average(self.teacher, axis=1, weights=rows.weight)
        self._weight = self._importance()[:, None] * rows.weight
        curvature = self.curvature(self.teacher)
        self.row_curvature = np.maximum(curvature.sum(axis=1) / len(real), 1e-100)
        spread = np.sum(curvature * (self.teacher - self.centre[:, None]) ** 2)
        self.negligible = 1e-10 * float(spread) + 1e-200
        share = rows.weight / len(real) + 1e-3 / len(rows)
        self.largest_tree = max(tree.n_leaves for tree in self.ensemble.trees)
        self.cover = share * real.ensemble.trees[0].cover[0]

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def splits(self) -> SplitCandidates:
        """The splits that new trees are made of."""
        return SplitCandidates(self.real.ensemble, self.rows.tested)

    def target(self, blend: float) -> Array:
        """Return the (n_rows, n_outputs) targets."""
        if blend not in self._targets:
            real = np.arange(len(self))[:, None] < len(self.real)
            share = np.where(real, min(blend, 1), max(blend - 1, 0))
            self._targets[blend] = (1 - share) * self._soft + share * self._moved
        return self._targets[blend]

    def loss(self, blend: float, score: Array) -> float:
        """Return the weighted loss, up to a constant."""
        fit, target, read = self.scoring.fit, self.target(blend), self._read(score)
        parts = zip(self._weight, self.scoring.outputs, strict=False)
        return sum(float(weight @ fit.value(target[:, k], read[:, k])) for weight, k in parts)

    def distance(self, score: Array) -> float:
        """Return the loss of imitation: zero for the teacher's own score."""
        return max(self.loss(0, score) - self._least, self.negligible)

    def gradient(self, blend: float, score: Array) -> Array:
        """Return the derivative of `loss` in each score."""
        slope = self.scoring.fit.gradient(self.target(blend), self._read(score))
        return np.multiply(self.scoring.scale * self._weight, slope.T, order="C")

    def curvature(self, score: Array) -> Array:
        """Return the expected second derivative of `loss` in each score."""
        second = self.scoring.fit.curvature(self._soft, self._read(score))
        return np.multiply(self.scoring.scale**2 * self._weight, second.T, order="C")

    def safe_curvature(self, score: Array) -> Array:
        """Return `curvature`, but never near zero: a model can be sure of a row, and wrong."""
        return self.curvature(score) + CONSTANTS.least_curvature * self._usual_curvature

    @cached_property
    def _usual_curvature(self) -> Array:
        return self.row_curvature[:, None] * self.rows.weight

    @cached_property
    def _least(self) -> float:
        return self.loss(0, self.teacher)

    def _read(self, score: Array) -> Array:
        return self.scoring.scale * (self._margin + score).T

    def _importance(self) -> Array:
        """Return a weight for each output, under which equal relative rises cost the same."""
        scoring, real = self.scoring, self.real
        if len(scoring.outputs) == 1:
            return np.ones(len(self.centre))
        score = scoring.scale * (real.margin + self.centre)
        target = scoring.soft(real.original)
        spread = [
            real.weight @ scoring.fit.value(target[:, k], score[:, k]) for k in scoring.outputs
        ]
        losses = np.array(spread)
        if real.labels is not None and self.labelled:
            score = scoring.scale * real.original
            own = [scoring.fit.value(real.labels[:, k], score[:, k]) for k in scoring.outputs]
            losses = np.array(own) @ real.weight + 1e-3 * losses  # a model may have no loss at all
        return 1 / np.where(losses > 0, losses, 1.0)


def _with_synthetic(real: Rows, seed: int) -> tuple[Rows, Array]:
    """Return the real rows followed by synthetic ones, and the real row behind each."""
    scoring, anchors = Scoring(real.ensemble), np.arange(len(real))
    parts, shares = [real], [1.0]
    if real.ensemble.contract.mixable_rows:
        count = min(CONSTANTS.synthetic_per_real * len(real), CONSTANTS.scores / scoring.n_outputs)
        count = int(np.clip(count, *CONSTANTS.synthetic_rows))
        sampler = NeighbourSampler(real.but(position=anchors), np.random.default_rng(seed))
        parts.append(sampler.draw(count, scoring.doubt(real.original)))
        anchors = np.append(anchors, parts[1].position)
        shares = [1 - CONSTANTS.synthetic_share, CONSTANTS.synthetic_share]
    rows = Rows.join(parts)
    weights = [share * p.weight / p.weight.sum() for p, share in zip(parts, shares, strict=True)]
    return rows.but(weight=len(real) * np.concatenate(weights)), anchors
