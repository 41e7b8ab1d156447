"""The default tolerance holds on new rows: a few of the benchmark's scenarios, as they are."""

import numpy as np
import pytest

from benchmarks.scenarios import Scenario

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:The y_prob values")]


@pytest.mark.parametrize("seeds", [(1008, 1017, 1022), (1009, 1026, 1040, 1059)], ids=str)
def test_with_folds_models_shrink_and_the_loss_rises_by_at_most_one_percent(seeds):
    smaller, rises = np.transpose([Scenario.draw(seed).run() for seed in seeds])
    assert rises.max() <= 0.01
    assert np.median(smaller) > 10  # a single run may just fail to prove anything


@pytest.mark.parametrize("seed", [1019, 1055, 82])
def test_without_folds_the_loss_rises_by_at_most_one_percent(seed):
    assert Scenario.draw(seed).run()[1] <= 0.01
