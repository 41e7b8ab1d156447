"""Time and memory of the default call on many classes, columns or trees."""

import lightgbm
import numpy as np
import xgboost
from scipy import sparse
from sklearn import datasets, ensemble

import cvxprune
from benchmarks.pages import table
from benchmarks.scale.meters import apart, peak_gib, timed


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
    model, X, y = UNUSUAL[name]()
    training = timed(model.fit, X, y)[1]
    result, seconds = timed(cvxprune.prune, model, X, y)
    peak = peak_gib()
    smaller = result.summary["before"]["leaves"] / result.n_leaves
    return [name, f"{seconds:.0f} s", f"{seconds / training:.0f}", f"{peak:.2f}", f"{smaller:.1f}"]


def unusual_table():
    header = ["model", "time", "times its own training", "peak GiB", "times fewer leaves"]
    return {"unusual": table([header, *(apart(unusual_row, name) for name in UNUSUAL)])}
