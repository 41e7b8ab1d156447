"""What stands in for new rows: synthetic ones, and what a model reveals of its own loss."""

from __future__ import annotations

import numpy as np

from cvxprune.data.rows import Rows
from cvxprune.data.scoring import Scoring, each_class, one_hot
from cvxprune.data.synthetic import NeighbourSampler
from cvxprune.data.weights import counts
from cvxprune.guards.held_out import Part
from cvxprune.guards.loss import Closeness
from cvxprune.selection.labels import Fit
from cvxprune_adapters.tree import Array

_FEWEST_TREES = 5  # out of bag for a row; the noise of fewer would overstate the loss by a fifth
_SYNTHETIC_ROWS = 4  # for each real one: they share its unit, so more would add little
_CAUTION = 1.5  # synthetic rows lie a little nearer to the training rows than new ones do


def closeness(rows: Rows, tolerance: float) -> Closeness | None:
    """Return the guard on a share of what is known of the loss, if anything is."""
    scoring, bagged = Scoring(rows.ensemble), _out_of_bag(rows)
    if rows.labels is None:
        floor = _revealed(rows, bagged) if scoring.name == "squared error" else None
        return None if floor is None else Closeness(tolerance, floor)
    if bagged is None:
        return None
    floor = np.average(scoring.losses(rows.labels, bagged), axis=0, weights=rows.weight)
    if not scoring.own.smooth:
        return Closeness(tolerance, floor)
    # If the truth is the forest stretched by t, a projection of it loses 2t - 1 distances.
    fit = Fit.of(rows.labels, bagged, classes=True, count=counts(rows.weight, rows.in_class))
    stretch = np.max(fit.slope + 2 * fit.noise / fit.claim.clip(1e-9), initial=1)
    return Closeness(tolerance, floor, _CAUTION * (2 * stretch - 1))


def _revealed(rows: Rows, bagged: Array | None) -> Array | None:
    """Return the best lower bound on each output's squared error that needs no labels."""
    ensemble, bounds = rows.ensemble, []
    if bagged is not None:  # trees that saw a row lean toward its label, and so does the forest
        bounds.append(np.square(rows.original - bagged).mean(axis=0))
    if ensemble.n_outputs == 1:  # the records are means over the outputs
        if (recorded := ensemble.adapter.recorded_loss()) is not None:
            bounds.append(np.array([recorded]))
        if member := ensemble.adapter.member_loss():  # a mean gains just its members' variance
            spread = [np.square(rows.output(t) - rows.original).mean() for t in ensemble.trees]
            bounds.append(np.array([member - np.mean(spread)]))
    return np.max(bounds, axis=0) if np.max(bounds, initial=0) > 0 else None


def _out_of_bag(rows: Rows) -> Array | None:
    """Return a forest's score of its training rows by only the trees that did not see each."""
    ensemble = rows.ensemble
    unseen_by = ensemble.adapter.out_of_bag(rows.routes) if ensemble.kind == "averaged" else None
    if unseen_by is None or unseen_by.sum(axis=1).mean() < _FEWEST_TREES:
        return None
    total = np.zeros_like(rows.original)
    for tree, unseen in zip(ensemble.trees, unseen_by.T, strict=True):
        total += unseen[:, None] * rows.output(tree)
    count = unseen_by.sum(axis=1, keepdims=True)
    return np.where(count > 0, total / count.clip(1), rows.original)


def imagine(part: Part, rng: np.random.Generator) -> Part:
    """Return synthetic rows; if the real ones have labels, with such as the original expects."""
    real, scoring = part.rows, Scoring(part.rows.ensemble)
    rows = NeighbourSampler(real, rng).draw(_SYNTHETIC_ROWS * len(real))
    if real.labels is None or scoring.order is not None:
        return Part(rows, part.source, synthetic=True)
    expected = scoring.soft(rows.original)
    if scoring.classes is not None or scoring.multilabel:
        made = np.hstack([_drawn(chances, rng) for chances in scoring.by_label(expected)])
    else:
        residual = rng.choice(real.labels - scoring.soft(real.original), len(rows))
        made = np.clip(expected + residual, real.labels.min(axis=0), real.labels.max(axis=0))
    return Part(rows.but(labels=made), part.source, synthetic=True)


def _drawn(chances: Array, rng: np.random.Generator) -> Array:
    """Return a class for each row, coded as the probabilities are."""
    total = each_class(chances).clip(0).cumsum(axis=1)
    drawn = (total[:, :-1] < rng.random((len(total), 1)) * total[:, -1:]).sum(axis=1)
    return one_hot(drawn, total.shape[1])
