"""Wherever a converter gets the original right, it gets the pruned model right as well."""

import numpy as np
import pytest
from sklearn import ensemble as sk

import cvxprune
from tests.adapters.cases_boosters import FOREST, estimator
from tests.adapters.cases_sklearn import data, small
from tests.converters.tools import conifer, emlearn, m2cgen, native, onnx, treelite

pytestmark = pytest.mark.converters

X, SIGNAL = data(n=700)
X = X.astype(np.float32)
# Some converters round thresholds that are training values, so they are judged on other rows.
TRAIN, FRESH = slice(500), slice(500, None)
TARGETS = {
    "regression": SIGNAL + 3,
    "binary": np.digitize(SIGNAL, [0.6]),
    "multiclass": np.digitize(SIGNAL, [-0.5, 0.9]),
}
HALF = {"base_score": 0.5}  # m2cgen reads no other
PARALLEL = HALF | {"num_parallel_tree": 3, "subsample": 0.7}

# A family, its task and settings, and the converters that get the original right.
MODELS = [
    ("RandomForest", "regression", {"max_depth": 4}, [onnx, treelite, m2cgen, emlearn]),
    ("RandomForest", "binary", {"max_depth": 4}, [onnx, treelite, m2cgen, emlearn, conifer]),
    ("ExtraTrees", "multiclass", {"max_depth": 4}, [onnx, treelite, m2cgen, emlearn]),
    ("Bagging", "regression", {}, [onnx]),
    ("Bagging", "binary", {}, [onnx]),
    ("AdaBoost", "binary", {"n_estimators": 30}, [onnx]),
    ("GradientBoosting", "regression", {}, [onnx, treelite]),
    ("GradientBoosting", "binary", {}, [onnx, treelite, conifer]),
    ("GradientBoosting", "multiclass", {}, [onnx, treelite, conifer]),
    ("HistGradientBoosting", "binary", {}, [onnx, treelite]),
    ("HistGradientBoosting", "multiclass", {}, [onnx, treelite]),
    ("XGB", "regression", HALF, [onnx, treelite, m2cgen, conifer]),
    ("XGB", "binary", {}, [onnx, treelite, conifer]),
    ("XGB", "multiclass", HALF, [onnx, treelite, conifer]),
    ("XGB", "multiclass", PARALLEL, [treelite, m2cgen]),
    ("XGBRF", "binary", HALF, [onnx, treelite, m2cgen, conifer]),
    ("LGBM", "regression", {}, [onnx, treelite, m2cgen]),
    ("LGBM", "binary", FOREST, [treelite, m2cgen]),
    ("LGBM", "multiclass", {}, [onnx, treelite, m2cgen]),
    *(("CatBoost", task, {}, [onnx]) for task in TARGETS),
]


@pytest.mark.parametrize("limit", [{"max_leaves": 24}, {"max_trees": 3}], ids=str)
@pytest.mark.parametrize(
    ("family", "task", "settings", "tools"), MODELS, ids=[f"{m[0]} {m[1]}" for m in MODELS]
)
def test_the_result_converts_as_well_as_the_original(
    family, task, settings, tools, limit, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)  # some converters build in the working directory
    name, y = family + ("Regressor" if task == "regression" else "Classifier"), TARGETS[task]
    model = (
        small(getattr(sk, name), **settings) if hasattr(sk, name) else estimator(name, **settings)
    )
    model.fit(X[TRAIN], y[TRAIN])
    pruned = cvxprune.prune(model, X[TRAIN], y[TRAIN], **limit).model
    for tool in tools:
        precision = 2 / 255 if tool is emlearn and task != "regression" else 1e-5  # 8-bit leaves
        for role, judged in [("original", model), ("result", pruned)]:
            expected = native(judged, X[FRESH])
            found = np.reshape(tool(judged, X[FRESH]), expected.shape)
            message = f"{tool.__name__}, on the {role}"
            np.testing.assert_allclose(found, expected, rtol=0, atol=precision, err_msg=message)
