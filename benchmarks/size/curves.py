"""Curves of test loss against size: ours, and those of retraining."""

from time import process_time

import cvxprune
from benchmarks.data import NUMBERS
from benchmarks.size import retrain
from benchmarks.size.models import objective, original, ours, parts, theirs
from benchmarks.size.scores import Curve, loss, point

LEAVES = [round(22.5 * 2**step) for step in range(10)]  # 22, 45, 90, ..., 11,520
TREES = (5, 10, 20, 50, 100, 200)


def measure(name):
    return "squared error" if name in NUMBERS else "log loss"


def outputs(name):
    return objective(name).get("num_class", 1)


@ours
def pruned(family, name, seed, unit, limit, measure):
    """Return the frontier of one call of `prune`, given the rivals' rows, and its CPU time."""
    (train, validation, test), model = parts(name, seed), original(family, name, seed)
    start = process_time()
    result = cvxprune.prune(model, *train, validation=validation, **{f"max_{unit}": limit})
    seconds = process_time() - start
    models = map(result.export, range(len(result.frontier)))
    return Curve([point(unit, measure, model, test) for model in models]), seconds


def original_loss(family, name, seed):
    return loss(measure(name), original(family, name, seed), *parts(name, seed)[2])


@theirs
def retrained_to_leaves(name, seed, leaves):
    train, validation, test = parts(name, seed)
    each = [leaves // outputs(name)]
    (model,) = retrain.search(train, validation, objective(name), each, retrain.settings_for_leaves)
    return point("leaves", measure(name), model, test)


@theirs
def retrained_to_trees(name, seed, trees, seconds):
    train, validation, test = parts(name, seed)
    model = retrain.tuned(train, validation, objective(name), trees // outputs(name), 31, seconds)
    return point("trees", measure(name), model, test)


def by_leaves(family, name, seed):
    """Return our curve, the rival's, and the sizes up to where the rival matches the original."""
    level, points = original_loss(family, name, seed), []
    ensemble = cvxprune.adapt(original(family, name, seed))
    most = ensemble.size(ensemble.trees)[1] / 2
    for top in LEAVES[:-1]:
        points.append(retrained_to_leaves(name, seed, top))
        if top >= 45 and (points[-1][1] <= level or 2 * top > most):
            break
    own = pruned(family, name, seed, "leaves", top, measure(name))[0]
    for size in LEAVES[len(points) :][:2]:  # enough to show a ratio of four
        if min(loss for _, loss in points) > own.losses.min():
            points.append(retrained_to_leaves(name, seed, size))
    return own, Curve(points), [size for size in LEAVES if 45 <= size <= top]


def by_trees(family, name, seed):
    """Return the same by trees. The rival is tuned at each size for the time of our whole call."""
    own, seconds = pruned(family, name, seed, "trees", 50, measure(name))
    points = []
    for trees in TREES:
        if trees <= 50 or min(loss for _, loss in points) > own.losses.min():
            points.append(retrained_to_trees(name, seed, trees, -(-seconds // 1)))
    return own, Curve(points), [10, 20, 50]
