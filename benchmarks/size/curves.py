"""Each contest's curves of size against test loss."""

from typing import NamedTuple

import numpy as np

import cvxprune
from benchmarks.data import BINARY
from benchmarks.size import retrain
from benchmarks.size.models import cache, objective, original, parts
from benchmarks.size.scores import point, predict
from cvxprune.candidate import Candidate
from cvxprune.data.rows import Rows
from cvxprune.data.synthetic import NeighbourSampler


class Contest(NamedTuple):
    """An original, how its size is counted, and the sizes at which methods are compared."""

    family: str
    unit: str
    classifier_measure: str
    sizes: tuple
    limit: int
    retrained_sizes: tuple


CONTESTS = {
    "leaves": Contest(
        "XGBoost", "leaves", "1 - AUC", (45, 90, 180, 360), 720, (22, 45, 90, 180, 360, 720, 1440)
    ),
    "boosters": Contest(
        "LightGBM", "trees", "log loss", (10, 20, 50), 50, (5, 10, 20, 50, 100, 200)
    ),
    "forests": Contest("forest", "trees", "squared error", (4, 8, 16), 16, ()),
}


def measure(contest, name):
    return CONTESTS[contest].classifier_measure if name in BINARY else "squared error"


def settings(contest):
    leaves = CONTESTS[contest].unit == "leaves"
    return retrain.settings_for_leaves if leaves else retrain.settings_for_trees


def frontier(contest, name, seed, **options):
    """Return the points of one call of `prune`, given the rows that the rivals get."""
    rules, (train, validation, test) = CONTESTS[contest], parts(name, seed)
    model, limit = original(rules.family, name, seed), {f"max_{rules.unit}": rules.limit}
    result = cvxprune.prune(model, *train, validation=validation, **limit, **options)
    # Of several points within 20% in size, the last stands for all.
    steps = np.floor(np.log(result.frontier[f"n_{rules.unit}"] / rules.limit) / np.log(1.2))
    kept = steps.drop_duplicates(keep="last").index
    return [point(measure(contest, name), result.export(i), test) for i in kept]


@cache
def auto(contest, name, seed):
    return frontier(contest, name, seed)


@cache
def plain_lasso(contest, name, seed):
    lasso = cvxprune.methods.Lasso(refit=False, target="labels")
    return frontier(contest, name, seed, method=lasso)


@cache
def first_trees(contest, name, seed):
    """Return the first 1, 2, 3, 4, 6, ... trees; the last point is the original."""
    ensemble = cvxprune.adapt(original(CONTESTS[contest].family, name, seed))
    total = len(ensemble.trees)
    counts = [*(k for k in np.unique(np.round(2 ** np.arange(0, 9, 0.5))) if k < total), total]
    models = (Candidate.subset(ensemble, slice(int(k)), "").export() for k in counts)
    return [point(measure(contest, name), model, parts(name, seed)[2]) for model in models]


@cache
def retrained(contest, name, seed):
    train, validation, test = parts(name, seed)
    sizes = CONTESTS[contest].retrained_sizes
    models = retrain.search(train, validation, objective(name), sizes, settings(contest))
    return [point(measure(contest, name), model, test) for model in models]


@cache
def distilled(contest, name, seed):
    """Retrain on half label and half original, with synthetic rows such as `prune` makes."""
    (X, y), validation, test = parts(name, seed)
    model = original(CONTESTS[contest].family, name, seed)
    mixer = NeighbourSampler(Rows.read(cvxprune.adapt(model), X), np.random.default_rng(seed))
    synthetic = mixer.draw(min(3 * len(X), 40_000 - len(X))).encoded.astype(X.dtype)
    target = np.append((y + predict(model, X)) / 2, predict(model, synthetic))
    soft = {"objective": "cross_entropy" if name in BINARY else "regression"}
    sizes = CONTESTS[contest].retrained_sizes[:-1]
    train = np.vstack([X, synthetic]), target
    models = retrain.search(train, validation, soft, sizes, settings(contest))
    return [point(measure(contest, name), model, test) for model in models]


def methods(contest):
    """Return the name and the function of each method in a contest."""
    found = {"cvxprune": auto, "first k trees": first_trees, "plain lasso": plain_lasso}
    if CONTESTS[contest].retrained_sizes:
        found |= {"retraining": retrained, "distillation": distilled}
    return found


def seeds(method):
    """Return the seeds that a method is run with; distillation is too slow for all three."""
    return range(1 if method == "distillation" else 3)
