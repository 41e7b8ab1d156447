"""Data as users hold it gives the model that clean data gives; odd data gives a sound one."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from cvxprune import prune
from tests.adapters.cases_boosters import containers, rows_for
from tests.families import data, output, size, trained, untrained
from tests.real_data import load

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("error::RuntimeWarning"),
    pytest.mark.filterwarnings("ignore:.*(feature names|Converting data)"),
]


def pruned(model, X, y, at, **options):
    return output(prune(model, X, y, max_leaves=8, **options).model, at)


@pytest.mark.parametrize("family", ["forest", "xgboost", "lightgbm"])
def test_every_container_gives_the_same_model(family, tmp_path):
    X, y = rows_for(family, rows="nan")
    X = np.round(2 * X)
    model = untrained(family, rounds=3, **{"hist": {"max_leaf_nodes": 4}}.get(family, {})).fit(X, y)
    np.save(tmp_path / "X.npy", X)
    expected, compared = pruned(model, X, y, X), 0
    for name, rows in (containers(X) | {"mapped": np.load(tmp_path / "X.npy", "r")}).items():
        try:
            same = np.array_equal(model.predict(rows), model.predict(X))
        except Exception:  # each library refuses some containers, in its own way
            continue
        if same and name != "strided":
            np.testing.assert_allclose(pruned(model, rows, y, X), expected, atol=1e-5, err_msg=name)
            compared += 1
    assert compared >= 9


def test_labels_and_weights_in_any_container():
    polars = pytest.importorskip("polars")
    X, y = data(2)
    weight = 1 + np.arange(len(y)) % 3
    index = np.arange(len(y))[::-1]
    expected = pruned(trained("gb", 2)[0], X, y, X, sample_weight=weight)
    forms = [
        list,
        lambda a: a[:, None],
        lambda a: pd.Series(a, index).convert_dtypes(),
        lambda a: pd.DataFrame({"y": a}, index),
        lambda a: pd.Series(a, dtype="category"),
        lambda a: polars.Series(a),
        lambda a: polars.DataFrame({"y": a}),
    ]
    for labels in (y > 0, np.array(["nein", "ünd"])[y]):
        model = untrained("gb", classifier=True).fit(X, labels)
        for form in forms:
            found = pruned(model, X, form(labels), X, sample_weight=form(weight))
            np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize("family", ["hist", "xgboost", "lightgbm"])
def test_categories_and_columns_in_another_order(family):
    X, y = rows_for(family, rows="categories")
    settings = {"enable_categorical": True} if family == "xgboost" else {}
    X["kind"] = X["kind"].cat.rename_categories({"ä": "a"})
    model = untrained(family, **settings).fit(X, y)
    reordered = X.assign(kind=X["kind"].cat.reorder_categories(X["kind"].cat.categories[::-1]))
    np.testing.assert_allclose(pruned(model, reordered, y, X), pruned(model, X, y, X))
    try:
        found = pruned(model, X[X.columns[::-1]], y, X)
    except ValueError as error:
        refusal = str(error)
        assert "order" in refusal
    else:
        np.testing.assert_allclose(found, pruned(model, X, y, X))


@pytest.mark.parametrize("method", ["auto", "lasso"])
def test_rows_of_zero_weight_count_for_nothing_and_the_weights_scale_neither(method):
    model, X, y = trained("forest")
    weight = np.arange(len(y)) % 3
    options = {"method": method, "max_trees": 3, "cv": None}  # the model had no weights
    kept = weight > 0
    expected = prune(model, X[kept], y[kept], sample_weight=weight[kept], **options).model
    found = prune(model, X, np.where(kept, y, 1e6), sample_weight=weight / 2**20, **options).model
    np.testing.assert_allclose(found.predict(X), expected.predict(X), atol=1e-6)


@pytest.mark.parametrize("n", [1, 5, 30])
@pytest.mark.parametrize(("family", "task"), [("forest", 2), ("gb", "regression"), ("gb", 3)])
def test_a_handful_of_rows_serves_a_size_but_proves_no_tolerance(family, task, n):
    model, X, y = trained(family, task)
    result = prune(model, X[:n], y[:n])
    assert result.method == "original"
    assert "too few rows" in result.measured_on
    for way in [{"max_leaves": 8}, {"max_trees": 3}, {"max_trees": 3, "method": "lasso"}][:n]:
        assert np.isfinite(output(prune(model, X[:n], y[:n], **way).model, X)).all()


@pytest.mark.parametrize("family", ["forest", "xgboost"])
def test_imports85(family):
    X, y = load("imports85")
    X = X.select_dtypes("number")
    model = untrained(family).fit(X, y)
    assert prune(model, X, y, max_trees=4).model.score(X, y) > 0.85
    assert prune(model, X, y).model.score(X, y) > model.score(X, y) - 0.02


@pytest.mark.parametrize("method", ["auto", "forward", "lasso", "truncate"])
@pytest.mark.parametrize("family", ["forest", "gb", "hist", "xgboost", "lightgbm"])
def test_a_constant_target_needs_one_leaf(family, method):
    X, y = data()[0], np.full(400, 3.0)
    model = untrained(family).fit(X, y)
    for limit in ({}, {"max_trees": 1}):
        result = prune(model, X, y, method=method, **limit)
        assert result.n_leaves == 1
        np.testing.assert_allclose(result.model.predict(X), 3, rtol=1e-6)


@pytest.mark.parametrize("family", ["forest", "adaboost", "gb"])
def test_rows_of_one_class(family):
    model, X, y = trained(family, 2)
    for method in ("auto", "lasso"):
        small = prune(model, X[y == 1], y[y == 1], method=method, max_trees=3).model
        assert small.score(X, y) > 0.6
    assert prune(model, X[y == 1], y[y == 1]).model.score(X, y) == model.score(X, y)


@pytest.mark.parametrize(
    "options", [{"max_leaves": 20}, {"max_trees": 3}, {"method": "lasso"}], ids=str
)
@pytest.mark.parametrize("family", ["forest", "gb"])
def test_the_targets_unit_and_origin_do_not_matter(family, options):
    X, y = data()
    errors = []
    for scale, shift in [(1, 0), (1e-6, 0), (1e6, 0), (1, 1e9)]:
        model = untrained(family).fit(X, y)
        for tree in np.ravel(model.estimators_):  # training itself is not so indifferent
            tree.tree_.value[:] = scale * tree.tree_.value + shift * (family == "forest")
        if family == "gb":
            model.init_.constant_ = scale * model.init_.constant_ + shift
        small = prune(model, X, scale * y + shift, cv=None, **options).model
        errors.append(np.mean(((small.predict(X) - shift) / scale - y) ** 2))
    np.testing.assert_allclose(errors, errors[0], rtol=0.03)


@pytest.mark.parametrize("family", ["forest", "xgboost", "lightgbm"])
def test_wide_sparse_rows_are_never_made_dense(family):
    X, y = data(n=3000)
    wide = sparse.hstack([sparse.csr_matrix((3000, 20_000)), X], format="csr")
    model = untrained(family, rounds=4).fit(wide, y)
    narrow = prune(untrained(family, rounds=4).fit(X, y), X, y, max_leaves=16).model
    tracemalloc.start()
    result = prune(model, wide, y, max_leaves=16)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * np.prod(wide.shape) / 5  # a fifth of one dense copy, in float32
    assert result.model.score(wide, y) == pytest.approx(narrow.score(X, y), abs=0.03)
    assert result.n_leaves == size(result.model)[1]
