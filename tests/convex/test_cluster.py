"""Problems on a real cluster of worker processes, on loopback."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cvxprune import Problem
from cvxprune.data.blocks import Blocks

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("client")]
da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")

rng = np.random.default_rng(0)
H = rng.normal(size=(600, 1)) + rng.normal(size=(600, 12))
y = np.sign(H.mean(axis=1) + rng.normal(size=600))
w = rng.uniform(size=600) * (np.arange(600) > 20)
CHUNKS = (10, 0, 400, 1, 189)


@pytest.mark.parametrize("loss", ["squared", "exponential"])
@pytest.mark.parametrize("frame", [False, True])
def test_the_answer_equals_the_one_in_memory(loss, frame):
    spread = da.from_array(H, (CHUNKS, 5))
    if frame:
        spread = dd.from_pandas(pd.DataFrame(H), npartitions=3)
    found = Problem(spread, da.from_array(y, 250), w, loss, intercept=True).solve(budget=0.3)
    expected = Problem(H, y, w, loss, intercept=True).solve(budget=0.3)
    np.testing.assert_allclose(found.weights, expected.weights, atol=1e-6)
    np.testing.assert_array_equal(found.support, expected.support)


def test_joined_rows_stay_on_a_worker():
    sample = Blocks.cut(da.from_array(H, (CHUNKS, 12)), y).join(lambda start, block: block)
    ((process, rows),) = sample.collect(lambda block: (os.getpid(), len(block[0])))
    assert process != os.getpid()
    assert rows == len(y)


def test_a_worker_dies_in_the_middle_of_a_solve(tmp_path):
    trigger, test_process = str(tmp_path / "trigger"), os.getpid()

    def make(block):
        assert os.getpid() != test_process
        try:
            os.remove(trigger)  # only one worker can succeed
        except FileNotFoundError:
            return block[0][:, None], (block[1][:, None] + 1) / 2, block[2], 0.0
        os._exit(1)

    blocks = Blocks.cut(da.from_array(H, (CHUNKS, 12)), y, w).persist().map(make)
    path = Problem.from_blocks(blocks, "logistic").iter_path([0.1, 0.01])
    next(path)
    Path(trigger).touch()
    found = next(path)
    assert not Path(trigger).exists()
    expected = Problem(H, y, w, "logistic").solve(penalty=0.01)
    np.testing.assert_allclose(found.weights, expected.weights, atol=1e-5)
