"""Splits of X, and copies of the model regrown on them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, StratifiedKFold, check_cv

from cvxprune.data.dataset import Dataset
from cvxprune.data.rows import Rows
from cvxprune.data.sampling import Sample
from cvxprune.data.scoring import Scoring
from cvxprune.selection import labels
from cvxprune.selection.plan import Plan
from cvxprune.threads import side_by_side, threads_each
from cvxprune_adapters import Ensemble, NoRecipeError, adapt
from cvxprune_adapters.tree import Array

Split = tuple[Array, Array]  # the positions to train on, and those to hold out

FOLDS = 5
# Folds are used until they hold out this many rows. To prove a tolerance of 1% takes a standard
# error of a fraction of that; to choose among a few settings takes far fewer rows.
JUDGING_ROWS, TUNING_ROWS = 30_000, 2_000
MOST_WORK = 5e10  # cells of X times trees, over all copies: a few minutes of one core
_MOST_BYTES = 2**29  # over all folds, beyond the two that are needed
_BYTES_A_SCORE = 160  # a distillation set and its builder hold about twenty arrays of scores
_MOST_REFUSED = 20  # held-out rows of a fold: each takes a dozen calls to find
# How far a copy's training loss and size may be from the original's. A worse copy is the easier
# to match, so it gets less room than a better one.
_WORSE, _BETTER, _COVER = 0.03, 0.15, 0.05


def split(plan: Plan, sample: Sample, judging: bool) -> list[Split]:
    """Return the user's splits, or as many of five shuffled folds as are of use."""
    dataset, rows, cv = sample.dataset, sample.rows, plan.cv
    scoring = Scoring(rows.ensemble)
    classes = None
    if scoring.classes is not None and rows.labels is not None:
        classes = scoring.class_index(dataset.y)
    if not plan.has_own_folds:
        splits = _shuffled_folds(FOLDS, dataset, classes, plan.seed)
        wanted = (JUDGING_ROWS if judging else TUNING_ROWS) * dataset.n_rows / len(rows)
        count = min(len(enough(splits, wanted)), _MOST_BYTES // _bytes(rows))
        # A fold that judges needs another to choose its settings.
        splits = splits[: max(0 if cv is None else count, 1 + judging)]
    elif isinstance(cv, Integral):
        splits = _shuffled_folds(int(cv), dataset, classes, plan.seed)
    else:
        splits = list(check_cv(cv).split(dataset.X, dataset.y, dataset.groups))
    everyone = np.arange(dataset.n_rows)  # a split may be a mask
    splits = [_with_every_class(everyone[a], everyone[b], classes) for a, b in splits]
    return [pair for pair in splits if all(np.isin(part, rows.position).any() for part in pair)]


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


def regrow(plan: Plan, sample: Sample, splits: list[Split]) -> list[Rows]:
    """Return the sample as each split's copy of the model reads it.

    Raises
    ------
    NoRecipeError
        If copies cannot be had, or would not stand for the model.
    """
    dataset, recipe = sample.dataset, plan.recipe
    if plan.cv is None:
        raise NoRecipeError("cv is None")
    if sample.rows.labels is None:
        raise NoRecipeError("there are no labels to train on")
    if not sample.complete:
        raise NoRecipeError("the rows are spread over a cluster")
    if recipe is None:
        ensemble = plan.ensemble
        cells = dataset.n_rows * sample.rows.encoded.shape[1] * ensemble.adapter.training_cost
        if isinstance(plan.cv, str) and cells * len(ensemble.trees) * (len(splits) + 1) > MOST_WORK:
            raise NoRecipeError(f"that would take long, and cv={FOLDS} was not asked for")
        recipe = partial(_by_own_recipe, plan, dataset)
    checked = plan.recipe is None
    read = partial(
        _read, recipe, sample, n_threads=threads_each(plan.n_jobs, len(splits) + checked)
    )
    check = [lambda: _check_reproduced(sample.rows, read(np.arange(dataset.n_rows)))] * checked
    jobs: list[Any] = [*check, *(partial(read, train) for train, _ in splits)]
    return side_by_side(jobs, plan.n_jobs)[checked:]


def _by_own_recipe(plan: Plan, dataset: Dataset, positions: Array, n_threads: int) -> Any:
    *rows, groups = dataset.take(positions)
    queries = {"groups": groups} if plan.ensemble.objective.ranks else {}
    return plan.ensemble.adapter.regrow(*rows, seed=plan.seed, n_threads=n_threads, **queries)


def _read(recipe: Callable[..., Any], sample: Sample, positions: Array, n_threads: int) -> Rows:
    rows, copy = sample.rows, adapt(recipe(positions, n_threads))
    if (
        copy.n_outputs != rows.ensemble.n_outputs
        or copy.objective.name != rows.ensemble.objective.name
    ):
        raise NoRecipeError("its copies predict something else")
    try:
        return _as_read_by(copy, sample, rows)
    except ValueError:  # an encoder refuses categories that it has not met, as the original's does
        refused = _refused(copy, sample.dataset, np.setdiff1d(rows.position, positions))
        return _as_read_by(copy, sample, rows.take(~np.isin(rows.position, refused)))


def _as_read_by(copy: Ensemble, sample: Sample, rows: Rows) -> Rows:
    given = sample.dataset.take(rows.position)
    found = Rows.read(copy, given.X, None, None, given.base_margin)
    return found.but(labels=rows.labels, weight=rows.weight, position=rows.position)


def _refused(copy: Ensemble, dataset: Dataset, positions: Array) -> list[int]:
    """Return the rows that a copy cannot read, found by halving; raise if they are many."""
    refused: list[int] = []
    parts = [positions]
    while parts:
        try:
            copy.adapter.encode(dataset.take(part := parts.pop()).X)
        except ValueError as error:
            refused += part.tolist() * (len(part) == 1)
            parts += np.array_split(part, 2) * (len(part) > 1)
            if len(refused) > _MOST_REFUSED:
                raise NoRecipeError(f"a copy cannot read its held-out rows ({error})") from error
    return refused


def _check_reproduced(rows: Rows, copy: Rows) -> None:
    """Raise unless a copy that was trained on all of X fits X as the original does."""
    assert rows.labels is not None
    scoring = Scoring(rows.ensemble)
    if rows.ensemble.adapter.recipe_is_stored:
        labels.check_refit(rows, copy)
    covers = [np.mean([t.cover[0] for t in r.ensemble.trees[:10]]) for r in (rows, copy)]
    share = np.abs(rows.weight) / np.abs(rows.weight).sum()
    own, copied = (scoring.losses(rows.labels, r.original).mean(axis=1) for r in (rows, copy))
    rise, loss = share @ (copied - own), share @ own
    noise = 2 * np.linalg.norm(share * (copied - own - rise))
    leaves = [sum(tree.n_leaves for tree in r.ensemble.trees) for r in (rows, copy)]
    if (
        not -_BETTER * loss - noise <= rise <= _WORSE * loss + noise
        or abs(covers[1] / covers[0] - 1) > _COVER + len(rows) ** -0.5
        or abs(leaves[1] / leaves[0] - 1) > _BETTER
    ):
        raise NoRecipeError(
            "training on X does not give this model: X is not its training set, or it had other "
            "weights, or settings that it does not record"
        )
