"""Copies of the model, trained by its recipe in each fold, and the check that they resemble it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from cvxprune.data.dataset import Dataset
from cvxprune.data.rows import Rows
from cvxprune.data.sampling import Sample
from cvxprune.data.scoring import Scoring
from cvxprune.selection import labels
from cvxprune.selection.folds import FOLDS, Split
from cvxprune.selection.plan import Plan
from cvxprune.threads import side_by_side, threads_each
from cvxprune_adapters import Ensemble, MismatchError, NoRecipeError, adapt
from cvxprune_adapters.tree import Array

MOST_WORK = 5e10  # cells of X times trees, over all copies: a few minutes of one core
_MOST_REFUSED = 20  # held-out rows of a fold: each takes a dozen calls to find
# How far a copy's training loss and size may be from the original's. A worse copy is the easier
# to match, so it gets less room than a better one.
_WORSE, _BETTER, _COVER = 0.03, 0.15, 0.05


def train_copies(plan: Plan, sample: Sample, splits: list[Split]) -> list[Rows]:
    """Return the sample as each split's copy reads it; under ``cv="auto"``, perhaps the first few.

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
        splits = splits if plan.has_own_folds else _affordable(plan.ensemble, sample, splits)
        recipe = partial(_by_own_recipe, plan, dataset)
    checked = plan.recipe is None
    read = partial(
        _read, recipe, sample, n_threads=threads_each(plan.n_jobs, len(splits) + checked)
    )
    check = [lambda: _check_reproduced(sample.rows, read(np.arange(dataset.n_rows)))] * checked
    jobs: list[Any] = [*check, *(partial(read, train) for train, _ in splits)]
    try:
        return side_by_side(jobs, plan.n_jobs)[checked:]
    except MismatchError as error:  # weights that cancel can leave NaN in a copy's leaves
        raise NoRecipeError("a copy's predictions do not follow from its trees") from error


def _affordable(ensemble: Ensemble, sample: Sample, splits: list[Split]) -> list[Split]:
    """Return the first splits that the work allows, beside the copy that checks the recipe."""
    cells = sample.dataset.n_rows * sample.rows.encoded.shape[1] * ensemble.adapter.training_cost
    count = int(MOST_WORK / max(cells * len(ensemble.trees), 1)) - 1
    if count < len(splits[:2]):  # a fold that judges needs another to choose its settings
        raise NoRecipeError(f"that would take long, and cv={FOLDS} was not asked for")
    return splits[:count]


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
