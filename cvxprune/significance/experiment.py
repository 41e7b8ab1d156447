"""The user's events: those to fit on and those to choose on, checked and read by a model."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.utils import check_consistent_length

from cvxprune.candidate import Candidate
from cvxprune.data.containers import is_container
from cvxprune.data.dataset import Dataset
from cvxprune.data.rows import Rows
from cvxprune.data.sampling import gather
from cvxprune.data.scoring import Scoring
from cvxprune.selection.labels import check_index
from cvxprune.selection.novelty import are_training_rows, repeats
from cvxprune.significance.choice import FOLDS
from cvxprune.significance.criteria import Significance
from cvxprune.significance.events import Events
from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.tree import Array

_NEW_EVENTS = "A cut must be chosen on events that the model was not trained on."


def split(
    ensemble: Ensemble, given: Dataset, validation: Any, seed: int
) -> tuple[Dataset, Dataset]:
    """Return the events to fit on and those to choose on."""
    rows = _read(ensemble, given, "X", seed)
    if isinstance(validation, Real) and 0 < float(validation) < 1:
        if are_training_rows(rows):
            raise ValueError(f"{_NEW_EVENTS} X is its training set: pass others as validation.")
        options = {"test_size": validation, "stratify": given.y, "random_state": seed}
        fit, chosen = train_test_split(np.arange(given.n_rows), **options)
        return given.take(fit), given.take(chosen)
    validation = (validation, None) if is_container(validation) else validation
    if not isinstance(validation, tuple | list) or len(validation) not in (2, 3):
        raise ValueError(
            f"{_NEW_EVENTS} Pass them as "
            "validation=(X, y) or (X, y, sample_weight); or, if X is new to the model, pass the "
            "fraction of it to hold out, such as validation=0.5."
        )
    new = _read(ensemble, held := Dataset.of(*validation), "validation", seed)
    if are_training_rows(new) or repeats(new, rows):
        raise ValueError(f"{_NEW_EVENTS} The validation events repeat its training set, or X.")
    if (given.sample_weight is None) != (held.sample_weight is None):
        raise ValueError("Give weights for X and validation: for both or neither.")
    return given, held


def _read(ensemble: Ensemble, events: Dataset, name: str, seed: int) -> Rows:
    """Check some events, and return a bounded sample of them."""
    if events.y is None:
        raise ValueError("Significance needs the labels of X and of validation.")
    if events.base_margin is not None or events.groups is not None:
        raise ValueError("Significance takes independent events, with no base margins or groups.")
    check_consistent_length(*events)
    (sample,) = gather(events, ensemble, seed).collect(lambda sample: sample)
    if sample.complete:
        check_index(sample.dataset, sample.rows, name)
    return sample.rows


@dataclass(eq=False)
class Experiment:
    """A model, and the events of an analysis.

    Attributes
    ----------
    ensemble : Ensemble
    training, validation : Dataset
    column : int
        The signal's position among the model's classes.
    yields : (float, float)
        By default the sums of all the events' weights.
    criterion : callable
    seed : int
    fit, held : Rows
        A bounded sample of `training`, and all of `validation`, less the events without weight.
    """

    ensemble: Ensemble
    training: Dataset
    validation: Dataset
    column: int
    yields: Any
    criterion: Significance
    seed: int

    def __post_init__(self) -> None:
        if not Scoring(self.ensemble).reads_labels:
            raise ValueError("Significance needs a classifier with a standard objective.")
        (self.fit,) = gather(self.training, self.ensemble, self.seed).collect(lambda s: s.rows)
        self.held = Rows.read(self.ensemble, *self.validation[:3]).weighted()
        if min(rows.in_class.sum(axis=0).min() for rows in (self.fit, self.held)) < FOLDS:
            raise ValueError(
                f"X and validation each need at least {FOLDS} signal and {FOLDS} background events "
                "that have a weight."
            )
        given = self._sums()[[self.column, 1 - self.column]] if self.yields is None else self.yields
        if np.shape(given) != (2,) or not all(0 < value < np.inf for value in given):
            raise ValueError(f"yields must be the positive signal and background, not {given!r}.")
        self.yields = float(given[0]), float(given[1])

    @property
    def sign(self) -> int:
        """1 if the signal is the model's second class, else -1."""
        return 2 * self.column - 1

    def events(self, rows: Rows) -> Events:
        """Return some rows as events that stand for the whole experiment."""
        return Events(rows.in_class[:, self.column] > 0, rows.weight, self.yields, self.criterion)

    def score(self, candidate: Candidate, rows: Rows) -> Array:
        """Return a raw score that rises with the signal."""
        return self.sign * candidate.score(rows)[:, 0]

    def _sums(self) -> Array:
        classes, total = Scoring(self.ensemble).class_index, np.zeros(2)
        for _, y, weight, *_ in (self.training, self.validation):
            total += np.bincount(classes(y), None if weight is None else np.ravel(weight), 2)
        return total
