"""Time and memory of each public call, and of unusual models. Rewrites those of docs/scale.md."""

import resource
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from time import perf_counter

import lightgbm
import numpy as np
import xgboost
from scipy import sparse
from sklearn import datasets, ensemble

import cvxprune
from benchmarks.pages import machine, publish, table

SIZES = (2_000, 50_000)


def timed(function, *arguments, **options):
    start = perf_counter()
    return function(*arguments, **options), perf_counter() - start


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
    command = [sys.executable, "-c", f"import {modules}"]
    return min(timed(subprocess.run, command, check=True)[1] for _ in range(3))


def call_table():
    small, large = map(call_seconds, SIZES)
    rows = [[name, f"{small[name]:.2f} s", f"{large[name]:.2f} s"] for name in small]
    own, needed = map(import_seconds, ["cvxprune", "cvxpy, numba, pandas, sklearn.ensemble"])
    text = f"`import cvxprune` takes {own:.1f} s, and the libraries under it {needed:.1f} s."
    header = ["call", *(f"{n_rows:,} rows" for n_rows in SIZES)]
    return {"calls": f"{table([header, *rows])}\n\n{text} {machine('lightgbm', 'numba')}"}


def many_classes():
    shape = {"n_informative": 15, "n_classes": 100, "n_clusters_per_class": 1, "class_sep": 2}
    rows = datasets.make_classification(5000, 20, random_state=0, **shape)
    return ensemble.RandomForestClassifier(30, random_state=0), *rows


def wide_rows(model):
    """Fifty common columns carry most of the signal; a row has 25 of the rare ones."""
    rng = np.random.default_rng(0)
    parts = [(50, 0.2), (19_950, 0.00125)]
    X = sparse.hstack([sparse.random(10_000, n, share, rng=rng) for n, share in parts], "csr", "f4")
    signal = X @ (rng.normal(size=20_000) * np.repeat([3, 0.3], [50, 19_950]))
    return model, X, (signal > np.median(signal)).astype(int)


def many_trees(count):
    model = lightgbm.LGBMRegressor(
        n_estimators=count, learning_rate=0.005, num_leaves=8, verbose=-1
    )
    return model, *datasets.make_friedman1(5000, noise=1.0, random_state=0)


UNUSUAL = {
    "a forest of 30 trees, 100 classes, 5,000 rows": many_classes,
    "XGBoost, 20,000 sparse columns, 10,000 rows": lambda: wide_rows(xgboost.XGBClassifier()),
    "LightGBM, the same": lambda: wide_rows(lightgbm.LGBMClassifier(verbose=-1)),
    "LightGBM of 10,000 trees, 5,000 rows": lambda: many_trees(10_000),
}


def unusual_row(name):
    """Prune in a fresh process, whose peak memory includes Python, the libraries and the model."""
    model, X, y = UNUSUAL[name]()
    training = timed(model.fit, X, y)[1]
    result, seconds = timed(cvxprune.prune, model, X, y)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    smaller = result.summary["before"]["leaves"] / result.n_leaves
    return [name, f"{seconds:.0f} s", f"{seconds / training:.0f}", f"{peak:.2f}", f"{smaller:.1f}"]


def unusual_table():
    rows = [["model", "time", "times its own training", "peak GiB", "times fewer leaves"]]
    # A spawned process would inherit this one's peak.
    with ProcessPoolExecutor(1, get_context("forkserver"), max_tasks_per_child=1) as pool:
        return {"unusual": table([*rows, *pool.map(unusual_row, UNUSUAL)])}


if __name__ == "__main__":
    publish("scale.md", {"calls": call_table, "unusual": unusual_table}, sys.argv[1:])
