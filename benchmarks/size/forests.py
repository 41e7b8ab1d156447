"""A pruned forest beside its first trees, a small retrained forest and a small booster."""

from copy import copy
from itertools import product

import numpy as np
import pandas as pd
from sklearn.base import clone

import cvxprune
from benchmarks.data import NUMBERS
from benchmarks.pages import table
from benchmarks.size import retrain
from benchmarks.size.curves import outputs
from benchmarks.size.models import objective, original, ours, parts, theirs
from benchmarks.size.scores import loss

LIMITS = (512, 2048)
TREE_LEAVES, FEATURES, LEAF_ROWS = (8, 32, 128, 512), (0.33, 0.66, 1.0), (1, 10)


def measure(name):
    return "squared error" if name in NUMBERS else "Brier"


def first_trees(forest, leaves):
    sizes = np.cumsum([member.get_n_leaves() for member in forest.estimators_])
    head = copy(forest)
    head.estimators_ = forest.estimators_[: sizes.searchsorted(leaves, "right")]
    return head.set_params(n_estimators=len(head.estimators_))


def small_forests(forest, train, leaves):
    for each, features, rows in product(TREE_LEAVES, FEATURES, LEAF_ROWS):
        shape = {"n_estimators": min(leaves // each, 64), "max_leaf_nodes": each}
        settings = {"max_features": features, "min_samples_leaf": rows, "bootstrap": leaves > each}
        yield clone(forest).set_params(**shape, **settings).fit(*train)


@ours
def our_losses(name, leaves):
    """Return the test losses of a forest, and of a booster, each made from the original."""
    forest, (train, validation, test) = original("RandomForest", name, 0), parts(name, 0)
    results = {
        label: cvxprune.prune(forest, *train, validation=validation, max_leaves=leaves, into=into)
        for label, into in [("pruned", None), ('`into="lightgbm"`', "lightgbm")]
    }
    return {label: loss(measure(name), r.model, *test) for label, r in results.items()}


@theirs
def rival_losses(name, leaves):
    """Return each rival's test loss, at the settings that are best on the validation rows."""
    forest, (train, validation, test) = original("RandomForest", name, 0), parts(name, 0)
    sizes = [leaves // outputs(name) // 2**step for step in range(4)]
    rivals = {
        "first trees": [first_trees(forest, leaves)],
        "small forest": small_forests(forest, train, leaves),
        "small booster": retrain.search(
            train, validation, objective(name), sizes, retrain.settings_for_leaves
        ),
    }
    best = {
        label: min(models, key=lambda model: loss(measure(name), model, *validation))
        for label, models in rivals.items()
    }
    return {label: loss(measure(name), model, *test) for label, model in best.items()}


def rises(name, leaves):
    level = loss(measure(name), original("RandomForest", name, 0), *parts(name, 0)[2])
    return pd.Series(our_losses(name, leaves) | rival_losses(name, leaves)) / level - 1


def rise_table(cases, runs):
    runs = pd.DataFrame(runs, index=pd.MultiIndex.from_tuples(cases))
    rows = [["leaves", "set", *runs]]
    for leaves, part in runs.groupby(level=1):
        for name, run in [*part.droplevel(1).iterrows(), ("**median**", part.median())]:
            rows.append([f"{leaves:,}", name, *map("{:+.1%}".format, run)])
    return table(rows)
