"""A bounded sample of the rows, in which rare classes and heavy rows are not lost."""

from __future__ import annotations

from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from cvxprune.data.blocks import Blocks
from cvxprune.data.dataset import Dataset
from cvxprune.data.rows import Encoded, Rows, encode_blocks
from cvxprune.data.scoring import each_class
from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.tree import Array

SAMPLE_ROWS = 100_000
_CELLS = 2**25  # wide rows are sampled in smaller numbers


class Sample(NamedTuple):
    """Encoded rows that have a weight, with the user's own rows that their positions point into.

    `complete` says that `dataset` is all that the user gave, and `thinned` that `rows` is not.
    Groups are numbered from zero.
    """

    rows: Rows
    dataset: Dataset
    complete: bool
    thinned: bool


def gather(dataset: Dataset, ensemble: Ensemble, seed: int) -> Blocks[Sample]:
    """Check every row, and return one block with a sample of them: on a worker, if they are."""
    given = Blocks.cut(*dataset, rows=16_384)
    drawn = sample(encode_blocks(ensemble, *dataset), ensemble, seed)
    kept: Blocks[Any] = Blocks([dataset], [0])
    if remote := given.remote:
        kept = given.join(partial(_take, *drawn.collect(itemgetter(-1))))
    return drawn.pair(kept).map(partial(_assemble, ensemble, given.n_rows, remote))


def _take(positions: Array, start: int, block: tuple[Any, ...]) -> tuple[Any, ...]:
    dataset = Dataset(*block)
    first, last = positions.searchsorted([start, start + dataset.n_rows])
    return tuple(dataset.take(positions[first:last] - start))


def _assemble(ensemble: Ensemble, n_rows: int, taken: bool, pair: tuple[Any, Any]) -> Sample:
    rows, dataset = Rows(ensemble, *pair[0][: 4 if taken else 5]), Dataset(*pair[1])
    if dataset.groups is not None:
        codes = pd.factorize(column_or_1d(np.asarray(dataset.groups, dtype=object)))[0]
        if (codes < 0).any():
            raise ValueError("groups contains NaN or missing values.")
        dataset = dataset._replace(groups=codes)
    return Sample(rows.weighted(), dataset, dataset.n_rows == n_rows, len(rows) < n_rows)


def sample(blocks: Blocks[Encoded], ensemble: Ensemble, seed: int) -> Blocks[tuple[Any, ...]]:
    """Return one block of about `SAMPLE_ROWS` rows at most, the same however the rows are cut.

    A row's chance grows with the square root of its share of its class's absolute weight, and its
    new weight makes up for that. The block ends in the rows' positions.
    """
    most = min(max(_CELLS // (ensemble.n_features or 1), 5000), SAMPLE_ROWS)
    classifies, rates = ensemble.classes is not None, None
    ranks = ensemble.objective.ranks
    if blocks.n_rows > most:
        count, weight, root = blocks.sum(partial(_totals, classifies))
        rates = np.divide(1, np.sqrt(weight), out=np.zeros(len(weight)), where=weight > 0)
        rates *= most / (rates @ root) if count > most else 1e100
    return blocks.join(partial(_draw, classifies, ranks, rates, seed))


def _classes(classifies: bool, block: Encoded) -> Array:
    encoded, labels, *_ = block
    return each_class(labels) if classifies and labels is not None else np.ones((len(encoded), 1))


def _totals(classifies: bool, block: Encoded) -> tuple[int, Array, Array]:
    member, weight = _classes(classifies, block), np.abs(block[2])
    return int(np.count_nonzero(weight)), weight @ member, np.sqrt(weight) @ member


def _draw(
    classifies: bool, ranks: bool, rates: Array | None, seed: int, start: int, block: Encoded
) -> tuple[Any, ...]:
    if rates is None:
        return *block, start + np.arange(len(block[0]))
    encoded, labels, weight, margin = block
    # Rounded, so that the order in which the sums were added cannot show.
    root = np.sqrt(np.abs(weight))
    chance = np.minimum(root * (_classes(classifies, block) @ rates), 1).astype("f4")
    luck = np.random.Generator(np.random.PCG64(seed).advance(start)).random(len(weight))
    if ranks and labels is not None:  # a query is drawn whole
        luck = labels[:, 1]
    kept = np.flatnonzero(luck < chance)
    labels = None if labels is None else labels[kept]
    return encoded[kept], labels, weight[kept] / chance[kept], margin[kept], start + kept
