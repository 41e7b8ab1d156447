"""Limits on depth, features and bytes, and results of another class."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import brier_score_loss

from cvxprune import PrunedRegressor, UnsupportedModelError, adapt, prune
from cvxprune.distill.pursuit import Pursuit
from cvxprune.methods import NotApplicableError
from tests.families import BOOSTERS, data, output, size, trained, untrained

GROWN = ["forest", "hist", "xgboost", "catboost"]


def depth(model):
    return max(tree.depth for tree in adapt(model).trees)


@pytest.mark.parametrize("family", BOOSTERS)
def test_by_default_no_tree_is_deeper_than_the_originals(family):
    model, X, y = trained(family, **{"depth" if family == "catboost" else "max_depth": 2})
    for limit in [{"max_leaves": 30}, {"max_trees": 4}]:
        assert depth(prune(model, X, y, cv=None, **limit).model) <= 2


@pytest.mark.parametrize("limit", [{"max_leaves": 30}, {"max_trees": 6}, {}], ids=str)
@pytest.mark.parametrize("family", GROWN)
def test_depth_and_features_are_built_for(family, limit):
    model, X, y = trained(family)
    result = prune(model, X, y, max_depth=2, max_features=2, cv=None, **limit)
    assert depth(result.model) <= 2
    assert [int(str(name).removeprefix("Column_")) for name in result.features] == [0, 1]
    assert result.frontier[["depth", "n_features"]].max(axis=None) <= 2
    scrambled = np.c_[X[:, :2], X[::-1, 2:]]  # the two weakest features
    np.testing.assert_array_equal(result.model.predict(scrambled), result.model.predict(X))
    assert result.model.score(*data(n=3000, seed=1)) > 0.55


def test_of_two_features_that_say_the_same_one_is_kept_and_named():
    X, y = data(n=1500)
    frame = pd.DataFrame({"a": X[:, 0], "twin": X[:, 0] + X[:, 2] / 99, "b": X[:, 1]})
    frame["kind"] = pd.cut(X[:, 3], 3, labels=[*"xyz"])  # the model moves it to the front
    model = untrained("hist", rounds=30).fit(frame, y + X[:, 0])
    found = prune(model, frame, y + X[:, 0], max_features=2, max_leaves=40).features
    assert found in (["a", "b"], ["twin", "b"])


@pytest.mark.parametrize("family", GROWN)
def test_a_limit_on_bytes_is_filled(family):
    model, X, y = trained(family, n=3000, rounds=30)
    least = prune(model, X, y, max_leaves=2, cv=None).n_bytes
    most = least + (len(pickle.dumps(model)) - least) // 10
    result = prune(model, X, y, max_bytes=most, cv=None)
    assert len(pickle.dumps(result.model)) == result.n_bytes <= most
    assert 0.9 * most <= result.frontier["n_bytes"].max() <= most
    with pytest.raises(
        NotApplicableError, match=r"max_bytes=100\. Its smallest takes [\d,]+ bytes"
    ):
        prune(model, X, y, max_bytes=100, cv=None)


def test_whole_trees_are_selected_to_fit_or_refused():
    model, X, y = trained("gb", max_depth=1, rounds=30)
    result = prune(model, X, y, method="forward", max_features=1)
    assert result.features == [0]
    with pytest.raises(NotApplicableError, match="max_depth=1"):
        prune(*trained("gb"), method="truncate", max_depth=1)


def test_the_estimators_take_every_limit():
    found = PrunedRegressor(untrained("gb"), max_depth=1, max_features=2, max_leaves=12, cv=2)
    small = found.fit(*data()).estimator_
    assert (depth(small), np.count_nonzero(small.feature_importances_)) == (1, 2)


def test_the_frontier_counts_the_splits_that_a_row_passes():
    model, X, y = trained("forest")
    result = prune(model, X, y, max_leaves=30)
    passed = result.model.decision_path(X)[0].sum() / len(X) - result.n_trees
    assert result.frontier["comparisons"][result.chosen] == pytest.approx(passed, rel=0.05)


def test_catboost_gets_new_symmetric_trees():
    model, X, y = trained("catboost", 2, n=2000, rounds=100, depth=6)
    result = prune(model, X, y, tolerance=0.05)
    assert (result.method, result.model.get_all_params()["grow_policy"]) == (
        "symmetric",
        "SymmetricTree",
    )
    assert result.n_leaves < size(model)[1] / 15


@pytest.mark.parametrize("into", ["sklearn", "lightgbm", "xgboost"])
@pytest.mark.parametrize(
    ("family", "task"), [("forest", 2), ("adaboost", 3), ("catboost", "regression")]
)
def test_into_keeps_the_predictions_and_reports_the_originals_loss(family, task, into):
    (model, X, y), (new, labels) = trained(family, task), data(task, 1000, seed=1)
    result = prune(model, X, y, validation=(new, labels), into=into, max_leaves=45, cv=None)
    assert type(result.model).__module__.startswith(into)
    assert size(result.model) == (result.n_trees, result.n_leaves)
    assert result.model.score(new, labels) > model.score(new, labels) - 0.06
    measured = {
        "forest": lambda: brier_score_loss(labels, output(result.model, new)),
        "adaboost": lambda: 1 - result.model.score(new, labels),
        "catboost": lambda: np.mean((result.model.predict(new) - labels) ** 2),
    }
    assert result.loss == pytest.approx(measured[family](), rel=1e-3)


@pytest.mark.slow
def test_a_forest_classifier_is_smaller_as_a_booster_and_is_told_so():
    model, X, y = trained("forest", 2, n=2000, rounds=40, max_leaf_nodes=None, max_depth=None)
    own, boosted = (prune(model, X, y, into=into) for into in (None, "sklearn"))
    assert 'into="sklearn"' in repr(own)
    assert isinstance(boosted.model, HistGradientBoostingClassifier)
    assert boosted.n_leaves < own.n_leaves / 2
    with pytest.raises(ValueError, match="new trees"):
        prune(model, X, y, into="sklearn", method="lasso")


def test_numpy_set_to_raise():
    with np.errstate(all="raise"):
        for family, task in [("forest", "regression"), ("xgboost", 3), ("adaboost", 2)]:
            assert repr(prune(*trained(family, task), max_leaves=30))


def test_a_limit_on_trees_beside_bytes_is_not_spent_on_a_few_large_trees():
    model, X, y = trained("xgboost", n=3000, rounds=30, max_depth=6)
    result = prune(model, X, y, max_trees=8, max_bytes=16_000, cv=None)
    assert size(result.model)[0] >= 6
    assert result.model.score(*data(n=3000, seed=1)) > 0.75


def test_every_size_is_built_from_the_chosen_features():
    model, X, y = trained("xgboost", n=3000, rounds=30, max_depth=6)
    frontier = prune(model, X, y, max_features=2, max_leaves=400, cv=None).frontier
    between = frontier[frontier["n_leaves"].between(10, 100)]
    assert len(between) >= 3
    assert (between["n_features"] == 2).all()


def test_a_limit_on_features_alone_stops_where_more_leaves_gain_nothing(monkeypatch):
    model, X, y = trained("hist", n=3000, rounds=150, max_leaf_nodes=31, learning_rate=0.03)
    asked, build = [], Pursuit.__call__
    monkeypatch.setattr(Pursuit, "__call__", lambda *a: asked.append(a[1].leaves) or build(*a))
    result = prune(model, X, y, max_features=1, cv=None)
    assert max(asked) < 400 < size(model)[1] / 10
    X, y = data(n=3000, seed=1)
    best = np.mean((y - X[:, 0]) ** 2)  # the other features' effects have a mean of zero
    assert np.mean((result.model.predict(X) - y) ** 2) < 1.03 * best


def test_what_cannot_be_done_is_refused_before_any_training(monkeypatch):
    monkeypatch.delattr("cvxprune.selection.division.train_copies")
    monkeypatch.setattr("cvxprune.methods.distiller.MAX_LEARNERS", 5)
    model, X, y = trained("forest", 2)
    with pytest.raises(NotApplicableError, match="at most 5 of them"):
        prune(model, X, y, method="forward")
    named = untrained("forest", True).fit(X, np.where(y, "a", "b"))
    with pytest.raises(UnsupportedModelError, match="XGBoost's classes"):
        prune(named, X, np.where(y, "a", "b"), into="xgboost")
