"""The rows to judge on, and how far their labels can be trusted."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cvxprune.data.rows import Rows
from cvxprune.data.scoring import Scoring
from cvxprune.data.synthetic import NeighbourSampler
from cvxprune_adapters.tree import Array

_SYNTHETIC_ROWS = (6_000, 12_000)
_LABELLED_ROWS = 8_000  # of the training rows, judged on
_FEWEST_ROWS, _MANY_ROWS = 50, 1_000
_HELD_OUT_SHARE = 0.2


@dataclass(eq=False)
class Evidence:
    """The user's rows, shared out between fitting and judging.

    Attributes
    ----------
    real : Rows
        All the rows of X.
    fit : Rows
        Those whose labels a method may fit.
    trained : Rows or None
        Those whose labels are judged on. The original has probably been trained on them.
    validation : Rows or None
        Labelled rows that are new to the original.
    shared : float
        The correlation between the residuals of neighbouring rows of X.
    unseen : Rows
        Rows that the original has not memorised, to measure closeness on.
    anchors : ndarray
        The real row behind each of those.
    mixer : NeighbourSampler or None
    """

    real: Rows
    fit: Rows
    trained: Rows | None
    validation: Rows | None
    shared: float
    unseen: Rows
    anchors: Array
    mixer: NeighbourSampler | None

    @property
    def fresh(self) -> bool:
        """Whether there are labelled rows that the original has not seen."""
        return self.validation is not None

    @property
    def scant(self) -> bool:
        """Whether the rows are too few to stand for the data that the model will meet."""
        return len(self.real) + len(self.validation or ()) < _FEWEST_ROWS

    @property
    def held_out(self) -> Rows | None:
        """The labelled rows that no candidate is fitted on."""
        return self.validation or (None if self.fit is self.real else self.trained)

    @property
    def trust(self) -> float:
        """Of what training labels say beyond closeness, the share that holds on new data.

        Noise is a row's own, but signal that the model has left unfitted is shared by neighbours.
        As the nearest rows are still some way off, their correlation understates it.
        """
        return float(np.clip(1.5 * self.shared, 0, 1))

    @property
    def harm(self) -> float:
        """The rise in loss to expect for each unit of distance from the original.

        It is 1 for a model that is exactly right. Trees are shrunk, which makes it a little more.
        Residuals that oppose their neighbours' betray fitted noise, which is less of a loss.
        """
        return float(np.clip(1.25 + 12 * self.shared, 0.6, 1.25))

    @classmethod
    def gather(
        cls, real: Rows, validation: Rows | None, scoring: Scoring, hold_out: bool, seed: int
    ) -> Evidence:
        """Make the synthetic rows, and keep some rows back if asked and if that is of use."""
        rng, mixer, everywhere = np.random.default_rng(seed), None, None
        unseen, anchors = real, np.arange(len(real))
        order = rng.permutation(len(real))
        fit, judged = real, anchors
        if real.ensemble.contract.mixable_rows:
            mixer = everywhere = judging = NeighbourSampler(real, rng)
            if hold_out and _FEWEST_ROWS <= len(real) < _MANY_ROWS:
                # Rows made from so few would be too like the fitted ones to stand for new data.
                judged, rest = map(np.sort, np.split(order, [len(real) // 4]))
                fit = real.take(rest)
                mixer, judging = (
                    NeighbourSampler(fit, rng),
                    NeighbourSampler(real.take(judged), rng),
                )
            count = int(np.clip(len(real), *_SYNTHETIC_ROWS))
            unseen, anchors = judging.draw(count, scoring.doubt(real.original[judged]))
            anchors = judged[anchors]
        if validation is not None and validation.labels is None:
            validation = None
        if real.labels is None:
            return cls(real, fit, None, validation, 0.0, unseen, anchors, mixer)
        shared = _shared_residual(real, everywhere, scoring) if everywhere else 1.0
        evidence = cls(real, fit, None, validation, shared, unseen, anchors, mixer)
        count = min(len(judged), _LABELLED_ROWS)
        if hold_out and mixer and not validation and evidence.trust > 0.1 and count >= _MANY_ROWS:
            count = min(count, int(_HELD_OUT_SHARE * len(real)))
            evidence.fit = real.take(np.sort(order[count:]))
        evidence.trained = real.take(np.sort(order[:count]))
        return evidence


def _shared_residual(rows: Rows, mixer: NeighbourSampler, scoring: Scoring) -> float:
    """Return the correlation between each row's residual and its nearest neighbours'."""
    assert rows.labels is not None
    residual = rows.labels - scoring.soft(rows.original)
    if not scoring.own.smooth:
        residual = np.sign(residual)
    residual = (residual - residual.mean(axis=0)) * np.sqrt(rows.weight)[:, None]
    products = (residual * residual[mixer.neighbours[:, :3]].mean(axis=1)).sum(axis=1)
    # Err on the high side, the more so where rows are few and so far apart.
    shared = products.sum() + (1 if len(rows) >= _MANY_ROWS else 3) * np.linalg.norm(products)
    return float(shared / max(np.square(residual).sum(), 1e-300))


def out_of_bag(rows: Rows) -> Rows | None:
    """Return a forest's training rows, each scored by only the trees that did not see it."""
    if rows.ensemble.kind != "averaged":
        return None
    unseen_by = rows.ensemble.adapter.out_of_bag(rows.routes)
    if unseen_by is None or unseen_by.sum(axis=1).mean() < 5:  # so few would overstate the loss
        return None
    total = np.zeros_like(rows.original)
    for t, column in enumerate(unseen_by.T):
        total[column] += rows.output(t, np.flatnonzero(column))
    judged = np.flatnonzero(unseen_by.any(axis=1))
    bagged = rows.take(judged)
    bagged.original = total[judged] / unseen_by[judged].sum(axis=1, keepdims=True)
    return bagged
