"""The ridge and blend of a rebuilt model, chosen by its cost-weighted loss on validation events."""

from __future__ import annotations

from cvxprune.candidate import Candidate
from cvxprune.data.dataset import Dataset
from cvxprune.data.rows import Rows
from cvxprune.distill.targets import Setting
from cvxprune.guards.held_out import HeldOut, Part
from cvxprune.guards.loss import RecalibratedLoss
from cvxprune.methods.builder import Builder, Step

# In margins of the 95% bound, how clearly a rival must win: from 0 to 0.6 does about as well.
_CLEARLY = 0.3


class ValidationTuner:
    """Keeps a setting, which may move one step at each size that is built.

    A few heavy background events decide the cut, so the ridge that suits them varies a
    hundredfold between data sets. The loss shows it with far less noise than the significance.
    """

    def __init__(self, rows: Rows, source: Dataset) -> None:
        self.held, self.setting = HeldOut([Part(rows, source)]), Setting()

    def build(self, builder: Builder, step: Step) -> Candidate | None:
        """Return the builder's model of a size, under the best of the nearest settings."""
        settings = [self.setting, *self.setting.neighbours(labelled=True)]
        if not (built := builder.build(step, settings)):
            return None
        best = self.best(built)
        self.setting = settings[built.index(best)]
        return best

    def best(self, models: list[Candidate]) -> Candidate:
        """Return the first model, unless another has a clearly lower loss.

        The cut is chosen afterwards, so each score is first given its best slope and intercept.
        """
        first, *others = (model.score(self.held.parts[0].rows) for model in models)
        rows, guard = self.held.against(first), RecalibratedLoss(0.0)
        risks = [risk for score in others for risk in guard.risks(rows, score)]
        rises = [0.0, *(risk.excess + _CLEARLY * risk.margin for risk in risks)]
        return models[rises.index(min(rises))]
