"""The rows on which two models are compared."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from cvxprune.candidate import Candidate
from cvxprune.data.dataset import Dataset
from cvxprune.data.rows import Rows
from cvxprune.data.scoring import Scoring, each_class
from cvxprune.data.weights import check_total
from cvxprune.guards.risk import Risk, mean_estimate, one_row
from cvxprune_adapters.tree import Array

T = TypeVar("T")


@dataclass(eq=False)
class Part:
    """One model's held-out rows.

    Attributes
    ----------
    rows : Rows
        Under the user's own weights.
    source : Dataset
        The user's data, which the rows' positions point into.
    synthetic : bool
        Whether the rows were only made from those at their positions.
    """

    rows: Rows
    source: Dataset
    synthetic: bool = False
    _last: tuple[Candidate, Array] | None = None

    @cached_property
    def given(self) -> Dataset:
        """The rows in the user's own containers."""
        return self.source.take(self.rows.position)

    @cached_property
    def original(self) -> Array:
        """The score of the model that the rows were held out from."""
        ensemble = self.rows.ensemble
        return self.rows.original / Candidate.whole(ensemble).divisor

    def score(self, candidate: Candidate) -> Array:
        """Return a candidate's score, on the scale that its export reads."""
        if self._last is None or self._last[0] is not candidate:  # each guard asks for it
            self._last = candidate, candidate.score(self.rows) / candidate.divisor
        return self._last[1]


class HeldOut:
    """The held-out rows of several models, pooled. Scores are stacked in the order of the parts.

    Parameters
    ----------
    parts : list of Part
    class_weight : ndarray, optional
        The weights that the model declares for its classes.

    Attributes
    ----------
    original, labels : ndarray of shape (n_rows, n_outputs)
        Without labels, `labelled` is False and these are the original's predictions.
    weight : ndarray of shape (n_rows,)
        The user's own, of either sign.
    loss_weight : ndarray of shape (n_rows,)
        Those times the class weights.
    units : ndarray of shape (n_rows,)
        The independent unit that each row belongs to: its group, or else itself.
    """

    def __init__(self, parts: list[Part], class_weight: Array | None = None) -> None:
        self.parts, self.scoring = parts, Scoring(parts[0].rows.ensemble)
        self.original = np.concatenate([part.original for part in parts])
        self.weight = self.loss_weight = np.concatenate([part.rows.weight for part in parts])
        labels = [part.rows.labels for part in parts if part.rows.labels is not None]
        self.labelled = len(labels) == len(parts)
        self.labels = np.concatenate(labels) if self.labelled else self.scoring.soft(self.original)
        if class_weight is not None and self.labelled:
            self.loss_weight = self.weight * (each_class(self.labels) @ class_weight)
        ends = np.cumsum([0, *(len(part.rows) for part in parts)]).tolist()
        self.spans = list(map(slice, ends, ends[1:]))
        sources = [id(part.source) for part in parts]
        keys = [_units(p) * len(parts) + sources.index(id(p.source)) for p in parts]
        self.units = pd.factorize(np.concatenate(keys))[0]
        self._memory: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        return len(self.weight)

    def against(self, score: Array) -> HeldOut:
        """Return the same rows, with another model in the place of the original."""
        rows = copy(self)
        rows.original, rows._memory = score, {}
        return rows

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return something about these rows that is the same for every candidate."""
        if key not in self._memory:
            self._memory[key] = compute()
        return self._memory[key]

    def risk(
        self,
        name: str,
        excess: float,
        influence: Array,
        scale: float = 1.0,
        unseen: float = 0.0,
        among: Any = slice(None),
    ) -> Risk:
        """Return the risk of an estimate, given what each row (`among` some) adds to its error."""
        return Risk.of_rows(name, excess, influence[among], self.units[among], unseen, scale)

    def mean_risk(
        self, name: str, values: Array, weight: Array, scale: float = 1.0, reach: float = 0.0
    ) -> Risk:
        """Return the risk that a weighted mean is positive; one row's value could be `reach`."""
        check_total(weight, f"the rows behind the {name}")
        unseen = reach * one_row(weight)
        return self.risk(name, *mean_estimate(values, weight), scale, unseen, weight != 0)


def _units(part: Part) -> Array:
    groups, position = part.source.groups, part.rows.position
    return position if groups is None else groups[position]
