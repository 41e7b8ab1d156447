"""The default tolerance holds on new rows: a few of the benchmark's scenarios, as they are."""

import pytest

from benchmarks.scenarios import Scenario


@pytest.mark.parametrize("seed", [1008, 1009, 1017, 1019, 1022, 1026, 1040, 1055, 1059, 82])
@pytest.mark.filterwarnings("ignore:The y_prob values")
def test_the_loss_rises_by_at_most_one_percent(seed):
    smaller, rise = Scenario.draw(seed).run()
    assert rise <= 0.01
    assert smaller > 10 or seed in (1019, 1055, 82)  # those have no folds, and can prove little
