"""Rewrite docs/budgets.md, and the latencies of docs/deployment.md.

Runs are cached in benchmarks/.cache/budgets. After a change to cvxprune, delete `ours` there; the
rival's runs stay valid. With names of sets as arguments, the tables are printed instead.
"""

import sys
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
from joblib import Memory, Parallel, delayed, parallel_config

import cvxprune
from benchmarks.data import REPORT, load, split
from benchmarks.default_call import row_losses, stock
from benchmarks.latency import latency_table
from benchmarks.pages import machine, rewrite, table
from benchmarks.rival import Rival

FOLDER = Path(__file__).parent / ".cache" / "budgets"
ours, theirs = (Memory(FOLDER / side, verbose=0).cache for side in ("ours", "rival"))
# The first limit of each is the size that retraining is given more of.
BUDGETS = {
    "32 trees of depth 2": {"max_trees": 32, "max_depth": 2},
    "100 trees of depth 3": {"max_trees": 100, "max_depth": 3},
    "32 kB": {"max_bytes": 32_000},
    "4 features": {"max_features": 4},
    "8 features": {"max_features": 8},
}
FACTORS = (1.5, 2, 4)
TRIALS, FURTHER_TRIALS = 25, 12  # at the limit; at each larger size, from the last one's best


def task(name):
    train, validation, test = split(*load(name, codes=True))
    return stock("XGBoost", name, 0).set_params(n_jobs=1).fit(*train), train, validation, test


@ours
def our_run(name, limits):
    """Return the test loss of each row, the original's mean, the bytes and the CPU seconds."""
    model, train, _, (X, y) = task(name)
    start = process_time()
    result = cvxprune.prune(model, *train, n_jobs=1, **limits)
    seconds = process_time() - start
    before, after = (
        row_losses("XGBoost", getattr(m, "predict_proba", m.predict)(X).astype(float), y)
        for m in (model, result.model)
    )
    return after, before.mean(), result.n_bytes, seconds


@theirs
def rival_run(name, limits, trials, seconds, start=None):
    """Return the test loss of each row, and the best settings."""
    model, train, validation, (X, y) = task(name)
    rival = Rival(model, train, validation, limits)
    best = rival.search(trials, seconds, start)
    return row_losses("XGBoost", rival.predict(X), y), best


def size_needed(name, limits, our_loss, loss, best, n_features):
    """Return the multiple of the limit at which retraining has our loss, and "<" or ">" or ""."""
    if loss <= our_loss:
        return 1.0, "<"
    (key, size), reached = next(iter(limits.items())), 1.0
    most = n_features if key == "max_features" else np.inf
    for larger in sorted({min(int(factor * size), most) for factor in FACTORS}):
        losses, best = rival_run(name, limits | {key: larger}, FURTHER_TRIALS, 0, best)
        if losses.mean() <= our_loss:
            between = np.interp(our_loss, [losses.mean(), loss], np.log([larger / size, reached]))
            return float(np.exp(between)), ""
        loss, reached = losses.mean(), larger / size
    return reached, ">"


def contest(name, budget):
    limits, n_features = BUDGETS[budget], load(name)[0].shape[1]
    if limits.get("max_features", 0) >= n_features:
        return None
    own, original, n_bytes, seconds = our_run(name, limits)
    # Rounded up, so that the rival's cached run outlives a small change in our time.
    other, best = rival_run(name, limits, TRIALS, 2 ** (np.ceil(2 * np.log2(seconds)) / 2))
    ratio, censored = size_needed(name, limits, own.mean(), other.mean(), best, n_features)
    return {
        "set": name,
        "budget": budget,
        "change": own.mean() / other.mean() - 1,
        "original": original / other.mean() - 1,
        "error": (own - other).std() / other.mean() / len(own) ** 0.5,
        "ratio": ratio,
        "censored": censored,
        "filled": n_bytes / limits.get("max_bytes", np.nan),
        "seconds": seconds,
    }


def by_set(runs, cell):
    cells = runs.assign(cell=runs.apply(cell, axis=1)).pivot(index="set", columns="budget")["cell"]
    cells = cells.reindex(runs["set"].unique(), columns=runs["budget"].unique()).fillna("")
    return table([["set", *cells], *([name, *row] for name, row in cells.iterrows())])


def median_ratio(part):
    """Return the median, marked where censored ratios make it a bound."""
    low, high = (
        part["ratio"].mask(part["censored"] == mark, extreme).median()
        for mark, extreme in [("<", 0), (">", np.inf)]
    )
    middle = part["ratio"].median()
    return f"{'<' * int(low < middle)}{'>' * int(high > middle)}{middle:.1f}".replace(
        "<>", "about "
    )


def summary_table(runs):
    rows = [["limit", "sets won", "beyond noise: won, lost", "median change in loss"]]
    rows[0] += ["median size that retraining needs", "median CPU time"]
    for budget, part in runs.groupby("budget", sort=False):
        change, noise = part["change"], 2 * part["error"]
        row = [budget, f"{(change < 0).sum()} of {len(part)}"]
        row += [f"{(change < -noise).sum()}, {(change > noise).sum()}", f"{change.median():+.1%}"]
        rows.append([*row, median_ratio(part), f"{part['seconds'].median():.1f} s"])
    return table(rows)


def main(names):
    with parallel_config("loky", inner_max_num_threads=1):
        jobs = (delayed(contest)(name, budget) for budget in BUDGETS for name in names or REPORT)
        runs = pd.DataFrame(filter(None, Parallel(n_jobs=1 if names else -1, verbose=5)(jobs)))
    sections = {
        "machine": machine("xgboost", "optuna"),
        "summary": summary_table(runs),
        "losses": by_set(runs, lambda run: f"{run['change']:+.1%} ± {run['error']:.1%}"),
        "originals": by_set(runs, lambda run: f"{run['original']:+.1%}"),
        "sizes": by_set(runs, lambda run: f"{run['censored']}{run['ratio']:.1f}"),
        "bytes": by_set(runs.dropna(), lambda run: f"{run['filled']:.0%}"),
    }
    if names:
        return print(*sections.values(), sep="\n\n")
    for marker, text in sections.items():
        rewrite("budgets.md", marker, text)
    write_latency()


def write_latency():
    versions = machine("sklearn", "xgboost", "lightgbm", "onnxruntime")
    rewrite("deployment.md", "latency", f"{latency_table()}\n\n{versions}")


if __name__ == "__main__":
    main(sys.argv[1:])
