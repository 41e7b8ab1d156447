"""From a trained classifier and weighted events to a model and its cut."""

from __future__ import annotations

from numbers import Real
from typing import Any

import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.utils import check_consistent_length, check_random_state

from cvxprune.candidate import Candidate
from cvxprune.data.rows import Rows
from cvxprune.data.scoring import Scoring
from cvxprune.data.weights import check_not_negative
from cvxprune.methods import get_method
from cvxprune.methods.heuristics.search import Search
from cvxprune.prune import prune
from cvxprune.significance.choice import FOLDS, choose, cross_fit
from cvxprune.significance.criteria import Significance, get_criterion
from cvxprune.significance.events import Events
from cvxprune.significance.joint import JointFit
from cvxprune.significance.result import SignificanceResult, native_score
from cvxprune_adapters import adapt
from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.tree import Array

_MOST_OUTPUTS = 2**26  # of learners on events; beyond this, the fit sees a sample


def maximize_significance(
    model: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    validation: Any = None,
    criterion: str | Significance = "s/sqrt(s+b)",
    signal: Any = None,
    yields: tuple[float, float] | None = None,
    max_trees: int | None = None,
    max_leaves: int | None = None,
    method: str | Search = "convex",
    solver: str = "auto",
    random_state: Any = 0,
) -> SignificanceResult:
    """Fit a classifier's weights and its cut together, for the most significant signal.

    Parameters
    ----------
    model : object
        A fitted binary classifier that `adapt` reads.
    X, y, sample_weight : array-like
        The events to fit the weights on. They may be those that trained the model.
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
    max_trees, max_leaves : int, optional
        The model is first pruned to this size, and the cut scan is then that of the pruned model.
    method : str or Search
        "convex" solves re-weighted classification problems. A search ("annealing",
        "pattern_search", "gasen", "gasen_b", "reduce_error") goes on from there.
    solver : str
    random_state : int, RandomState or None

    Returns
    -------
    SignificanceResult
    """
    function, search = get_criterion(criterion), _search(method)
    seed = int(check_random_state(random_state).randint(2**31))
    ensemble = adapt(model)
    if ensemble.classes is None or len(ensemble.classes) != 2:
        raise ValueError("Significance needs a classifier of two classes, signal and background.")
    column = 1 if signal is None else int(Scoring(ensemble).class_index([signal])[0])
    parts = _split(X, y, sample_weight, validation, seed)
    fit, held = (_read(ensemble, *part) for part in parts)
    totals = _yields(yields, [fit, held], column)
    if max_trees is not None or max_leaves is not None:
        # Event weights would make a rare signal count for nothing, so follow the model instead.
        limits: dict[str, Any] = {"max_trees": max_trees, "max_leaves": max_leaves}
        ensemble = adapt(prune(model, X, cv=None, solver=solver, random_state=seed, **limits).model)
        fit, held = (_read(ensemble, *part) for part in parts)

    usable = np.random.default_rng(seed).permutation(np.flatnonzero(fit.weight))
    fit = fit.take(np.sort(usable[: _MOST_OUTPUTS // len(ensemble.trees)]))
    counted = held.weight > 0
    held = held.take(counted)
    fit_events, events = (
        Events(_classes(rows) == column, rows.weight, totals, function) for rows in (fit, held)
    )
    joint = JointFit(fit, fit_events, 2 * column - 1)
    candidates = _propose(joint, search, solver, seed)

    scores = np.array([joint.sign * candidate.score(held)[:, 0] for candidate in candidates])
    best = candidates[choose(events, scores, seed)[0]]
    native, passes = best.export(), cross_fit(events, scores, seed)
    low, high = np.percentile(events.resample(passes[None], 1000, seed), [2.5, 97.5])
    s, b = events.expected @ passes
    return SignificanceResult(
        native,
        events.scan(native_score(native, column, parts[1][0])[counted])[0],
        column,
        best.method,
        events.value(passes),
        (float(low), float(high)),
        events.value(cross_fit(events, scores[:1], seed)),
        (float(s), float(b)),
        totals,
        *best.size,
    )


def _propose(joint: JointFit, search: Search | None, solver: str, seed: int) -> list[Candidate]:
    """Return the plain model, and then the joint fits."""
    ensemble = joint.rows.ensemble
    plain = Candidate.reweighted(ensemble, ensemble.weights, "scan")
    convex = list(joint.convex(solver))
    starts = [plain, *map(joint.halfway, convex)]  # in these, every learner still has a weight
    searched = joint.search(search, max(starts, key=joint.value), seed) if search else []
    return [*starts, *convex, *searched]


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


def _split(X: Any, y: Any, weight: Any, validation: Any, seed: int) -> list[Any]:
    """Return the events to fit on and those to choose on, each as (X, y) or (X, y, weight)."""
    given = [X, y] if weight is None else [X, y, weight]
    if y is None:
        raise ValueError("Significance needs the labels y.")
    if isinstance(validation, Real) and 0 < float(validation) < 1:
        pieces = train_test_split(*given, test_size=validation, stratify=y, random_state=seed)
        return [pieces[::2], pieces[1::2]]
    if not isinstance(validation, tuple | list) or len(validation) not in (2, 3):
        raise ValueError(
            "A cut must be chosen on events that the model was not trained on. Pass them as "
            "validation=(X, y) or (X, y, sample_weight); or, if X is new to the model, pass the "
            "fraction of it to hold out, such as validation=0.5."
        )
    held = [array for array in validation if array is not None]
    if len(held) != len(given):
        raise ValueError("Give labels for both X and validation, and weights for both or neither.")
    return [given, held]


def _read(ensemble: Ensemble, X: Any, y: Any, weight: Any = None) -> Rows:
    check_consistent_length(X, y, weight)
    rows = Rows.read(ensemble, X, y, weight)
    check_not_negative(rows.weight)
    if np.bincount(_classes(rows)[rows.weight > 0], minlength=2).min() < FOLDS:
        raise ValueError(
            f"X and validation each need at least {FOLDS} signal and {FOLDS} background events "
            "of positive weight."
        )
    return rows


def _classes(rows: Rows) -> Array:
    if rows.labels is None:
        raise ValueError("Significance needs a classifier with a standard objective.")
    return rows.labels[:, 0].astype(int)


def _yields(given: Any, parts: list[Rows], column: int) -> tuple[float, float]:
    if given is None:
        sums = np.sum([np.bincount(_classes(rows), rows.weight) for rows in parts], axis=0)
        given = sums[column], sums[1 - column]
    if np.shape(given) != (2,) or not all(0 < value < np.inf for value in given):
        raise ValueError(f"yields must be the positive signal and background, not {given!r}.")
    return float(given[0]), float(given[1])
