"""The time of each public call, on a small and a large input."""

import subprocess
import sys
from tempfile import TemporaryDirectory

import lightgbm
import numpy as np
from sklearn import datasets

import cvxprune
from benchmarks.pages import machine, table
from benchmarks.scale.meters import timed

SIZES = (2_000, 50_000)


def call_seconds(n_rows):
    """Return the time of each call on a stock LightGBM classifier, and of its training."""
    X, y = datasets.make_friedman1(2 * n_rows, n_features=15, noise=2.0, random_state=1)
    y = (y > np.median(y)).astype(int)
    train, held = (X[:n_rows], y[:n_rows]), (X[n_rows:], y[n_rows:])
    model = lightgbm.LGBMClassifier(verbose=-1)
    small = cvxprune.prune(model.fit(*train), *train, max_leaves=20, cv=None).model
    study = {"methods": ["auto", "lasso", "reduce_error"], "max_trees": 16, "repeats": 1}
    calls = {
        "the model's own `fit`": lambda: model.fit(*train),
        "`adapt(model).matrix(X)`": lambda: cvxprune.adapt(model).matrix(train[0]),
        "`prune`": lambda: cvxprune.prune(model, *train),
        "`prune(max_leaves=200)`": lambda: cvxprune.prune(model, *train, max_leaves=200),
        "`prune(max_trees=20)`": lambda: cvxprune.prune(model, *train, max_trees=20),
        '`prune(method="lasso")`': lambda: cvxprune.prune(model, *train, method="lasso"),
        "`PrunedClassifier(cv=5).fit`": lambda: cvxprune.PrunedClassifier(model, cv=5).fit(*train),
        "`compare`": lambda: cvxprune.compare(model, small, *held),
        "`compare_methods`, three methods": lambda: cvxprune.compare_methods(
            model, *train, **study
        ),
        "`maximize_significance`": lambda: cvxprune.maximize_significance(
            model, *train, validation=held
        ),
    }
    return {name: timed(call)[1] for name, call in calls.items()}


def import_seconds(modules):
    """Return the least time of three; the first stores the bytecode, as an install would."""
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-E", f"-Xpycache_prefix={folder}", "-c", f"import {modules}"]
        return min(timed(subprocess.run, command, check=True)[1] for _ in range(3))


def call_table():
    small, large = map(call_seconds, SIZES)
    rows = [[name, f"{small[name]:.2f} s", f"{large[name]:.2f} s"] for name in small]
    own, needed = map(import_seconds, ["cvxprune", "cvxpy, numba, pandas, sklearn.ensemble"])
    text = f"`import cvxprune` takes {own:.1f} s, and the libraries under it {needed:.1f} s."
    header = ["call", *(f"{n_rows:,} rows" for n_rows in SIZES)]
    return {"calls": f"{table([header, *rows])}\n\n{text} {machine('lightgbm', 'numba')}"}
