"""Which held-out rows judge, and which guards they must satisfy."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from cvxprune.data.orders import ByQuery
from cvxprune.data.scoring import Scoring
from cvxprune.guards.guard import Guard
from cvxprune.guards.held_out import HeldOut, Part
from cvxprune.guards.loss import Closeness, OwnLoss, RecalibratedLoss
from cvxprune.guards.metric import Metric
from cvxprune.guards.ranking import Ranking
from cvxprune.guards.threshold import Decisions
from cvxprune.selection import labels
from cvxprune.selection.closeness import closeness, imagine
from cvxprune.selection.division import Division
from cvxprune.selection.trial import Panel
from cvxprune.selection.yardstick import Yardstick
from cvxprune_adapters.tree import Array

_FEWEST_ROWS = 50  # fewer cannot stand for the data that a model will meet
_FEWEST_MISTAKES = 30  # the usual number from which a mean's error is near normal


class Evidence:
    """The best that a division of the rows has to offer.

    Attributes
    ----------
    fresh : bool
        Whether the judging rows are new to the original too.
    judged, reported, compared : Panel
        The rows that judge, those behind the reported loss, and those that find the best model.
    closeness : Closeness or None
        The guard that a known bound on the loss allows, where the rows are not fresh.
    yardstick : Yardstick
    doubt : str or None
        Why these rows can prove nothing, if so.
    tests : list of (Guard, Panel)
        What must hold, and on which rows.
    vetoes : list of (Guard, Panel)
        What the validation rows alone must not disprove, where they are not all the evidence.
    """

    def __init__(self, division: Division) -> None:
        self.division, self.plan = division, division.plan
        plan, data, self.scoring = self.plan, division.data, Scoring(self.plan.ensemble)
        held = division.validation
        validation = {} if held is None else {0: Part(held.rows, held.sample.dataset)}
        fresh = self._fresh_parts(validation)
        self.fresh = bool(fresh)
        self._parts = fresh or division.held_out or {0: Part(data.rows, data.sample.dataset)}
        self.judged = self.panel(self._parts)
        self.closeness = None
        if plan.tolerance is not None and plan.metric is None and not fresh:
            self.closeness = closeness(data.rows, plan.tolerance)

        by_labels = self.judged.rows.labelled and self.closeness is None
        if validation:
            self.reported = self.panel(validation)
        else:
            self.reported = self.judged if by_labels else self._synthetic
        # Where folds can find the best model, it owes nothing to the rows that report on it.
        choosing = {t: part for t, part in self._parts.items() if t} or self._parts
        self.compared = self.panel(choosing, division.fit_weight) if by_labels else self.reported
        labelled = by_labels or bool(validation)
        floor = self.closeness.floor if self.closeness and data.fit and not labelled else None
        baseline = None if floor is None else float(floor.mean())
        self.yardstick = Yardstick(self.scoring, plan.metric, labelled, baseline)

        self.doubt = self._doubt()
        self.tests = self._tests() if self.doubt is None else []
        pooled = division.validates and self.judged.trials != [0]
        self.vetoes = [(guard, self.reported) for guard, _ in self.tests if pooled]

    def panel(self, parts: dict[int, Part], class_weight: Array | None = None) -> Panel:
        """Return the pool of some trials' rows, by default under the declared class weights."""
        weight = self.division.class_weight if class_weight is None else class_weight
        return Panel(HeldOut(list(parts.values()), weight), list(parts))

    def _fresh_parts(self, validation: dict[int, Part]) -> dict[int, Part]:
        division, held = self.division, self.division.validation
        folds = division.held_out if division.regrown or self.plan.new_rows else {}
        if folds and held is not None and held.fit is not None:
            skill = labels.Fit.on(*(part.rows for part in folds.values()))
            labels.check_skill(held.fit, skill.correlation - 2 * skill.noise, held.name)
            # Rows whose groups are unknown would seem more independent than they are.
            if (
                division.data.sample.dataset.groups is not None
                and held.sample.dataset.groups is None
            ):
                return folds
        return folds | validation if division.validates else folds

    @cached_property
    def _synthetic(self) -> Panel:
        """Rows that the original cannot have memorised, made from those that are held out."""
        if not self.plan.ensemble.contract.mixable_rows:
            return self.judged
        rng = np.random.default_rng(self.plan.seed)
        parts = [imagine(part, rng) for part in self._parts.values()]
        return Panel(HeldOut(parts), list(self._parts))

    @cached_property
    def _own_synthetic(self) -> Panel:
        """Rows for the real model itself, which could be an unlucky one of its kind."""
        data = self.division.data
        real = Part(data.rows.but(labels=None), data.sample.dataset)
        return Panel(HeldOut([imagine(real, np.random.default_rng(self.plan.seed + 1))]), [0])

    def _doubt(self) -> str | None:
        """Return why nothing can be promised; raise if not even a size can be served."""
        division, data = self.division, self.division.data
        if (
            len(data.rows) + len(division.validation.rows if division.validation else ())
            < _FEWEST_ROWS
        ):
            return "there are too few rows to show that a tolerance holds"
        if division.regrown:
            return None
        gap = data.gap()
        if gap and not (self.plan.promises or data.lacks_a_class):
            raise ValueError(f"A small model would fail elsewhere, as {gap}. Give them all.")
        if division.validation is not None and division.validates:
            return gap and division.validation.gap()
        if gap:
            return gap
        if data.lacks_a_class:
            return "a class that the model expects has been left out of X"
        if not division.held_out:
            return "there are too few rows to hold any out"
        if data.fit is not None and not data.fit.informative:
            return "the labels are too few, or too unrelated to the model, to show its loss"
        return None

    def _tests(self) -> list[tuple[Guard, Panel]]:
        plan, labelled = self.plan, self.judged.rows.labelled
        if not labelled and any(guard.needs_labels for guard in plan.guards):
            raise ValueError("A guard on a loss or a metric needs labels, with no class left out.")
        tests = []
        for guard in [*self._default_guards(labelled), *self._at_threshold(labelled), *plan.guards]:
            tests.append((guard, self.judged))
            unimaginable = guard.needs_labels and self.scoring.order is not None
            if not self.fresh and guard.fooled_by_memory and not unimaginable:
                tests.append((guard, self._synthetic))
            if not guard.needs_labels and plan.ensemble.contract.mixable_rows:
                tests.append((guard, self._own_synthetic))
        return tests

    def _default_guards(self, labelled: bool) -> list[Guard]:
        tolerance, scoring = self.plan.tolerance, self.scoring
        if tolerance is None:
            return []
        if self.closeness is not None:
            return [self.closeness]
        if labelled and self.plan.metric is not None:
            return [Metric(self.plan.metric, tolerance)]
        if labelled:
            ranking = [Ranking(tolerance)] * (scoring.classes is not None)
            close = [] if self.fresh else self._closeness_too(tolerance)
            return [OwnLoss(tolerance), RecalibratedLoss(tolerance), *ranking, *close]
        if scoring.classes is not None and scoring.reads_labels and not scoring.votes:
            return [Closeness(tolerance)]
        known = scoring.reads_labels or scoring.order is not None
        queries = " and each row's query as groups=" * isinstance(scoring.order, ByQuery)
        wanted = f"the labels y{queries}, " * known
        raise ValueError(
            "A tolerance is a share of the model's loss, which is unknown "
            + ("without labels." if known else "for this objective.")
            + f" Give {wanted}a size (max_leaves or max_trees), or a guard such as "
            "guards=[cvxprune.guards.Deviation(amount)]."
        )

    def _at_threshold(self, labelled: bool) -> list[Guard]:
        """Return the default guard of a classifier that decides at a threshold of its own."""
        if self.scoring.threshold is None or self.plan.tolerance is None or self.plan.metric:
            return []
        return [Decisions(self.plan.tolerance, by_labels=labelled and self.closeness is None)]

    def _closeness_too(self, tolerance: float) -> list[Guard]:
        """Return the guard that rows need which the original may have memorised, if any."""
        rows, scoring = self.judged.rows, self.scoring
        if scoring.classes is not None and not scoring.votes:
            wrong = scoring.decode(scoring.soft(rows.original)) != scoring.decode(rows.labels)
            if wrong.sum() < _FEWEST_MISTAKES:  # too few to show what mistakes cost
                return [Closeness(tolerance)]
        if self.division.teaches and self.plan.method.fits_labels and not scoring.votes:
            losses = scoring.losses(rows.labels, rows.original)
            return [Closeness(tolerance, np.average(losses, axis=0, weights=rows.weight))]
        return []
