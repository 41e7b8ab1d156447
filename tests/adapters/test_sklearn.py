"""scikit-learn's particular behaviour, each point against the library itself."""

import pickle

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import ensemble as sk
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from cvxprune_adapters import Objective, UnsupportedModelError, adapt
from tests.adapters import cases_sklearn as cases
from tests.adapters.cases_sklearn import DTYPE, GBC, GBR, HGBC, HGBR, TREE, data, fitted, small

UNEVEN = np.array([0.5, 0, 0.3, 0, 0, 0.15, 0.05, 0])
close = np.testing.assert_allclose


@pytest.mark.parametrize("kind", [sk.RandomForestRegressor, GBR, HGBR])
def test_float64_rows_beside_thresholds_are_cast_as_the_library_does(kind):
    model, X = fitted(kind)
    ensemble, rows = adapt(model), np.tile(X[:5], (8, 1))
    for block, tree in zip(np.split(rows, 8), ensemble.trees, strict=True):
        block[:, tree.feature[0]] = tree.threshold[0] * (
            1 + np.array([-1e-7, -1e-15, 0, 1e-15, 1e-7])
        )
    close(ensemble.offset + ensemble.matrix(rows) @ ensemble.weights, model.predict(rows))


@pytest.mark.parametrize("kind", [sk.RandomForestRegressor, sk.BaggingRegressor, HGBR])
def test_nan_that_training_never_saw_is_routed(kind):
    ensemble, X = adapt(fitted(kind)[0]), data(rows="nan")[0]
    close(ensemble.export(UNEVEN, 0).predict(X), ensemble.matrix(X) @ UNEVEN)


@pytest.mark.parametrize("kind", [sk.AdaBoostClassifier, GBC])
def test_nan_is_refused_where_the_library_refuses_it(kind):
    with pytest.raises(ValueError, match="NaN"):
        adapt(fitted(kind, "binary")[0]).matrix(data(rows="nan")[0])


@pytest.mark.parametrize("kind", [sk.RandomForestClassifier, sk.BaggingClassifier])
@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_averaged_probabilities_stay_valid(kind, task):
    model, X = fitted(kind, task)
    ensemble = adapt(model)
    for weights in np.random.default_rng(0).dirichlet(np.ones(8), 5):
        probabilities = ensemble.export(weights * (1 + 1e-8)).predict_proba(X)
        assert 0 <= probabilities.min() <= probabilities.max() <= 1
        close(probabilities.sum(axis=1), 1)


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_votes_are_the_labels_of_the_members(task):
    forest, X = fitted(sk.RandomForestClassifier, task, max_depth=3)
    codes = np.column_stack([member.predict(X) for member in forest.estimators_]).astype(int)
    np.testing.assert_array_equal(adapt(forest).votes(X), forest.classes_[codes])
    boosted, X = fitted(sk.AdaBoostClassifier, task)
    labels = np.column_stack([member.predict(X) for member in boosted.estimators_])
    np.testing.assert_array_equal(adapt(boosted).votes(X), labels)


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_adaboost_weights_minimise_the_exponential_loss(task):
    X, y = data(task)
    ensemble = adapt(small(sk.AdaBoostClassifier, estimator=TREE).fit(X, y))
    H, truth = ensemble.matrix(X), np.searchsorted(ensemble.classes, y)
    margins = H * (2 * truth[:, None] - 1) if H.ndim == 2 else H[np.arange(len(y)), truth]
    slope = margins[:, -1] @ np.exp(-margins @ ensemble.weights)
    assert abs(slope) < 1e-8


@pytest.mark.parametrize(("task", "offset"), [("binary", -0.4), ("multiclass", [0.5, -0.2, -0.3])])
def test_adaboost_holds_an_offset_as_constant_learners(task, offset):
    model, X = fitted(sk.AdaBoostClassifier, task)
    ensemble = adapt(model)
    exported = ensemble.export(UNEVEN, offset)
    close(cases.raw_score(exported, X), offset + ensemble.matrix(X) @ UNEVEN, atol=1e-12)
    kept = [ensemble.trees[t] for t in np.flatnonzero(UNEVEN)]
    assert len(exported.estimators_) == ensemble.size(kept, np.atleast_1d(offset))[0] > 4


def test_adaboost_that_stopped_early():
    model, X = fitted(sk.AdaBoostClassifier, "binary", estimator=DecisionTreeClassifier())
    ensemble = adapt(model)
    assert len(ensemble.weights) == 1 < len(model.estimator_weights_)
    close(ensemble.export([2.0]).predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("kind", [GBR, HGBR])
def test_boosting_that_stopped_early(kind):
    stop = {"early_stopping": True, "max_iter": 99} if kind is HGBR else {"n_estimators": 99}
    model, X = fitted(kind, n_iter_no_change=1, learning_rate=0.8, **stop)
    ensemble = adapt(model)
    assert len(ensemble.trees) == len(list(model.staged_predict(X))) < 99
    close(ensemble.export(ensemble.weights).predict(X), model.predict(X))


@pytest.mark.parametrize(("task", "offset"), [("binary", 60.0), ("multiclass", [40, -45, 30])])
def test_offsets_beyond_what_a_prior_holds(task, offset):
    model, X = fitted(GBC, task)
    ensemble = adapt(model)
    expected = offset + ensemble.matrix(X) @ ensemble.weights
    close(ensemble.export(ensemble.weights, offset).decision_function(X), expected)


@pytest.mark.parametrize(
    ("kind", "task", "settings", "objective", "link"),
    [
        (GBC, "binary", {}, Objective("logistic"), expit),
        (GBC, "binary", {"loss": "exponential"}, Objective("exponential"), lambda s: expit(2 * s)),
        (HGBC, "multiclass", {}, Objective("softmax"), lambda s: softmax(s, axis=1)),
        (GBR, "tiny", {"loss": "quantile", "alpha": 0.8}, Objective("quantile", 0.8), np.array),
        (HGBR, "tiny", {"loss": "quantile", "quantile": 0.1}, Objective("quantile", 0.1), np.array),
        (GBR, "tiny", {"loss": "absolute_error"}, Objective("absolute"), np.array),
        (HGBR, "positive", {"loss": "poisson"}, Objective("poisson"), np.exp),
        (HGBR, "positive", {"loss": "gamma"}, Objective("gamma"), np.exp),
        (
            sk.ExtraTreesRegressor,
            "positive",
            {"criterion": "poisson"},
            Objective("squared"),
            np.array,
        ),
    ],
)
def test_objectives_give_the_score_its_meaning(kind, task, settings, objective, link):
    model, X = fitted(kind, task, **settings)
    ensemble = adapt(model)
    assert ensemble.objective == objective
    native = model.predict(X) if ensemble.classes is None else model.predict_proba(X)
    score = ensemble.offset + ensemble.matrix(X) @ ensemble.weights
    close(link(score), native[:, 1] if task == "binary" else native)


def test_hubers_width_is_the_last_rounds():
    X, y = data()
    model = small(GBR, loss="huber").fit(X, y)
    residuals = np.abs(y - list(model.staged_predict(X))[-2])
    assert adapt(model).objective.parameter == pytest.approx(np.quantile(residuals, 0.9), rel=0.05)


def test_histogram_boosting_moves_categories_first_and_constraints_follow():
    settings = {"monotonic_cst": {"größe": 1, "e": -1}, "interaction_cst": [{0, 1}, {2, 3}]}
    model, X = fitted(HGBR, rows="categories", **settings, **DTYPE)
    ensemble = adapt(model)
    close(ensemble.encode(X)[:, 1], X["größe"])
    assert ensemble.monotone.tolist() == [0, 1, 0, 0, 0, -1]
    for tree in ensemble.trees:
        paths = {0: frozenset()}
        for node in np.flatnonzero(tree.left >= 0):
            paths[tree.left[node]] = paths[tree.right[node]] = paths[node] | {tree.feature[node]}
        assert all(any(path <= group for group in ensemble.interactions) for path in paths.values())


def test_monotone_constraints_of_forests_and_bagging():
    signs = [1, 0, -1, 0, 0]
    member = DecisionTreeRegressor(monotonic_cst=signs)
    forest = fitted(sk.RandomForestClassifier, "binary", monotonic_cst=signs)[0]
    assert adapt(forest).monotone.tolist() == signs
    assert adapt(fitted(sk.BaggingRegressor, estimator=member)[0]).monotone.tolist() == signs
    assert adapt(fitted(sk.BaggingRegressor)[0]).monotone is None


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (
            sk.RandomForestClassifier,
            {"class_weight": {7: 4.0, -1: 1.0, 3: 1.0}, "bootstrap": False},
        ),
        (HGBC, {"class_weight": {2: 4.0, 0: 1.0, 1: 1.0}}),
    ],
)
def test_class_weights_are_those_that_training_used(kind, settings):
    X, y = data("multiclass")
    model = small(kind, **settings).fit(X, y)
    by_row = adapt(model).class_weight[np.searchsorted(model.classes_, y)]
    same = small(kind, **settings | {"class_weight": None}).fit(X, y, sample_weight=by_row)
    close(same.predict_proba(X), model.predict_proba(X))


def test_balanced_class_weights():
    model = fitted(sk.RandomForestClassifier, "binary", class_weight="balanced_subsample")[0]
    assert adapt(model).class_weight == "balanced"


@pytest.mark.parametrize("kind", [sk.RandomForestRegressor, sk.BaggingRegressor])
def test_out_of_bag_rows_only_for_the_training_rows_in_order(kind):
    model, X = fitted(kind, n_estimators=30, oob_score=True, max_features=3)
    ensemble = adapt(make_pipeline(model))
    routes = ensemble.adapter.route(ensemble.encode(X))
    unseen = ensemble.adapter.out_of_bag(routes)
    close(np.average(ensemble.matrix(X), axis=1, weights=unseen), model.oob_prediction_)
    assert ensemble.adapter.out_of_bag(routes[::-1]) is None
    assert ensemble.adapter.out_of_bag(routes[1:]) is None
    assert not hasattr(ensemble.export(ensemble.weights)[-1], "oob_score_")


def test_bagging_after_a_warm_start():
    X, y = data()
    model = small(sk.BaggingRegressor, n_estimators=5, warm_start=True).fit(X, y)
    ensemble = adapt(model.set_params(n_estimators=8).fit(X, y))
    close(ensemble.export(UNEVEN).predict(X), ensemble.matrix(X) @ UNEVEN)
    assert ensemble.adapter.out_of_bag(ensemble.adapter.route(ensemble.encode(X))) is None


def test_a_learning_rate_of_zero():
    model, X = fitted(GBR, learning_rate=0.0)
    ensemble = adapt(model)
    close(ensemble.export(UNEVEN, 0).predict(X), ensemble.matrix(X) @ UNEVEN)


def test_no_rows_are_out_of_bag_without_the_bootstrap():
    model, X = fitted(sk.ExtraTreesRegressor)
    adapter = adapt(model).adapter
    assert adapter.out_of_bag(adapter.route(adapter.encode(X))) is None


@pytest.mark.parametrize("kind", [sk.RandomForestRegressor, sk.BaggingRegressor, GBR, HGBR])
def test_an_export_keeps_its_parameters_and_shares_nothing(kind):
    model, X = fitted(kind, rows="frame")
    exported, before = adapt(model).export(UNEVEN), pickle.dumps(model)
    changed = {k for k, value in model.get_params().items() if exported.get_params()[k] != value}
    assert changed <= {"n_estimators", "max_iter", "max_depth", "max_leaf_nodes"}
    exported.feature_names_in_[0] = "other"
    exported.fit(X, np.arange(len(X)))
    assert pickle.dumps(model) == before


def test_a_list_exports_as_a_scikit_learn_ensemble_of_the_kept_members():
    members, _ = cases.listed("regression")
    exported = adapt(members).export(UNEVEN, 2.0)
    assert isinstance(exported, sk.StackingRegressor)
    assert list(exported.named_estimators_) == [f"learner_{t}" for t in (0, 2, 5, 6)]
    members, X = cases.listed("binary")
    exported = adapt(members).export(np.eye(9)[3])
    np.testing.assert_array_equal(exported.predict(X), members[3].predict(X))


@pytest.mark.parametrize(
    "model",
    [
        sk.RandomForestClassifier(),
        sk.BaggingRegressor(),
        sk.AdaBoostClassifier(),
        GBR(),
        HGBC(),
        make_pipeline(StandardScaler(), GBR()),
        GridSearchCV(GBR(), {}),
        [LinearRegression()],
    ],
    ids=lambda model: type(model).__name__,
)
def test_unfitted_models_are_refused(model):
    with pytest.raises(NotFittedError):
        adapt(model)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda X, y: small(sk.AdaBoostRegressor).fit(X, y), "weighted median"),
        (lambda X, y: small(GBR, init=LinearRegression()).fit(X, y), "differs from row to row"),
        (lambda X, y: sk.BaggingRegressor(LinearRegression()).fit(X, y), "no leaves"),
        (lambda X, y: small(sk.ExtraTreesClassifier).fit(X, X[:, :2] > 0), "several labels"),
        (lambda X, y: small(sk.ExtraTreesClassifier).fit(X, y > 99), "one class"),
        (lambda X, y: GridSearchCV(small(GBR), {}, refit=False, cv=2).fit(X, y), "refit=False"),
        (lambda X, y: make_pipeline(LinearRegression()).fit(X, y), "LinearRegression is not"),
        (lambda X, y: "model.json", "str is not supported"),
        (lambda X, y: [1, 2], "fitted estimators"),
        (lambda X, y: [RidgeClassifier().fit(X, y > 0)], "predict_proba"),
        (lambda X, y: [small(GBC).fit(X, y > 0), small(GBR).fit(X, y)], "only classifiers"),
        (lambda X, y: [small(GBC).fit(X, (y > 0) + k) for k in (0, 1)], "same classes"),
    ],
)
def test_what_cannot_be_pruned_is_refused_with_the_reason(build, message):
    model = build(*data())
    with pytest.raises(UnsupportedModelError, match=message):
        adapt(model)


@pytest.mark.parametrize("name", ["xgboost.XGBClassifier", "lightgbm.LGBMClassifier"])
def test_a_pipeline_around_a_booster(name):
    library, kind = name.split(".")
    booster = getattr(pytest.importorskip(library), kind)(n_estimators=8, verbosity=0)
    X, y = data(rows="frame")
    model = make_pipeline(StandardScaler().set_output(transform="pandas"), booster).fit(X, y > 0)
    ensemble = adapt(model)
    expected = expit(0.5 + ensemble.matrix(X) @ UNEVEN)
    close(ensemble.export(UNEVEN, 0.5).predict_proba(X)[:, 1], expected, rtol=1e-5)


@pytest.mark.parametrize("kind", [sk.RandomForestClassifier, sk.BaggingClassifier])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_an_exported_forest_classifier_can_be_exported_again(kind, n_classes):
    X = np.random.default_rng(0).random((200, 4))
    y = (n_classes * X[:, :2].mean(axis=1)).astype(int)
    forest = kind(n_estimators=4, random_state=0).fit(X, y)
    once = adapt(forest).export([0.7, 0.2, 0.1, 0.0])
    ensemble = adapt(once)
    twice = ensemble.export(ensemble.weights)
    np.testing.assert_allclose(twice.predict_proba(X), once.predict_proba(X), atol=1e-9)
    alone = ensemble.export([1.0, 0.0, 0.0]).predict_proba(X)
    np.testing.assert_allclose(alone, forest.estimators_[0].predict_proba(X), atol=1e-9)
