"""CalibratedClassifierCV, whose calibrators are fitted again to the smaller members."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.calibration import CalibratedClassifierCV

from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.errors import UnsupportedModelError
from cvxprune_adapters.head import Head
from cvxprune_adapters.scikit_learn.combiners import n_splits
from cvxprune_adapters.scikit_learn.common import as_columns
from cvxprune_adapters.scikit_learn.composite import CompositeAdapter
from cvxprune_adapters.scikit_learn.wrappers import WrapperAdapter
from cvxprune_adapters.tree import Array

_BINS = 100  # an isotonic calibrator stores a point for each, and real ones have about as many


class CalibratedAdapter(CompositeAdapter):
    """A small model is less sure than its original, so the old calibrators would not suit it.

    The new ones are fitted to the original's calibrated probabilities, and so need no labels.
    """

    wraps = CalibratedClassifierCV
    refits = True

    def models(self, wrapper: Any) -> list[Any]:
        return [pair.estimator for pair in wrapper.calibrated_classifiers_]

    def read(self) -> Ensemble:
        ensemble = super().read()
        first = self.members[0]
        if first.head and first.n_outputs > 1 and hasattr(first.adapter.model, "decision_function"):
            raise UnsupportedModelError(
                "This CalibratedClassifierCV reads the decision_function of another wrapper of "
                "several classes. Prune that wrapper, and calibrate the result."
            )
        return ensemble

    def may_be_sure(self) -> bool:
        return self.model.method == "isotonic"

    def n_fits(self) -> int:
        return 1 + n_splits(self.model.cv) * (len(self.members) == 1)

    def refitted(self, scores: Sequence[Array], wanted: Array, weight: Array) -> Head:
        new, table = copy.copy(self), np.hstack(scores)
        new.shell = copy.deepcopy(self.shell)
        # A frozen member comes once for each fold, and the refit would make these all alike.
        pairs = {id(pair.estimator): pair for pair in new.shell.calibrated_classifiers_}
        new.shell.calibrated_classifiers_ = list(pairs.values())[: len(scores)]
        # Each makes up for the error of their mean. Were each fitted alone to what is wanted, it
        # would shrink for noise of its own, which the mean then cancels.
        error = wanted - new.shell.predict_proba(table)
        for pair in new.shell.calibrated_classifiers_:
            member, target = pair.estimator, pair.predict_proba(table) + error
            response = as_columns(getattr(member, "decision_function", member.predict_proba)(table))
            if pair.method == "temperature":
                _fit(pair.calibrators[0], response, target, weight)
                continue
            count = len(pair.calibrators)
            chances = target[:, np.searchsorted(pair.classes, member.classes_)[-count:]]
            for each in zip(pair.calibrators, response.T[-count:], chances.T, strict=True):
                _fit(each[0], *_binned(*each[1:], weight))
        return new

    def first_for_all(self, encoded: Array) -> Ensemble:
        first, rows = self.members[0], [pd.DataFrame(part) for part in self.split(encoded)]
        alike = all(map(rows[0].equals, rows)) and len({m.n_outputs for m in self.members}) == 1
        return replace(first, adapter=_Pooled(self.members)) if alike else first


class _Pooled(WrapperAdapter):
    """The first of several copies of a model, with their mean score, which is a better teacher."""

    def __init__(self, members: list[Ensemble]) -> None:
        self.copies = [member.adapter for member in members]
        self.inner: Any = self.copies[0]
        self.model, self.precision = self.inner.model, self.inner.precision

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return False

    def unwrap(self, model: Any) -> Any:
        return model

    def wrap(self, inner: Any) -> Any:
        return inner

    def score(self, model: Any, encoded: Array) -> Array:
        if model is not self.model:
            return super().score(model, encoded)
        return np.mean([own.score(own.model, encoded) for own in self.copies], axis=0)


def _fit(calibrator: Any, response: Array, chances: Array, weight: Array) -> None:
    """Fit to probabilities: each row comes once for each class, under its share of the weight."""
    rows, classes = np.nonzero(chances > 0)
    calibrator.fit(response[rows], classes, weight[rows] * chances[rows, classes])


def _binned(response: Array, chance: Array, weight: Array) -> tuple[Array, Array, Array]:
    """Return the means and weights of bins, half of which follow each class, however rare."""
    values, level = np.unique(response, return_inverse=True)
    mass = np.column_stack([np.bincount(level, weight * c) for c in (1 - chance, chance)])
    shares = np.abs(mass) @ (1 / np.abs(mass).sum(axis=0).clip(1e-300))
    firsts = np.unique((_BINS / 2 * shares.cumsum()).astype(int), return_index=True)[1]
    sums = np.add.reduceat(np.column_stack([mass, values * mass.sum(axis=1)]), firsts)
    total = sums[:, :2].sum(axis=1)
    return sums[:, 2] / total, (sums[:, :2] / total[:, None]).clip(0, 1), total
