"""Every whole-tree method at equal size on the real data. Rewrites docs/method-study.md."""

import argparse
import time

import pandas as pd
from lightgbm import LGBMClassifier
from matplotlib import pyplot
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier, RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from benchmarks import pages
from benchmarks.data import BINARY, REGRESSION, load
from cvxprune import compare_methods
from cvxprune.methods import METHODS
from cvxprune.plots.methods import plot_methods

PAGE = "method-study.md"
SIZES = [4, 8, 16]
FOREST = {"n_estimators": 100, "max_leaf_nodes": 32, "max_features": "sqrt"}
BOOSTER = {"n_estimators": 100, "num_leaves": 8, "n_jobs": 1, "verbose": -1}
TREE = DecisionTreeClassifier(max_depth=3, max_features="sqrt")
FAMILIES = {  # a classifier and a regressor
    "forest": (RandomForestClassifier(**FOREST), RandomForestRegressor(**FOREST)),
    "AdaBoost": (AdaBoostClassifier(TREE, n_estimators=100, learning_rate=0.5), None),
    "LightGBM": (LGBMClassifier(**BOOSTER), None),
}
WHOLE_TREES = [name for name in METHODS if name != "splits"]


def measure(family, name, options):
    """Return the models picked at each size, and the hull's, beside auto's at the hull's size."""
    model = FAMILIES[family][name in REGRESSION]
    X, y = (array[:15_000] for array in load(name, codes=True))
    splits = {"repeats": options.repeats, "test_size": len(y) - options.rows}
    study = compare_methods(model, X, y, methods=WHOLE_TREES, max_trees=max(SIZES), **splits)
    picks = [study.at(SIZES).query("method != 'kappa_error_hull'")]
    for hull in study.table.query("method == 'kappa_error_hull'").itertuples():
        picks.append(study.table.loc[[hull.Index]].assign(limit="hull"))
        rivals = study.at([hull.n_trees]).query(f"method == 'auto' and repeat == {hull.repeat}")
        picks.append(rivals.assign(limit="hull"))
    print(f"{family}, {name}: {time.process_time():.0f} s", flush=True)
    return pd.concat(picks).assign(family=family, data=name)


def table(runs):
    """Return a family's table: medians over the sets of the means over the repeats."""
    rises = runs.pivot_table("rise", ["method", "data"], "limit", sort=False)
    gaps = rises.sub(rises.loc["auto"], level="data")
    seconds = runs.groupby("method")["cpu_time"].median()
    yield ["method", *(f"{n} trees" for n in SIZES), "behind auto", "auto wins or ties", "seconds"]
    for method in sorted(set(runs["method"]), key=lambda m: (m != "auto", m)):
        own = ["hull"] if method == "kappa_error_hull" else SIZES
        gap = gaps.loc[method, own]
        cells = [f"{rises.loc[method, n].median():+.1%}" if n in own else "" for n in SIZES]
        behind = " / ".join(f"{100 * value:+.1f}" for value in gap.median())
        wins = f"{(gap >= 0).sum().sum()} of {gap.count().sum()}"
        versus = ["", ""] if method == "auto" else [behind, wins]
        yield [f"`{method}`", *cells, *versus, f"{seconds[method]:.2f}"]


def verdict(runs):
    """Return the cases in which a heuristic is ahead of auto at the median over the sets."""
    rises = runs.pivot_table("rise", ["family", "data", "limit"], "method", sort=False)
    gaps = rises.drop(columns=["auto", "forward", "lasso"]).sub(rises["auto"], axis=0)
    medians = gaps.groupby(["family", "limit"], sort=False).median().stack().dropna()
    # On AdaBoost, auto holds the candidates of reduce_error, so it cannot lose to them.
    medians = medians.drop([("AdaBoost", size, "reduce_error") for size in SIZES])
    lost = [
        f"`{method}` on {family} at {limit} trees, by {-100 * gap:.1f} points"
        for (family, limit, method), gap in medians[medians < 0].items()
    ]
    text = (
        f"At the median over the sets, `auto` is at least as good in {(medians >= 0).sum()} of the "
        f"{len(medians)} comparisons with `truncate`, or a heuristic that it does not contain, on "
        "one family at one size."
    )
    return text + (f" It is behind {'; '.join(lost)}." if lost else "")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.methods", description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=BINARY + REGRESSION, help="only print these")
    parser.add_argument("--rows", type=int, default=3200, help="for training and validation")
    parser.add_argument("--repeats", type=int, default=1)
    options = parser.parse_args()
    threadpool_limits(1)
    runs = pd.concat(
        measure(family, name, options)
        for family, models in FAMILIES.items()
        for name in options.sets or BINARY + REGRESSION
        if models[name in REGRESSION] is not None
    )
    texts = {family: pages.table(table(part)) for family, part in runs.groupby("family")}
    texts["verdict"] = verdict(runs)
    texts["machine"] = (
        f"Splits of each set: {options.repeats}, with "
        f"{options.rows:,} rows for training and validation and the rest of its first 15,000 for "
        f"the test. {pages.machine('sklearn', 'lightgbm', 'pymoo')}"
    )
    print(*texts.values(), sep="\n\n")
    if options.sets:
        return
    for marker, text in texts.items():
        pages.rewrite(PAGE, marker, text)
    figure, panels = pyplot.subplots(1, 3, figsize=(13, 4.2), layout="constrained")
    for ax, (family, part) in zip(panels, runs.groupby("family", sort=False), strict=True):
        points = part.query("limit != 'hull'")
        plot_methods(
            points.assign(n_trees=points["limit"].astype(int)), "n_trees", "loss", ax, known=METHODS
        )
        ax.set_title(family)
        if ax is not panels[1]:  # AdaBoost's legend has every method
            ax.get_legend().remove()
    figure.legend(*panels[1].get_legend_handles_labels(), loc="outside right upper", frameon=False)
    panels[1].get_legend().remove()
    pages.save(figure, "method-study")


if __name__ == "__main__":
    main()
