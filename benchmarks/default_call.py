"""Rewrite docs/default-call.md and the README, or the named parts: real, synthetic, timing.

Runs are cached in benchmarks/.cache/default; delete it after a change.
"""

import sys
from functools import partial
from pathlib import Path
from time import perf_counter, process_time
from timeit import repeat

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from joblib import Memory
from scipy.stats import gmean
from sklearn import ensemble, metrics
from sklearn.model_selection import KFold

import cvxprune
from benchmarks import headline
from benchmarks.data import NUMBERS, REGRESSION, REPORT, load, split
from benchmarks.pages import each, machine, publish, table
from benchmarks.scenarios import Scenario
from benchmarks.size import retrain
from benchmarks.size.models import objective

cache = Memory(Path(__file__).parent / ".cache" / "default", verbose=0).cache
BOOSTERS = ("XGBoost", "LightGBM", "HistGradientBoosting")
FAMILIES = (*BOOSTERS, "RandomForest")
HARDER = ["magic", "phoneme", "eeg_eye_state", *REGRESSION]
SEEDS, SCENARIOS, RESAMPLES = range(3), range(200, 400), 60
QUANTILES = {"lowest": 0, "25%": 0.25, "median": 0.5, "75%": 0.75, "90%": 0.9, "highest": 1}


def stock(family, name, seed):
    kind = "Regressor" if name in NUMBERS else "Classifier"
    if family == "XGBoost":
        return getattr(xgboost, f"XGB{kind}")()
    if family == "LightGBM":
        return getattr(lightgbm, f"LGBM{kind}")(verbose=-1)
    return getattr(ensemble, family + kind)(random_state=seed)


def row_losses(family, predicted, y):
    if predicted.ndim == 1:
        return (predicted - y) ** 2
    if family == "RandomForest":
        return np.square(predicted - np.eye(predicted.shape[1])[y]).sum(axis=1)
    return -np.log(predicted[np.arange(len(y)), y].clip(1e-15))


def ranking_changes(before, after, y):
    """Return the change in AUC, and the relative one in the rarest class's average precision."""
    rarest = np.bincount(y).argmin()
    scores = [metrics.roc_auc_score, metrics.average_precision_score]
    (auc, precision), (new_auc, new_precision) = (
        [score(y == rarest, p[:, rarest]) for score in scores] for p in (before, after)
    )
    return new_auc - auc, new_precision / precision - 1


@cache
def real_run(family, name, seed, validated):
    """Return the sizes, the time, and the changes on the test rows with their standard errors."""
    train, validation, (X, y) = split(*load(name, seed, codes=True))
    model = stock(family, name, seed).fit(*train)
    start = process_time()
    result = cvxprune.prune(model, *train, validation=validation if validated else None)
    row = {"family": family, "set": name, "seed": seed, "seconds": process_time() - start}
    row |= {
        "smaller": result.summary["before"]["leaves"] / result.n_leaves,
        "leaves": result.n_leaves,
    }
    times = [
        min(repeat(partial(m.predict, X), timer=process_time, number=1, repeat=3))
        for m in (model, result.model)
    ]
    row["faster"] = times[0] / times[1]
    before, after = (
        getattr(m, "predict_proba", m.predict)(X).astype(float) for m in (model, result.model)
    )
    old, new = (row_losses(family, p, y) for p in (before, after))
    row |= {
        "rise": new.mean() / old.mean() - 1,
        "rise error": (new - old).std() / old.mean() / len(y) ** 0.5,
    }
    if name not in NUMBERS:
        draws = np.random.default_rng(0).integers(len(y), size=(RESAMPLES, len(y)))
        errors = np.std([ranking_changes(before[i], after[i], y[i]) for i in draws], axis=0)
        row |= dict(zip(["AUC", "AP"], ranking_changes(before, after, y), strict=True))
        row |= dict(zip(["AUC error", "AP error"], errors, strict=True))
    return row


@cache
def timing_run(name):
    """Return our time; that of the search in five folds at our size; and at its halves too."""
    X, y = split(*load(name, 0, codes=True))[0]
    model, task = stock("LightGBM", name, 0).fit(X, y), objective(name)
    cvxprune.prune(model, X, y, max_leaves=9, cv=None)  # the kernels are loaded at their first use
    start = perf_counter()
    leaves = cvxprune.prune(model, X, y).n_leaves
    ours, size, seconds = perf_counter() - start, max(leaves // task.get("num_class", 1), 22), []
    while size >= 22:
        start = perf_counter()
        for fit, held in KFold(5).split(X):
            parts = (X[fit], y[fit]), (X[held], y[held])
            retrain.search(*parts, task, [size], retrain.settings_for_leaves)
        seconds.append(perf_counter() - start)
        size //= 2
    return ours, seconds[0], sum(seconds)


@cache
def synthetic_run(seed):
    scenario = Scenario.draw(seed)
    return vars(scenario) | dict(zip(["smaller", "rise"], scenario.run(), strict=True))


def size_table(runs, figure="smaller"):
    cells = runs.pivot_table(figure, "set", "family", gmean, sort=False)
    cells.loc["**geometric mean**"] = cells.apply(gmean)
    return table(
        [["set", *cells], *([name, *map("{:,.1f}".format, row)] for name, row in cells.iterrows())]
    )


def loss_table(runs):
    rows = [["model", "runs", *QUANTILES, "over 1%", "over 1% beyond noise"]]
    for family, part in [*runs.groupby("family", sort=False), ("**all**", runs)]:
        rise = part["rise"]
        counts = [(rise > 0.01 + errors * part["rise error"]).sum() for errors in (0, 2)]
        spread = map("{:+.1%}".format, rise.quantile(list(QUANTILES.values())))
        rows.append([family, len(part), *spread, *counts])
    return table(rows)


def ranking_table(runs):
    rows = [["model", "worst AUC", "beyond noise", "worst average precision", "beyond noise"]]
    for family, part in runs.groupby("family", sort=False):
        row = [family, f"{part['AUC'].min():+.4f}"]
        row += [(part["AUC"] < -0.005 - 2 * part["AUC error"]).sum(), f"{part['AP'].min():+.1%}"]
        rows.append([*row, (part["AP"] < -0.05 - 2 * part["AP error"]).sum()])
    return table(rows)


def validation_table(plain, validated):
    both = validated.merge(plain, on=["family", "set", "seed"], suffixes=("", " without"))
    both["ratio"] = both["leaves"] / both["leaves without"]
    rows = [
        ["model", "leaves with validation rows / without, median", "smaller", "equal", "larger"]
    ]
    for family, part in [*both.groupby("family", sort=False), ("**all**", both)]:
        ratio = part["ratio"]
        rows.append(
            [
                family,
                f"{ratio.median():.2f}",
                *((np.sign(ratio - 1) == s).sum() for s in (-1, 0, 1)),
            ]
        )
    return table(rows)


def timing_table(times):
    rows = [["set", "default call", "search at one size", "ratio", "search over sizes", "ratio"]]
    for name, (ours, one, all_sizes) in zip(REPORT, times, strict=True):
        rows.append(
            [
                name,
                f"{ours:.1f} s",
                f"{one:.1f} s",
                f"{ours / one:.2f}",
                f"{all_sizes:.1f} s",
                f"{ours / all_sizes:.2f}",
            ]
        )
    one, all_sizes = np.median([[ours / one, ours / more] for ours, one, more in times], axis=0)
    return table([*rows, ["**median**", "", "", f"{one:.2f}", "", f"{all_sizes:.2f}"]])


def synthetic_table(runs):
    rows = [
        [
            "evidence",
            "runs",
            "made smaller",
            "times smaller, if so",
            "over 1%",
            "over 3%",
            "highest rise",
        ]
    ]
    for evidence, part in [*runs.groupby("evidence", sort=False), ("**all**", runs)]:
        smaller, rise = part["smaller"][part["smaller"] > 1.001], part["rise"]
        gain = f"{gmean(smaller):.1f}" if len(smaller) else ""
        rows.append(
            [
                evidence,
                len(part),
                len(smaller),
                gain,
                (rise > 0.01).sum(),
                (rise > 0.03).sum(),
                f"{rise.max():+.1%}",
            ]
        )
    return table(rows)


def real(families, names, seeds, validated=False):
    runs = [(f, name, seed, validated) for seed in seeds for name in names for f in families]
    return pd.DataFrame(each(real_run, runs))


def real_tables():
    report, harder = real(FAMILIES, REPORT, SEEDS), real(BOOSTERS, HARDER, SEEDS)
    headline.write_real(report, harder)
    return {
        "machine": machine("sklearn", "xgboost", "lightgbm", "numba"),
        "report": size_table(report),
        "faster": size_table(report, "faster"),
        "harder": size_table(harder),
        "losses": loss_table(pd.concat([report, harder])),
        "ranking": ranking_table(pd.concat([report, harder])),
        "validation": validation_table(report, real(BOOSTERS, REPORT, SEEDS[:1], True)),
    }


def synthetic_tables():
    runs = pd.DataFrame(each(synthetic_run, zip(SCENARIOS)))
    headline.write_synthetic(runs)
    return {"synthetic": synthetic_table(runs)}


def timing_tables():
    return {"timing": timing_table(list(map(timing_run, REPORT)))}


if __name__ == "__main__":
    parts = {"real": real_tables, "synthetic": synthetic_tables, "timing": timing_tables}
    publish("default-call.md", parts, sys.argv[1:])
