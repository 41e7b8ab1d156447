"""The guards on the model's own loss: as it is, after recalibration, and without labels."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from cvxprune.data.scoring import each_class
from cvxprune.guards.guard import Guard
from cvxprune.guards.held_out import HeldOut
from cvxprune.guards.risk import Risk
from cvxprune.losses import Loss, get_loss
from cvxprune_adapters.tree import Array

_BELOW_ZERO = -1e-6  # of the loss at the start: more than rounding explains


def rises(
    rows: HeldOut, name: str, before: Array, after: Array, weight: Array, tolerance: float
) -> Iterator[Risk]:
    """Yield, for each output, the risk that its loss rises by more than the tolerance."""
    reach = float(name.startswith("error rate"))  # an error that no row showed would cost one
    for k, (old, new) in enumerate(zip(before.T, after.T, strict=True)):
        label = name if before.shape[1] == 1 else f"{name} of output {k}"
        excess = new - (1 + tolerance) * old
        yield rows.mean_risk(label, excess, weight, weight @ old / (weight.sum() or 1), reach)


@dataclass(frozen=True)
class OwnLoss(Guard):
    """The loss of each output rises by at most this share."""

    tolerance: float

    def risks(self, rows: HeldOut, score: Array) -> Iterator[Risk]:
        scoring = rows.scoring
        before = rows.once("loss", lambda: scoring.losses(rows.labels, rows.original))
        after = scoring.losses(rows.labels, score)
        return rises(rows, scoring.name, before, after, rows.loss_weight, self.tolerance)


@dataclass(frozen=True)
class RecalibratedLoss(Guard):
    """The same, once each model's score has been given its best slope and intercept.

    An overconfident model has a poor loss, which a stump can match. This asks that the small
    model know as much.
    """

    tolerance: float

    def risks(self, rows: HeldOut, score: Array) -> Iterator[Risk]:
        before = rows.once("recalibrated", lambda: _recalibrated_losses(rows, rows.original))
        after = _recalibrated_losses(rows, score)
        name = f"recalibrated {'log loss' if rows.scoring.votes else rows.scoring.name}"
        return rises(rows, name, before, after, rows.loss_weight, self.tolerance)


def _recalibrated_losses(rows: HeldOut, score: Array) -> Array:
    scoring, share = rows.scoring, rows.loss_weight / rows.loss_weight.sum()
    losses, target = scoring.own_losses, rows.labels
    if scoring.votes:  # no slope changes an error rate
        losses = [get_loss("logistic" if scoring.n_outputs == 1 else "softmax")]
    if scoring.classes is not None:  # Platt's targets keep the slope finite on separable rows
        counts = each_class(target).sum(axis=0)
        doubt = each_class(target) @ (1 / (counts + 2))
        target = target + doubt[:, None] * (2 / len(counts) - 2 * target)
    found = []
    for loss, k in zip(losses, scoring.outputs, strict=True):
        fitted = _recalibrate(loss, target[:, k], scoring.scale * score[:, k], share)
        found.append(loss.value(rows.labels[:, k], fitted))
    return np.transpose(found)


def _recalibrate(loss: Loss, target: Array, score: Array, share: Array) -> Array:
    """Return the score under the one slope, and the intercept of each column, that fit best.

    Negative shares can make the loss fall without end, below zero. The score then stays as it is.
    """
    centred, size = score - share @ score, np.abs(share)
    spread = np.sqrt(size @ np.square(centred).mean(axis=1))
    unit = share @ loss.value(target, score)
    steepness = np.sqrt(size @ np.square(loss.gradient(target, score)).mean(axis=1))
    if not (unit > 0 and steepness):
        return score
    step = unit / steepness  # a change of score that changes the loss by about itself
    centred *= (spread > 1e-9 * step) / (spread or 1)

    def moved(x: Array) -> Array:
        return score + step * (x[0] * centred + x[1:])

    def objective(x: Array) -> tuple[float, Array]:
        new = moved(x)
        if (value := share @ loss.value(target, new) / unit) < _BELOW_ZERO:
            return _BELOW_ZERO, np.zeros_like(x)  # flat, so that the search ends
        slope = share[:, None] * loss.gradient(target, new) * (step / unit)
        gradient = np.append(np.vdot(slope, centred), slope.sum(axis=0))
        return value, gradient

    start = np.zeros(1 + score.shape[1])
    found = minimize(objective, start, jac=True, method="L-BFGS-B", tol=1e-6)
    return score if found.fun <= _BELOW_ZERO else moved(found.x)


@dataclass(frozen=True)
class Closeness(Guard):
    """The two models are so close that the loss should rise by at most this share.

    Parameters
    ----------
    tolerance : float
    floor : ndarray of shape (n_outputs,), optional
        A lower bound on the original's loss. By default, for a classifier, the loss that it
        would have if its likeliest class were always right.
    margin : float
        The rise in loss is taken to be this many times the distance. It is one if the original is
        exactly right; the default allows for one that has fitted only 40% of its signal.
    """

    needs_labels = False
    fooled_by_memory = True
    tolerance: float
    floor: Array | None = None
    margin: float = 4.0

    def risks(self, rows: HeldOut, score: Array) -> Iterator[Risk]:
        scoring, floor = rows.scoring, self.floor
        if floor is None:
            best = scoring.code(scoring.decode(scoring.soft(rows.original)))
            before, after = (scoring.losses(best, s) for s in (rows.original, score))
            floor = np.average(before, axis=0, weights=rows.weight)
            # A model that is less sure than it could be suffers most from one that is less so.
            yield from rises(rows, scoring.name, before, after, rows.weight, self.tolerance)
        least = np.broadcast_to(floor, (len(rows), len(floor)))
        raised = least + self.margin * scoring.distance(rows.original, score)
        yield from rises(rows, "closeness", least, raised, rows.weight, self.tolerance)
