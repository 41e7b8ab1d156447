"""The cost-weighted loss, under which a model spends its accuracy where the cut is."""

from __future__ import annotations

import numpy as np
from scipy.special import logit

from cvxprune.candidate import Candidate
from cvxprune.data.rows import Rows
from cvxprune.data.scoring import Scoring
from cvxprune.distill.leaves import Routed
from cvxprune.distill.targets import DistillationSet, Setting
from cvxprune.selection.balance import for_fitting
from cvxprune.significance.events import Events
from cvxprune.significance.experiment import Experiment
from cvxprune.significance.scan import Scan
from cvxprune_adapters.tree import Array

_FAR = 0.1  # the weight that stays with events far from the cut: 0.02 to 0.2 do about as well
_REFITS = [Setting(ridge=32.0), Setting(ridge=512.0)]  # leaves that move far, and hardly


def refitted(experiment: Experiment) -> list[Candidate]:
    """Return the model's own trees with new values in their leaves, if it can hold them."""
    if (parts := weighed(experiment)) is None:
        return []
    whole = Candidate.whole(experiment.ensemble, "leaves")
    return Routed.of(whole, DistillationSet(parts[0], experiment.seed)).refit(_REFITS)


def weighed(experiment: Experiment) -> tuple[Rows, Rows] | None:
    """Return the rows to fit and to judge on, weighted by what a mistake costs at the best cut.

    Weighting a class moves the best log-odds by a constant, so that the cut lies at zero. As a
    margin, it reaches the targets and the new model alike, and stays out of the export.
    """
    sign, scoring = experiment.sign, Scoring(experiment.ensemble)
    # The events that the model has memorised would suggest a cut that is far too soft.
    held, score = experiment.events(experiment.held), sign * experiment.held.original[:, 0]
    threshold = _cut(held, score)
    price = held.price(score > threshold)
    if price is None or not experiment.ensemble.contract.free_leaves:
        return None
    origin = 0 if scoring.fit.name == "squared" else sign * threshold

    def priced(rows: Rows) -> Rows:
        cost = [1, price] @ experiment.events(rows).expected
        cost /= np.abs(cost).mean()
        return Rows(rows.ensemble, rows.encoded, rows.labels, cost, rows.margin - origin)

    fit = priced(experiment.fit)
    return for_fitting(None, with_labels=not fit.signed, rows=fit), priced(experiment.held)


def focused(experiment: Experiment, rows: Rows, models: list[Candidate]) -> Rows:
    """Return the rows with most of their weight on those that some models put near their cuts.

    Only those can change sides, so the weight is the slope of a smoothed count of the passes.
    """
    fit, nearness = experiment.fit, []
    for model in models:
        score = experiment.score(model, fit)
        cut = _cut(experiment.events(fit), score)
        chance = Scoring(fit.ensemble).soft(experiment.sign * np.append(score, cut)[:, None])[:, 0]
        odds = logit(chance.clip(1e-6, 1 - 1e-6))
        nearness.append(np.cosh((odds[:-1] - odds[-1]) / 2) ** -2)
    weight = rows.weight * (_FAR + np.mean(nearness, axis=0))
    return rows.but(weight=weight / weight.mean())


def _cut(events: Events, score: Array) -> float:
    """Return the smoothed cut; where all events should pass, the lowest score."""
    return max(Scan(events, score).smoothed().threshold, score.min())
