"""Each converter as a function of a model and rows, giving the converted model's outputs.

Outputs are predictions or probabilities. Imports are late, as the tools have their own extra.
"""

from pathlib import Path

import numpy as np
from scipy.special import expit, softmax

from tests.adapters.cases_boosters import onnx_outputs


def library(model):
    return type(model).__module__.partition(".")[0]


def native(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def onnx(model, X):
    import onnxmltools
    import skl2onnx

    if library(model) == "catboost":
        model.save_model("model.onnx", format="onnx")
        return onnx_outputs(Path("model.onnx").read_bytes(), X)
    if library(model) == "sklearn":
        return onnx_outputs(skl2onnx.to_onnx(model, X[:1]).SerializeToString(), X)
    shape = onnxmltools.convert.common.data_types.FloatTensorType([None, X.shape[1]])
    graph = getattr(onnxmltools, f"convert_{library(model)}")(model, initial_types=[("X", shape)])
    return onnx_outputs(graph.SerializeToString(), X)


def treelite(model, X):
    import treelite

    if library(model) == "xgboost":
        converted = treelite.frontend.from_xgboost(model.get_booster())
    elif library(model) == "lightgbm":
        converted = treelite.frontend.from_lightgbm(model.booster_)
    else:
        converted = treelite.sklearn.import_model(model)
    return _both_classes(model, treelite.gtil.predict(converted, X, nthread=1).reshape(len(X), -1))


def m2cgen(model, X):
    import m2cgen

    code = {}
    exec(m2cgen.export_to_python(model), code)
    return np.array([code["score"](row) for row in X.tolist()])


def emlearn(model, X):
    with np.errstate():  # importing it sets NumPy to raise
        import emlearn

    bits = 8 if hasattr(model, "classes_") else 32
    converted = emlearn.convert(model, method="inline", dtype="float", leaf_bits=bits)
    return converted.predict_proba(X) if hasattr(model, "classes_") else converted.predict(X)


def conifer(model, X):
    """Walk the trees as conifer holds them once it has padded each to the stated depth."""
    import conifer

    converted = getattr(conifer.converters, f"convert_from_{library(model)}")(model)
    score = np.tile(np.array(converted.init_predict, dtype=float), (len(X), 1))
    goes_left = np.less if converted.splitting_convention == "<" else np.less_equal
    for trees in converted.trees:
        for output, tree in enumerate(trees):
            feature, threshold = np.array(tree.feature), np.array(tree.threshold)
            left, right = np.array(tree.children_left), np.array(tree.children_right)
            at = np.zeros(len(X), dtype=int)
            for _ in range(converted.max_depth):
                passes = goes_left(X[np.arange(len(X)), feature[at]], threshold[at])
                at = np.where(left[at] < 0, at, np.where(passes, left[at], right[at]))
            score[:, output] += np.array(tree.value)[at]
    if "Forest" in type(model).__name__:  # the first class's probability
        return _both_classes(model, 1 - score[:, :1])
    if not hasattr(model, "classes_"):
        return score
    return softmax(score, axis=1) if score.shape[1] > 1 else _both_classes(model, expit(score))


def _both_classes(model, outputs):
    binary = hasattr(model, "classes_") and outputs.shape[1] == 1
    return np.hstack([1 - outputs, outputs]) if binary else outputs
