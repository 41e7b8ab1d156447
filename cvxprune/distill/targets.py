"""The distillation set: what a small model learns from."""

from __future__ import annotations

from copy import copy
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
    n_leaves : float
        The size of the largest model that will learn from it.

    Attributes
    ----------
    rows : Rows
        The real ones come first. Weights add up to the number of real rows.
    anchors : ndarray
        The real row behind each.
    labelled : bool
        Whether `Setting.blend` does anything.
    n_groups : int
        How many trees it takes to feed every output.
    teacher : ndarray
        The score to imitate.
    row_curvature : ndarray of shape (n_outputs,)
        The loss's second derivative for a row of average weight, under the best constant: the unit
        of the ridge. Under a teacher that is sure of every row, it would be next to nothing.
    """

    def __init__(
        self, real: Rows, seed: int, into: Ensemble | None = None, n_leaves: float = np.inf
    ) -> None:
        self.ensemble, self.real = into or real.ensemble, real
        self.scoring = Scoring(self.ensemble)
        self.labelled = self.scoring.fits_labels and real.labels is not None
        self.n_groups = self.ensemble.n_outputs // self.ensemble.leaf_width
        self.largest_tree = max(tree.n_leaves for tree in self.ensemble.trees)
        self.synthetic_share = CONSTANTS.synthetic_share
        self._learn_from(*_with_synthetic(real, seed, self._needed(n_leaves)))
        self.centre = np.average(self.teacher, axis=1, weights=self.rows.weight)
        self._importances = self._importance()[:, None]
        self._weigh_outputs()
        mean = np.average(self._soft, axis=0, weights=self.rows.weight, keepdims=True)
        constant = self.scoring.link(mean).T - self._margin
        self.row_curvature = np.maximum(self.curvature(constant).sum(axis=1) / len(real), 1e-100)
        spread = np.sum(self.curvature(self.teacher) * (self.teacher - self.centre[:, None]) ** 2)
        self.negligible = 1e-10 * float(spread) + 1e-200

    def _learn_from(self, rows: Rows, anchors: Array) -> None:
        """Set the rows, their weights and their targets."""
        scoring, real = self.scoring, self.real
        synthetic = len(rows) - len(real)
        share = min(self.synthetic_share, synthetic / len(rows))
        parts = zip(np.split(rows.weight, [len(real)]), (1 - share, share), strict=True)
        weight = np.concatenate([part * w / (w.sum() or 1) for w, part in parts])
        self.rows, self.anchors = rows.but(weight=len(real) * weight), anchors
        self.cover = (weight + 1e-3 / len(rows)) * real.ensemble.trees[0].cover[0]
        original = scoring.read(Scoring(real.ensemble), rows.original)
        self.teacher = np.ascontiguousarray((original - rows.margin).T)
        self._margin = np.ascontiguousarray(rows.margin.T)
        self._soft = np.asfortranarray(scoring.soft((self._margin + self.teacher).T))
        self._moved = self._soft
        if self.labelled:
            residual = (real.labels - self._soft[: len(real)])[anchors]
            self._moved = np.asfortranarray((self._soft + residual).clip(*scoring.fit.domain))
            if scoring.fit.name == "softmax":
                self._moved /= self._moved.sum(axis=1, keepdims=True)
        self._targets: dict[float, Array] = {}
        self._thinned: dict[int, DistillationSet] = {}

    def _weigh_outputs(self) -> None:
        """Set the weight of each output in each row, and the teacher's own loss under it."""
        self._weight = self._importances * self.rows.weight
        self._least = self.loss(0, self.teacher)

    def _with_rows(self, rows: Rows, anchors: Array, synthetic_share: float) -> DistillationSet:
        """Return the set on other rows. Its centre and units stay, so that models carry over."""
        new = copy(self)
        new.synthetic_share = synthetic_share
        new._learn_from(rows, anchors)
        new._weigh_outputs()
        return new

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def splits(self) -> SplitCandidates:
        """The splits that new trees are made of."""
        return SplitCandidates(self.real.ensemble, self.rows.tested)

    def among(self, features: Array) -> DistillationSet:
        """Return the set with split candidates on only these features."""
        new = copy(self)
        new.splits = SplitCandidates(self.real.ensemble, self.rows.tested, features)
        new._thinned = {}
        return new

    def mostly_real(self) -> DistillationSet:
        """Return the set with little weight on the synthetic rows.

        A model that lacks some features must infer them from the others, and mixing rows loosens
        that link.
        """
        return self._with_rows(self.rows, self.anchors, CONSTANTS.partial_share)

    def thinned(self, n_leaves: float) -> DistillationSet:
        """Return the set with only as many synthetic rows as a model of this size needs."""
        stride = 2 ** round(np.log2(max((len(self) - len(self.real)) / self._needed(n_leaves), 1)))
        if stride > 1 and stride not in self._thinned:
            kept = np.r_[: len(self.real), len(self.real) : len(self) : stride]
            new = self._with_rows(self.rows.take(kept), self.anchors[kept], self.synthetic_share)
            new.splits, self._thinned = self.splits.take(kept), {stride: new}
        return self._thinned.get(stride, self)

    def target(self, blend: float) -> Array:
        """Return the (n_rows, n_outputs) targets."""
        if not blend:
            return self._soft
        if blend not in self._targets:  # only the last is kept: with many outputs each is large
            real = np.arange(len(self))[:, None] < len(self.real)
            share = np.where(real, min(blend, 1), max(blend - 1, 0))
            self._targets = {blend: (1 - share) * self._soft + share * self._moved}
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
        usual = self.row_curvature[:, None] * self.rows.weight
        return self.curvature(score) + CONSTANTS.least_curvature * usual

    def _needed(self, n_leaves: float) -> float:
        """Return the synthetic rows that a model of this size needs."""
        root = (n_leaves / self.n_groups) ** 0.5
        return max(CONSTANTS.fewest_needed, CONSTANTS.needed_per_root_leaves * root)

    def _read(self, score: Array) -> Array:
        read = self._margin + score
        read *= self.scoring.scale
        return read.T

    def _importance(self) -> Array:
        """Return a weight for each output, under which equal relative rises cost the same."""
        scoring, real = self.scoring, self.real
        if len(scoring.outputs) == 1:
            return np.ones(1)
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


def _with_synthetic(real: Rows, seed: int, most: float) -> tuple[Rows, Array]:
    """Return the real rows followed by synthetic ones, and the real row behind each."""
    ensemble, anchors = real.ensemble, np.arange(len(real))
    if not ensemble.contract.mixable_rows:
        return Rows.join([real]), anchors
    most = min(most, CONSTANTS.most_scores / ensemble.n_outputs)
    wanted = min(most, CONSTANTS.synthetic_per_real * len(real))
    sampler = NeighbourSampler(real.but(position=anchors), np.random.default_rng(seed))
    count = int(np.clip(wanted, CONSTANTS.fewest_synthetic, CONSTANTS.most_synthetic))
    drawn = sampler.draw(count, Scoring(ensemble).doubt(real.original))
    return Rows.join([real, drawn]), np.append(anchors, drawn.position)
