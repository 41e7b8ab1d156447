"""What is particular to LightGBM, judged by LightGBM."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit

from cvxprune_adapters import Objective, adapt
from tests.adapters import cases_boosters as shared
from tests.adapters.cases_boosters import assert_prunes, assert_same, estimator, fitted, raw_score

lightgbm = pytest.importorskip("lightgbm")
UNKNOWN = Objective("unknown")
QUIET = {"verbose": -1, "num_threads": 1, "num_leaves": 7}


def rows(*data):
    return shared.rows_for("lightgbm", *data)


@pytest.mark.parametrize(
    ("name", "settings", "objective", "link"),
    [
        ("l2", {}, Objective("squared"), np.array),
        ("l2", {"reg_sqrt": True}, Objective("squared", root_target=True), lambda f: f * abs(f)),
        ("mae", {}, Objective("absolute"), np.array),
        ("huber", {"alpha": 0.2}, Objective("huber", 0.2), np.array),
        ("quantile", {"alpha": 0.8}, Objective("quantile", 0.8), np.array),
        ("poisson", {}, Objective("poisson"), np.exp),
        ("gamma", {}, Objective("gamma"), np.exp),
        ("tweedie", {"tweedie_variance_power": 1.3}, Objective("tweedie", 1.3), np.exp),
        ("cross_entropy", {}, Objective("logistic"), expit),
        ("cross_entropy_lambda", {}, UNKNOWN, lambda f: np.logaddexp(0, f)),
        ("fair", {}, UNKNOWN, np.array),
    ],
)
def test_regression_objectives(name, settings, objective, link):
    X, y = rows("positive")
    model = estimator("LGBMRegressor", objective=name, **settings).fit(X, y / (1 + y))
    exported, score = shared.pruned(model, X)
    assert_same(exported.predict(X), link(score))
    for form in (model, exported.booster_):
        assert (adapt(form).objective, adapt(form).classes) == (objective, None)


@pytest.mark.parametrize(("name", "task"), [("binary", "binary"), ("ova", "multiclass")])
def test_sigmoid(name, task):
    model, X = fitted("LGBMClassifier", task, objective=name, sigmoid=0.5)
    assert adapt(model).objective == Objective("logistic", scale=0.5)
    assert adapt(model).classes.tolist() == model.classes_.tolist()
    assert adapt(model.booster_).classes.tolist() == list(range(model.n_classes_))
    exported, score = shared.pruned(model, X)
    assert_same(exported.booster_.predict(X), expit(0.5 * score))


def test_ranking_and_custom_objectives():
    X, y = rows("positive")
    models = [
        estimator("LGBMRanker").fit(X, np.digitize(y, [1, 2]), group=[20] * 12),
        estimator("LGBMRegressor", objective=lambda y, f: (f - y, np.ones(len(y)))).fit(X, y),
    ]
    for model, objective in zip(models, [Objective("ranking"), UNKNOWN], strict=True):
        assert adapt(model).objective == objective
        assert type(assert_prunes(model, X)) is type(model)


def test_the_baseline_moves_into_the_offset():
    X, y = rows("huge")
    for settings in ({}, shared.FOREST):
        ensemble = adapt(estimator("LGBMRegressor", **settings).fit(X, y))
        assert ensemble.offset == pytest.approx(y.mean(), rel=0.03)
        assert np.abs(ensemble.matrix(X).mean(axis=0)).max() < 0.05 * y.mean()


def test_a_forest_applies_its_link_to_the_mean():
    model, X = fitted("LGBMClassifier", "binary", **shared.FOREST)
    exported, score = shared.pruned(model, X)
    assert (adapt(model).kind, adapt(model).objective.name) == ("averaged", "logistic")
    assert_same(exported.predict_proba(X)[:, 1], expit(score))


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, None),
        ({"class_weight": "balanced"}, "balanced"),
        ({"is_unbalance": True}, "balanced"),
        ({"class_weight": {"no": 2}, "scale_pos_weight": 3}, [2, 3]),
        ({"neg_bagging_fraction": 0.5, "subsample_freq": 1}, [0.5, 1]),
    ],
)
def test_class_weights(settings, expected):
    ensemble = adapt(fitted("LGBMClassifier", "binary", **settings)[0])
    assert np.asarray(ensemble.class_weight).tolist() == expected


def test_weights_that_are_not_one_for_each_class_leave_the_loss_unknown():
    model, _ = fitted("LGBMClassifier", "multiclass", objective="ova", is_unbalance=True)
    assert adapt(model).objective == UNKNOWN


def test_parameters_survive_a_file(tmp_path):
    limits = {"monotone_constraints": [0, -1, 0, 0, 0], "interaction_constraints": [[0, 1], [2]]}
    model, X = fitted("LGBMClassifier", "binary", scale_pos_weight=3, **limits)
    ensemble = adapt(shared.reload(assert_prunes(model, X).booster_, tmp_path))
    assert ensemble.monotone.tolist() == [0, -1, 0, 0, 0]
    assert ensemble.interactions == [{0, 1}, {2}]
    assert ensemble.class_weight.tolist() == [1, 3]


@pytest.mark.parametrize("keep", [False, True])
def test_early_stopping(keep):
    X, y = rows()
    booster = lightgbm.train(
        QUIET | {"learning_rate": 0.8, "early_stopping_round": 4},
        lightgbm.Dataset(X[:120], y[:120]),
        valid_sets=[lightgbm.Dataset(X[120:], y[120:])],
        keep_training_booster=keep,
    )
    assert booster.num_trees() == booster.best_iteration + 4 * keep
    ensemble = pickle.loads(pickle.dumps(adapt(booster)))
    assert len(ensemble.trees) == booster.best_iteration
    assert_same(ensemble.offset + ensemble.matrix(X) @ ensemble.weights, booster.predict(X))
    assert_prunes(booster, X)


def test_init_score_is_left_out():
    X, y = rows()
    model = estimator("LGBMRegressor").fit(X, y + 50, init_score=np.full(len(y), 50))
    assert abs(adapt(model).offset) < 1
    assert_prunes(model, X)


def test_a_single_leaf():
    model, X = fitted("LGBMRegressor", min_split_gain=1e9)
    ensemble = adapt(model)
    assert [tree.n_leaves for tree in ensemble.trees] == [1]
    assert_same(ensemble.export([2.0], 3.0).predict(X), np.full(len(X), 3.0))


def test_containers():
    shared.assert_takes_containers("LGBMRegressor")


def test_integers_are_cast_as_the_container_is():
    X, y = rows("regression", "frame")
    X = (4 * X).astype(int) + 2**26
    model = estimator("LGBMRegressor").fit(X, y).booster_
    assert not np.allclose(model.predict(X), model.predict(X.to_numpy()))
    assert_prunes(model, X)
    assert_prunes(model, X.to_numpy())


@pytest.mark.parametrize("settings", [{}, {"use_missing": False}, {"zero_as_missing": True}])
@pytest.mark.parametrize("training", ["dense", "zeros"])
def test_missing_values_and_zeros(training, settings):
    model, _ = fitted("LGBMRegressor", "regression", training, **settings)
    tiny = float(np.float32(1e-35))
    cells = [np.nan, 0, tiny, -tiny, 2 * tiny, -2 * tiny, np.inf, -np.inf, 0.7, -0.7]
    X = np.random.default_rng(0).choice(cells, (200, 5))
    assert_prunes(model, X)
    assert_prunes(model, sparse.csr_matrix(np.where(-tiny == X, 0, X)))


def test_trees_that_disagree_about_zero_are_refused():
    X, y = rows("regression", "zeros")
    first = estimator("LGBMRegressor").fit(X, y)
    with pytest.raises(ValueError, match="zero_as_missing"):
        adapt(estimator("LGBMRegressor", zero_as_missing=True).fit(X, y, init_model=first))


def test_categories_are_recoded(tmp_path):
    model, X = fitted("LGBMRegressor", "regression", "categories")
    assert any(tree.categories for tree in adapt(model).trees)
    other = X.assign(kind=X["kind"].cat.reorder_categories([*"äedcb"]))
    exported = shared.reload(assert_prunes(model, other).booster_, tmp_path)
    assert_same(exported.predict(other), assert_prunes(model, X).predict(X))
    assert_prunes(model, X.assign(kind=X["kind"].cat.rename_categories({"b": "unseen"})))
    with pytest.raises(ValueError, match="0 categorical columns"):
        adapt(model).matrix(X.assign(kind=X["kind"].cat.codes))


def test_polars_categories_and_codes():
    polars = pytest.importorskip("polars")
    model, X = fitted("LGBMRegressor", "regression", "categories")
    expected = assert_prunes(model, X).predict(X)
    for other in (X, X.assign(kind=X["kind"].cat.codes)):
        assert_same(shared.pruned(model, polars.from_pandas(other))[1], expected)


def test_large_negative_and_unseen_codes():
    X, y = rows()
    X[:, 4] = np.resize([0, 31, 32, 63, 64, 200], len(X))
    model = estimator("LGBMRegressor")
    model.fit(X, y + 3 * np.isin(X[:, 4], [0, 63, 200]), categorical_feature=[4])
    assert any(tree.categories for tree in adapt(model).trees)
    X[:, 4] = np.resize([0, 31, 32, 63, 200, -1, -0.5, 63.5, 999, np.nan], len(X))
    assert_prunes(model, X)


def test_columns_in_another_order_are_refused():
    model, X = fitted("LGBMRegressor", "regression", "frame")
    polars = pytest.importorskip("polars")
    for other in (X[X.columns[::-1]], polars.from_pandas(X[X.columns[::-1]])):
        with pytest.raises(ValueError, match="another order"):
            adapt(model).matrix(other)


def test_features_named_apart_from_the_frame():
    X, y = rows("regression", "frame")
    assert_prunes(estimator("LGBMRegressor").fit(X, y, feature_name=[*"vwxyz"]), X)


def test_unfitted_models_are_refused():
    no_rounds = lightgbm.Booster(QUIET, lightgbm.Dataset(*rows(), params=QUIET))
    for model in (lightgbm.LGBMClassifier(), no_rounds):
        with pytest.raises(ValueError, match="fit"):
            adapt(model)


def test_the_export_keeps_names_labels_and_parameters():
    X, y = rows("binary", "categories")
    X.columns = ["end of trees", "Tree=0", "größe", "c\\users", "average_output", "tree_sizes=1"]
    labels = ["\nend of trees\n", "\nTree=1", "[alpha: 1]", '"', "中"]
    X["größe"] = X["größe"].cat.rename_categories(labels)
    model = estimator("LGBMClassifier", reg_lambda=2).fit(X, y)
    exported = assert_prunes(model, X)
    assert exported.feature_name_ == model.feature_name_
    assert exported.booster_.pandas_categorical == [labels]
    assert set(exported.predict(X)) == {"no", "yes"}
    assert exported.get_params() == model.get_params() | {"n_estimators": 3, "max_depth": 5}
    exported.set_params(verbose=1)
    assert model.get_params()["verbose"] == -1


def test_contributions_add_up():
    model, X = fitted("LGBMClassifier", "multiclass", "categories")
    exported, score = shared.pruned(model, X)
    assert_same(exported.predict(X, pred_contrib=True).reshape(len(X), 3, -1).sum(axis=2), score)


def test_training_goes_on_from_an_export():
    X, y = rows()
    exported = assert_prunes(fitted("LGBMRegressor")[0], X)
    longer = estimator("LGBMRegressor").fit(X, y, init_model=exported)
    assert longer.score(X, y) > exported.score(X, y)


@pytest.mark.parametrize("kind", ["split", "gain"])
def test_importances(kind):
    shared.assert_importances_follow_the_export("LGBMRegressor", importance_type=kind)


@pytest.mark.filterwarnings("ignore:LightGBM binary classifier with TreeExplainer")
@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_shap_and_onnx(task):
    model, X = fitted("LGBMRegressor" if task == "regression" else "LGBMClassifier", task, "nan")
    exported, score = shared.pruned(model, X)
    shared.assert_shap_adds_up(exported, X, score)
    shared.assert_converts_to_onnx(exported, X, "convert_lightgbm")


def test_dask_estimators_need_no_client():
    pytest.importorskip("distributed")
    model, (X, y) = estimator("LGBMClassifier"), rows("binary")
    # Distributed training ends by copying a local estimator's attributes like this.
    remote = lightgbm.DaskLGBMClassifier(**model.get_params())
    vars(remote).update(vars(model.fit(X, y)))
    exported, score = shared.pruned(remote, X)
    assert type(exported) is type(remote)
    assert_same(raw_score(exported.to_local(), X), score)
    copy = adapt(remote).adapter.regrow(X, y, seed=0)
    assert type(copy) is type(model)
    assert_same(copy.predict_proba(X), model.predict_proba(X))
