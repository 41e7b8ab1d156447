"""What a model's raw score means: how labels are coded, fitted and judged."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.utils import check_array

from cvxprune.data.orders import ORDERS
from cvxprune.losses import get_loss
from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.tree import Array

_LEAST_CHANCE = 1e-4  # a forest's probability of zero is no surer than this
_LOSS_NAMES = {
    "squared": "squared error",
    "brier": "Brier score",
    "logistic": "log loss",
    "softmax": "log loss",
    "exponential": "log loss",
    "absolute": "absolute error",
    "huber": "Huber loss",
    "quantile": "pinball loss",
    "unknown": "squared distance",
}


def each_class(target: Array) -> Array:
    """Return a column for each class, also where a binary model has only one."""
    return np.hstack([1 - target, target]) if target.shape[1] == 1 else target


def one_hot(positions: Array, n_classes: int) -> Array:
    """Return classes as certain probabilities; of two, only the second's."""
    return np.eye(n_classes)[positions][:, n_classes == 2 :]


def class_positions(labels: Any, classes: Array) -> Array:
    """Return each label's position among a model's classes."""
    codes, seen = pd.factorize(labels)
    if (codes < 0).any():
        raise ValueError("y contains NaN or missing labels.")
    position = {label: i for i, label in enumerate(classes.tolist())}
    if unknown := [label for label in seen.tolist() if label not in position]:
        raise ValueError(
            f"y has labels that the model does not know: {unknown[:5]}. "
            f"Its classes are {classes.tolist()}."
        )
    return np.array([position[label] for label in seen.tolist()], dtype=int)[codes]


class Scoring:
    """The losses that go with an ensemble. Targets and scores are (n_rows, n_outputs).

    Attributes
    ----------
    name : str
        The loss that `tolerance` speaks of.
    fit : Loss
        The smooth loss that refits minimise, as a function of ``scale * score``.
    scale : float
    multilabel : bool
        Whether each output is the chance of a label of its own. There are no `classes` then.
    label_sets : list of ndarray
        The classes of each of a multilabel model's labels.
    names_labels : bool
        Whether the user's labels are among those; else they are numbers from 0 to 1.
    threshold : float or None
        A binary classifier's own cut on the probability of its second class.
    order : Order or None
        What judges a ranker or a survival model, whose labels have two columns of its own.
    reads_labels : bool
        Whether labels are targets for this model's score.
    fits_labels : bool
        Whether `fit` may be aimed at labels without changing what the model predicts. A threshold
        was chosen for the original's scores, however ill calibrated, so they must be imitated.
    own_losses : list of Loss
        The loss that each of `outputs` was trained on.
    outputs : list of slice
        The columns of the score that each predicted quantity has: all of them, for a class.
    """

    def __init__(self, ensemble: Ensemble) -> None:
        objective = ensemble.objective
        self.classes, self.n_outputs = ensemble.classes, ensemble.n_outputs
        self.votes, self.multilabel = ensemble.kind == "voting", objective.multilabel
        self.threshold, self.names_labels = ensemble.threshold, ensemble.label_sets is not None
        self.label_sets = ensemble.label_sets or [np.arange(2)] * self.n_outputs * self.multilabel
        self.root_target, self.scale = objective.root_target, objective.scale
        self.order, self.exponentiates = ORDERS.get(objective.name), objective.exponentiates
        loss = "unknown" if self.order else objective.name
        self.name = _LOSS_NAMES.get(loss, f"{loss.title()} deviance")
        own = {"brier": "squared", "unknown": "squared"}.get(loss, loss)
        if self.votes:
            self.name = "error rate"
        elif own == "exponential":  # a boosted classifier is judged by its probabilities
            own, self.scale = "logistic", 2 * self.scale
        self.own = get_loss(own, objective.parameter)
        self.fit = self.own if self.own.smooth else get_loss("squared")
        self.reads_labels = loss != "unknown"
        self.fits_labels = self.reads_labels and self.own.smooth and self.threshold is None
        self.outputs = [slice(k, k + 1) for k in range(self.n_outputs)]
        if self.classes is not None:
            self.outputs = [slice(self.n_outputs)]
        self.own_losses = [self.own] * len(self.outputs)
        if isinstance(objective.parameter, tuple):
            self.own_losses = [get_loss(own, level) for level in objective.parameter]
        if self.own.name == "logistic" and len(self.outputs) < self.n_outputs:
            self.name = "one-against-all log loss"
        if self.multilabel and len(self.label_sets) < self.n_outputs:
            self.name = f"one-against-all {self.name}"
        if self.root_target:
            self.name += " of the signed root"

    @property
    def levels(self) -> list[float]:
        """The quantile that each of `own_losses` aims at, if it is piecewise."""
        return [getattr(loss, "level", 0.5) for loss in self.own_losses]

    def labels(self, y: Any, groups: Any = None) -> Array | None:
        """Return the user's labels as `losses` takes them, if any are given and can be read."""
        if y is not None and self.order is not None:
            return self.order.code(y, groups)
        return self.code(y) if y is not None and self.reads_labels else None

    def code(self, y: Any) -> Array:
        """Return the user's labels as targets: real values, or each class's probability."""
        if self.classes is not None:
            return np.eye(len(self.classes))[self.class_index(y)][:, -self.n_outputs :]
        if self.names_labels:
            table = pd.DataFrame(y)
            if table.shape[1] != len(self.label_sets):
                raise ValueError(
                    f"y has {table.shape[1]} columns; the model has {len(self.label_sets)}."
                )
            each = zip(table.to_numpy().T, self.label_sets, strict=True)
            return np.hstack([one_hot(class_positions(*pair), len(pair[1])) for pair in each])
        target = check_array(y, ensure_2d=False, dtype=float, input_name="y", ensure_min_samples=0)
        target = target[:, None] if target.ndim == 1 else target
        if target.shape[1] == 1 and self.own.name == "quantile":  # one label, several levels
            target = target.repeat(self.n_outputs, axis=1)
        if target.shape[1] != self.n_outputs:
            raise ValueError(f"y has {target.shape[1]} columns; the model has {self.n_outputs}.")
        self.own.check(target)
        return np.sign(target) * np.sqrt(np.abs(target)) if self.root_target else target

    def class_index(self, y: Any) -> Array:
        """Return each label's position among the model's classes."""
        assert self.classes is not None
        labels = np.asarray(y)
        if labels.ndim != 1 and labels.shape[1:] != (1,):
            raise ValueError(f"y must hold one label for each row, but has shape {labels.shape}.")
        return class_positions(labels.ravel(), self.classes)

    def decode(self, target: Array) -> Array:
        """Return targets, soft ones too, as the labels that the user would give."""
        if self.classes is not None:
            likeliest = target.argmax(axis=1) if self.n_outputs > 1 else 1 * (target[:, 0] > 0.5)
            return self.classes[likeliest]
        if self.multilabel:
            each = zip(self.label_sets, self.likeliest(target).T, strict=True)
            found = np.column_stack([classes[positions] for classes, positions in each])
            return found[:, 0] if self.n_outputs == 1 and not self.names_labels else found
        target = target * np.abs(target) if self.root_target else target
        target = np.exp(target) if self.exponentiates else target
        return target[:, 0] if self.n_outputs == 1 else target

    def by_label(self, target: Array) -> list[Array]:
        """Return the columns of a classifier's targets that belong to each of its labels."""
        widths = [1 if len(classes) == 2 else len(classes) for classes in self.label_sets]
        return np.hsplit(target, np.cumsum(widths, dtype=int)[:-1])

    def likeliest(self, target: Array) -> Array:
        """Return the position of the likeliest class of each label."""
        return np.column_stack([each_class(t).argmax(axis=1) for t in self.by_label(target)])

    def doubt(self, score: Array) -> Array:
        """Return how much each row's loss reacts to a change in its score; never zero."""
        curvature = self.fit.curvature(self.soft(score), self.scale * score).sum(axis=1)
        return curvature + curvature.mean() / 4 + 1e-300

    def soft(self, score: Array) -> Array:
        """Return the target for which this score is the best prediction."""
        return self.fit.mean(self.scale * score)

    def link(self, target: Array) -> Array:
        """Return the score that predicts a target: the inverse of `soft`."""
        if self.fit.name == "squared":
            return target / self.scale
        if self.fit.domain[1] > 1:
            return np.log(target.clip(1e-100)) / self.scale
        chance = target.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
        if self.fit.name == "logistic" or self.n_outputs == 1:
            return logit(chance) / self.scale / (1 + self.votes)
        return (np.log(chance) - np.log(chance).mean(axis=1, keepdims=True)) / self.scale

    def read(self, other: Scoring, score: Array) -> Array:
        """Return the score that predicts here what this one does under another scoring."""
        same = (self.fit, self.scale) == (other.fit, other.scale)
        return score if same else self.link(other.soft(score))

    def predict(self, score: Array) -> Array:
        """Return what the native model predicts: each class's probability, or each output."""
        if self.multilabel:
            return self.soft(score)
        if self.classes is None:
            return self.decode(self.soft(score)).reshape(len(score), -1)
        if self.votes:
            score = score / max(self.n_outputs - 1, 1)
        probability = each_class(self.soft(score)).clip(0, 1)
        return probability / probability.sum(axis=1, keepdims=True).clip(1e-300)

    def losses(self, target: Array, score: Array) -> Array:
        """Return each row's loss in each of `outputs`; their mean is scikit-learn's figure."""
        if self.votes:
            return self.loss(target, score)[:, None]
        if self.order is not None:
            return self.order.losses(target, score[:, 0])[:, None]
        factor = 2 if "deviance" in self.name else 1
        each = zip(self.own_losses, self.outputs, strict=True)
        found = [loss.value(target[:, k], self.scale * score[:, k]) for loss, k in each]
        return factor * np.transpose(found)

    def distance(self, original: Array, score: Array) -> Array:
        """Return each row's rise in `fit` in each of `outputs`, were the original exactly right."""
        target, factor = self.soft(original), 2 if "deviance" in self.name else 1
        after, before = (
            [self.fit.value(target[:, k], self.scale * s[:, k]) for k in self.outputs]
            for s in (score, original)
        )
        return factor * np.subtract(after, before).T

    def loss(self, target: Array, score: Array) -> Array:
        """Return each row's loss."""
        if not self.votes:
            return self.own.value(target, self.scale * score)
        if self.n_outputs == 1:
            return np.where(score[:, 0] > 0, 1 - target[:, 0], target[:, 0])
        return 1 - target[np.arange(len(score)), score.argmax(axis=1)]
