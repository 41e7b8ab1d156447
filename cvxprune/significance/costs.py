"""The cost-weighted loss, under which a model spends its accuracy where the cut is."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cvxprune.candidate import Candidate
from cvxprune.data.rows import Rows
from cvxprune.data.scoring import Scoring
from cvxprune.distill.leaves import Routed
from cvxprune.distill.targets import DistillationSet, Setting
from cvxprune.significance.experiment import Experiment
from cvxprune.significance.scan import Scan

# Log-odds by which the cut is moved: about as far as a few thousand events leave it uncertain.
SHIFTS = (0.0, -0.5, 0.5)
_REFITS = [Setting(ridge=32.0), Setting(ridge=512.0)]  # leaves that move far, and hardly


def refitted(experiment: Experiment) -> list[Candidate]:
    """Return the model's own trees with new values in their leaves, if it can hold them."""
    ensemble, found = experiment.ensemble, []
    whole = Candidate.whole(ensemble, "leaves")
    for rows in weighed(experiment, (0.0,)):
        found += Routed.of(whole, DistillationSet(rows, experiment.seed)).refit(_REFITS)
    return found


def weighed(experiment: Experiment, shifts: tuple[float, ...]) -> Iterator[Rows]:
    """Yield the rows weighted by what a mistake on each costs, near the model's best cut.

    Weighting a class moves the best log-odds by a constant, so that the cut lies at zero. As a
    margin, it reaches the targets and the new model alike, and stays out of the export.
    """
    rows, sign, scoring = experiment.fit, experiment.sign, Scoring(experiment.ensemble)
    # The events that the model has memorised would suggest a cut that is far too soft.
    held, score = experiment.events(experiment.held), sign * experiment.held.original[:, 0]
    threshold = max(Scan(held, score).smoothed().threshold, score.min())
    price = held.price(score > threshold)
    if price is None or not rows.ensemble.contract.free_leaves:
        return
    labels = None if rows.signed else rows.labels
    for shift in shifts:
        cost = np.abs([1, price * np.exp(shift)] @ experiment.events(rows).expected)
        origin = 0 if scoring.fit.name == "squared" else sign * (threshold + shift / scoring.scale)
        yield Rows(rows.ensemble, rows.encoded, labels, cost / cost.mean(), rows.margin - origin)
