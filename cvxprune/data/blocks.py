"""Row blocks: map a function over them and add the results, in memory or on a Dask cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from itertools import accumulate, pairwise
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse

T = TypeVar("T")
U = TypeVar("U")

_FAN_IN = 8  # sums that one task of the tree reduction adds


class Blocks(Generic[T]):
    """Consecutive groups of rows, and the only way that the numerics touch data.

    Make them with `Blocks.cut` or `Blocks.of`. A function given to any method receives one block.
    """

    def __init__(
        self, parts: list[Any], lengths: list[int], steps: tuple[Callable[[Any], Any], ...] = ()
    ) -> None:
        self._parts, self._lengths, self._steps = parts, lengths, steps

    @staticmethod
    def cut(*arrays: Any, rows: int = 8192) -> Blocks[tuple[Any, ...]]:
        """Cut arrays by position into tuples of aligned slices, of at most `rows` rows each.

        Parameters
        ----------
        *arrays : array-like or None
            NumPy arrays, lists, SciPy sparse matrices, pandas or polars objects, and Dask
            collections, however they are partitioned. None stays None in every block.
        rows : int
        """
        if any(map(_is_dask, arrays)):
            return _DaskBlocks.align(arrays, rows)
        n_rows = _common_length(_length(array) for array in arrays if array is not None)
        arrays = tuple(array.tocsr() if sparse.issparse(array) else array for array in arrays)
        spans = _spans([0, n_rows], rows)
        parts = [_take_all(slice(*span), arrays) for span in spans]
        return Blocks(parts, [stop - start for start, stop in spans])

    @staticmethod
    def of(blocks: Iterable[U]) -> Blocks[U]:
        """Wrap blocks that are in memory: arrays, or tuples that begin with one."""
        parts = list(blocks)
        return Blocks(parts, [_length(p[0] if isinstance(p, tuple) else p) for p in parts])

    @property
    def n_rows(self) -> int:
        """The number of rows that were cut."""
        return sum(self._lengths)

    @property
    def remote(self) -> bool:
        """Whether the blocks are Dask's."""
        return isinstance(self, _DaskBlocks)

    def map(self, function: Callable[[T], U]) -> Blocks[U]:
        """Return the blocks ``function(block)``, which every pass computes anew."""
        return type(self)(self._parts, self._lengths, (*self._steps, function))  # type: ignore[return-value]

    def persist(self) -> Blocks[T]:
        """Compute the blocks once and keep them, on the workers if there are any."""
        return Blocks([_run(self._steps, part) for part in self._parts], self._lengths)

    def sum(self, function: Callable[[T], Any]) -> Any:
        """Add ``function(block)`` over the blocks: numbers, arrays or tuples of them."""
        return reduce(_add, (function(_run(self._steps, part)) for part in self._parts))

    def collect(self, function: Callable[[T], U]) -> list[U]:
        """Return ``function(block)`` for each block, in order."""
        return [function(_run(self._steps, part)) for part in self._parts]

    def first(self) -> Blocks[T]:
        """Return the first block that has rows."""
        at = int(np.flatnonzero(self._lengths)[0])
        return type(self)([self._parts[at]], [self._lengths[at]], self._steps)

    def join(self, function: Callable[[int, T], U]) -> Blocks[U]:
        """Return one block, on a worker if there are any, of what the function keeps of each.

        It is given a block's first row number and the block, and returns a tuple of arrays.
        """
        starts = accumulate(self._lengths, initial=0)
        pieces = [
            self._call(partial(_run, (*self._steps, partial(function, start))), part)
            for part, start in zip(self._parts, starts, strict=False)
        ]
        kind: Any = type(self)
        return kind([self._call(_join, *pieces)], [self.n_rows]).persist()

    def pair(self, other: Blocks[U]) -> Blocks[tuple[T, U]]:
        """Return one block that holds two joined ones, on a worker if either is on one."""
        kind: Any = type(other) if type(self) is Blocks else type(self)
        parts = (b._call(partial(_run, b._steps), b._parts[0]) for b in (self, other))
        return kind([kind._call(_pack, *parts)], self._lengths)

    @staticmethod
    def _call(function: Callable[..., Any], *arguments: Any) -> Any:
        return function(*arguments)


class _DaskBlocks(Blocks[T]):
    """Blocks whose parts are Dask tasks, so that Dask can redo the work of a lost worker."""

    @staticmethod
    def align(arrays: Sequence[Any], rows: int) -> Blocks[tuple[Any, ...]]:
        """Cut at every partition's edge, so that no block needs two partitions of one array."""
        import dask

        call = _DaskBlocks._call
        partitions = {i: _partitions(array) for i, array in enumerate(arrays) if _is_dask(array)}
        (sizes,) = dask.compute({i: [call(_length, p) for p in partitions[i]] for i in partitions})
        edges = {i: np.cumsum([0, *sizes[i]]) for i in sizes}
        _common_length(
            int(edges[i][-1]) if i in edges else _length(array)
            for i, array in enumerate(arrays)
            if array is not None
        )

        def piece(i: int, start: int, stop: int) -> Any:
            if i not in edges:
                return dask.delayed(_take(slice(start, stop), arrays[i]), traverse=False)
            at = np.searchsorted(edges[i], start, side="right") - 1
            within = slice(start - edges[i][at], stop - edges[i][at])
            return call(partial(_take, within), partitions[i][at])

        spans = _spans(np.unique(np.concatenate(list(edges.values()))).tolist(), rows)
        parts = [call(_pack, *(piece(i, *span) for i in range(len(arrays)))) for span in spans]
        return _DaskBlocks(parts, [stop - start for start, stop in spans])

    def persist(self) -> Blocks[T]:
        import dask

        return _DaskBlocks(list(dask.persist(*self._tasks())), self._lengths)

    def sum(self, function: Callable[[T], Any]) -> Any:
        tasks = self._tasks(function)
        while len(tasks) > 1:
            groups = (tasks[i : i + _FAN_IN] for i in range(0, len(tasks), _FAN_IN))
            tasks = [self._call(partial(reduce, _add), group) for group in groups]
        return tasks[0].compute()

    def collect(self, function: Callable[[T], U]) -> list[U]:
        import dask

        return list(dask.compute(*self._tasks(function)))

    def _tasks(self, *last: Callable[[T], Any]) -> list[Any]:
        """Fuse all steps into one task a block; they may hold a model, so they are sent once."""
        import dask

        steps = dask.delayed(partial(_run, (*self._steps, *last)), pure=False, traverse=False)
        return [self._call(_apply, steps, part) for part in self._parts]

    @staticmethod
    def _call(function: Callable[..., Any], *arguments: Any) -> Any:
        import dask

        return dask.delayed(function, pure=False)(*arguments)


def _is_dask(array: Any) -> bool:
    return hasattr(type(array), "to_delayed")


def _partitions(collection: Any) -> list[Any]:
    if hasattr(type(collection), "rechunk"):  # an array may be cut along its columns too
        whole_rows = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
        return list(whole_rows.to_delayed().ravel())
    return list(collection.to_delayed())


def _length(array: Any) -> int:
    return array.shape[0] if sparse.issparse(array) else len(array)


def _common_length(lengths: Iterable[int]) -> int:
    found = list(lengths)
    if len(set(found)) > 1:
        raise ValueError(f"The inputs have different lengths: {', '.join(map(str, found))} rows.")
    if not any(found):
        raise ValueError("The data has no rows.")
    return found[0]


def _spans(edges: list[int], rows: int) -> list[tuple[int, int]]:
    return [(i, min(i + rows, end)) for at, end in pairwise(edges) for i in range(at, end, rows)]


def _take(index: slice, array: Any) -> Any:
    if array is None:
        return None
    if hasattr(type(array), "iloc"):
        return array.iloc[index]
    return (array.tocsr() if sparse.issparse(array) else array)[index]


def _take_all(index: slice, block: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(_take(index, array) for array in block)


def _join(*blocks: tuple[Any, ...]) -> tuple[Any, ...]:
    columns = zip(*blocks, strict=True)
    return tuple(None if pieces[0] is None else _concatenate(pieces) for pieces in columns)


def _concatenate(pieces: Sequence[Any]) -> Any:
    if sparse.issparse(pieces[0]):
        return sparse.vstack(pieces, format="csr")
    return pd.concat(pieces) if hasattr(pieces[0], "iloc") else np.concatenate(pieces)


def _pack(*arrays: Any) -> tuple[Any, ...]:
    return arrays


def _apply(function: Callable[[Any], Any], block: Any) -> Any:
    return function(block)


def _run(steps: Sequence[Callable[[Any], Any]], block: Any) -> Any:
    for step in steps:
        block = step(block)
    return block


def _add(left: Any, right: Any) -> Any:
    if isinstance(left, tuple):
        return tuple(map(_add, left, right))
    return left + right
