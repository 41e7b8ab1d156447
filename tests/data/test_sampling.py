import numpy as np
import pytest

from cvxprune import adapt
from cvxprune.data import sampling
from cvxprune.data.blocks import Blocks
from tests.families import trained


def drawn(weight, rows):
    """Sample 20,000 numbered rows, of which the first 40 are of the second class."""
    numbers = np.arange(20_000.0)[:, None]
    blocks = Blocks.cut(numbers, 1.0 * (numbers < 40), weight, 0 * numbers, rows=rows)
    ((numbers, labels, weight, *_),) = sampling.sample(
        blocks, adapt(trained("gb", 2)[0]), seed=3
    ).collect(tuple)
    return numbers[:, 0], labels[:, 0], weight


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", 2000)


def test_the_sample_is_the_same_however_rows_are_cut():
    weight = np.random.default_rng(0).lognormal(size=20_000)
    for first, second in zip(drawn(weight, 777), drawn(weight, 20_000), strict=True):
        np.testing.assert_array_equal(first, second)


def test_a_rare_class_is_kept_and_weights_make_up_for_it():
    numbers, labels, weight = drawn(np.ones(20_000), 5000)
    assert len(numbers) == pytest.approx(2000, rel=0.1)
    assert labels.sum() == 40
    assert weight @ labels == 40
    assert weight.sum() == pytest.approx(20_000, rel=0.1)


def test_all_rows_that_have_a_weight_are_kept_if_they_are_few():
    weight = np.where(np.arange(20_000) % 20 == 0, 0.5, 0.0)
    numbers, _, kept = drawn(weight, 5000)
    np.testing.assert_array_equal(numbers, np.flatnonzero(weight))
    assert (kept == 0.5).all()
