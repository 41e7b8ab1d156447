"""From a trained classifier and weighted events to a model and its cut."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from cvxprune.budget import Budget
from cvxprune.candidate import Candidate
from cvxprune.data.dataset import Dataset
from cvxprune.data.scoring import Scoring
from cvxprune.methods import get_method
from cvxprune.methods.heuristics.search import Search
from cvxprune.selection.plan import LIMITS, make_plan
from cvxprune.significance.building import build
from cvxprune.significance.choice import choose, cross_fit
from cvxprune.significance.costs import refitted
from cvxprune.significance.criteria import Significance, get_criterion
from cvxprune.significance.experiment import Experiment, split
from cvxprune.significance.result import SignificanceResult, native_score
from cvxprune.significance.reweighting import Reweighting
from cvxprune.significance.scan import Scan
from cvxprune.threads import one_thread
from cvxprune_adapters import adapt
from cvxprune_adapters.tree import Array


def maximize_significance(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    validation: Any = None,
    criterion: str | Significance = "s/sqrt(s+b)",
    signal: Any = None,
    yields: tuple[float, float] | None = None,
    max_trees: int | None = None,
    max_leaves: int | None = None,
    max_depth: int | None = None,
    max_features: int | None = None,
    max_bytes: int | None = None,
    method: str | Search = "convex",
    solver: str = "auto",
    random_state: Any = 0,
) -> SignificanceResult:
    """Fit a classifier and its cut together, for the most significant signal.

    Parameters
    ----------
    model : object
        A fitted binary classifier whose score is a sum of trees, alone or in a pipeline.
    X, y, sample_weight : array-like
        The events to fit on, best of all those that trained the model. Weights may be negative.
        X, like `validation`, may be a DMatrix, Dataset or Pool.
    validation : tuple or float
        Required. ``(X, y)`` or ``(X, y, sample_weight)``: events that the model was not trained
        on, which choose the model and its cut. If X itself is new to the model, give instead the
        fraction of it to hold out.
    criterion : {"s/sqrt(s+b)", "ams"} or callable
        What to maximise: a function of the signal and the background that pass.
    signal : label, optional
        By default the model's second class.
    yields : (float, float), optional
        The expected signal and background before any cut, to which each part of the events is
        rescaled. By default the weights' sums over X and `validation` together.
    max_trees, max_leaves, max_depth, max_features, max_bytes : int, optional
        Limits on the result, as for `prune`.
    method : str or Search
        "convex" solves re-weighted classification problems. A search ("annealing",
        "pattern_search", "gasen", "gasen_b", "reduce_error") goes on to vary the trees' weights.
    solver : str
    random_state : int, RandomState or None

    Returns
    -------
    SignificanceResult
    """
    function, search = get_criterion(criterion), _search(method)
    given = max_trees, max_leaves, max_depth, max_features, max_bytes
    plan = make_plan(
        model,
        labelled=True,
        limits=dict(zip(LIMITS, given, strict=True)),
        guards=(),
        method="auto",
        solver=solver,
        random_state=random_state,
        **dict.fromkeys(["into", "tolerance", "metric", "cv", "n_jobs"]),
    )
    ensemble, seed = plan.ensemble, plan.seed
    if ensemble.classes is None or len(ensemble.classes) != 2:
        raise ValueError("Significance needs a classifier of two classes, signal and background.")
    column = 1 if signal is None else int(Scoring(ensemble).class_index([signal])[0])
    training, held = split(ensemble, Dataset.of(X, y, sample_weight), validation, seed)
    experiment = Experiment(ensemble, training, held, column, yields, function, seed)
    if search is not None and experiment.fit.signed:
        raise ValueError('A search takes no negative weights in X. Use method="convex".')
    proposed = _propose(experiment, plan.budget, search, solver)

    candidates, scores = list(proposed), np.array(list(proposed.values()))
    events = experiment.events(experiment.held)
    best = candidates[choose(events, scores)[0]]
    native, passes = best.export(), cross_fit(events, scores, seed)
    plain = scores[[candidate.method == "scan" for candidate in candidates]]
    s, b = events.expected @ passes
    score = native_score(native, column, held.X)[experiment.held.position]
    return SignificanceResult(
        native,
        Scan(events, score).smoothed().threshold,
        column,
        best.method,
        events.value(passes),
        events.interval(passes, seed),
        events.value(cross_fit(events, plain, seed)),
        (float(s), float(b)),
        experiment.yields,
        *best.size,
    )


@one_thread()
def _propose(
    experiment: Experiment, budget: Budget, search: Search | None, solver: str
) -> dict[Candidate, Array]:
    """Return the plain model and the joint fits, with their scores of the validation events.

    The one to expect most of comes first: under limits, the model that was built for the cut.
    """

    def scored(candidates: Iterable[Candidate], on: Experiment) -> dict[Candidate, Array]:
        return {candidate: on.score(candidate, on.held) for candidate in candidates}

    whole = Candidate.whole(experiment.ensemble, "scan")
    models = [whole] if budget.fits(whole) else build(experiment, budget, solver)
    found = scored(models, experiment)
    # Negative weights leave only a model's own outputs to fit, which would change nothing.
    if experiment.fit.signed or (models[0].method == "rebuilt" and search is None):
        return found
    if models[0] is not whole:
        experiment = replace(experiment, ensemble=adapt(models[0].export()))
    fits = [*Reweighting(experiment).candidates(search, solver), *refitted(experiment)]
    return found | scored(filter(budget.fits, fits), experiment)


def _search(method: str | Search) -> Search | None:
    if method == "convex":
        return None
    search = get_method(method)
    if not isinstance(search, Search) or search.criterion is not None:
        raise ValueError(
            "method must be 'convex', or a search without a criterion of its own, such as "
            f"'annealing' or 'pattern_search'; got {method!r}."
        )
    return search
