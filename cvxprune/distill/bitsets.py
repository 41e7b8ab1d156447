"""Sets of rows as bits, 64 to a word: indicator columns at a 32nd of their size as floats."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from cvxprune_adapters.compiled import compiled
from cvxprune_adapters.tree import Array

ONE = np.uint64(1)


def _ctpop(context: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, words: builder.ctpop(words[0])


_popcount: Any = intrinsic(_ctpop)


@compiled
def members(bits: Array, out: Array) -> Array:
    """Return a set's row numbers, as the start of `out`."""
    count = 0
    for w in range(len(bits)):
        word = bits[w]
        while word:
            out[count] = 64 * w + trailing_zeros(word)  # type: ignore[call-arg]
            word &= word - ONE
            count += 1
    return out[:count]


@compiled
def reaching(sent_left: Array, parent: Array, test: Array, nodes: Array) -> Array:
    """Return the rows that reach some nodes of a `Sketch`, given `SplitCandidates.sent_left`."""
    out = np.empty((len(nodes), sent_left.shape[1]), np.uint64)
    for i, node in enumerate(nodes):
        bits = out[i]
        for w in range(len(bits)):
            bits[w] = sent_left[-1, w]
        while node:
            left, flip = sent_left[test[(node - 1) // 2]], np.uint64(node % 2) - ONE
            for w in range(len(bits)):
                bits[w] &= left[w] ^ flip
            node = parent[(node - 1) // 2]
    return out


@compiled
def resample(sets: Array, rows: Array) -> Array:
    """Return the sets on other rows, of which there are a multiple of 64."""
    out = np.empty((len(sets), len(rows) // 64), np.uint64)
    for i in range(len(sets)):
        bits = sets[i]
        for w in range(out.shape[1]):
            word = np.uint64(0)
            for b in range(64):
                row = np.uint64(rows[64 * w + b])
                word |= (bits[row >> np.uint64(6)] >> (row & np.uint64(63)) & ONE) << np.uint64(b)
            out[i, w] = word
    return out


@compiled
def overlaps(first: Array, second: Array, lower_half: bool) -> Array:
    """Return how many rows each pair of sets shares; with `lower_half`, zero above the diagonal."""
    out = np.zeros((len(first), len(second)))
    for start in range(0, len(second), 32):  # so many sets stay in the cache
        for i in range(start if lower_half else 0, len(first)):
            one, last = first[i], min(start + 31, i if lower_half else len(second) - 1)
            for j in range(start, last + 1, 4):  # four at a time share the loads of `one`
                k, m, n = min(j + 1, last), min(j + 2, last), min(j + 3, last)
                a = b = c = d = np.uint64(0)
                for w in range(len(one)):
                    a += _popcount(one[w] & second[j, w])
                    b += _popcount(one[w] & second[k, w])
                    c += _popcount(one[w] & second[m, w])
                    d += _popcount(one[w] & second[n, w])
                out[i, j], out[i, k], out[i, m], out[i, n] = a, b, c, d
    return out


def sums(sets: Array, values: Array) -> Array:
    """Return the (len(sets), width) sums of (width, n_rows) values over the sets."""
    padded = np.zeros((len(values), 64 * sets.shape[1]))
    padded[:, : values.shape[1]] = values
    return np.transpose([_sums(sets, row.reshape(-1, 64).T.copy()) for row in padded])


def spread(sets: Array, values: Array, n_rows: int) -> Array:
    """Return, for each row, the sum of the values of the sets that hold it: (width, n_rows)."""
    return np.array([_spread(sets, column.copy()).T.ravel()[:n_rows] for column in values.T])


# Rows stand here by bit and then by word, so that vector instructions take many words at once.


@compiled
def _sums(sets: Array, values: Array) -> Array:
    out = np.empty(len(sets))
    for i in range(len(sets)):
        bits, total = sets[i], 0.0
        for b in range(64):
            line, mask = values[b], ONE << np.uint64(b)
            for w in range(len(bits)):
                value = line[w]
                total += value if bits[w] & mask else 0.0
        out[i] = total
    return out


@compiled
def _spread(sets: Array, values: Array) -> Array:
    out = np.zeros((64, sets.shape[1]))
    for i in range(len(sets)):
        bits, value = sets[i], values[i]
        for b in range(64):
            line, mask = out[b], ONE << np.uint64(b)
            for w in range(len(bits)):
                line[w] += value if bits[w] & mask else 0.0
    return out
