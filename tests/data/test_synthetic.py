import numpy as np
import pytest

from cvxprune import adapt
from cvxprune.data.rows import Rows
from cvxprune.data.synthetic import NeighbourSampler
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
