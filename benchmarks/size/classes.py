"""The default call on a stock CatBoost, and on a forest classifier that comes back boosted."""

from timeit import repeat

import catboost
import pandas as pd
from scipy.stats import gmean
from sklearn.ensemble import RandomForestClassifier

import cvxprune
from benchmarks.data import NUMBERS
from benchmarks.pages import table
from benchmarks.size.curves import measure
from benchmarks.size.models import ours, parts
from benchmarks.size.scores import loss


def figures(model, result, measure, test):
    before, after = (loss(measure, m, *test) for m in (model, result.model))
    leaves = result.summary["before"]["leaves"]
    return {"before": leaves, "after": result.n_leaves, "rise": after / before - 1}


@ours
def catboost_run(name):
    """Also time the result beside whole trees that are selected until they have its test loss."""
    train, _, test = parts(name, 0)
    kind = catboost.CatBoostRegressor if name in NUMBERS else catboost.CatBoostClassifier
    options = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    model = kind(**options).fit(*train)
    result = cvxprune.prune(model, *train)
    row = figures(model, result, measure(name), test)

    dropping = cvxprune.prune(model, *train, method="forward", max_trees=1000, cv=None)
    level = max(loss(measure(name), m, *test) for m in (model, result.model))
    dropped = map(dropping.export, range(len(dropping.frontier)))
    rival = next((m for m in dropped if loss(measure(name), m, *test) <= level), model)
    pool = catboost.Pool(test[0])
    own, other = (
        min(repeat(lambda m=m: m.predict(pool, thread_count=1), number=1, repeat=30))
        for m in (result.model, rival)
    )
    return row | {"time": own / other}


@ours
def forest_run(name):
    train, _, test = parts(name, 0)
    model = RandomForestClassifier(random_state=0).fit(*train)
    try:
        return figures(model, cvxprune.prune(model, *train, into="sklearn"), "Brier", test)
    except ValueError:  # nothing qualified, and the original is not of that class
        leaves = sum(member.get_n_leaves() for member in model.estimators_)
        return {"before": leaves, "after": leaves, "rise": 0.0}


def shrink_table(names, runs):
    runs = pd.DataFrame(runs, index=names)
    runs["smaller"], timed = runs["before"] / runs["after"], "time" in runs
    rows = [["set", "leaves", "times fewer", "test loss", *["time / dropping trees"] * timed]]
    for name, run in runs.iterrows():
        sizes = f"{run['before']:,.0f} → {run['after']:,.0f}"
        rows.append([name, sizes, f"{run['smaller']:,.1f}", f"{run['rise']:+.1%}"])
        rows[-1] += [f"{run['time']:.2f}"] if timed else []
    last = ["**geometric mean**", "", f"{gmean(runs['smaller']):,.1f}", ""]
    return table([*rows, last + ([f"{gmean(runs['time']):.2f}"] if timed else [])])
