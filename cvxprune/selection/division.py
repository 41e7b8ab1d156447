"""How the user's rows are divided among the real model and its stand-ins in the folds."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cvxprune.data.blocks import Blocks
from cvxprune.data.rows import Rows
from cvxprune.data.sampling import Sample
from cvxprune.data.scoring import Scoring
from cvxprune.data.weights import training_weights
from cvxprune.guards.held_out import Part
from cvxprune.methods.base import Task
from cvxprune.selection import balance, folds
from cvxprune.selection.copies import train_copies
from cvxprune.selection.inspection import Inspected
from cvxprune.selection.novelty import repeats
from cvxprune.selection.plan import Plan
from cvxprune.selection.trial import Trial
from cvxprune_adapters import NoRecipeError, retarget

_FEWEST_TO_SPLIT = 20  # four rows for each fold


class Division:
    """The trials: from regrown copies of the model if they can be had, and else from itself.

    Attributes
    ----------
    data : Inspected
    validation : Inspected or None
    validates : bool
        Whether there are validation rows that could tell a good model from a bad one.
    regrown : bool
    no_copies : str or None
        Why the model was not regrown, if that was wanted.
    class_weight, fit_weight : ndarray or None
        The class weights that the model declares, and those under which labels are fitted.
    teaches : bool
        Whether methods are given the labels.
    trials : list of Trial
        The real model's, and then the folds'.
    held_out : dict
        The rows that each fold's trial has not seen, by the number of the trial.
    """

    def __init__(self, plan: Plan, sample: Sample, validation: Sample | None) -> None:
        data = Inspected.of(sample, "X")
        held = None if validation is None else Inspected.of(validation, "validation")
        self.plan, self.data = plan, data
        self.validation, self.validates = None, False
        self.validation_lacks_a_class = held is not None and held.lacks_a_class
        if held is not None and held.fit is not None:
            held.check_scale(data.fit)
            self.validation = held
            self.validates = held.fit.informative and not repeats(held.rows, data.rows)
        labelled = data if data.fit is not None else self.validation or data
        self.class_weight = self.fit_weight = balance.declared_weights(labelled.rows)
        self.teaches = data.teaches
        if Scoring(plan.ensemble).order is not None:  # such labels can tune, but are no targets
            self.teaches &= plan.method.holds_out

        task = self._real_task(sample)
        splits = self._splits()
        self.no_copies, copies = self._regrow(splits)
        self.regrown = bool(copies)
        # Copies show that an offset is the recipe's own, but a streamed fit is made before them.
        if not self.regrown or plan.method.streams:
            self.fit_weight = balance.fitting_weights(self.class_weight, data.rows)
        if not self.regrown:
            data.check_scale()
            self._distrust_labels()
            if self.validates and not plan.has_own_folds:  # then folds have only settings to choose
                splits = folds.enough(splits, folds.TUNING_ROWS) if plan.method.holds_out else []
            copies = [data.rows] * len(splits)

        task = replace(task, blocks=Blocks.of([self._teaching(data.rows)]))
        self.trials, self.held_out = [Trial(plan.method, task)], dict[int, Part]()
        for split, rows in zip(splits[: len(copies)], copies, strict=True):
            self._add_fold(task, rows, split)

    def _real_task(self, sample: Sample) -> Task:
        """Return the real model's task, or refuse it before any copy is trained."""
        plan, dataset = self.plan, sample.dataset
        into = None if plan.into is None else retarget(plan.ensemble, plan.into, dataset.X)
        blocks = Blocks.of([sample.rows])
        task = Task(plan.ensemble, blocks, plan.budget, plan.solver, plan.seed, None, into)
        task.groups = dataset.groups
        # Such builders do nothing until they are asked for a size.
        if plan.method.holds_out and not plan.ensemble.members:
            plan.method.builders(task)
        return task

    def _splits(self) -> list[folds.Split]:
        plan = self.plan
        needed = plan.promises or plan.method.holds_out or not self.validates
        if not (plan.has_own_folds or (needed and len(self.data.rows) >= _FEWEST_TO_SPLIT)):
            return []
        judging = plan.promises and not (self.validates and plan.cv is None)
        return folds.split(plan, self.data.sample, judging)

    def _regrow(self, splits: list[folds.Split]) -> tuple[str | None, list[Rows]]:
        if not splits:
            return None, []
        sample = self.data.sample
        for weight in training_weights(sample.dataset.sample_weight):
            dataset = sample.dataset._replace(sample_weight=weight)
            try:
                return None, train_copies(self.plan, sample._replace(dataset=dataset), splits)
            except NoRecipeError as error:
                reason = str(error)
        return reason, []

    def _distrust_labels(self) -> None:
        """Limit what labels can do, where no copy shows how the model does on rows like these."""
        rows, plan = self.data.rows, self.plan
        # The trees' shapes remember their labels. Refitted to some of those, they seem better on
        # the others too, while they get worse on new rows.
        if plan.method.holds_out and (not plan.new_rows or balance.is_offset(rows)):
            self.teaches = False

    def _teaching(self, rows: Rows) -> Rows:
        return balance.for_fitting(self.fit_weight, self.teaches, rows)

    def _add_fold(self, real: Task, rows: Rows, split: folds.Split) -> None:
        fit, held = (rows.take(np.flatnonzero(np.isin(rows.position, part))) for part in split)
        blocks = Blocks.of([self._teaching(fit)])
        task = replace(real, ensemble=rows.ensemble, blocks=blocks, original=real.ensemble)
        share = len(fit) / len(rows) if self.regrown and self.plan.promises else 1.0
        self.held_out[len(self.trials)] = Part(held, self.data.sample.dataset)
        self.trials.append(Trial(self.plan.method, task, self._teaching(held), share))
