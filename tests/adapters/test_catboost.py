"""What is particular to CatBoost, judged by CatBoost."""

import numpy as np
import pytest

from cvxprune_adapters import Objective, adapt
from tests.adapters import cases_boosters as shared
from tests.adapters.cases_boosters import assert_prunes, assert_same, estimator, fitted, raw_score

catboost = pytest.importorskip("catboost")
UNKNOWN = Objective("unknown")


def rows(*data):
    return shared.rows_for("catboost", *data)


@pytest.mark.parametrize(
    ("name", "task", "objective"),
    [
        ("MAE", "positive", Objective("absolute")),
        ("Huber:delta=0.7", "positive", Objective("huber", 0.7)),
        ("Quantile", "positive", Objective("quantile", 0.5)),
        ("Quantile:alpha=0.9", "positive", Objective("quantile", 0.9)),
        ("Poisson", "positive", Objective("poisson")),
        ("Tweedie:variance_power=1.3", "positive", Objective("tweedie", 1.3)),
        ("MultiRMSE", "two targets", Objective("squared")),
        ("RMSEWithUncertainty", "positive", UNKNOWN),
        ("MultiQuantile:alpha=0.1,0.9", "positive", Objective("quantile", (0.1, 0.9))),
        ("Cox", "positive", Objective("cox")),
        ("Logloss", "binary", Objective("logistic")),
        ("MultiClassOneVsAll", "multiclass", Objective("logistic")),
    ],
)
def test_objectives(name, task, objective, tmp_path):
    classifies = task in ("binary", "multiclass")
    kind = "CatBoostClassifier" if classifies else "CatBoostRegressor"
    model, X = fitted(kind, task, loss_function=name)
    ensemble = adapt(shared.reload(assert_prunes(model, X), tmp_path))
    assert ensemble.objective == objective
    assert np.asarray(ensemble.classes).tolist() == (
        model.classes_.tolist() if classifies else None
    )


def test_labels_that_are_no_classes():
    X, y = rows("positive")
    soft = estimator("CatBoostClassifier", loss_function="CrossEntropy").fit(X, y / (1 + y))
    cut = estimator("CatBoostClassifier", target_border=1.0).fit(X, y)
    for model, loss in [(soft, "logistic"), (cut, "unknown")]:
        assert (adapt(model).objective.name, adapt(model).classes) == (loss, None)
        assert_prunes(model, X)


class Cubic:
    def calc_ders_range(self, scores, targets, weights):
        return [((targets[n] - scores[n]) ** 3, -5.0) for n in range(len(scores))]


@pytest.mark.filterwarnings("ignore:.*(numba|optimize method)")
def test_ranking_and_custom_objectives():
    X, y = rows("positive")
    models = [
        estimator("CatBoostRanker").fit(X, y / y.max(), group_id=np.arange(len(y)) // 20),
        estimator("CatBoostRegressor", loss_function=Cubic(), eval_metric="RMSE").fit(X, y),
    ]
    for model, objective in zip(models, [Objective("ranking"), UNKNOWN], strict=True):
        exported, score = shared.pruned(model, X)
        assert (adapt(model).objective, type(exported)) == (objective, type(model))
        assert_same(exported.predict(X), score)


def test_class_weights_follow_the_classes(tmp_path):
    X, y = rows("binary")
    model = estimator("CatBoostClassifier", class_weights={"yes": 3, "no": 1}).fit(X, y)
    ensemble = adapt(shared.reload(model, tmp_path))
    assert dict(zip(ensemble.classes, ensemble.class_weight, strict=True)) == {"yes": 3, "no": 1}
    second = model.predict(X) == ensemble.classes[1]
    np.testing.assert_array_equal(raw_score(model, X) > 0, second)
    balanced = adapt(estimator("CatBoostClassifier", auto_class_weights="Balanced").fit(X, y))
    assert np.ptp(balanced.class_weight * np.unique(y, return_counts=True)[1]) < 1e-3


def test_a_declared_class_that_training_never_saw():
    X, y = rows("multiclass")
    settings = {"class_names": [7, 5, 3, -1], "class_weights": [1, 2, 3, 4]}
    model = estimator("CatBoostClassifier", **settings).fit(X, y)
    ensemble = adapt(model)
    assert (ensemble.classes.tolist(), ensemble.class_weight.tolist()) == ([7, 3, -1], [1, 3, 4])
    exported, score = shared.pruned(model, X)
    np.testing.assert_array_equal(exported.predict(X)[:, 0], ensemble.classes[score.argmax(axis=1)])


def test_monotone_constraints_count_all_columns(tmp_path):
    settings = {"monotone_constraints": {"c": -1}}
    model, X = fitted("CatBoostRegressor", "regression", "categories", **settings)
    ensemble = adapt(shared.reload(assert_prunes(model, X), tmp_path))
    (feature,) = np.flatnonzero(ensemble.monotone)
    assert ensemble.monotone[feature] == -1
    assert X.columns[ensemble.derived.reads[feature]].tolist() == ["c"]


def test_scale_is_folded_into_the_leaves():
    model, X = fitted("CatBoostRegressor")
    model.set_scale_and_bias(0.5, 3.0)
    assert (adapt(model).weights[0], adapt(model).offset) == (0.5, 3.0)
    assert assert_prunes(model, X).get_scale_and_bias() == (1.0, 3.25)


def test_a_baseline_is_added_to_the_bias():
    model, X = fitted("CatBoostRegressor", "positive")
    exported, score = shared.pruned(model, X)
    margin = np.linspace(-1, 1, len(X))
    native = exported.predict(catboost.Pool(X, baseline=margin))
    assert_same(native, score + margin - adapt(model).margin_replaces)


def test_early_stopping():
    X, y = rows()
    model = estimator("CatBoostRegressor", iterations=99, learning_rate=0.9)
    model.fit(X[:120], y[:120], eval_set=(X[120:], y[120:]), early_stopping_rounds=4)
    assert len(adapt(model).trees) == model.best_iteration_ + 1 < 99
    assert_prunes(model, X)


@pytest.mark.parametrize("nan_mode", ["Min", "Max"])
def test_symmetric_trees_are_spelt_out_as_catboost_routes(nan_mode):
    model, X = fitted("CatBoostRegressor", "regression", "nan", nan_mode=nan_mode)
    ensemble = adapt(model)
    assert not ensemble.contract.free_splits
    for feature, borders in model.get_borders().items():
        X[: len(borders), feature] = borders
        X[50 : 50 + len(borders), feature] = np.nextafter(np.array(borders), np.inf)
    encoded = ensemble.encode(X)
    walked = np.transpose([tree.apply(encoded) - tree.n_leaves + 1 for tree in ensemble.trees])
    np.testing.assert_array_equal(walked, model.calc_leaf_indexes(X))


@pytest.mark.parametrize("nan_mode", ["Min", "Max"])
def test_bins_send_rows_where_catboost_does(nan_mode):
    X, y = rows("regression", "categories")
    X["c"] = X["c"].where(y < y.mean())
    settings = {"cat_features": ["kind", "side"], "iterations": 40, "nan_mode": nan_mode}
    model = estimator("CatBoostRegressor", **settings).fit(X, y)
    X["kind"] = X["kind"].astype(str).where(X.index % 7 > 0, "unseen")
    ensemble = adapt(model)
    bins = ensemble.tested(ensemble.encode(X))
    walked = np.transpose([tree.apply(bins) - tree.n_leaves + 1 for tree in ensemble.trees])
    np.testing.assert_array_equal(walked, model.calc_leaf_indexes(X))


def test_containers():
    shared.assert_takes_containers("CatBoostRegressor", but="csr array")  # nor does CatBoost


def test_categories_in_any_container():
    model, X = fitted("CatBoostRegressor", "regression", "categories")
    expected = assert_prunes(model, X).predict(X)
    reordered = X.assign(kind=X["kind"].cat.reorder_categories(X["kind"].cat.categories[::-1]))
    polars = pytest.importorskip("polars").from_pandas(X)
    for other in (reordered, X.astype({"kind": str}), X.to_numpy(), X.to_numpy().tolist(), polars):
        assert_same(shared.pruned(model, other)[1], expected)
    assert_prunes(model, X.assign(kind="unseen"))
    with pytest.raises(ValueError, match="'kind' holds missing values"):
        adapt(model).matrix(X.assign(kind=X["kind"].where(X["b"] > 0)))


def test_statistics_of_several_features_are_kept_only_if_used(tmp_path):
    X, y = rows("regression", "categories")
    X["other"] = np.resize([*"pqrstuv"], len(X))
    y = y + 3 * (X["kind"] == "b") * (X["other"] < "s") * (X["b"] > 0)
    settings = {"iterations": 200, "depth": 4, "cat_features": ["kind", "side", "other"]}
    model = estimator("CatBoostRegressor", **settings).fit(X, y)
    ensemble = adapt(model)
    H, documents = ensemble.matrix(X), []
    for kept in (slice(None), slice(100, None, 9), slice(1)):
        weights = np.zeros(200)
        weights[kept] = 1
        exported = ensemble.export(weights)
        assert_same(shared.reload(exported, tmp_path).predict(X), ensemble.offset + H @ weights)
        exported.save_model(str(tmp_path / "model.json"), format="json")
        documents.append((tmp_path / "model.json").read_text(encoding="utf-8"))
    assert '"combination_element":"float_feature"' in documents[0]
    assert documents[0].count("hash_map") > 3 * documents[2].count("hash_map")


def test_refusals():
    model, X = fitted("CatBoostRegressor", "regression", "frame")
    with pytest.raises(ValueError, match="another order"):
        adapt(model).matrix(X[X.columns[::-1]])
    with pytest.raises(TypeError, match="Pool"):
        adapt(model).matrix(catboost.Pool(X))
    with pytest.raises(ValueError, match="not fitted"):
        adapt(catboost.CatBoostClassifier())
    X["words"] = np.where(X["b"] > 0, "good tree here", "bad tree there")
    wordy = estimator("CatBoostClassifier", text_features=["words"]).fit(X, X["b"] > 0)
    with pytest.raises(ValueError, match="text or embedding"):
        adapt(wordy)


def test_the_export_keeps_names_labels_and_parameters():
    X, y = rows("binary", "frame")
    X.columns, y = shared.ODD_NAMES, np.where(y == "yes", 'j"a\\u\n', "中")
    model = estimator("CatBoostClassifier", l2_leaf_reg=2, metadata={"owner": "{é"}).fit(X, y)
    model.set_probability_threshold(0.7)
    exported = assert_prunes(model, X)
    assert exported.feature_names_ == shared.ODD_NAMES
    assert set(exported.classes_) == set(y)
    assert exported.get_params() == model.get_params() | {"iterations": 3}
    assert exported.get_all_params()["l2_leaf_reg"] == 2
    assert exported.get_metadata()["owner"] == "{é"
    assert exported.get_probability_threshold() == 0.7


def test_importances():
    shared.assert_importances_follow_the_export("CatBoostRegressor", grow_policy="Depthwise")


@pytest.mark.parametrize("policy", ["SymmetricTree", "Depthwise"])
def test_contributions_add_up(policy):
    model, X = fitted("CatBoostClassifier", "multiclass", "categories", grow_policy=policy)
    exported, score = shared.pruned(model, X)
    pool = catboost.Pool(X, cat_features=["kind", "side"])
    assert_same(exported.get_feature_importance(pool, type="ShapValues").sum(axis=-1), score)


def test_shap_and_onnx(tmp_path):
    model, X = fitted("CatBoostRegressor")
    exported, score = shared.pruned(model, X)
    # Given background rows, shap leaves out the bias of any CatBoost model.
    shared.assert_shap_adds_up(exported, X, score, interventional=False)
    exported.save_model(str(tmp_path / "model.onnx"), format="onnx")
    assert_same(shared.onnx_outputs(str(tmp_path / "model.onnx"), X), score)
