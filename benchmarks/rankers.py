"""Rewrite the tables of docs/rankers.md. With names of data sets as arguments, only print them."""

import sys

import catboost
import lightgbm
import numpy as np
import pandas as pd
import xgboost
from scipy.stats import gmean
from sklearn.metrics import ndcg_score

import cvxprune
from benchmarks.data import NUMBERS, load
from benchmarks.pages import machine, rewrite, table

SETS = ["diamonds", "abalone", "credit_default", "bank_marketing", "electricity"]
LIBRARIES = ("XGBoost", "LightGBM", "CatBoost")
SIZE, MOST_QUERIES, TRAINED = 25, 1200, 0.7
GRADES = (0.5, 0.75, 0.9, 0.97)  # as in web search, most results are irrelevant and few are perfect


def queries(name, seed=0):
    """Return training and test queries, as X of the shape (queries, rows, columns) and relevance.

    A query holds rows that are alike in the first column, which so describes the query. A number
    is graded from 0 to 4, and of two classes the second is relevant.
    """
    X, y = load(name, seed, codes=True)
    if name in NUMBERS:
        y = np.quantile(y, GRADES).searchsorted(y)
    count = min(len(y) // SIZE, MOST_QUERIES)
    rows = np.argsort(X[: count * SIZE, 0], kind="stable").reshape(count, SIZE)
    rows = np.random.default_rng(seed).permutation(np.sort(rows))
    return [(X[part], y[part].astype(int)) for part in np.split(rows, [int(TRAINED * count)])]


def ranker(library, X, y, groups):
    """Return a ranker with its library's default objective and trees."""
    if library == "XGBoost":
        return xgboost.XGBRanker(n_estimators=100, learning_rate=0.1).fit(X, y, qid=groups)
    if library == "LightGBM":
        return lightgbm.LGBMRanker(verbose=-1).fit(X, y, group=np.bincount(groups))
    model = catboost.CatBoostRanker(100, learning_rate=0.1, verbose=0, allow_writing_files=False)
    return model.fit(X, y, group_id=groups)


def run(library, name, seed=0):
    """Return the leaves and the test NDCG@10, before and after the default call."""
    (X, y), (X_test, y_test) = queries(name, seed)
    X, y, groups = np.vstack(X), y.ravel(), np.repeat(np.arange(len(y)), SIZE)
    model = ranker(library, X, y, groups)
    result = cvxprune.prune(model, X, y, groups=groups)
    ordered = np.ptp(y_test, axis=1) > 0

    def ndcg(score):
        return ndcg_score(y_test[ordered], score.reshape(-1, SIZE)[ordered], k=10)

    before, after = (ndcg(m.predict(np.vstack(X_test))) for m in (model, result.model))
    return {
        "set": name,
        "library": library,
        "queries": groups[-1] + 1,
        "leaves": int(result.summary.before["leaves"]),
        "kept": result.n_leaves,
        "random": ndcg(np.zeros(y_test.size)),
        "ndcg": before,
        "change": after / before - 1,
    }


def report(runs):
    """Return a line for each run, and one for each library."""
    runs = runs.assign(fewer=runs.leaves / runs.kept)
    header = ["set", "queries", "library", "leaves", "kept", "times fewer"]
    lines = [[*header, "NDCG@10 by chance", "of the original", "change"]]
    for r in runs.itertuples():
        sizes = [f"{r.leaves:,}", f"{r.kept:,}", f"{r.fewer:.1f}"]
        scores = [f"{r.random:.3f}", f"{r.ndcg:.3f}", f"{r.change:+.2%}"]
        lines.append([r.set, r.queries, r.library, *sizes, *scores])
    means = [["library", "times fewer, geometric mean", "least", "mean change in NDCG@10", "worst"]]
    for library, part in runs.groupby("library", sort=False):
        sizes = [f"{gmean(part.fewer):.1f}", f"{part.fewer.min():.1f}"]
        means.append([library, *sizes, f"{part.change.mean():+.2%}", f"{part.change.min():+.2%}"])
    return f"{table(means)}\n\n{table(lines)}"


def main(names):
    text = report(pd.DataFrame(run(lib, name) for name in names or SETS for lib in LIBRARIES))
    print(text)
    if not names:
        libraries = (library.lower() for library in LIBRARIES)
        rewrite("rankers.md", "rankers", f"{text}\n\n{machine(*libraries)}")


if __name__ == "__main__":
    main(sys.argv[1:])
