import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from cvxprune.data.blocks import Blocks

X = np.arange(150.0).reshape(50, 3)
y = np.arange(50)


def dask_array(X):
    return pytest.importorskip("dask.array").from_array(X, chunks=((7, 0, 40, 3), (2, 1)))


def dask_frame(X):
    padded = pd.DataFrame(np.vstack([X[:5], np.full((30, 3), -1), X[5:]]), columns=list("abc"))
    frame = pytest.importorskip("dask.dataframe").from_pandas(padded, npartitions=8)
    return frame[frame.a >= 0]  # lengths are now unknown, and two partitions are empty


CONTAINERS = {
    "numpy": np.asfortranarray,
    "list": np.ndarray.tolist,
    "coo": sparse.coo_matrix,
    "csc": sparse.csc_array,
    "pandas": lambda X: pd.DataFrame(X, index=y[::-1]),
    "polars": lambda X: pytest.importorskip("polars").DataFrame(X),
    "dask array": dask_array,
    "dask frame": dask_frame,
    "dask unknown chunks": lambda X: dask_frame(X).to_dask_array(),
}


def dense(rows):
    return rows.toarray() if sparse.issparse(rows) else np.asarray(rows)


@pytest.fixture(params=CONTAINERS)
def rows(request):
    return CONTAINERS[request.param](X)


def test_blocks_are_aligned_slices(rows):
    blocks = Blocks.cut(rows, y, None, rows=4)
    assert blocks.n_rows == 50
    assert set(blocks.collect(lambda b: (0 < len(b[1]) <= 4, b[2]))) == {(True, None)}
    np.testing.assert_array_equal(np.vstack(blocks.collect(lambda b: dense(b[0]))), X)
    product, count = blocks.persist().sum(lambda b: (b[1] @ dense(b[0]), len(b[1])))
    np.testing.assert_array_equal(product, y @ X)
    assert count == 50


def test_join_tells_each_block_where_it_starts(rows):
    def even_rows(start, block):
        even = (start + np.arange(len(block[1]))) % 2 == 0
        return dense(block[0])[even], block[1][even], None

    ((part, labels, nothing),) = Blocks.cut(rows, y, rows=7).join(even_rows).collect(tuple)
    assert nothing is None
    np.testing.assert_array_equal(labels, y[::2])
    np.testing.assert_array_equal(part, X[::2])


def test_mismatched_lengths_are_named(rows):
    with pytest.raises(ValueError, match="50, 49 rows"):
        Blocks.cut(rows, y[1:])


def test_differently_partitioned_collections_align():
    blocks = Blocks.cut(dask_array(X), dask_frame(X).a)
    assert all(blocks.collect(lambda block: np.array_equal(block[0][:, 0], block[1])))


def test_map_is_lazy_until_persisted():
    calls = []
    blocks = Blocks.of([X[:10], X[10:]]).map(lambda block: calls.append(1) or block)
    assert not calls
    assert blocks.sum(len) == blocks.sum(len) == blocks.n_rows == 50
    assert len(calls) == 4
    kept = blocks.persist()
    assert kept.sum(len) == kept.sum(len) == 50
    assert len(calls) == 6


def test_dask_is_not_imported_for_arrays():
    script = "from cvxprune.data.blocks import Blocks; Blocks.cut([1]).sum(len)"
    subprocess.run(
        [sys.executable, "-c", f"import sys; {script}; assert 'dask' not in sys.modules"],
        check=True,
    )
