"""A bounded sample of the rows, in which rare classes and heavy rows are not lost."""

from __future__ import annotations

from functools import partial

import numpy as np

from cvxprune.data.blocks import Blocks
from cvxprune.data.rows import Encoded
from cvxprune.data.scoring import each_class
from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.tree import Array

SAMPLE_ROWS = 100_000
_CELLS = 2**25  # wide rows are sampled in smaller numbers


def sample(blocks: Blocks[Encoded], ensemble: Ensemble, seed: int) -> Blocks[Encoded]:
    """Return one block of about `SAMPLE_ROWS` rows at most, the same however the rows are cut.

    A row's chance grows with the square root of its share of its class's weight, and its new
    weight makes up for that.
    """
    most = min(max(_CELLS // (ensemble.n_features or 1), 5000), SAMPLE_ROWS)
    classifies, rates = ensemble.classes is not None, None
    if blocks.n_rows > most:
        count, weight, root = blocks.sum(partial(_totals, classifies))
        rates = np.divide(1, np.sqrt(weight), out=np.zeros(len(weight)), where=weight > 0)
        rates *= most / (rates @ root) if count > most else 1e100
    return blocks.join(partial(_draw, classifies, rates, seed))


def _classes(classifies: bool, block: Encoded) -> Array:
    encoded, labels, *_ = block
    return each_class(labels) if classifies and labels is not None else np.ones((len(encoded), 1))


def _totals(classifies: bool, block: Encoded) -> tuple[int, Array, Array]:
    member, weight = _classes(classifies, block), block[2]
    return int(np.count_nonzero(weight)), weight @ member, np.sqrt(weight) @ member


def _draw(classifies: bool, rates: Array | None, seed: int, start: int, block: Encoded) -> Encoded:
    if rates is None:
        return block
    encoded, labels, weight, margin = block
    # Rounded, so that the order in which the sums were added cannot show.
    chance = np.minimum(np.sqrt(weight) * (_classes(classifies, block) @ rates), 1).astype("f4")
    luck = np.random.Generator(np.random.PCG64(seed).advance(start)).random(len(weight))
    kept = np.flatnonzero(luck < chance)
    labels = None if labels is None else labels[kept]
    return encoded[kept], labels, weight[kept] / chance[kept], margin[kept]
