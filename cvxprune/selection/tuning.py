"""Build one size in every trial, each under the setting that other rows than its own find best."""

from __future__ import annotations

from functools import partial

import numpy as np

from cvxprune.candidate import Candidate
from cvxprune.distill.targets import Setting
from cvxprune.methods.builder import Step
from cvxprune.selection.evidence import Evidence
from cvxprune.selection.trial import Trial
from cvxprune.threads import side_by_side

_FEWEST_THREADED_ROWS = 1_500  # below this, threads mostly wait for the interpreter


class Tuner:
    """Keeps each trial's setting, which may move one step at each size."""

    def __init__(self, evidence: Evidence) -> None:
        division, plan = evidence.division, evidence.plan
        self.trials, self.settings = division.trials, [Setting()] * len(division.trials)
        self.tunes = plan.method.holds_out and len(self.trials) > 1
        self.labelled = division.teaches and evidence.scoring.fits_labels
        judging, held = {t for _, panel in evidence.tests for t in panel.trials}, division.held_out

        def may_advise(fold: int, t: int) -> bool:
            own = held[t].rows.position if t in judging and t in held else np.zeros(0)
            return not np.isin(held[fold].rows.position, own).any()

        self.advisers = [[u for u in held if may_advise(u, t)] for t in range(len(self.trials))]
        self.n_jobs = plan.n_jobs if len(division.data.rows) >= _FEWEST_THREADED_ROWS else 1

    def build(self, builder: int, step: Step) -> list[Candidate | None]:
        """Return each trial's candidate, or None where it has none."""
        # Every fold tries what any may move to, as it is the others' rows that choose for it.
        wanted = {near for setting in self.settings for near in self._around(setting)}
        jobs = [
            partial(_attempt, trial, builder, step, [own, *sorted(wanted - {own})])
            for trial, own in zip(self.trials, self.settings, strict=True)
        ]
        attempts = side_by_side(jobs, self.n_jobs, shared=True)
        found = []
        for t, (built, _) in enumerate(attempts):
            old, others = self.settings[t], [attempts[u][1] for u in self.advisers[t]]
            self.settings[t] = min(self._around(old), key=partial(_total, others))
            found.append(built.get(self.settings[t], built.get(old)))
        return found

    def _around(self, setting: Setting) -> list[Setting]:
        return [setting, *setting.neighbours(self.labelled)] if self.tunes else [setting]


def _attempt(
    trial: Trial, builder: int, step: Step, settings: list[Setting]
) -> tuple[dict[Setting, Candidate], dict[Setting, float]]:
    """Return a trial's candidates by setting, and if it is a fold with several, their losses."""
    built = dict(zip(settings, trial.build(builder, step, settings), strict=False))
    if trial.tuning is None or len(built) < 2:
        return built, {}
    return built, dict(zip(built, trial.tuning_losses(list(built.values())), strict=True))


def _total(folds: list[dict[Setting, float]], setting: Setting) -> float:
    return sum(losses[setting] for losses in folds if losses)
