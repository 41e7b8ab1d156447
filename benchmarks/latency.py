"""The time of a prediction on one thread, before and after pruning: native, and in ONNX."""

from timeit import repeat

import onnxmltools
import onnxruntime
import skl2onnx
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn.metrics import roc_auc_score

import cvxprune
from benchmarks.data import load, split
from benchmarks.default_call import stock
from benchmarks.pages import table

FAMILIES = ("XGBoost", "LightGBM", "RandomForest")
LEAVES, BATCH, CALLS = 500, 1000, 30


def in_onnx(family, model, X):
    """Return the function that runs a classifier in ONNX Runtime."""
    types = [("X", FloatTensorType([None, X.shape[1]]))]
    if family == "XGBoost":
        graph = onnxmltools.convert_xgboost(model, initial_types=types)
    elif family == "LightGBM":
        graph = onnxmltools.convert_lightgbm(model, initial_types=types, zipmap=False)
    else:
        graph = skl2onnx.to_onnx(model, X[:1], options={"zipmap": False})
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
    return lambda rows: session.run(["probabilities"], {"X": rows})[0]


def microseconds(call, rows):
    return f"{1e6 * min(repeat(lambda: call(rows), number=1, repeat=CALLS)):,.0f}"


def latency_table():
    train, _, (X, y) = split(*load("magic", codes=True))
    rows = [["model", "runtime", "leaves", "test AUC", "µs for one row", f"µs for {BATCH:,} rows"]]
    for family in FAMILIES:
        model = stock(family, "magic", 0).set_params(n_jobs=1).fit(*train)
        result = cvxprune.prune(model, *train, max_leaves=LEAVES)
        leaves = map("{:,.0f}".format, result.summary.loc["leaves"])
        sizes, models = " → ".join(leaves), (model, result.model)
        for runtime, calls in [
            ("native", [m.predict_proba for m in models]),
            ("ONNX Runtime", [in_onnx(family, m, X) for m in models]),
        ]:
            cells = [[f"{roc_auc_score(y, call(X)[:, 1]):.3f}" for call in calls]]
            cells += [[microseconds(call, X[:n]) for call in calls] for n in (1, BATCH)]
            rows.append([family, runtime, sizes, *map(" → ".join, cells)])
    return table(rows)
