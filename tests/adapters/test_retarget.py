"""Exports of another class must route rows as the original's own library does."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import ensemble as sk
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cvxprune_adapters import UnsupportedModelError, adapt, retarget
from tests.adapters import cases_boosters, cases_sklearn
from tests.adapters.cases_boosters import assert_same, estimator
from tests.adapters.cases_sklearn import GBR, HGBR, data, small

FAMILIES = {"sklearn": "HistGradientBoosting", "lightgbm": "LGBM", "xgboost": "XGB"}
every_target = pytest.mark.parametrize("into", FAMILIES)
FOREST = sk.RandomForestRegressor


def unfitted(kind, **settings):
    return estimator(kind, **settings) if isinstance(kind, str) else small(kind, **settings)


def fitted(kind, *arguments, **settings):
    module = cases_boosters if isinstance(kind, str) else cases_sklearn
    return module.fitted(kind, *arguments, **settings)


def exported(model, into, X, rows=None):
    """Return an export with random leaves, and its due score by the original's own routing."""
    rows, original = X if rows is None else rows, adapt(model)
    new, rng = pickle.loads(pickle.dumps(retarget(original, into, X))), np.random.default_rng(0)
    np.testing.assert_array_equal(new.encode(X), original.encode(X))
    routes = original.adapter.route(original.encode(rows))
    score, trees = np.full((len(routes), new.n_outputs), 0.25), []
    for t, tree in enumerate(new.trees[:5]):
        values = rng.normal(size=tree.values.shape) / 4
        trees.append(replace(tree, values=values, output=t % new.n_outputs))
        score[:, t % new.n_outputs] += values[routes[:, t], 0]
    written = new.export_trees(trees, np.ones(5), 0.25)
    assert_same(new.adapter.score(written, original.encode(rows)), score)
    return written, score


@every_target
@pytest.mark.parametrize(
    ("kind", "n_classes", "rows", "settings"),
    [
        (sk.RandomForestClassifier, 2, "frame", {}),
        (sk.RandomForestClassifier, 3, "nan", {}),
        (sk.AdaBoostClassifier, 3, "dense", {}),
        (sk.BaggingClassifier, 2, "dense", {"max_features": 3}),
        ("CatBoostClassifier", 3, "frame", {}),
        ("CatBoostClassifier", 2, "nan", {"grow_policy": "Depthwise", "nan_mode": "Max"}),
        ("LGBMClassifier", 2, "nan", {}),
        ("XGBClassifier", 3, "nan", {}),
    ],
)
def test_classifiers(kind, n_classes, rows, settings, into):
    X, y = data("binary" if n_classes == 2 else "multiclass", rows)
    if into == "xgboost" or kind == "XGBClassifier":
        y = np.unique(y, return_inverse=True)[1]
    model = unfitted(kind, **settings).fit(X, y)
    written, score = exported(model, into, X)
    assert type(written).__name__ == FAMILIES[into] + "Classifier"
    expected = softmax(score, axis=1) if n_classes > 2 else expit(np.hstack([-score, score]))
    assert_same(written.predict_proba(X), expected)
    np.testing.assert_array_equal(written.predict(X), model.classes_[expected.argmax(axis=1)])
    if rows == "frame":
        assert list(written.feature_names_in_) == list(X.columns)


@every_target
@pytest.mark.parametrize(
    ("kind", "settings", "link"),
    [
        (FOREST, {}, np.array),
        (GBR, {"loss": "quantile", "alpha": 0.8}, np.array),
        (HGBR, {"loss": "gamma", "interaction_cst": [[0, 1]]}, np.exp),
        ("CatBoostRegressor", {"loss_function": "MAE"}, np.array),
        (HGBR, {"loss": "poisson", "monotonic_cst": [1, 0, 0, 0, 0]}, np.exp),
    ],
)
def test_regressors_keep_their_loss_and_constraints(kind, settings, link, into):
    model, X = fitted(kind, "positive", **settings)
    written, score = exported(model, into, X)
    assert_same(written.predict(X), link(score))
    before, after = adapt(model), adapt(written)
    assert (after.objective, after.interactions) == (before.objective, before.interactions)
    np.testing.assert_array_equal(after.monotone, before.monotone)


@every_target
@pytest.mark.parametrize("kind", [FOREST, "XGBRegressor", "CatBoostRegressor"])
def test_float64_cells_at_the_edge_of_rounding(kind, into):
    model, X = fitted(kind)
    rng, rows = np.random.default_rng(0), np.tile(X, (10, 1))
    for tree in adapt(model).trees[:5]:
        for node in np.flatnonzero(tree.left >= 0)[:7]:
            on = np.float32(tree.threshold[node])
            edges = (float(on) + np.nextafter(on, np.float32([-9, 9])).astype(float)) / 2
            near = [on, *edges, *np.nextafter(edges, -9), *np.nextafter(edges, 9)]
            rows[rng.integers(len(rows), size=70), tree.feature[node]] = near * 10
    written, score = exported(model, into, X, rows)
    assert_same(written.predict(rows), score)


@pytest.mark.parametrize("dtype", [np.float32, float])
def test_thresholds_that_are_values_of_the_data(dtype):
    X, y = data(n=2000)
    X = np.where(X > 1, X, X.round(1)).astype(dtype)  # ties make a bin end on a value
    written, score = exported(small(HGBR, max_bins=30).fit(X, y), "xgboost", X)
    assert_same(written.predict(X), score)


def test_missing_values_that_were_never_seen_go_where_catboost_sends_them():
    model, X = fitted("CatBoostRegressor", grow_policy="Depthwise")
    new, X_new = retarget(adapt(model), "sklearn", X), data(rows="nan")[0]
    tree = adapt(model).trees[0]
    written = new.export_trees([replace(tree, missing_left=~tree.missing_left)], [1.0], 0.0)
    assert_same(written.predict(X_new), adapt(model).matrix(X_new)[:, 0])


def test_wide_sparse_rows_and_several_outputs():
    for into, task, rows in [("lightgbm", "regression", "wide"), ("xgboost", "two targets", "nan")]:
        model, X = fitted(FOREST, task, rows)
        written, score = exported(model, into, X)
        assert_same(written.predict(X), score)
    model, X = fitted("CatBoostRegressor", loss_function="MultiQuantile:alpha=0.1,0.9")
    assert adapt(exported(model, "xgboost", X)[0]).objective == adapt(model).objective


@every_target
def test_a_pipeline_keeps_its_wrapper(into):
    X, y = data(rows="frame")
    model = make_pipeline(StandardScaler(), small(FOREST)).fit(X, y)
    written, score = exported(model, into, X)
    assert type(written[-1]).__name__ == FAMILIES[into] + "Regressor"
    assert_same(written.predict(X), score)


@pytest.mark.parametrize(
    ("arguments", "settings", "into", "message"),
    [
        ((HGBR, "regression", "categories"), cases_sklearn.DTYPE, "lightgbm", "categories"),
        (("CatBoostRegressor", "regression", "categories"), {}, "sklearn", "categories"),
        (("XGBRegressor",), {"missing": -9.0}, "sklearn", "missing value of its own"),
        (("LGBMRegressor",), {"zero_as_missing": True}, "sklearn", "missing value of its own"),
        ((FOREST, "regression", "wide"), {}, "sklearn", "does not take rows"),
        ((FOREST, "regression", "wide"), {}, "xgboost", "gaps of a sparse"),
        (("XGBRegressor", "regression", "wide"), {}, "lightgbm", "gaps of a sparse"),
        ((FOREST, "two targets"), {}, "lightgbm", "several outputs"),
        ((FOREST, "positive"), {"criterion": "poisson"}, "lightgbm", "below zero"),
        ((GBR,), {"loss": "huber"}, "sklearn", "huber"),
        ((sk.RandomForestClassifier, "binary"), {}, "xgboost", "classes are 0, 1"),
    ],
)
def test_what_the_target_cannot_hold_is_refused(arguments, settings, into, message):
    model, X = fitted(*arguments, **settings)
    with pytest.raises(UnsupportedModelError, match=message):
        retarget(adapt(model), into, X)


def test_columns_that_float32_cannot_resolve_are_refused():
    X, y = data()
    X[:, 0] = 1.7e9 + 50 * X[:, 0]
    ensemble = adapt(small(HGBR).fit(X, y))
    with pytest.raises(UnsupportedModelError, match="column 0"):
        retarget(ensemble, "xgboost", X)
    with pytest.raises(ValueError, match="into must be one of"):
        retarget(ensemble, "catboost", X)
