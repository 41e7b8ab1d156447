"""Which trials there are, and which guards their held-out rows must satisfy."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from cvxprune.data.blocks import Blocks
from cvxprune.data.rows import Rows
from cvxprune.data.sampling import Sample
from cvxprune.data.scoring import Scoring, each_class
from cvxprune.data.synthetic import NeighbourSampler
from cvxprune.guards.guard import Guard
from cvxprune.guards.held_out import HeldOut, Part
from cvxprune.guards.loss import Closeness, OwnLoss, RecalibratedLoss
from cvxprune.guards.metric import Metric
from cvxprune.guards.ranking import Ranking
from cvxprune.methods.base import Task
from cvxprune.selection import balance, folds, labels
from cvxprune.selection.baseline import closeness
from cvxprune.selection.inspection import Inspected
from cvxprune.selection.plan import Plan
from cvxprune.selection.trial import Panel, Trial
from cvxprune.selection.yardstick import Yardstick
from cvxprune_adapters import NoRecipeError, retarget
from cvxprune_adapters.tree import Array

FEWEST_ROWS = 50  # fewer cannot stand for the data that a model will meet
_FEWEST_MISTAKES = 30  # the usual number from which a mean's error is near normal
_FEWEST_TO_SPLIT = 20
_SYNTHETIC_ROWS = 4  # for each real one: they share its unit, so more would add little


class Evidence:
    """Shares the user's rows out between building, tuning and judging.

    Attributes
    ----------
    trials : list of Trial
        The real model's, and then the folds'.
    tests : list of (Guard, Panel)
        What must hold, and on which rows.
    vetoes : list of (Guard, Panel)
        What the validation rows alone must not disprove, where they are not all the evidence.
    reported, compared : Panel
        The rows behind the reported loss, and those on which the best of several models is found.
    yardstick : Yardstick
    doubt : str or None
        Why these rows can prove nothing, if so.
    no_copies : str or None
        Why the model was not regrown, if it was not.
    """

    def __init__(self, plan: Plan, sample: Sample, validation: Sample | None) -> None:
        self.plan, self.scoring = plan, Scoring(plan.ensemble)
        self.data = data = Inspected.of(sample, "X")
        given = None if validation is None else Inspected.of(validation, "validation")
        self.validation = given if given is not None and given.fit is not None else None
        if self.validation is not None:
            self.validation.check_scale(data.fit)
        self.class_weight = balance.declared_weights(
            (self.validation or data).rows if data.fit is None else data.rows
        )
        self._split()
        self._choose_panels()
        self.doubt = self._doubt()
        self.tests = self._tests() if self.doubt is None else []
        pooled = self.validates and self.judged.trials != [0]
        self.vetoes = [(guard, self.reported) for guard, _ in self.tests if pooled]

    def teaching(self, rows: Rows) -> Rows:
        """Return rows with the labels and weights that methods fit."""
        return (
            balance.weigh_classes(self.fit_weight, rows) if self.teaches else rows.but(labels=None)
        )

    def _split(self) -> None:
        """Make the trials, from copies of the model if they can be had and from itself if not."""
        plan, data, sample = self.plan, self.data, self.data.sample
        rows = sample.rows
        self.validates = self._can_validate()
        wanted = plan.promises or plan.method.holds_out or not self.validates or self._asked
        splits = []
        if wanted and (len(rows) >= _FEWEST_TO_SPLIT or self._asked):
            splits = folds.split(
                plan, sample, plan.promises and not (self.validates and plan.cv is None)
            )
        self.no_copies, copies = self._regrow(splits)
        regrown = self.no_copies is None
        if not regrown:
            data.check_scale()
            if self.validates and not self._asked:  # the folds only tune
                splits = splits[
                    : 1 + np.cumsum([len(t) for _, t in splits]).searchsorted(folds.TUNING_ROWS)
                ]
                splits = splits if plan.method.holds_out else []
        self.fit_weight, self.teaches = self.class_weight, data.fit is not None
        if not regrown and self.class_weight is None:
            self.fit_weight = balance.implied_weights(rows)
            drifted = self.scoring.classes is None and balance.is_offset(rows)
            self.teaches &= not (drifted and plan.method.holds_out)
        task = Task(
            plan.ensemble, Blocks.of([self.teaching(rows)]), plan.budget, plan.solver, plan.seed
        )
        if plan.into is not None:
            task.into = retarget(plan.ensemble, plan.into, sample.dataset.X)
        self.trials, self.folds = [Trial(plan.method, task)], []
        for (train, test), seen in zip(
            splits, copies if regrown else [rows] * len(splits), strict=True
        ):
            fit, held = (
                seen.take(np.flatnonzero(np.isin(rows.position, p))) for p in (train, test)
            )
            blocks = Blocks.of([self.teaching(fit)])
            own = replace(task, ensemble=seen.ensemble, blocks=blocks, original=plan.ensemble)
            share = len(fit) / len(rows) if regrown and plan.promises else 1.0
            self.trials.append(Trial(plan.method, own, self.teaching(held), share))
            self.folds.append(Part(held, sample.dataset))

    @property
    def _asked(self) -> bool:
        """Whether the user has chosen the folds."""
        return not (self.plan.cv is None or isinstance(self.plan.cv, str))

    def _can_validate(self) -> bool:
        """Say whether there are validation rows that could tell a good model from a bad one."""
        held = self.validation
        return bool(held and held.fit and held.fit.informative and not held.repeats(self.data))

    def _regrow(self, splits: list[folds.Split]) -> tuple[str | None, list[Rows]]:
        if not splits:
            return "there are too few rows" if len(self.data.rows) < FEWEST_ROWS else "", []
        try:
            return None, folds.regrow(self.plan, self.data.sample, splits)
        except NoRecipeError as error:
            return str(error), []

    def _choose_panels(self) -> None:
        """Decide which rows judge, which are reported on, and which choose the best."""
        data, held = self.data, self.validation
        parts = dict(enumerate(self.folds, start=1))
        fresh = parts if self.no_copies is None or self.plan.new_rows else {}
        if held is not None:
            own = {0: Part(held.rows, held.sample.dataset)}
            if fresh and held.fit is not None:
                skill = labels.Fit.on(*(part.rows for part in fresh.values()))
                labels.check_skill(held.fit, skill.correlation - 2 * skill.noise, held.name)
            # Rows whose groups are unknown would seem more independent than they are.
            ungrouped = data.sample.dataset.groups is not None and own[0].source.groups is None
            fresh = fresh | own if self.validates and not (fresh and ungrouped) else fresh
        self.fresh = bool(fresh)
        self._parts = fresh or parts or {0: Part(data.rows, data.sample.dataset)}
        self.judged = self.panel(self._parts)
        self.closeness = None
        if self.plan.tolerance is not None and self.plan.metric is None and not fresh:
            self.closeness = closeness(data.rows, self.plan.tolerance)
        labelled = self.judged.rows.labelled and self.closeness is None
        self.reported = self.judged if labelled else self.synthetic
        self.compared = self.panel(self._parts, self.fit_weight) if labelled else self.reported
        if held is not None:
            self.reported, labelled = self.panel(own), True
            self.compared = self.compared if self.compared.rows.labelled else self.reported
        floor = self.closeness.floor if self.closeness and data.fit else None
        known = None if floor is None else float(floor.mean())
        self.yardstick = Yardstick(
            self.scoring, self.plan.metric, labelled, None if labelled else known
        )

    def panel(self, parts: dict[int, Part], class_weight: Array | None = None) -> Panel:
        """Return the pool of some trials' rows, by default under the declared class weights."""
        weight = self.class_weight if class_weight is None else class_weight
        return Panel(HeldOut(list(parts.values()), weight), list(parts))

    @cached_property
    def synthetic(self) -> Panel:
        """Rows that the original cannot have memorised, made from those that are held out."""
        if not self.plan.ensemble.contract.mixable_rows:
            return self.judged
        rng = np.random.default_rng(self.plan.seed)
        parts = {t: _imagine(part, rng) for t, part in self._parts.items()}
        return Panel(HeldOut(list(parts.values())), list(parts))

    @cached_property
    def _own_synthetic(self) -> Panel:
        """Rows for the real model itself, which could be an unlucky one of its kind."""
        real = Part(self.data.rows.but(labels=None), self.data.sample.dataset)
        return Panel(HeldOut([_imagine(real, np.random.default_rng(self.plan.seed + 1))]), [0])

    def _doubt(self) -> str | None:
        """Return why nothing can be promised; raise if not even a size can be served."""
        data, plan = self.data, self.plan
        if len(data.rows) + len(self.validation.rows if self.validation else ()) < FEWEST_ROWS:
            return "there are too few rows to show that a tolerance holds"
        if self.no_copies is None or self.validates:
            return None
        if gap := data.gap():
            if not (plan.promises or data.lacks_a_class):
                raise ValueError(f"A small model would fail elsewhere, as {gap}. Give them all.")
            return gap
        if data.lacks_a_class:
            return "a class that the model expects has been left out of X"
        if not self.folds:
            return "there are too few rows to hold any out"
        if data.fit is not None and not data.fit.informative:
            return "the labels are too few, or too unrelated to the model, to show its loss"
        return None

    def _tests(self) -> list[tuple[Guard, Panel]]:
        plan, labelled = self.plan, self.judged.rows.labelled
        if not labelled and any(guard.needs_labels for guard in plan.guards):
            raise ValueError("A guard on a loss or a metric needs labels, with no class left out.")
        tests = []
        for guard in [*self._default_guards(labelled), *plan.guards]:
            tests.append((guard, self.judged))
            if not self.fresh and guard.fooled_by_memory:
                tests.append((guard, self.synthetic))
            if not guard.needs_labels and self.plan.ensemble.contract.mixable_rows:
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
            close = [Closeness(tolerance)] * self._knows_its_rows()
            return [OwnLoss(tolerance), RecalibratedLoss(tolerance), *ranking, *close]
        if scoring.classes is not None and scoring.reads_labels and not scoring.votes:
            return [Closeness(tolerance)]
        wanted = "the labels y, " * scoring.reads_labels
        raise ValueError(
            "A tolerance is a share of the model's loss, which is unknown "
            + ("without labels." if scoring.reads_labels else "for this objective.")
            + f" Give {wanted}a size (max_leaves or max_trees), or a guard such as "
            "guards=[cvxprune.guards.Deviation(amount)]."
        )

    def _knows_its_rows(self) -> bool:
        """Say whether a classifier has too few mistakes on the judged rows to show their cost."""
        rows, scoring = self.judged.rows, self.scoring
        if self.fresh or scoring.classes is None or scoring.votes:
            return False
        wrong = scoring.decode(scoring.soft(rows.original)) != scoring.decode(rows.labels)
        return bool(wrong.sum() < _FEWEST_MISTAKES)


def _imagine(part: Part, rng: np.random.Generator) -> Part:
    """Return synthetic rows; if the real ones have labels, with such as the original expects."""
    real, scoring = part.rows, Scoring(part.rows.ensemble)
    rows = NeighbourSampler(real, rng).draw(_SYNTHETIC_ROWS * len(real))
    if real.labels is None:
        return Part(rows, part.source, synthetic=True)
    expected = scoring.soft(rows.original)
    if scoring.classes is not None:
        chance = each_class(expected).clip(0).cumsum(axis=1)
        drawn = (chance[:, :-1] < rng.random((len(rows), 1)) * chance[:, -1:]).sum(axis=1)
        made = scoring.code(scoring.classes[drawn])
    else:
        residual = rng.choice(real.labels - scoring.soft(real.original), len(rows))
        made = np.clip(expected + residual, real.labels.min(axis=0), real.labels.max(axis=0))
    return Part(rows.but(labels=made), part.source, synthetic=True)
