"""`prune` on a real cluster of worker processes, on loopback."""

import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.metrics import mean_squared_error

from cvxprune import adapt, prune
from cvxprune.methods import Lasso
from tests.families import data, output, size, trained, untrained

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("client")]
da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")
CHUNKS = (10, 0, 250, 1, 139)


def spread(array):
    return da.from_array(array, (CHUNKS, *[2] * (array.ndim - 1)))


def assert_same(found, expected, X):
    assert (found.n_trees, found.n_leaves) == (expected.n_trees, expected.n_leaves)
    assert found.loss == pytest.approx(expected.loss, rel=1e-5)
    np.testing.assert_allclose(output(found.model, X), output(expected.model, X), atol=1e-5)


@pytest.mark.parametrize(
    ("family", "task", "options"),
    [
        ("gb", 2, {"max_leaves": 12}),
        ("gb", 2, {"method": Lasso(loss="squared", penalty=0.02)}),
        ("forest", "regression", {"method": "lasso", "max_trees": 3}),
    ],
    ids=str,
)
def test_uneven_and_empty_partitions_give_the_answer_in_memory(family, task, options):
    model, X, y = trained(family, task)
    weight = 1.0 * (np.arange(len(y)) >= 10)  # a whole partition counts for nothing
    found = prune(model, spread(X), da.from_array(y, 150), sample_weight=weight, **options)
    assert_same(found, prune(model, X, y, sample_weight=weight, **options), X)


def test_an_underfit_classifier_gets_the_same_class_weights_as_in_memory():
    X, y = data()
    y = y > np.quantile(y, 0.85)
    model = GradientBoostingClassifier(init="zero", n_estimators=20, learning_rate=0.03).fit(X, y)
    options = {"method": "lasso", "max_trees": 5}
    assert_same(prune(model, spread(X), spread(y), **options), prune(model, X, y, **options), X)


@pytest.mark.parametrize("local_rows", [False, True])
def test_frames_and_validation_rows(local_rows):
    def frame(seed):
        X, y = data(seed=seed)
        X = pd.DataFrame(X, columns=[*"abcd"])
        return X.assign(a=pd.cut(X["a"], [-9, -1, 0, 1, 9], labels=[*"zyxw"]), y=y)

    def halves(table):
        return table[[*"abcd"]], table["y"]

    fit, held = frame(0), frame(1)
    far_fit, far_held = (dd.from_pandas(table, npartitions=4) for table in (fit, held))
    model = untrained("hist", categorical_features="from_dtype").fit(*halves(fit))
    rows = halves(fit if local_rows else far_fit)
    options = {"max_leaves": 12, "metric": "neg_mean_squared_error"}
    found = prune(model, *rows, validation=halves(far_held[far_held["b"] < 1]), **options)
    X, y = halves(held[held["b"] < 1])
    assert_same(found, prune(model, *halves(fit), validation=(X, y), **options), X)
    assert found.loss == pytest.approx(mean_squared_error(y, found.model.predict(X)))


def test_a_problem_over_spread_rows_and_a_bad_label_among_them():
    model, X, y = trained("gb", 2)
    ensemble = adapt(model)
    found, expected = (
        ensemble.export_solution(ensemble.problem(rows, y).solve(penalty=0.01))
        for rows in (spread(X), X)
    )
    np.testing.assert_allclose(output(found, X), output(expected, X), atol=1e-5)
    assert X[0].astype(np.float32).tobytes() not in pickle.dumps(ensemble)
    with pytest.raises(ValueError, match="does not know"):
        prune(model, spread(X), spread(y + 1))


@pytest.mark.parametrize("method", ["auto", "lasso"])
def test_a_worker_dies_in_the_middle(method, tmp_path):
    trigger, test_process, calls = str(tmp_path / "trigger"), os.getpid(), []

    def deadly(model, X, y):
        assert os.getpid() != test_process
        calls.append(None)
        if len(calls) > 14 and os.path.exists(trigger):  # the original has been measured by now
            os.remove(trigger)
            os._exit(1)
        return -np.mean((model.predict(X) - y) ** 2)

    def harmless(model, X, y):
        return -np.mean((model.predict(X) - y) ** 2)

    model, X, y = trained("gb")
    Path(trigger).touch()
    found = prune(model, spread(X), spread(y), method=method, max_trees=2, metric=deadly)
    assert not Path(trigger).exists()
    assert_same(found, prune(model, X, y, method=method, max_trees=2, metric=harmless), X)


@pytest.mark.parametrize(
    ("module", "name"),
    [("xgboost.dask", "DaskXGBClassifier"), ("lightgbm.dask", "DaskLGBMClassifier")],
)
def test_models_that_were_trained_on_the_cluster(module, name, client):
    kind = getattr(pytest.importorskip(module), name)
    X, y = data(2)
    rows, labels = da.from_array(X, (200, 4)), da.from_array(y, 200)
    client.wait_for_workers(2)
    settings = {"verbose": -1}
    if module == "xgboost.dask":
        loopback = pytest.importorskip("xgboost.collective").Config(tracker_host_ip="127.0.0.1")
        settings = {"coll_cfg": loopback}
    model = kind(n_estimators=8, max_depth=3, **settings).fit(rows, labels)
    result = prune(model, rows, labels, max_leaves=16)
    assert type(result.model) is kind
    assert size(result.model) == (result.n_trees, result.n_leaves)
    assert np.mean(result.model.predict(rows).compute() == y) > 0.75
