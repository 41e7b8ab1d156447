"""A model's pruned exports on test rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from cvxprune.data.dataset import Dataset
from cvxprune.data.rows import Rows
from cvxprune.data.scoring import Scoring
from cvxprune.ensemble import adapt
from cvxprune.guards.held_out import HeldOut, Part
from cvxprune.selection.balance import declared_weights
from cvxprune.selection.yardstick import Yardstick


class Examiner:
    """Measures native models by the loss or metric that `prune` would report.

    Attributes
    ----------
    loss : float
        The original's.
    """

    def __init__(self, model: Any, fit: Dataset, test: Dataset, metric: Any) -> None:
        ensemble = adapt(model)
        scoring = Scoring(ensemble)
        if not scoring.reads_labels:
            raise ValueError(
                "Held-out labels cannot judge a model with a ranking, survival or custom "
                "objective. Call prune with a size, which keeps it close to its own outputs."
            )
        if ensemble.classes is not None:  # no size can predict a class that was never seen
            test = test.take(np.flatnonzero(np.isin(np.ravel(test.y), ensemble.classes)))
        class_weight = declared_weights(Rows.read(ensemble, *fit[:3]))
        self._part = Part(Rows.read(ensemble, *test[:4]).weighted(), test)
        self._rows = HeldOut([self._part], class_weight)
        self._yardstick = Yardstick(scoring, metric, labelled=True)
        self.loss = self._yardstick(self._rows, self._rows.original)

    def measure(self, pruned: Any) -> float:
        """Return the loss of an export."""
        rows = self._part.rows
        score = rows.margin + rows.ensemble.adapter.score(pruned, rows.encoded)
        if rows.ensemble.contract.rescaled:
            score /= adapt(pruned).weights.sum()
        return self._yardstick(self._rows, score)
