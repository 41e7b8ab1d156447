"""The tutorials' loader, with a stand-in for OpenML."""

from inspect import signature

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import fetch_openml
from sklearn.utils import Bunch

from notebooks import tutorial_data


@pytest.mark.parametrize("row_number", [False, True])
def test_without_a_folder_the_events_come_from_openml(row_number, monkeypatch):
    gamma = np.arange(40) < 25
    data = pd.DataFrame(np.arange(400.0).reshape(40, 10)).add_prefix("f")
    if row_number:
        data.insert(0, "ID", range(40))

    def fetch(*arguments, **options):
        given = signature(fetch_openml).bind(*arguments, **options).arguments
        assert given == {"name": "MagicTelescope", "version": 1}
        return Bunch(data=data, target=pd.Series(np.where(gamma, "g", "h"), dtype="category"))

    monkeypatch.delenv("CVXPRUNE_DATA", raising=False)
    monkeypatch.setattr(tutorial_data, "fetch_openml", fetch)
    X, y = tutorial_data.magic()
    assert X.shape == (40, 10)
    np.testing.assert_array_equal(y, gamma[X[:, 0].astype(int) // 10])
    assert not np.array_equal(y, gamma)
