"""Time and memory of `prune` as the rows grow."""

import lightgbm
import numpy as np
from sklearn.datasets import make_friedman1

import cvxprune
from benchmarks.pages import machine, table
from benchmarks.scale.meters import apart, peak_gib, timed

RUNS = [("auto", 20_000), ("auto", 200_000), ("auto", 1_000_000), ("auto", 2_000_000)]
RUNS += [("lasso", 100_000), ("lasso", 1_000_000)]
PREDICTED_ROWS = 200_000  # the native call is timed on these, and scaled to other sizes


def friedman(n_rows, seed):
    X, y = make_friedman1(n_rows, n_features=20, noise=1.0, random_state=seed)
    return X.astype(np.float32), y


def measure(model, method, n_rows):
    X, y = friedman(n_rows, seed=1)
    result, seconds = timed(cvxprune.prune, model, X, y, max_trees=50, method=method)
    return seconds, peak_gib(), result.model


def row_table():
    settings = {"learning_rate": 0.05, "verbose": -1, "seed": 0}
    model = lightgbm.train(settings, lightgbm.Dataset(*friedman(100_000, seed=0)), 1000)
    X_test, y_test = friedman(20_000, seed=2)
    original = np.mean((model.predict(X_test) - y_test) ** 2)
    per_row = timed(model.predict, friedman(PREDICTED_ROWS, seed=1)[0])[1] / PREDICTED_ROWS
    rows = [["method", "rows", "seconds", "native predicts", "peak GiB", "test MSE / original's"]]
    for method, n_rows in RUNS:
        seconds, peak, small = apart(measure, model, method, n_rows)
        loss = np.mean((small.predict(X_test) - y_test) ** 2) / original
        cells = f"{seconds:.1f}", f"{seconds / (per_row * n_rows):.2f}", f"{peak:.2f}"
        rows.append([method, f"{n_rows:,}", *cells, f"{loss:.3f}"])
    return {"scale": f"{table(rows)}\n\n{machine('lightgbm', 'numpy')}"}
