"""The estimators, against scikit-learn's own checks and cross-validation done by hand."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import AdaBoostClassifier, GradientBoostingRegressor, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import brier_score_loss, mean_squared_error
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from xgboost import XGBRegressor

from cvxprune import PrunedClassifier, PrunedRegressor, prune
from cvxprune.estimators.cross_validation import within_one_standard_error
from cvxprune.methods import Lasso

X, y = make_friedman1(300, 5, noise=1.0, random_state=0)
WEIGHT = np.random.default_rng(0).uniform(0.2, 2, len(y))
BOOSTER = GradientBoostingRegressor(n_estimators=12, learning_rate=0.5, max_depth=2, random_state=0)
FOREST = RandomForestClassifier(8, max_depth=3, random_state=0)


@pytest.mark.slow
@parametrize_with_checks(
    [
        PrunedClassifier(AdaBoostClassifier(n_estimators=4)),
        PrunedRegressor(clone(BOOSTER).set_params(n_estimators=3), method="truncate", cv=2),
    ]
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning:sklearn.ensemble")  # AdaBoost, on zero weights
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("cv", [KFold(3), GroupKFold(3), TimeSeriesSplit(3)])
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_each_fold_regrows_the_weighted_ensemble(cv):
    groups = np.arange(len(y)) % 7
    found = PrunedRegressor(BOOSTER, method="truncate", max_trees=8, cv=cv)
    table = found.fit(X, y, WEIGHT, groups).cv_results_
    for k, (fit, held) in enumerate(cv.split(X, y, groups)):
        stages = clone(BOOSTER).fit(X[fit], y[fit], WEIGHT[fit]).staged_predict(X[held])
        losses = np.array(
            [mean_squared_error(y[held], p, sample_weight=WEIGHT[held]) for p in stages]
        )
        assert table[f"split{k}_loss"].to_numpy() == pytest.approx(losses[table["n_trees"] - 1])
    assert found.best_index_ == table.query("n_trees <= 8")["mean_loss"].idxmin()
    assert len(found.estimator_.estimators_) == found.n_trees_ <= 8


def test_penalties_are_cross_validated_as_by_hand():
    found = PrunedRegressor(BOOSTER, method="lasso", penalties=[0.1, 1e6, 2], cv=2, tolerance=0.5)
    table = found.fit(X, y).cv_results_
    assert table["penalty"].tolist()[:-1] == [2, 0.1]  # the largest leaves no tree
    for penalty, loss in zip([2, 0.1], table["mean_loss"], strict=False):
        one = PrunedRegressor(BOOSTER, method=Lasso(penalty=penalty))
        scores = cross_val_score(one, X, y, cv=2, scoring="neg_mean_squared_error")
        assert loss == pytest.approx(-scores.mean())
    expected = prune(clone(BOOSTER).fit(X, y), X, y, method=Lasso(penalty=found.penalty_)).model
    assert found.predict(X) == pytest.approx(expected.predict(X))
    assert found.set_params(penalties=3).fit(X, y).cv_results_["penalty"].count() == 3


def test_one_standard_error_picks_the_first_that_qualifies_near_the_best():
    table = pd.DataFrame({"mean_loss": [2.0, 1.04, 1.02, 0.95, 1.0], "loss_error": 0.1})
    assert within_one_standard_error(table.assign(qualifies=True)) == 1
    assert within_one_standard_error(table.assign(qualifies=table.index >= 2)) == 2


@pytest.mark.parametrize("cv", ["auto", None, KFold(3, shuffle=True, random_state=0)], ids=str)
def test_the_size_is_the_one_that_prune_chooses(cv):
    settings = {"method": "truncate", "tolerance": 0.5, "cv": cv}
    found = PrunedRegressor(BOOSTER, **settings).fit(X, y)
    seed = np.random.RandomState(0).randint(2**31 - 1)
    expected = prune(clone(BOOSTER).fit(X, y), X, y, random_state=seed, **settings)
    assert found.n_trees_ == expected.n_trees < 12


def test_default_method_with_folds_holds_on_new_rows():
    rows, labels = make_classification(3000, 5, n_informative=3, flip_y=0.2, random_state=0)
    frame, labels = pd.DataFrame(rows, columns=list("abcde")), np.array(["no", "yes"])[labels]
    forest = clone(FOREST).set_params(max_depth=5)
    found = PrunedClassifier(forest, cv=3, max_leaves=40)
    found.fit(frame[:600], labels[:600])
    assert sum(tree.get_n_leaves() for tree in found.estimator_) == found.n_leaves_ <= 40
    assert found.feature_names_in_.tolist() == list("abcde")
    before, after = (
        brier_score_loss(labels[600:] == "yes", model.predict_proba(frame[600:])[:, 1])
        for model in (forest.fit(frame[:600], labels[:600]), found)
    )
    assert after < 1.1 * before
    assert b"cvxprune" not in pickle.dumps(found.estimator_)


@pytest.mark.parametrize("cv", [None, 2])
def test_a_frozen_model_is_only_pruned(cv):
    model = clone(BOOSTER).fit(X[:100], y[:100])
    before = pickle.dumps(model)
    found = PrunedRegressor(FrozenEstimator(model), method="truncate", max_trees=3, cv=cv)
    found = clone(found).fit(X[100:], y[100:])
    assert type(found.estimator_) is GradientBoostingRegressor
    assert found.predict(X) == pytest.approx(list(model.staged_predict(X))[2])
    assert pickle.dumps(model) == before


def test_pipelines_inside_and_outside_and_a_search():
    inner = PrunedRegressor(make_pipeline(StandardScaler(), BOOSTER), method="truncate")
    grid = {"prunedregressor__max_trees": [1, 6]}
    search = GridSearchCV(make_pipeline(StandardScaler(), inner), grid, cv=2, error_score="raise")
    search.fit(X, y, prunedregressor__sample_weight=WEIGHT)
    expected = clone(BOOSTER).set_params(n_estimators=6).fit(X, y, WEIGHT).predict(X)
    assert search.predict(X) == pytest.approx(expected)


def test_a_metric_judges_the_folds():
    labels = y > y.mean()
    found = PrunedClassifier(FOREST, method="kappa_error_hull", metric="roc_auc", cv=2)
    scores = cross_val_score(FOREST, X, labels, cv=2, scoring="roc_auc")
    assert found.fit(X, labels).cv_results_["mean_loss"].iloc[-1] == pytest.approx(-scores.mean())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"estimator": FOREST}, "belongs in a PrunedClassifier"),
        ({"one_standard_error": True}, "need cv"),
        ({"one_standard_error": True, "cv": ShuffleSplit(1)}, "at least two"),
        ({"penalties": [1.0], "cv": 2}, "lasso"),
        ({"penalties": [-1.0], "cv": 2, "method": "lasso"}, "non-negative"),
        ({"max_trees": 0}, "max_trees"),
        ({"cv": GroupKFold(2)}, "groups"),
        ({"cv": 2, "method": "truncate", "max_trees": 1, "tolerance": 0.01}, "the best needs"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        PrunedRegressor(BOOSTER).set_params(**settings).fit(X, y)


@pytest.mark.parametrize("cv", [None, 2])
def test_a_base_margin_is_used_in_pruning_and_judging(cv):
    X = np.random.default_rng(0).normal(size=(300, 2))
    margin = 5 * X[:, 0]
    y = margin + np.sign(X[:, 0] + X[:, 1])
    booster = XGBRegressor(n_estimators=10, max_depth=2, n_jobs=1)
    pruned = PrunedRegressor(booster, method=Lasso(target="labels"), max_trees=5, cv=cv)
    pruned.fit(X, y, base_margin=margin)
    assert mean_squared_error(y, pruned.predict(X, base_margin=margin)) < 0.5
    if cv:
        assert pruned.cv_results_["mean_loss"].iloc[-1] < 0.5


def test_a_number_of_folds_keeps_groups_together():
    groups, settings = np.arange(len(y)) % 7, {"method": "truncate", "max_trees": 2}
    by_number, by_splitter = (
        PrunedRegressor(BOOSTER, cv=cv, **settings).fit(X, y, groups=groups).cv_results_
        for cv in (3, GroupKFold(3))
    )
    assert by_number.equals(by_splitter)


def test_the_features_are_those_that_the_trees_test():
    frame = pd.DataFrame(X, columns=list("abcde"))
    pruned = PrunedRegressor(BOOSTER, max_features=2).fit(frame, y)
    tested = frame.columns[pruned.estimator_.feature_importances_ > 0].tolist()
    assert pruned.features_ == tested
    assert len(tested) == 2
