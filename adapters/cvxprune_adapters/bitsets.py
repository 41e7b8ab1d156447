"""Sets of category codes as the bits of 32-bit words."""

from __future__ import annotations

import numpy as np

from cvxprune_adapters.tree import Array


def to_codes(bitset: Array) -> Array:
    """Return the members of a set that is stored in 32-bit words."""
    return np.flatnonzero(np.unpackbits(bitset.astype("<u4").view(np.uint8), bitorder="little"))


def to_bitset(codes: Array, n_words: int | None = None) -> Array:
    """Return a set of codes in this many words; by default in as few as hold it."""
    bits = np.zeros(32 * (n_words or int(np.max(codes, initial=0)) // 32 + 1), dtype=bool)
    bits[np.asarray(codes, dtype=np.intp)] = True
    return np.packbits(bits, bitorder="little").view("<u4")
