import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy import sparse
from sklearn.metrics import mean_poisson_deviance

import cvxprune
from cvxprune.data.dataset import Dataset

LIGHT = {"objective": "poisson", "num_leaves": 4, "num_threads": 1, "verbose": -1}
CAT = {"loss_function": "Poisson", "depth": 2, "iterations": 12, "thread_count": 1}


def claims(seed, categories=("c", "a", "b"), n=400):
    """Return X, y, weights and margins that float32 holds exactly."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.integers(-2, 3, (n, 2)), columns=["u", "v"], dtype="f4")
    X["kind"] = pd.Categorical(rng.choice(["a", "b", "c"], n), categories)
    margin = rng.integers(0, 4, n) / 4
    y = rng.poisson(np.exp(margin + X["u"] / 2 + (X["kind"] == "a"))).astype(float)
    X = X.mask(rng.random(X.shape) < 0.1)
    return X, y, rng.integers(1, 4, n) / 2, margin


def dmatrix(X, y, weight, margin):
    return xgboost.DMatrix(X, y, weight=weight, base_margin=margin, enable_categorical=True)


def dataset(X, y, weight, margin):
    return lightgbm.Dataset(X, y, weight=weight, init_score=margin, free_raw_data=False)


def pool(X, y, weight, margin):
    return catboost.Pool(X, y, weight=weight, baseline=margin)


TRAIN = {
    dmatrix: lambda rows: xgboost.train({"objective": "count:poisson", "nthread": 1}, rows, 12),
    dataset: lambda rows: lightgbm.train(LIGHT, rows, 12),
    pool: lambda rows: catboost.CatBoost(CAT | {"allow_writing_files": False}).fit(
        rows, silent=True
    ),
}


@pytest.mark.parametrize("wrap", TRAIN)
def test_the_result_is_that_from_the_arrays(wrap):
    fit, held = claims(0), claims(1, categories=("a", "b", "c"))
    if wrap is pool:
        fit, held = ((X[["u", "v"]], *rest) for X, *rest in (fit, held))
    model = TRAIN[wrap](rows := wrap(*fit))
    options = {"method": "lasso", "max_trees": 3, "cv": 2, "n_jobs": 1}
    packed = cvxprune.prune(model, rows, validation=wrap(*held), **options)
    plain = cvxprune.prune(
        model, *fit[:2], sample_weight=fit[2], base_margin=fit[3], validation=held, **options
    )
    assert "regrown copies" in packed.evidence
    pd.testing.assert_frame_equal(packed.frontier, plain.frontier)

    report = cvxprune.compare(model, packed.model, wrap(*held))
    expected = cvxprune.compare(model, plain.model, *held[:3], base_margin=held[3])
    pd.testing.assert_frame_equal(report.metrics, expected.metrics)
    if wrap is dataset:
        native = model.predict(held[0]) * np.exp(held[3])
    else:
        native = model.predict(
            wrap(*held), **{"prediction_type": "Exponent"} if wrap is pool else {}
        )
    loss = mean_poisson_deviance(held[1], native, sample_weight=held[2])
    assert report.metrics["original"].iloc[0] == pytest.approx(loss, rel=1e-5)


def test_a_dmatrix_keeps_zeros_apart_from_missing_values():
    cells = np.array([[0, -999], [2, 0]])
    assert (
        pytest.approx(np.array([[0, np.nan], [2, 0]]), nan_ok=True)
        == Dataset.of(xgboost.DMatrix(cells, missing=-999)).X
    )
    wide = sparse.random(5, 2000, format="csr", dtype="f4", random_state=0)
    assert (wide != Dataset.of(xgboost.DMatrix(wide)).X).nnz == 0


def test_a_dmatrix_of_category_codes():
    X, y, *_ = claims(0)
    codes = np.column_stack([X["u"], X["kind"].cat.codes.replace(-1, np.nan)])
    names = {"feature_names": ["u", "kind"], "feature_types": ["q", "c"]}
    model = TRAIN[dmatrix](rows := xgboost.DMatrix(codes, y, enable_categorical=True, **names))
    small = cvxprune.prune(model, rows, method="truncate", max_trees=3, cv=2)
    assert "regrown copies" in small.evidence
    assert cvxprune.compare(model, small.model, rows).metrics["small"].iloc[0] == pytest.approx(
        mean_poisson_deviance(y, small.model.predict(rows)), rel=1e-5
    )


def test_groups_and_the_weights_of_queries():
    X, y = np.eye(5), np.arange(5)
    found = Dataset.of(xgboost.DMatrix(X, y, group=[2, 3], weight=[4, 7]))
    assert found.sample_weight.tolist() == [4, 4, 7, 7, 7]
    for rows in (
        xgboost.DMatrix(X, y, qid=[3, 3, 8, 8, 8]),
        lightgbm.Dataset(X, y, group=[2, 3]),
        catboost.Pool(X, y, group_id=list("qqrrr")),
    ):
        assert pd.factorize(Dataset.of(rows).groups)[0].tolist() == [0, 0, 1, 1, 1]
        assert Dataset.of(rows, y, None, None, list("aabbb")).sample_weight is None
        assert Dataset.of(rows, None, y + 1).sample_weight.tolist() == [1, 2, 3, 4, 5]
        with pytest.raises(ValueError, match="groups differs"):
            Dataset.of(rows, None, None, None, list("aaabb"))
        with pytest.raises(ValueError, match="y differs"):
            Dataset.of(rows, y[::-1])


def test_a_dataset_is_read_as_lightgbm_reads_it_and_left_alone():
    X, y, weight, _ = claims(0)
    margins = np.arange(1200.0)
    rows = dataset(X, y, weight, margins)
    found, part = Dataset.of(rows), Dataset.of(rows.subset([7, 2]))
    assert rows._handle is None
    assert found.base_margin == pytest.approx(rows.construct().get_init_score())
    assert part.X.equals(X.iloc[[2, 7]])
    assert part.sample_weight == pytest.approx(weight[[2, 7]])
    first = lightgbm.train(LIGHT, lightgbm.Dataset(X, y), 2)
    lightgbm.train(LIGHT, rows := dataset(X, y, None, None), 2, init_model=first)
    assert Dataset.of(rows).base_margin is None


def test_rows_that_are_gone():
    X, y, *_ = claims(0)
    numbers = X[["u", "v"]]
    (quantised := catboost.Pool(numbers, y)).quantize()
    for rows, reason in [
        (xgboost.QuantileDMatrix(numbers, y), "bins"),
        (lightgbm.Dataset(X, y, params=LIGHT).construct(), "free_raw_data=False"),
        (lightgbm.Dataset("rows.csv"), "file"),
        (quantised, "bins"),
        (catboost.Pool([["a"], ["b"]], cat_features=[0]), "hashes"),
    ]:
        with pytest.raises(ValueError, match=reason):
            Dataset.of(rows)
