"""Rewrite docs/size.md, or the parts of it that are named: contests, forests, classes, timing.

Runs are cached in benchmarks/.cache/size. After a change to cvxprune, delete `ours` there.
"""

import sys

from benchmarks.data import NUMBERS, REPORT
from benchmarks.pages import each, machine, publish
from benchmarks.size import classes, contests, forests, timing


def contest_tables():
    cases = [
        (c, n, s) for c, (*_, seeds) in contests.CONTESTS.items() for s in seeds for n in REPORT
    ]
    tables = contests.tables([row for rows in each(contests.savings, cases) for row in rows])
    contests.plot()
    return tables | {"lop": contests.lop_table(each(contests.lop_leaves, zip(contests.LOP)))}


def forest_table():
    cases = [(name, leaves) for leaves in forests.LIMITS for name in REPORT]
    return {"forests": forests.rise_table(cases, each(forests.rises, cases))}


def class_tables():
    labelled = [name for name in REPORT if name not in NUMBERS]
    return {
        "catboost": classes.shrink_table(REPORT, each(classes.catboost_run, zip(REPORT))),
        "into": classes.shrink_table(labelled, each(classes.forest_run, zip(labelled))),
        "machine": machine("sklearn", "xgboost", "lightgbm", "catboost", "optuna"),
    }


if __name__ == "__main__":
    parts = {"contests": contest_tables, "forests": forest_table, "classes": class_tables}
    publish("size.md", parts | {"timing": lambda: {"timing": timing.timing_table()}}, sys.argv[1:])
