"""Time the solver beside its peers, and rewrite the tables of docs/speed.md."""

import argparse
import os
import sys
import time
from functools import partial

import numpy as np
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

from benchmarks import pages
from benchmarks.solvers import peers
from benchmarks.solvers.cases import CASES, case
from cvxprune import ConstrainedExponential, PenalizedMSE, Problem
from cvxprune_adapters import adapt

PAGE = "speed.md"
LIBRARIES = ["numpy", "scipy", "sklearn", "cvxpy", "clarabel", "lightgbm", "xgboost"]
REGRESSORS = ["small-forest", "forest", "wide-forest", "lightgbm", "xgboost", "tall-lightgbm"]


def timed(work):
    """Return the least CPU time of up to five runs, fewer if they are long, and the result."""
    times = []
    while len(times) < 5 and sum(times) < 1.5:
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return min(times), result


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def speed_up(ratio, bound=False):
    return f"{'> ' * bound}{ratio:.{1 if ratio < 10 else 0}f}x"


def race(loss, form, names, rivals, options):
    """Yield the rows of a table of one kind of work: ours, then each peer with our speed-up."""
    rivals = [peer for peer in rivals if peer in options.commands]
    ratios = {peer: [] for peer in rivals}
    yield ["ensemble, data, rows x trees", "kept", "cvxprune", *rivals]
    for name in options.chosen(names):
        title, _, _, H, y, weights = case(name)
        y = 2 * y - 1 if loss == "exponential" else y
        make = partial(Problem, H, y, loss=loss, intercept=loss == "logistic")
        problem = make()
        values = problem.grid() if form == "penalty" else [weights.sum() / 2]
        ours, path = timed(lambda: make().path(values, form=form))  # noqa: B023
        excess = partial(worst_excess, problem, form, path)
        cells = []
        for peer in rivals:
            key, command = f"{name}-{loss}-{form}", options.commands[peer]
            seconds, bound = peers.time_peer(peer, command, key, loss, H, y, values, excess)
            ratios[peer].append((seconds / ours, bound))
            cells.append(f"{'> ' * bound}{duration(seconds)} ({speed_up(*ratios[peer][-1])})")
        yield [title, len(path[-1].support), duration(ours), *cells]
    means = [
        speed_up(gmean([r for r, _ in found]), any(b for _, b in found))
        for found in ratios.values()
        if found
    ]
    yield ["speed-up, geometric mean", "", "", *means]


def worst_excess(problem, form, path, answers):
    """Return the largest excess over our objective, as a share of the empty model's loss."""
    found = [
        problem.assess(np.maximum(answer[1:], 0), answer[0], **{form: getattr(ours, form)})
        for answer, ours in zip(answers, path, strict=True)
    ]
    excess = max(
        theirs.objective - ours.objective for theirs, ours in zip(found, path, strict=True)
    )
    return excess / problem.empty_loss


def literal(options):
    """One default solve, against the active-set method alone and the literal cvxpy problem."""
    yield ["problem", "ensemble, data, rows x trees", "default", "active set alone", "literal"]
    if options.chosen(["forest"]):
        title, _, _, H, y, _ = case("forest")
        make = partial(PenalizedMSE, H, y)
        yield ["(1)", title, *three_ways(make, {"penalty": make().grid()[37]})]
        H, y = H[:5000, :200], y[:5000]
        for loss in "huber", "absolute":
            make = partial(Problem, H, y, loss=loss, intercept=True)
            cells = three_ways(make, {"penalty": make().grid()[20]})
            yield [loss, f"part of the same, {len(H):,} x {H.shape[1]}", *cells]
    if options.chosen(["adaboost"]):
        title, _, _, H, y, weights = case("adaboost")
        make = partial(ConstrainedExponential, H, 2 * y - 1)
        yield ["(3)", title, *three_ways(make, {"budget": weights.sum() / 2})]


def three_ways(make, form):
    ours, solution = timed(lambda: make().solve(**form))
    alone = ""
    if make().loss.smooth:
        alone = duration(timed(lambda: make().solve(**form, solver="ACTIVE_SET"))[0])
    whole, objective = timed(lambda: make().to_cvxpy(**form).solve("CLARABEL"))
    if solution.objective > objective + peers.SAME_OBJECTIVE * make().empty_loss:
        raise RuntimeError(f"The literal problem reached {objective}, and we {solution.objective}.")
    return duration(ours), alone, f"{duration(whole)} ({speed_up(whole / ours)})"


def matrix(options):
    """Building H against the library's own leaf-index call."""
    yield ["ensemble, data, rows x trees", "leaf indices", "`matrix(X)`", "ratio", "`adapt(model)`"]
    for name in options.chosen([*REGRESSORS, "adaboost"]):
        title, model, X, *_ = case(name)
        theirs, _ = timed(partial(leaf_indices, model, X))
        once, ensemble = timed(partial(adapt, model))
        ours, _ = timed(partial(ensemble.matrix, X))
        yield [title, duration(theirs), duration(ours), f"{ours / theirs:.2f}", duration(once)]


def leaf_indices(model, X):
    if hasattr(model, "booster_"):
        return model.predict(X, pred_leaf=True)
    return model.apply(X) if hasattr(model, "apply") else [t.apply(X) for t in model.estimators_]


CLASSIFIERS = ["small-xgboost", "lightgbm-classifier", "tall-xgboost"]
PARTS = {
    "path": partial(race, "squared", "penalty", REGRESSORS, ["scikit-learn", "adelie", "glmnet"]),
    "budget": partial(
        race,
        "squared",
        "budget",
        ["small-forest", "forest", "lightgbm", "tall-lightgbm"],
        ["SLSQP"],
    ),
    "exponential": partial(race, "exponential", "budget", ["adaboost", "stumps"], ["SLSQP"]),
    "logistic": partial(race, "logistic", "penalty", CLASSIFIERS, ["adelie", "glmnet"]),
    "literal": literal,
    "matrix": matrix,
}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.solvers", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--cases", nargs="+", choices=CASES, help="only print, for these cases")
    parser.add_argument("--no-peers", action="store_true", help="only print our own times")
    parser.add_argument("--adelie", default=sys.executable, help="a Python that has adelie")
    options = parser.parse_args()
    options.chosen = lambda names: [name for name in names if name in (options.cases or names)]
    options.commands = {} if options.no_peers else peers.commands(options.adelie)
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # for the peers' processes
    threadpool_limits(1)
    for part in options.parts:
        rows = []
        for row in PARTS[part](options):
            rows.append(row)
            print(*row, sep=" | ", flush=True)
        if not (options.cases or options.no_peers):
            pages.rewrite(PAGE, part, pages.table(rows))
            pages.rewrite(PAGE, "machine", pages.machine(*LIBRARIES))


if __name__ == "__main__":
    main()
