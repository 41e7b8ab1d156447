"""What is particular to XGBoost, judged by XGBoost."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import logit

from cvxprune_adapters import Objective, adapt
from tests.adapters import cases_boosters as shared
from tests.adapters.cases_boosters import assert_prunes, assert_same, estimator, fitted, raw_score

xgboost = pytest.importorskip("xgboost")
stores_labels = pytest.mark.skipif(
    tuple(map(int, xgboost.__version__.split(".")[:2])) < (3, 1),
    reason="XGBoost stores the labels of categories from 3.1 on",
)
UNKNOWN = Objective("unknown")


def rows(*data):
    return shared.rows_for("xgboost", *data)


def train(X, y, settings=None, **options):
    matrix = xgboost.DMatrix(X, y, enable_categorical=True, nthread=1)
    return xgboost.train({"max_depth": 3, "nthread": 1} | (settings or {}), matrix, 6, **options)


@pytest.mark.parametrize(
    ("name", "settings", "objective", "link"),
    [
        ("reg:squarederror", {}, Objective("squared"), float),
        ("reg:absoluteerror", {}, Objective("absolute"), float),
        ("reg:pseudohubererror", {"huber_slope": 0.7}, Objective("huber", 0.7), float),
        ("reg:quantileerror", {"quantile_alpha": 0.9}, Objective("quantile", 0.9), float),
        ("count:poisson", {}, Objective("poisson"), np.log),
        ("reg:gamma", {}, Objective("gamma"), np.log),
        ("reg:tweedie", {"tweedie_variance_power": 1.3}, Objective("tweedie", 1.3), np.log),
        ("reg:logistic", {}, Objective("logistic"), logit),
        ("reg:squaredlogerror", {}, UNKNOWN, float),
        ("survival:cox", {}, Objective("cox", exponentiates=True), np.log),
    ],
)
def test_regression_objectives(name, settings, objective, link):
    X, y = rows("positive")
    model = estimator("XGBRegressor", objective=name, base_score=0.3, **settings)
    ensemble = adapt(model.fit(X, y / (1 + y)))
    assert (ensemble.objective, ensemble.classes) == (objective, None)
    assert ensemble.offset == pytest.approx(link(0.3))
    assert adapt(assert_prunes(model, X)).objective == objective


@pytest.mark.parametrize(
    ("name", "task", "loss"),
    [
        ("binary:logistic", "binary", "logistic"),
        ("binary:logitraw", "binary", "logistic"),
        ("binary:hinge", "binary", "unknown"),
        ("multi:softmax", "multiclass", "softmax"),
        ("multi:softprob", "multiclass", "softmax"),
    ],
)
def test_classification_objectives(name, task, loss):
    model, X = fitted("XGBClassifier", task, objective=name)
    for form in (model, model.get_booster()):
        ensemble = adapt(form)
        assert ensemble.objective.name == loss
        assert ensemble.classes.tolist() == model.classes_.tolist()
    assert_prunes(model, X)
    np.testing.assert_array_equal(
        adapt(model).export(ensemble.weights).predict(X), model.predict(X)
    )


def test_objectives_without_one_listed_loss():
    X, y = rows("positive")
    survival = xgboost.DMatrix(X, label_lower_bound=y, label_upper_bound=2 * y)
    cubic = estimator("XGBRegressor", objective=lambda y, f: ((f - y) ** 3, 3 * (f - y) ** 2 + 1))
    models = [
        xgboost.train({"objective": "survival:aft", "nthread": 1}, survival, 6),
        estimator("XGBRanker").fit(X, np.digitize(y, [1, 2]), qid=np.arange(len(y)) // 20),
        cubic.fit(X, y),
        train(X, y, obj=lambda f, matrix: (np.sign(f - y), np.ones(len(y)))),
    ]
    for model, name in zip(models, ["aft", "ranking", "unknown", "unknown"], strict=True):
        assert adapt(model).objective.name == name
        assert type(assert_prunes(model, X)) is type(model)
    assert adapt(train(X, y)).objective.name == "squared"


def test_several_labels_are_no_classes():
    X, y = rows("two targets")
    model = estimator("XGBClassifier").fit(X, y > 0.5)
    ensemble = adapt(model)
    assert (ensemble.objective.name, ensemble.classes, ensemble.n_outputs) == ("logistic", None, 2)
    assert assert_prunes(model, X).predict(X).shape == y.shape


def test_class_weight_survives_a_file(tmp_path):
    model, _ = fitted("XGBClassifier", "binary", scale_pos_weight=3)
    assert adapt(shared.reload(model.get_booster(), tmp_path)).class_weight.tolist() == [1, 3]


def test_an_intercept_beyond_the_range_of_base_score():
    model, X = fitted("XGBClassifier", "binary")
    ensemble = adapt(model)
    exported = ensemble.export(ensemble.weights, ensemble.offset + 20)
    assert_same(raw_score(exported, X), raw_score(model, X) + 20)


def test_a_base_margin_replaces_the_same_amount_in_the_export():
    model, X = fitted("XGBClassifier", "binary")
    margin, replaced = np.linspace(-1, 1, len(X)), adapt(model).margin_replaces
    exported, score = shared.pruned(model, X)
    native = exported.predict(X, output_margin=True, base_margin=margin)
    assert_same(native, score + margin - replaced)


def test_early_stopping_is_read_as_each_class_predicts(tmp_path):
    X, y = rows()
    model = estimator("XGBRegressor", n_estimators=50, learning_rate=0.6, early_stopping_rounds=4)
    model.fit(X[:120], y[:120], eval_set=[(X[120:], y[120:])], verbose=False)
    for form in (model, shared.reload(model, tmp_path)):
        assert len(adapt(form).trees) == model.best_iteration + 1
        assert not hasattr(assert_prunes(form, X), "best_iteration")
    assert len(adapt(model.get_booster()).trees) == model.best_iteration + 5
    assert_prunes(model.get_booster(), X)


def test_deleted_nodes_and_single_leaves_are_dropped_and_read():
    model, X = fitted("XGBRegressor", tree_method="exact", gamma=8, max_depth=5, n_estimators=12)
    saved = json.loads(model.get_booster().save_raw("json"))["learner"]["gradient_booster"]
    assert any(tree["tree_param"]["num_deleted"] != "0" for tree in saved["model"]["trees"])
    leaves = [dump.count("leaf=") for dump in model.get_booster().get_dump()]
    assert [tree.n_leaves for tree in adapt(model).trees] == leaves
    assert 1 in leaves
    assert_prunes(model, X)


def test_one_tree():
    model, X = fitted("XGBRegressor", n_estimators=1)
    assert_same(adapt(model).matrix(X)[:, 0] + adapt(model).offset, model.predict(X))


def test_containers():
    shared.assert_takes_containers("XGBRegressor")


def test_missing_values():
    model, X = fitted("XGBRegressor", "regression", "zeros", missing=0.0)
    encoded = adapt(model).encode(X)
    np.testing.assert_array_equal(np.isnan(encoded), np.isnan(X) | (X == 0))
    np.testing.assert_array_equal(adapt(model.get_booster()).encode(sparse.csr_matrix(X)), encoded)
    assert assert_prunes(model, X).missing == 0


def test_infinity_is_routed_as_in_predict():
    model, X = fitted("XGBRegressor")
    assert_prunes(model, np.where(np.abs(X) > 1, X * np.inf, X))


@stores_labels
def test_categories_are_recoded():
    X, y = rows("regression", "categories")
    X["kind"] = X["kind"].cat.rename_categories({"ä": "a"})
    X["number"] = pd.Categorical(np.where(y > 1, 10, 5))
    model = estimator("XGBRegressor", enable_categorical=True).fit(X, y)
    other = X.assign(
        kind=X["kind"].cat.reorder_categories([*"edcba"]),
        number=X["number"].cat.reorder_categories([10, 5]),
    )
    assert_same(assert_prunes(model, other).predict(other), assert_prunes(model, X).predict(X))
    with pytest.raises(ValueError, match=r"does not know: \['z'\]"):
        adapt(model).matrix(X.assign(kind=X["kind"].cat.rename_categories({"a": "z"})))
    with pytest.raises(ValueError, match="'kind' was categorical in training"):
        adapt(model).matrix(X.assign(kind=X["kind"].cat.codes))

    codes = adapt(model).encode(X)
    codes[:, 2] = np.resize([-3, -0.5, 0.5, 1, 2.5, 4, 99, np.nan], len(codes))
    assert_prunes(model, codes)


@stores_labels
def test_polars_categories():
    polars = pytest.importorskip("polars")
    X, y = rows("regression", "categories")
    X = polars.from_pandas(X).with_columns(polars.col("kind").cast(polars.Enum([*"äbcde"])))
    assert_prunes(estimator("XGBRegressor", enable_categorical=True).fit(X, y), X)


@stores_labels
def test_reordered_labels_beyond_ascii_are_right_or_refused():
    model, X = fitted("XGBRegressor", "regression", "categories")
    other = X.assign(kind=X["kind"].cat.reorder_categories([*"äedcb"]))
    try:
        H = adapt(model).matrix(other)
    except ValueError as error:  # XGBoost 3.2 garbles such labels in the model
        refusal = str(error)
    else:
        refusal = None
        np.testing.assert_array_equal(H, adapt(model).matrix(X))
    assert refusal is None or "does not know" in refusal


def test_wrong_columns_are_refused():
    model, X = fitted("XGBRegressor", "regression", "frame")
    ensemble = adapt(model)
    with pytest.raises(ValueError, match="another order"):
        ensemble.matrix(X[X.columns[::-1]])
    with pytest.raises(ValueError, match="reads 5 features"):
        ensemble.matrix(X.to_numpy()[:, :4])
    with pytest.raises(TypeError, match="'b' has the dtype"):
        ensemble.matrix(X.astype({"b": str}))
    with pytest.raises(TypeError, match="DMatrix"):
        ensemble.encode(xgboost.DMatrix(X))


@pytest.mark.filterwarnings("ignore:.*gblinear` is deprecated")
def test_refusals():
    with pytest.raises(ValueError, match=r"gblinear.*reg_alpha"):
        adapt(fitted("XGBRegressor", booster="gblinear", max_depth=None)[0])
    no_rounds = xgboost.train({}, xgboost.DMatrix(*rows()), 0)
    for model in (xgboost.XGBClassifier(), xgboost.Booster(), no_rounds):
        with pytest.raises(ValueError, match="fit"):
            adapt(model)


def test_constraints_are_read_and_kept():
    limits = {"monotone_constraints": {"b": -1}, "interaction_constraints": [["größe", "b", "c"]]}
    model, X = fitted("XGBRegressor", "regression", "frame", **limits)
    for form in (model, model.get_booster(), assert_prunes(model.get_booster(), X)):
        ensemble = adapt(pickle.loads(pickle.dumps(form)))
        assert ensemble.monotone.tolist() == [0, -1, 0, 0, 0]
        assert ensemble.interactions == [{0, 1, 2}, {3}, {4}]


def test_constraints_can_be_restated_after_loading(tmp_path):
    limits = {"monotone_constraints": (1, 0, 0, 0, 0), "interaction_constraints": "[[0, 1, 2, 3]]"}
    fitted("XGBRegressor", **limits)[0].save_model(tmp_path / "model.json")
    loaded = estimator("XGBRegressor", **limits)
    loaded.load_model(tmp_path / "model.json")
    booster = xgboost.Booster(model_file=tmp_path / "model.json")
    booster.set_param(limits)
    for ensemble in (adapt(loaded), adapt(booster)):
        assert ensemble.monotone.tolist() == [1, 0, 0, 0, 0]
        assert ensemble.interactions == [{0, 1, 2, 3}, {4}]


def test_the_export_keeps_names_attributes_and_parameters():
    X, y = rows("regression", "frame")
    X.columns = shared.ODD_NAMES
    model = estimator("XGBRegressor", base_score=0.2, subsample=0.9).fit(X, y)
    model.get_booster().set_attr(owner='"gradient_booster":{')
    exported = assert_prunes(model, X)
    assert exported.feature_names_in_.tolist() == shared.ODD_NAMES
    assert exported.get_booster().attributes() == model.get_booster().attributes()
    assert exported.get_params() == model.get_params() | {"n_estimators": 3}
    before = exported.predict(X)
    np.testing.assert_array_equal(exported.set_params(n_jobs=2).predict(X), before)
    assert model.n_jobs == 1


@pytest.mark.parametrize("name", ["XGBClassifier", "XGBRFClassifier"])
def test_contributions_leaves_and_json(name, tmp_path):
    model, X = fitted(name, "multiclass", "categories")
    exported, score = shared.pruned(model, X)
    exported.save_model(tmp_path / "model.json")
    assert_same(raw_score(exported.set_params(n_jobs=1), X), score)
    booster = xgboost.Booster(model_file=tmp_path / "model.json")
    matrix = xgboost.DMatrix(X, enable_categorical=True)
    assert_same(booster.predict(matrix, pred_contribs=True).sum(axis=-1), score)
    assert booster.predict(matrix, pred_leaf=True).shape == (len(X), 3 * exported.n_estimators)
    assert booster.predict(matrix, pred_leaf=True, strict_shape=True).shape[2] == 3


def test_training_goes_on_from_an_export():
    X, y = rows()
    exported = assert_prunes(fitted("XGBRegressor", booster="dart", rate_drop=0.5)[0], X)
    longer = estimator("XGBRegressor").fit(X, y, xgb_model=exported.get_booster())
    assert longer.score(X, y) > exported.score(X, y)


def test_importances():
    shared.assert_importances_follow_the_export("XGBRegressor")


@pytest.mark.parametrize(
    ("name", "task"),
    [
        ("XGBRegressor", "regression"),
        ("XGBClassifier", "binary"),
        ("XGBRFClassifier", "multiclass"),
    ],
)
def test_shap_and_onnx(name, task):
    model, X = fitted(name, task, "nan", base_score=0.4)  # shap misreads one for each class
    exported, score = shared.pruned(model, X)
    shared.assert_shap_adds_up(exported, X, score)
    shared.assert_converts_to_onnx(exported, X, "convert_xgboost")


def test_dask_estimators_need_no_client(tmp_path):
    pytest.importorskip("distributed")
    local, X = fitted("XGBClassifier", "binary")
    local.save_model(tmp_path / "model.json")
    model = pytest.importorskip("xgboost.dask").DaskXGBClassifier()
    model.load_model(tmp_path / "model.json")
    exported, score = shared.pruned(model, X)
    assert type(exported) is type(model)
    assert_same(raw_score(exported.get_booster(), X), score)
    copy = adapt(model).adapter.regrow(X, shared.rows_for("xgboost", "binary")[1], seed=0)
    assert type(copy) is type(local)
    assert_same(raw_score(copy.get_booster(), X), raw_score(local.get_booster(), X))
