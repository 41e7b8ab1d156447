"""Estimators that an earlier release pickled still load and predict."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

PICKLES = sorted(Path(__file__).with_name("pickles").glob("*.pickle"))


@pytest.fixture(params=PICKLES, ids=lambda path: path.stem)
def stored(request):
    return pickle.loads(request.param.read_bytes())


def test_predictions_are_the_stored_ones(stored):
    for model, expected in zip(stored["fitted"], stored["outputs"], strict=True):
        found = getattr(model, "predict_proba", model.predict)(np.array(stored["X"]))
        np.testing.assert_allclose(found, expected)


def test_newer_parameters_are_at_their_defaults(stored):
    model = stored["fitted"][0]
    fresh = type(model)(model.estimator, max_leaves=6, cv=None)
    assert model.get_params(deep=False) == fresh.get_params(deep=False)
    assert clone(model).max_leaves == 6


def test_every_method_comes_back_with_its_settings(stored):
    assert stored["methods"] == [type(method)() for method in stored["methods"]]
