"""Splits of X into rows to train on and rows to hold out."""

from __future__ import annotations

from numbers import Integral

import numpy as np
from sklearn.model_selection import GroupKFold, StratifiedKFold, check_cv

from cvxprune.data.dataset import Dataset
from cvxprune.data.rows import Rows
from cvxprune.data.sampling import Sample
from cvxprune.data.scoring import Scoring
from cvxprune.guards.ranking import RARE
from cvxprune.selection.plan import Plan
from cvxprune_adapters.tree import Array

Split = tuple[Array, Array]  # the positions to train on, and those to hold out

FOLDS = 5
# Folds are used until they hold out this many rows. To prove a tolerance of 1% takes a standard
# error of a fraction of that; to choose among a few settings takes far fewer rows.
JUDGING_ROWS, TUNING_ROWS = 30_000, 2_000
_MOST_BYTES = 2**29  # over all folds, beyond the two that are needed
_BYTES_A_SCORE = 160  # a distillation set and its builder hold about twenty arrays of scores


def split(plan: Plan, sample: Sample, judging: bool) -> list[Split]:
    """Return the user's splits, or as many of five shuffled folds as are of use."""
    dataset, rows, cv = sample.dataset, sample.rows, plan.cv
    scoring = Scoring(rows.ensemble)
    classes = None
    if scoring.classes is not None and rows.labels is not None:
        classes = scoring.class_index(dataset.y)
    if not plan.has_own_folds:
        splits = _shuffled_folds(FOLDS, dataset, classes, plan.seed)
        wanted = JUDGING_ROWS * _dilution(rows) if judging else TUNING_ROWS
        count = len(enough(splits, wanted * dataset.n_rows / len(rows)))
        count = min(count, _MOST_BYTES // _bytes(rows))
        # A fold that judges needs another to choose its settings.
        splits = splits[: max(0 if cv is None else count, 1 + judging)]
    elif isinstance(cv, Integral):
        splits = _shuffled_folds(int(cv), dataset, classes, plan.seed)
    else:
        splits = list(check_cv(cv).split(dataset.X, dataset.y, dataset.groups))
    everyone = np.arange(dataset.n_rows)  # a split may be a mask
    splits = [_with_every_class(everyone[a], everyone[b], classes) for a, b in splits]
    return [pair for pair in splits if all(np.isin(part, rows.position).any() for part in pair)]


def _dilution(rows: Rows) -> float:
    """Return how many rows give the evidence of one, where weights vary or a class is rare."""
    classes = [rows.weight[member > 0] for member in rows.in_class.T if member.any()]
    rarest = min(map(_effective_rows, classes)) * len(classes) / RARE
    return len(rows) / max(min(_effective_rows(rows.weight), rarest), 1)


def _effective_rows(weight: Array) -> float:
    """Return the number of equal rows whose mean is as exact (Kish's effective sample size)."""
    weight = weight / np.abs(weight).max()
    return float(weight.sum() ** 2 / (weight @ weight))


def _bytes(rows: Rows) -> int:
    """Return about what one fold holds: the rows, its copy's leaves, and its builder's scores."""
    leaves = sum(tree.values.nbytes for tree in rows.ensemble.trees)
    return 4 * rows.encoded.size + leaves + _BYTES_A_SCORE * len(rows) * rows.ensemble.n_outputs


def enough(splits: list[Split], n_rows: float) -> list[Split]:
    """Return the first splits that between them hold out this many rows."""
    return splits[: 1 + np.cumsum([len(test) for _, test in splits]).searchsorted(n_rows)]


def _shuffled_folds(count: int, dataset: Dataset, classes: Array | None, seed: int) -> list[Split]:
    """Return folds by group, or else by class. Rows without weight are never held out."""
    everyone = used = np.arange(dataset.n_rows)
    if dataset.sample_weight is not None:
        used = np.flatnonzero(np.asarray(dataset.sample_weight, dtype=float))
    groups = None if dataset.groups is None else dataset.groups[used]
    strata = np.zeros(len(used), dtype=int) if classes is None else classes[used]
    sizes = np.bincount(strata)
    strata = np.where(sizes[strata] < count, sizes.argmax(), strata)  # too rare to fill the folds
    if groups is not None and (count := min(count, len(np.unique(groups)))) < 2:
        raise ValueError("groups puts all the rows in one group, so none can be held out.")
    splitter = (StratifiedKFold if groups is None else GroupKFold)(
        count, shuffle=True, random_state=seed
    )
    held = [used[test] for _, test in splitter.split(used, strata, groups)]
    return [(np.delete(everyone, test), test) for test in held]


def _with_every_class(train: Array, test: Array, classes: Array | None) -> Split:
    """Move rows of classes that training would lack to it, as a copy must know them all."""
    lacking = (
        np.zeros(len(test), bool) if classes is None else ~np.isin(classes[test], classes[train])
    )
    return np.sort(np.append(train, test[lacking])), test[~lacking]
