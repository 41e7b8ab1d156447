"""The first pass over the rows, which checks them and takes their weighted moments."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from cvxprune.convex.inputs import Block, check_block
from cvxprune.data.blocks import Blocks
from cvxprune.losses import Loss
from cvxprune_adapters.tree import Array


class Moments(NamedTuple):
    """Weighted moments of H and of the residual, target minus offset.

    With an intercept, second moments are about the means; without, the means are given as zero.
    """

    mass: float
    centre: Array  # (n_outputs, n_learners)
    squares: Array  # (n_learners,)
    gram: Array | None
    residual_mean: Array  # (n_outputs,)
    residual_square: float
    cross: Array  # (n_learners,): of H with the residual


def take_moments(blocks: Blocks[Block], loss: Loss, centred: bool, gram_up_to: int) -> Moments:
    """Return the moments, with the Gram matrix if there are at most `gram_up_to` learners."""
    # Sums are taken about one row, so a large mean costs no precision and a constant gives zero.
    anchor = blocks.first().collect(partial(_anchor, loss))[0] if centred else None
    mass, *sums = blocks.sum(partial(_sums, loss, anchor, gram_up_to))
    if not mass:
        raise ValueError("sample_weight is zero for every row.")
    centre, products, mean, square, cross = (part / mass for part in sums)
    gram = products if products.ndim == 2 else None
    squares = (products if gram is None else gram.diagonal()) - np.square(centre).sum(axis=0)
    if anchor:
        gram = None if gram is None else gram - centre.T @ centre
        square, cross = max(square - mean @ mean, 0.0), cross - mean @ centre
        centre, mean = centre + anchor[0], mean + anchor[1]
    return Moments(mass, centre, np.maximum(squares, 0), gram, mean, square, cross)


def flat(H: Array) -> Array:
    """Return H in double precision, with a row for each row and output."""
    return H.astype(float, copy=False).reshape(H.shape[0] * H.shape[1], H.shape[2])


def weighted(H: Array, weight: Array) -> tuple[Array, float]:
    """Return Z and c such that ``c * Z.T @ Z`` is H's weighted Gram matrix, copying if need be."""
    if len(weight) and (weight == weight[0]).all():
        return flat(H), float(weight[0])
    return flat(H * np.sqrt(weight, dtype=float)[:, None, None]), 1.0


def _anchor(loss: Loss, block: Block) -> tuple[Array, Array]:
    check_block(loss, block)
    H, target, weight, offset = block
    row = weight.argmax()
    return H[row].astype(float), np.subtract(target, offset, dtype=float)[row]


def _sums(
    loss: Loss, anchor: tuple[Array, Array] | None, gram_up_to: int, block: Block
) -> tuple[Array, ...]:
    check_block(loss, block)
    H, weight = block[0], block[2].astype(float, copy=False)
    residual = np.subtract(block[1], block[3], dtype=float)
    total, residual_total = np.zeros(H.shape[1:]), np.zeros(H.shape[1])
    with np.errstate(all="ignore"):
        if anchor:
            H, residual = H - anchor[0], residual - anchor[1]
            total, residual_total = np.tensordot(weight, H, 1), weight @ residual
        Z, factor = weighted(H, weight)
        products = Z.T @ Z if H.shape[2] <= gram_up_to else np.einsum("nt,nt->t", Z, Z)
    if not np.isfinite(products.diagonal() if products.ndim == 2 else products).all():
        raise ValueError("H contains NaN, infinity or values too large to square.")
    products *= factor
    r = weighted(residual[:, :, None], weight)[0].ravel()
    return weight.sum(), total, products, residual_total, factor * r @ r, factor * r @ Z
