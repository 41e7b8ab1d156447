"""Tables and plots of size at equal test loss."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from benchmarks.data import REPORT
from benchmarks.pages import save, table
from benchmarks.size import curves

SEEDS = range(2)
CONTESTS = {  # the original, what is counted, and the seeds
    "xgboost-leaves": ("XGBoost", curves.by_leaves, SEEDS),
    "lightgbm-leaves": ("LightGBM", curves.by_leaves, SEEDS[:1]),
    "lightgbm-trees": ("LightGBM", curves.by_trees, SEEDS[:1]),
}
RANGES = {"45 to 360": (45, 360), "720 and 1,440": (720, 1440), "2,880 and more": (2880, np.inf)}
# Leaves and test AUC of LOP (Devos et al., ICML 2025) with its authors' code, on the first seed.
LOP = {
    "magic": (1423, 0.9196),
    "phoneme": (306, 0.9145),
    "spambase": (272, 0.9897),
    "adult": (186, 0.9216),
    "eeg_eye_state": (809, 0.9512),
}


def savings(contest, name, seed):
    """Return the rival's size over ours at equal loss; a bound, if its curve ends before that."""
    family, both, _ = CONTESTS[contest]
    own, rival, sizes = both(family, name, seed)
    needed = [rival.size_for(own.at(size)) for size in sizes]
    return [
        {"contest": contest, "set": name, "size": size, "ratio": min(n, rival.sizes[-1]) / size}
        | {"censored": n == np.inf}
        for size, n in zip(sizes, needed, strict=True)
    ]


def median(part):
    """Return the median ratio, marked if censored ratios could raise it."""
    if not len(part):
        return ""
    middle = part["ratio"].median()
    return (
        ">" * int(part["ratio"].mask(part["censored"], np.inf).median() > middle) + f"{middle:.1f}"
    )


def saving_table(runs, ranges):
    rows = [["set", *ranges, "all", "comparisons"]]
    for name, part in [*runs.groupby("set", sort=False), ("**all**", runs)]:
        cells = [median(part[part["size"].between(*span)]) for span in ranges.values()]
        rows.append([name, *cells, median(part), len(part)])
    return table(rows)


def tables(runs):
    runs = pd.DataFrame(runs)
    trees = runs["contest"] == "lightgbm-trees"
    return {
        "leaves": saving_table(runs[~trees], RANGES),
        "trees": saving_table(runs[trees], {f"{n} trees": (n, n) for n in (10, 20, 50)}),
    }


def lop_leaves(name):
    leaves, auc = LOP[name]
    return curves.pruned("XGBoost", name, 0, "leaves", leaves, "1 - AUC")[0].size_for(1 - auc)


def lop_table(found):
    rows = [["set", "test AUC", "LOP's leaves", "our leaves", "ratio"]]
    ratios = [leaves / own for (leaves, _), own in zip(LOP.values(), found, strict=True)]
    for (name, (leaves, auc)), own, ratio in zip(LOP.items(), found, ratios, strict=True):
        rows.append([name, auc, f"{leaves:,}", f"{own:.0f}", f"{ratio:.1f}"])
    return table([*rows, ["**median**", "", "", "", f"{np.median(ratios):.1f}"]])


def plot():
    """Draw every set's curves by leaves, for the XGBoost on the first seed."""
    figure, axes = plt.subplots(2, 4, figsize=(13, 6), layout="constrained")
    for name, ax in zip(REPORT, axes.flat, strict=True):
        own, rival, _ = curves.by_leaves("XGBoost", name, 0)
        level = curves.original_loss("XGBoost", name, 0)
        for curve, label in [(own, "cvxprune"), (rival, "tuned retraining")]:
            shown = curve.sizes >= 11
            ax.plot(curve.sizes[shown], curve.losses[shown] / level, "o-", ms=3, label=label)
        ax.axhline(1, color="grey", ls=":", label="original")
        ax.set(xscale="log", title=name, xlabel="leaves", ylabel="test loss / original's")
        ax.set_ylim(top=min(ax.get_ylim()[1], 2), bottom=max(ax.get_ylim()[0], 0))
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    save(figure, "size-leaves")
