import ctypes

import numpy as np
import pytest

from cvxprune import adapt
from cvxprune.data.rows import Rows
from cvxprune.data.synthetic import NeighbourSampler, _neighbours
from tests.adapters.cases_boosters import rows_for
from tests.families import untrained


@pytest.mark.parametrize("kind", ["nan", "categories"])
def test_synthetic_rows_are_new_but_made_of_real_cells(kind):
    X, y = rows_for("lightgbm", rows=kind)
    rows = Rows.read(adapt(untrained("lightgbm").fit(X, y)), X, y)
    drawn = NeighbourSampler(rows, np.random.default_rng(0)).draw(1000)
    real, new = (np.nan_to_num(r.encoded, nan=99) for r in (rows, drawn))
    assert all(np.isin(*columns).all() for columns in zip(new.T, real.T, strict=True))
    assert (new[:, None] == real).all(axis=2).any(axis=1).mean() < 0.2
    assert drawn.weight.sum() == pytest.approx(rows.weight.sum(), rel=0.02)


def fill_the_stack_with_signalling_nans():
    class Cells(ctypes.Structure):
        _fields_ = [("bits", ctypes.c_uint32 * 20_000)]

    cells = Cells()
    np.frombuffer(cells, np.uint32)[:] = 0x7F900001
    ctypes.CFUNCTYPE(None, Cells)(lambda _: None)(cells)


def test_stale_memory_changes_no_neighbour_and_raises_no_warning():
    points = np.random.default_rng(0).random((750, 5), dtype=np.float32)
    clean = _neighbours(points, np.random.default_rng(0))
    fill_the_stack_with_signalling_nans()
    with np.errstate(all="raise"):
        np.testing.assert_array_equal(_neighbours(points, np.random.default_rng(0)), clean)
