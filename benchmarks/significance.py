"""The joint fit beside its rivals, on test events. Rewrites the tables in the docs."""

import time
from itertools import product

import lightgbm
import numpy as np
import pandas as pd
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier

from benchmarks import pages
from benchmarks.data import FOLDER, load, split
from cvxprune import maximize_significance, prune
from cvxprune.significance import ams, s_over_root_total
from cvxprune.significance.events import Events
from cvxprune.significance.scan import Scan

SPLITS = {"magic": 50, "atlas_higgs_10k": 8, "htru2": 8}
UNLIMITED_SPLITS = 6
BACKGROUND_WEIGHT = 20.0  # where a set has no weights of its own
BUDGETS = {
    "32 trees of depth 2": {"max_trees": 32, "max_depth": 2},
    "200 leaves": {"max_leaves": 200},
}
MODELS = {
    "LightGBM": lightgbm.LGBMClassifier(n_estimators=100, n_jobs=1, verbose=-1),
    "AdaBoost": AdaBoostClassifier(
        DecisionTreeClassifier(max_depth=3, max_features="sqrt"),
        n_estimators=100,
        learning_rate=0.5,
        random_state=0,
    ),
}
# The retrained rival's grid. It trains under these powers of the event weights.
POWERS, RATES, TREE_LEAVES = (0, 0.5, 1), (0.2, 0.45, 0.7, 1.0), (5, 10, 20)
LIGHT = {"objective": "binary", "num_threads": 1, "verbose": -1, "feature_pre_filter": False}


class Split:
    """One shuffle of a set into training, validation and test events."""

    def __init__(self, name, seed):
        X, y = load(name, seed)
        weight, self.criterion = np.where(y == 1, 1.0, BACKGROUND_WEIGHT), s_over_root_total
        if name == "atlas_higgs_10k":
            weights = pd.read_parquet(FOLDER / f"{name}_weights.parquet")["weight"]
            weight, self.criterion = weights.to_numpy()[y.index], ams
        X, y, self.seed = X.fillna(-999).to_numpy(), y.to_numpy(), seed
        self.train, self.validation, self.test = split(X, y, weight)
        self.yields = weight @ y, weight @ (1 - y)
        self.held, self.new = (
            Events(labels == 1, w, self.yields, self.criterion)
            for _, labels, w in (self.validation, self.test)
        )

    def scanned(self, model, choose=Scan.peak):
        """Return the test significance of a model at the cut that the validation events choose."""
        cut = choose(Scan(self.held, signal_score(model, self.validation[0])))
        return self.new.value(signal_score(model, self.test[0]) > cut.threshold)

    def joint(self, model, **limits):
        """Return the test significance of the joint fit, and the one that it reports."""
        X, y, weight = self.train
        options = {"criterion": self.criterion, "yields": self.yields, "random_state": self.seed}
        result = maximize_significance(
            model, X, y, sample_weight=weight, validation=self.validation, **options, **limits
        )
        return {
            "joint fit": self.new.value(result.select(self.test[0])),
            "reported": result.significance,
        }

    def retrained(self, max_trees=None, max_depth=None, max_leaves=None):
        """Return the small LightGBM whose smoothed significance is best on validation events."""
        X, y, weight = self.train
        shapes = [(max_leaves // n, n) for n in TREE_LEAVES] if max_leaves else [(max_trees, 4)]
        boosters = []
        for power in POWERS:
            rows = lightgbm.Dataset(X, y, weight=weight**power / np.mean(weight**power))
            for (n_trees, n_leaves), rate in product(shapes, RATES):
                shape = {"num_leaves": n_leaves, "max_depth": max_depth or -1}
                settings = LIGHT | shape | {"learning_rate": rate, "lambda_l2": 2}
                boosters.append(lightgbm.train(settings, rows, n_trees))
        scans = (Scan(self.held, booster.predict(self.validation[0])) for booster in boosters)
        return boosters[np.argmax([scan.smoothed().significance for scan in scans])]


def signal_score(model, X):
    return model.predict_proba(X)[:, 1] if hasattr(model, "predict_proba") else model.predict(X)


def limited(name, seed):
    """Yield the figures of one split under each budget."""
    events = Split(name, seed)
    model = MODELS["LightGBM"].fit(*events.train[:2])
    for budget, limits in BUDGETS.items():
        pruned = prune(model, *events.train[:2], n_jobs=1, random_state=seed, **limits).model
        yield {
            "events": name,
            "budget": budget,
            "retrain": events.scanned(events.retrained(**limits)),
            "prune": events.scanned(pruned),
            "prune, smoothed": events.scanned(pruned, Scan.smoothed),
            **events.joint(model, **limits),
        }


def unlimited(name, seed):
    """Yield the figures of one split for each model at its full size."""
    events = Split(name, seed)
    for family, model in MODELS.items():
        model.fit(*events.train[:2])
        yield {
            "events": name,
            "model": family,
            "scan": events.scanned(model),
            **events.joint(model),
        }


def table(runs, rivals):
    """Return the joint fit's mean, and its paired gain over each rival, in Markdown."""
    runs = pd.DataFrame(runs)
    keys = list(runs.columns[:2])
    lines = [[*keys, "splits", "joint fit", "reported", *(f"gain over {name}" for name in rivals)]]
    for key, group in runs.groupby(keys, sort=False):
        gains = [group["joint fit"] - group[name] for name in rivals]
        means = [f"{group[f].mean():.2f} ± {group[f].sem():.2f}" for f in ("joint fit", "reported")]
        lines.append(
            [*key, len(group), *means, *(f"{g.mean():+.2f} ± {g.sem():.2f}" for g in gains)]
        )
    return pages.table(lines)


if __name__ == "__main__":
    small = [row for name, n in SPLITS.items() for s in range(n) for row in limited(name, s)]
    whole = [row for seed in range(UNLIMITED_SPLITS) for row in unlimited("magic", seed)]
    texts = {
        "limited": table(small, ["retrain", "prune", "prune, smoothed"]),
        "unlimited": table(whole, ["scan"]),
        "machine": f"{pages.machine('lightgbm')} It took {time.process_time():.0f} s of one core.",
    }
    for marker, text in texts.items():
        print(text)
        pages.rewrite("significance.md", marker, text)
