"""cvxpy's solvers and the active-set method on (1) to (3). Rewrites docs/solver-study.md."""

import argparse

import pandas as pd
from matplotlib import pyplot
from sklearn.ensemble import AdaBoostClassifier, RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier

from benchmarks import pages
from benchmarks.data import load
from cvxprune import (
    ConstrainedExponential,
    ConstrainedMSE,
    PenalizedMSE,
    SolverStudy,
    adapt,
    compare_solvers,
)
from cvxprune.convex.conic import installed_solvers

PAGE = "solver-study.md"
SHAPES = [(500, 25), (1500, 75), (4500, 200)]
TIME_LIMIT = 30
SOLVERS = sorted(set(installed_solvers()) - {"ECOS_BB"})  # that is ECOS again


def problems(n_rows, n_trees):
    """Yield the three problems of one size, each with its penalty or budget."""
    X, y = (array[:n_rows] for array in load("california_housing", codes=True))
    forest = RandomForestRegressor(n_trees, max_leaf_nodes=64, max_features=1 / 3, random_state=0)
    H = adapt(forest.fit(X, y)).matrix(X)
    penalised = PenalizedMSE(H, y)
    penalty = penalised.grid()[37]
    yield "(1)", penalised, penalty
    yield "(2)", ConstrainedMSE(H, y), penalised.solve(penalty=penalty).budget
    X, y = (array[:n_rows] for array in load("magic", codes=True))
    tree = DecisionTreeClassifier(max_depth=3, max_features="sqrt")
    booster = AdaBoostClassifier(tree, n_estimators=n_trees, learning_rate=0.1, random_state=0)
    ensemble = adapt(booster.fit(X, y))
    exponential = ConstrainedExponential(ensemble.matrix(X), 2 * y - 1)
    yield "(3)", exponential, ensemble.weights.sum() / 2


def study(kind, cases):
    """Return the study of one of the three problems at every size."""
    amounts = {problem: amount for name, problem, amount in cases if name == kind}
    labelled = {f"{kind} {problem.n_rows}": problem for problem in amounts}
    given = {"penalty" if kind == "(1)" else "budget": amounts.get}
    found = compare_solvers(labelled, **given, solvers=SOLVERS, time_limit=TIME_LIMIT)
    return found.table.assign(kind=kind)


def table(runs):
    """Yield a row for each solver and form that has the cone."""
    yield [
        *["solver", "form", "status", "seconds", "compiling", "iterations"],
        *["excess", "gap", "infeasibility", f"support (exact: {runs['exact_support'].iloc[0]})"],
    ]
    for run in runs.query("status != 'unsupported'").itertuples():
        figures = [""] * 7
        if pd.notna(run.objective):
            small = [f"{x:.0e}" if x else 0 for x in (run.excess, run.gap, run.infeasibility)]
            times = [f"{run.time:.2g}", f"{run.compiling:.0%}"]
            figures = [*times, run.iterations or "", *small, run.support]
        yield [run.solver, run.form, run.status, *figures]


def totals(runs):
    """Yield how many problems each solver has solved in each form, and what became of the rest."""
    yield ["solver", "literal", "reduced"]
    outcome = runs["status"].where(runs["objective"].isna(), "inaccurate")
    runs = runs.assign(outcome=outcome.mask(runs["solved"], "solved").str.replace("_", " "))
    for solver, part in runs.groupby("solver"):
        counts = [form["outcome"].value_counts().items() for _, form in part.groupby("form")]
        yield [solver, *(", ".join(f"{n} {what}" for what, n in found) for found in counts)]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.conic", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only print the smallest size")
    quick = parser.parse_args().quick
    cases = [case for shape in SHAPES[: 1 if quick else None] for case in problems(*shape)]
    runs = pd.concat([study(kind, cases) for kind in ("(1)", "(2)", "(3)")], ignore_index=True)
    runs["compiling"] = runs["compile_time"] / runs["time"]
    runs = runs.assign(time=runs["cpu_time"], gap=runs["gap"] / runs["objective"])
    largest = runs[runs["n_rows"] == runs["n_rows"].max()]
    texts = {kind: pages.table(table(part)) for kind, part in largest.groupby("kind")}
    texts["totals"] = pages.table(totals(runs))
    texts["machine"] = pages.machine("cvxpy", "clarabel", "scs", "ecos", "osqp", "highspy")
    print(*texts.values(), sep="\n\n")
    if quick:
        return
    for marker, text in texts.items():
        pages.rewrite(PAGE, marker, text)
    figure, panels = pyplot.subplots(2, 2, figsize=(13, 8), layout="constrained")
    for ax, (kind, part) in zip(panels.flat, runs.groupby("kind"), strict=False):
        SolverStudy(part).plot(ax).set_title(f"problem {kind}")
    SolverStudy(runs).plot_profile(panels[1, 1]).set_title("all problems")
    pages.save(figure, "solver-study")


if __name__ == "__main__":
    main()
