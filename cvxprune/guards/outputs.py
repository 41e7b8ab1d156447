"""What a model predicts of one quantity, in the same form for every library."""

from __future__ import annotations

from typing import NamedTuple

from cvxprune.data.scoring import Scoring, class_positions, each_class
from cvxprune.guards.agreement import decide, decisions
from cvxprune_adapters.tree import Array


class Output(NamedTuple):
    """One predicted quantity, for every row.

    Attributes
    ----------
    values : ndarray of shape (n_rows, n_classes) or (n_rows, 1), or None
        Each class's probability, or a regressor's prediction, in the library's precision.
    classes : ndarray or None
    decided : ndarray of shape (n_rows,) or None
        The position of the chosen class; for a regressor, whether it is above a threshold.
    keys : ndarray of shape (n_rows, n_classes) or None
        What ranks the rows for each class: its probability, or else a decision function.
    """

    values: Array | None
    classes: Array | None = None
    decided: Array | None = None
    keys: Array | None = None

    @classmethod
    def likeliest(cls, probabilities: Array, classes: Array) -> Output:
        """Return the output of a classifier that decides for its likeliest class."""
        return cls(each_class(probabilities), classes, keys=each_class(probabilities)).cut_at(None)

    @classmethod
    def each(cls, scoring: Scoring, score: Array) -> list[Output]:
        """Return the outputs that a raw score stands for."""
        predicted = scoring.predict(score)
        if scoring.multilabel:
            return list(map(cls.likeliest, scoring.by_label(predicted), scoring.label_sets))
        if scoring.classes is None:
            return [cls(column[:, None]) for column in predicted.T]
        decided = decisions(scoring, score, None)[:, 0].astype(int)
        return [cls(predicted, scoring.classes, decided, predicted)]

    def cut_at(self, threshold: float | None) -> Output:
        """Return the output with the decisions that its values make at a threshold."""
        if self.values is None:
            raise ValueError("A threshold needs probabilities, and a model has no predict_proba.")
        decided = decide(self.values.astype(float), self.classes, threshold)
        return self._replace(decided=decided[:, 0].astype(int))

    def ordered_as(self, other: Output) -> Output:
        """Return the output with its classes in another's order, which must have the same."""
        if self.classes is None and other.classes is None:
            return self
        if self.classes is None or other.classes is None:
            raise ValueError("One of the models is a classifier, and the other is not.")
        if set(self.classes.tolist()) != set(other.classes.tolist()):
            raise ValueError(
                f"The models have different classes: {other.classes.tolist()} and "
                f"{self.classes.tolist()}."
            )
        order = class_positions(other.classes, self.classes)
        values, keys = (None if a is None else a[:, order] for a in (self.values, self.keys))
        return Output(values, other.classes, order.argsort()[self.decided], keys)
