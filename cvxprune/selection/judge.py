"""The verdict on one candidate: how much its loss will rise on new data.

The rise follows the candidate's distance from the original, which synthetic rows measure well.
Training labels correct it as far as they can be trusted, and validation labels by their number.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from cvxprune.candidate import Candidate
from cvxprune.data.rows import Rows
from cvxprune.data.scoring import Scoring, each_class
from cvxprune.selection.evidence import Evidence, out_of_bag
from cvxprune.selection.measure import LossMeasure, MetricMeasure
from cvxprune_adapters.tree import Array

CAUTION = 1.5  # standard errors, as the best of many candidates is partly lucky
UNEXPLAINED = 0.05  # without labels, a regressor's loss is taken as this share of its variation


class Verdict(NamedTuple):
    """What to expect of a candidate on new data.

    Attributes
    ----------
    rise, bound : float
        The expected rise in loss, and a cautious estimate of it.
    baseline : float
        The original's loss, or as much of it as this candidate proves.
    shown : float
        The rise to report: as measured if there are validation rows, else as expected.
    shift : ndarray or float
        What to add to the candidate's offset so that it keeps the original's coverage. The rest of
        the verdict assumes it.
    """

    rise: float
    bound: float
    baseline: float
    shown: float
    shift: Array | float = 0.0


class Judge:
    """Compares candidates with the original.

    Attributes
    ----------
    evidence : Evidence
    balance : ndarray or None
        The class weights that the rows carry.
    baseline : float
        The original's loss on new data, or a lower estimate of it.
    """

    def __init__(
        self, evidence: Evidence, scoring: Scoring, metric: Any, seed: int, balance: Array | None
    ) -> None:
        self.balance = balance
        self.evidence, self.scoring, self.metric = evidence, scoring, metric
        self.rng = np.random.default_rng(seed)
        self.closeness, self.n_anchors = self._closeness(), len(np.unique(evidence.anchors))
        self.trained, self.validation = (
            None if rows is None or rows.labels is None else self._measure(rows, rows.labels)
            for rows in (evidence.trained, evidence.validation)
        )
        self.baseline = self._baseline()
        parts = [evidence.unseen, evidence.trained, evidence.validation]
        self.rows = Rows.join([rows for rows in parts if rows is not None])
        self.cuts = np.cumsum([len(rows or ()) for rows in parts[:-1]])

    @property
    def measured_on(self) -> str:
        """The rows behind the verdicts, in words."""
        evidence = self.evidence
        weighed = self.balance is not None and self.metric is None
        note = ", under the model's class weights" if weighed else ""
        if evidence.validation:
            return f"{len(evidence.validation):,} validation rows{note}"
        text = f"{len(evidence.real):,} rows of X"
        if evidence.mixer:
            text += f" and {len(evidence.unseen):,} synthetic rows"
        return text + (", without labels" if self.trained is None else note)

    def assess(self, candidate: Candidate) -> Verdict:
        """Return the verdict."""
        scores = np.split(candidate.score(self.rows), self.cuts)
        shift: Array | float = 0.0
        if (labelled := self.validation or self.trained) and candidate.ensemble.contract.intercept:
            shift = self._shift(labelled.rows, scores[2 if self.validation else 1])
        near, trained, validation = (score + shift for score in scores)
        verdict = self._from_closeness(near, trained)
        return self._from_validation(verdict, validation)._replace(shift=shift)

    def _shift(self, rows: Rows, score: Array) -> Array | float:
        """Return the constant after which a quantile model lies above as many labels as before."""
        own = self.scoring.own
        if rows.labels is None or own.name not in ("quantile", "absolute"):
            return 0.0
        level = getattr(own, "level", 0.5)
        new, old = (
            np.quantile(rows.labels - s, level, axis=0, weights=rows.weight, method="inverted_cdf")
            for s in (score, rows.original)
        )
        return new - old

    def _from_closeness(self, near: Array, trained: Array) -> Verdict:
        evidence = self.evidence
        distance, noise = self.closeness.compare(near)
        distance = max(distance, 0.0)
        noise = np.hypot(noise, 2 * distance / np.sqrt(self.n_anchors))  # few rows, much doubt
        rise, baseline = evidence.harm * distance, self.baseline
        if self.trained is not None:
            seen = self.trained.compare(trained)
            beyond = seen.rise - rise
            if evidence.fit is evidence.real:  # fitting these very labels proves nothing
                beyond = max(beyond, 0.0)
            rise += evidence.trust * beyond
            # The candidate does no better on new rows than on these, which bounds the baseline.
            proven = self.trained.value + seen.rise - max(rise, distance)
            proven -= 2 * np.hypot(seen.error, noise)
            baseline = max(baseline, proven) if distance < proven else baseline
            noise = np.hypot(noise, evidence.trust * seen.error)
        return Verdict(rise, float(rise + noise), baseline, rise)

    def _from_validation(self, prior: Verdict, score: Array) -> Verdict:
        """Correct a verdict, which may be off by as much as its own size, by the validation rows.

        A few lucky rows then cannot pass a distant candidate, and a few unlucky ones cannot fail a
        close one.
        """
        if self.validation is None:
            return prior
        seen, weight = self.validation.compare(score), self.validation.rows.weight
        # Rows that happen to show no difference do not prove that there is none.
        least = prior.bound * (1.0 if self.scoring.votes else abs(self.baseline))
        per_row = (weight @ weight) / weight.sum() ** 2
        variance = max(seen.error**2, least * per_row)
        belief = prior.bound**2 / (prior.bound**2 + variance) if variance else 1.0
        rise = prior.rise + belief * (seen.rise - prior.rise)
        bound = min(rise + CAUTION * np.sqrt(belief * variance), max(prior.bound, rise))
        bound *= 1 + np.sqrt(2 * per_row)  # the baseline, measured on these rows, is uncertain too
        return Verdict(rise, float(bound), self.baseline, seen.rise)

    def _measure(self, rows: Rows, target: Array) -> LossMeasure | MetricMeasure:
        if self.metric is None:
            return LossMeasure(rows, target, self.scoring)
        return MetricMeasure(rows, target, self.scoring, self.metric, self.balance)

    def _closeness(self) -> LossMeasure | MetricMeasure:
        """Return the measure on synthetic rows, with labels such as the original expects."""
        scoring, real, rows = self.scoring, self.evidence.real, self.evidence.unseen
        target = scoring.soft(rows.original)
        if self.metric is None and (scoring.own.smooth or real.labels is None):
            return LossMeasure(rows, target, scoring)
        if scoring.classes is not None:
            chance = each_class(target).cumsum(axis=1)
            drawn = (chance[:, :-1] < self.rng.random((len(rows), 1)) * chance[:, -1:]).sum(axis=1)
            return self._measure(rows, scoring.code(scoring.classes[drawn]))
        if real.labels is not None:
            residual = (real.labels - scoring.soft(real.original))[self.evidence.anchors]
            if self.metric is None:
                return LossMeasure(rows, target + residual, scoring, mirror=True)
            labels = real.labels
            target = np.clip(target + self.rng.permutation(residual), labels.min(), labels.max())
        return self._measure(rows, target)

    def _baseline(self) -> float:
        """Return the original's loss on new data; without validation rows, err on the low side."""
        if self.validation is not None:
            return self.validation.value
        scoring, rows = self.scoring, self.evidence.unseen
        classifies = scoring.classes is not None and scoring.reads_labels
        if self.trained is None:
            if classifies:
                return self._own_expectation() / 2
            mean = np.average(rows.original - rows.margin, axis=0, weights=rows.weight)
            return UNEXPLAINED * self.closeness.compare(rows.margin + mean).rise
        if bagged := out_of_bag(self.evidence.real):
            assert bagged.labels is not None
            return self._measure(bagged, bagged.labels).value
        if not classifies:
            return self.trained.value
        # An overfitted model expects too little loss of itself, and an underfitted one too much.
        own = self._own_expectation()
        return max(self.trained.value, own - self.evidence.trust * abs(own))

    def _own_expectation(self) -> float:
        """Return the loss that a classifier would have if its probabilities were right."""
        if self.metric is not None:
            return self.closeness.value
        rows, scoring = self.evidence.unseen, self.scoring
        assert scoring.classes is not None
        chance = each_class(scoring.soft(rows.original))
        each = [scoring.code(scoring.classes[[k]]) for k in range(len(scoring.classes))]
        losses = [scoring.loss(target.repeat(len(rows), 0), rows.original) for target in each]
        expected = (chance * np.transpose(losses)).sum(axis=1) / chance.sum(axis=1)
        return float(np.average(expected, weights=rows.weight))
