"""Class weights, so that labels pull toward the operating point that the model was trained for."""

from __future__ import annotations

import numpy as np

from cvxprune.data.rows import Rows
from cvxprune.data.scoring import Scoring, each_class
from cvxprune_adapters.tree import Array

_SURE = 5.0  # standard errors, as an offset that is mistaken for real changes what is fitted


def weigh_classes(class_weight: Array | None, rows: Rows) -> Rows:
    """Return the rows with their weights multiplied by their classes'."""
    if class_weight is None or rows.labels is None:
        return rows
    return rows.but(weight=rows.weight * (each_class(rows.labels) @ class_weight))


def for_fitting(class_weight: Array | None, with_labels: bool, rows: Rows) -> Rows:
    """Return the rows as a method is given them. Class weights apply only along with the labels."""
    rows = rows.unsigned()
    return weigh_classes(class_weight, rows) if with_labels else rows.but(labels=None)


def fitting_weights(declared: Array | None, rows: Rows) -> Array | None:
    """Return the class weights to fit labels under: the declared ones, or else the implied."""
    return implied_weights(rows) if declared is None else declared


def declared_weights(rows: Rows) -> Array | None:
    """Return the class weights that the model declares; "balanced" ones are those of these rows."""
    declared = rows.ensemble.class_weight
    if rows.labels is None or rows.ensemble.classes is None:
        return None
    if not isinstance(declared, str):
        return declared
    totals = rows.weight @ each_class(rows.labels)
    return np.divide(totals.mean(), totals, out=np.ones(len(totals)), where=totals > 0)


def is_offset(rows: Rows) -> bool:
    """Say whether the labels' mean surely differs from that of the model's predictions."""
    scoring = Scoring(rows.ensemble)
    if rows.labels is None or scoring.votes or scoring.order or not scoring.own.smooth:
        return False
    excess = (rows.labels - scoring.soft(rows.original)) * rows.weight[:, None]
    return bool((np.abs(excess.sum(axis=0)) > _SURE * np.linalg.norm(excess, axis=0)).any())


def implied_weights(rows: Rows) -> Array | None:
    """Return the class weights under which the model is calibrated, if it is not without them.

    A model does not remember the weights of its rows. Fitted to labels without them, a small one
    would move its decisions. These weights are only for fitting: no reported figure uses them.
    """
    if rows.labels is None or rows.ensemble.classes is None or not is_offset(rows):
        return None
    member = each_class(rows.labels) * rows.weight[:, None]
    # Under the right weights, each class gives away as much probability as it gets.
    flow = member.T @ each_class(Scoring(rows.ensemble).soft(rows.original))
    implied = np.abs(np.linalg.svd(flow.T - np.diag(flow.sum(axis=1)))[2][-1])
    return implied if member.any(axis=0).all() and implied.min() > 0 else None
