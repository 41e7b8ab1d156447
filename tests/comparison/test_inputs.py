"""Any two models, data as users hold it, and mistakes."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cvxprune import compare

rng = np.random.default_rng(0)
X = rng.normal(size=(400, 3))
three = (X + rng.normal(size=X.shape) / 2).argmax(axis=1)
y, words = 1 * (three == 1), np.array(["ash", "elm", "oak"])
linear = LogisticRegression().fit(X, y)
forest = RandomForestClassifier(4, max_depth=2, random_state=0).fit(X, y)
CATBOOST = {"iterations": 3, "verbose": 0, "thread_count": 1, "allow_writing_files": False}


def assert_same(found, expected):
    assert found.flips == expected.flips
    for table in ("metrics", "segments"):
        np.testing.assert_allclose(*(getattr(r, table).astype(float) for r in (found, expected)))


def assert_equal_models(report):
    assert report.flips == 0
    assert report.changes[100] < 1e-6
    assert not report.rules


@pytest.mark.parametrize(
    ("objective", "labels"),
    [("binary:logistic", y), ("multi:softmax", three), ("binary:logistic", 1 * (X > 0))],
    ids=["binary", "softmax", "multilabel"],
)
def test_an_xgboost_booster_is_its_estimator(objective, labels):
    model = pytest.importorskip("xgboost").XGBClassifier(n_estimators=3, objective=objective)
    model.fit(X, labels)
    assert_equal_models(compare(model.get_booster(), model, X.tolist(), labels))


def test_a_linear_xgboost_booster_is_a_classifier():
    model = pytest.importorskip("xgboost").XGBClassifier(n_estimators=3, booster="gblinear")
    assert_equal_models(compare(model.fit(X, y), model.get_booster(), X, y))


def test_a_lightgbm_booster_takes_the_other_models_labels():
    model = pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=3, verbose=-1)
    report = compare(model.fit(X, words[three]).booster_, model, X, words[three])
    assert_equal_models(report)
    expected = log_loss(three, model.predict_proba(X))
    assert report.metrics.loc["log loss", "original"] == pytest.approx(expected)


def test_a_rankers_scores_are_not_held_against_labels():
    model = pytest.importorskip("lightgbm").LGBMRanker(n_estimators=2, verbose=-1)
    report = compare(model.fit(X, three, group=[40] * 10), model.booster_, X, three)
    assert report.metrics.empty
    assert report.changes[100] == 0


def test_catboosts_classes_may_come_in_another_order():
    catboost = pytest.importorskip("catboost")
    options = CATBOOST | {"loss_function": "MultiClass", "class_names": ["elm", "oak", "ash"]}
    original = LogisticRegression().fit(X, words[three])
    estimator = catboost.CatBoostClassifier(**options).fit(X, words[three])
    flips = np.mean(original.predict(X) != estimator.predict(X).ravel())
    loss = log_loss(three, estimator.predict_proba(X)[:, np.argsort(estimator.classes_)])
    for model in (estimator, catboost.CatBoost(options).fit(X, words[three])):
        report = compare(original, model, X, words[three])
        assert report.flips == pytest.approx(flips)
        assert report.metrics.loc["log loss", "small"] == pytest.approx(loss)


def test_a_forest_with_several_outputs_flips_where_any_does():
    Y = np.column_stack([y, three])
    models = [RandomForestClassifier(3, max_depth=d, random_state=0).fit(X, Y) for d in (4, 2)]
    report = compare(*models, X, Y)
    assert report.flips == (models[0].predict(X) != models[1].predict(X)).any(axis=1).mean()
    expected = log_loss(three, models[1].predict_proba(X)[1])
    assert report.metrics.loc["log loss of output 1", "small"] == pytest.approx(expected)


@pytest.mark.parametrize("hold", [np.ndarray.tolist, sparse.coo_array, pd.DataFrame])
def test_containers_change_nothing(hold):
    labels = pd.Series(y, index=np.arange(400)[::-1], dtype="category")
    found = compare(linear, forest, hold(X), labels, [2] * 400, segments=1)
    assert_same(found, compare(linear, forest, X, y, segments=1))


def test_frames_with_categories_gaps_and_string_labels():
    lightgbm, polars = pytest.importorskip("lightgbm"), pytest.importorskip("polars")
    frame = pd.DataFrame({"a": np.where(X[:, 2] > 1, np.nan, X[:, 0]), "b": X[:, 1]})
    frame["tree"] = pd.Categorical(words[X.argmax(axis=1)])
    models = [
        lightgbm.LGBMClassifier(n_estimators=n, verbose=-1).fit(frame, words[y]) for n in (20, 2)
    ]
    expected = compare(*models, frame, words[y], segments="tree")
    assert expected.rules
    found = compare(*models, polars.from_pandas(frame), polars.Series(words[y]), segments="tree")
    assert_same(found, expected)
    with pytest.raises(ValueError, match="another order"):
        compare(*models, frame[["b", "a", "tree"]])


def test_rows_may_be_texts():
    texts = [f"{a} {b}" for a, b in zip(words[X.argmax(axis=1)], words[three], strict=True)]
    original, small = (
        make_pipeline(CountVectorizer(), LogisticRegression(C=C)).fit(texts, y) for C in (1, 0.01)
    )
    found = compare(original, small, texts, y).metrics.loc["log loss", "small"]
    assert found == pytest.approx(log_loss(y, small.predict_proba(texts)))


@pytest.mark.parametrize("hold", [np.array, pd.DataFrame])
def test_nothing_is_modified_even_by_a_step_that_works_in_place(hold):
    model = make_pipeline(StandardScaler(copy=False), LogisticRegression()).fit(5 * X + 3, y)
    arguments = model, forest, hold(5 * X + 3), y.copy(), np.full(400, 2.0)
    before = pickle.dumps(arguments)
    compare(*arguments, segments=0)
    assert pickle.dumps(arguments) == before
    assert_equal_models(compare(model, model, arguments[2], y))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"small": LogisticRegression().fit(X, three)}, "different classes"),
        ({"small": LogisticRegression().fit(X, words[y])}, "different classes"),
        ({"small": Ridge().fit(X, y)}, "is a classifier"),
        ({"small": Ridge().fit(X, X)}, "outputs"),
        ({"small": "model.pkl"}, "cannot predict"),
        ({"X": X[:0]}, "no rows"),
        ({"y": y[1:]}, "y has 399 rows"),
        ({"y": three}, r"does not know: \[2\]"),
        ({"y": np.where(y, np.nan, 0)}, "missing labels"),
        ({"y": X}, "3 columns"),
        ({"sample_weight": [1, 2]}, "sample_weight has 2 rows"),
        ({"sample_weight": -np.ones(400)}, "positive sum"),
        ({"sample_weight": np.full(400, np.nan)}, "sample_weight contains NaN"),
        ({"groups": [None] * 400}, "groups has missing"),
        ({"groups": X}, "one value for each row"),
        ({"threshold": 2}, "is a probability"),
        ({"threshold": np.nan}, "finite"),
        ({"segments": "age"}, "no column 'age'"),
    ],
)
def test_mistakes_are_explained(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        compare(**{"original": forest, "small": linear, "X": X, "y": y} | change)


def test_an_unfitted_model_is_refused():
    with pytest.raises(NotFittedError):
        compare(forest, LogisticRegression(), X)


@pytest.mark.parametrize("model", [linear, Ridge().fit(X, y)])
def test_labels_are_paired_by_position_unless_their_index_fits_better(model):
    frame, labels = pd.DataFrame(X), pd.Series(y)
    renumbered = labels.set_axis(labels.index[::-1])
    assert_same(compare(model, model, frame, renumbered), compare(model, model, X, y))
    with pytest.raises(ValueError, match="index in another order"):
        compare(model, model, frame, labels[::-1])


@pytest.mark.parametrize("dtype", ["Int64", "Float64"])
def test_a_nullable_column_is_cut_as_a_plain_one_is(dtype):
    column = pd.Series((30 * X[:, 0]).round()).mask(X[:, 1] > 1)
    plain, nullable = (
        compare(linear, forest, X, y, segments=lambda _, c=c: c)
        for c in (column, column.astype(dtype))
    )
    assert_same(nullable, plain)
