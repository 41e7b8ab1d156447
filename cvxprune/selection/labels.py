"""Whether labels are those that the model was trained for.

Wrong labels make the original look bad, and so any small model good. An honest model may be weak,
and its data may drift, so only what neither explains is an error.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from cvxprune.data.dataset import Dataset
from cvxprune.data.pairing import check_pairing, labels_by_index
from cvxprune.data.rows import Rows
from cvxprune.data.scoring import Scoring, each_class
from cvxprune.data.weights import counts
from cvxprune.selection.novelty import are_training_rows
from cvxprune_adapters.tree import Array

_SURE = 4.0  # standard errors: chance goes so far once in 30,000 times
_CLEAR = 0.3  # a correlation that only a model with real skill reaches
# A model that has only fitted noise spreads its predictions of new rows less than this, relative
# to the labels. So beyond it, a model must have some skill.
_BOLD = 0.8
_FACTOR = 3.0  # no drift multiplies the labels by this much


class Fit(NamedTuple):
    """How each column of the labels follows the model's predictions.

    Attributes
    ----------
    correlation : ndarray
        Of ranks, unless the labels are classes.
    noise : float
        Its standard error, were there none.
    claim : ndarray
        The correlation that the predictions' spread implies, if they are calibrated.
    slope : ndarray
    """

    correlation: Array
    noise: float
    claim: Array
    slope: Array

    @classmethod
    def of(cls, labels: Array, predicted: Array, classes: bool, count: Array | None = None) -> Fit:
        """Measure the fit; rows count alike but for signs, as heavy ones would only add noise."""
        count = np.ones(len(labels)) if count is None else count
        spread, claimed = _spread(labels, count), _spread(predicted, count)
        claim = np.minimum(_ratio(claimed, spread), 1)
        if classes and labels.shape[1] > 1:  # a rare class may vary only as it is still overrated
            claim *= count @ predicted < 2 * count @ labels
        slope = _ratio(_correlation(labels, predicted, count) * spread, claimed)
        if not classes:
            labels, predicted = rankdata(labels, axis=0), rankdata(predicted, axis=0)
        noise = float(np.linalg.norm(count) / count.sum())
        return cls(_correlation(labels, predicted, count), noise, claim, slope)

    @classmethod
    def on(cls, *parts: Rows) -> Fit:
        """Measure how the parts' own models fit their labels."""
        scoring = Scoring(parts[0].ensemble)
        labels = np.concatenate([rows.labels for rows in parts if rows.labels is not None])
        predicted = np.concatenate([scoring.soft(rows.original) for rows in parts])
        count = counts(
            np.concatenate([r.weight for r in parts]), np.vstack([r.in_class for r in parts])
        )
        if order := scoring.order:  # the score has no scale on which to claim any skill
            ends = np.cumsum([len(rows) for rows in parts])[:-1]
            each = map(order.standings, np.split(labels, ends), np.split(predicted[:, 0], ends))
            labels, predicted = np.hstack(list(each))[:, :, None]
            return cls._of_ranks(labels, predicted, count)
        if scoring.own.name != "quantile":
            return cls.of(labels, predicted, scoring.classes is not None, count)
        # A quantile may follow the labels' spread alone, but it is high where they are extreme.
        above = labels > _quantiles(labels, scoring)
        return cls._of_ranks(1.0 * above, predicted, count)

    @classmethod
    def _of_ranks(cls, labels: Array, predicted: Array, count: Array) -> Fit:
        fit = cls.of(labels, predicted, classes=False, count=count)
        return fit._replace(claim=0 * fit.claim, slope=np.ones_like(fit.slope))

    @property
    def informative(self) -> bool:
        """Whether the labels show the model to have any skill, so that they could show its loss."""
        return bool(self.correlation.max() > _SURE / 2 * self.noise)

    def unrelated(self, expected: Array) -> Array:
        """Return which columns show no skill, and surely under half of the expected correlation."""
        none = self.correlation < _SURE * self.noise
        return none & (self.correlation + (_SURE - 1) * self.noise < expected / 2)


def check_index(dataset: Dataset, rows: Rows, name: str) -> None:
    """Raise if pandas' index pairs the labels with other rows, and the model sides with it."""
    scoring = Scoring(rows.ensemble)
    if not scoring.reads_labels or (indexed := labels_by_index(dataset)) is None:
        return
    assert rows.labels is not None
    other = scoring.code(indexed.iloc[rows.position])
    gain = scoring.loss(rows.labels, rows.original) - scoring.loss(other, rows.original)
    check_pairing(gain * counts(rows.weight, rows.in_class), name)


def check_order(rows: Rows, fit: Fit, name: str) -> None:
    """Raise if the labels are flipped or shuffled."""
    if (fit.correlation < -max(_SURE * fit.noise, _CLEAR / 3)).any():
        raise ValueError(
            f"The labels of {name} run against the model's predictions, as if they were flipped "
            "or coded in another way than in training."
        )
    check_skill(fit, fit.claim * (fit.claim >= _BOLD), name)
    if fit.unrelated(fit.claim).any() and are_training_rows(rows):  # there, even noise is fitted
        check_skill(fit, fit.claim, name)


def check_skill(fit: Fit, expected: Array, name: str) -> None:
    """Raise if the labels are far less correlated with the predictions than expected."""
    if fit.unrelated(expected).any():
        raise ValueError(
            f"The labels of {name} are unrelated to the model's predictions, as if the rows or the "
            "labels had been shuffled, or the labels were those of another target."
        )


def check_scale(rows: Rows, fit: Fit, name: str, usual: Fit | None = None) -> None:
    """Raise if a regressor's labels follow its predictions, but on another scale."""
    scoring = Scoring(rows.ensemble)
    if scoring.classes is not None or rows.labels is None or not scoring.reads_labels:
        return
    labels, predicted = rows.labels, scoring.soft(rows.original)
    count = counts(rows.weight, rows.in_class)
    mean = partial(np.average, axis=0, weights=count)
    start = mean(scoring.soft(rows.margin + rows.ensemble.offsets))
    gap, covered = mean(labels) - start, mean(predicted) - start
    # A booster that began far from its labels, and stopped early, has gone some of the way.
    on_its_way = (rows.ensemble.kind == "boosted") & (_ratio(covered, gap) > 0.05)
    on_its_way &= np.abs(_ratio(gap, covered * fit.slope) - 1) < 0.5
    shifted = np.abs(gap - covered) > 0.75 * _spread(labels, count)
    stretched = np.abs(np.log(fit.slope.clip(1e-100))) > np.log(_FACTOR)
    wrong = _worse_than_a_constant(rows, scoring, count) & (shifted | stretched) & ~on_its_way
    if usual is not None:
        wrong |= (fit.slope > _FACTOR * usual.slope) & (usual.correlation > _CLEAR)
    if (wrong & (fit.correlation > max(_CLEAR, _SURE * fit.noise))).any():
        raise _scale_error(rows, name)


def check_refit(rows: Rows, copy: Rows) -> None:
    """Raise if the model's own recipe, given these labels, predicts on another scale."""
    scoring = Scoring(rows.ensemble)
    fit = Fit.of(scoring.soft(copy.original), scoring.soft(rows.original), classes=False)
    slopes = np.array([fit.slope, Fit.on(rows).slope]).clip(1e-100)
    rescaled = (np.abs(np.log2(slopes)) > 1).all(axis=0) & (fit.correlation > 0.9)
    if scoring.classes is None and rescaled.any():
        raise _scale_error(rows, "X")


def _scale_error(rows: Rows, name: str) -> ValueError:
    """Return the error for labels that are on another scale."""
    assert rows.labels is not None
    y, predicted = rows.labels, Scoring(rows.ensemble).soft(rows.original)
    return ValueError(
        f"The labels of {name} are on another scale than the model's predictions: their mean and "
        f"spread are {y.mean():.3g} and {y.std():.3g}, against {predicted.mean():.3g} and "
        f"{predicted.std():.3g}. Transform them as for training."
    )


def lacks_a_class(rows: Rows) -> bool:
    """Say whether a class that the model expects among these rows has been left out of them."""
    scoring = Scoring(rows.ensemble)
    if rows.labels is None or scoring.classes is None:
        return False
    absent = ~each_class(rows.labels).any(axis=0)
    expected = each_class(scoring.soft(rows.original)).sum(axis=0)
    return bool(expected[absent].max(initial=0) > 3)  # else its absence is within chance


def _worse_than_a_constant(rows: Rows, scoring: Scoring, count: Array) -> Array:
    assert rows.labels is not None
    if scoring.own.smooth:
        best = np.average(rows.labels, axis=0, weights=count)
    else:
        best = _quantiles(rows.labels, scoring)
    constant = np.broadcast_to(scoring.link(best), rows.labels.shape)
    own, plain = (count @ scoring.losses(rows.labels, s) for s in (rows.original, constant))
    return own > plain


def _quantiles(labels: Array, scoring: Scoring) -> Array:
    levels = np.broadcast_to(scoring.levels, labels.shape[1])
    return np.array(list(map(np.quantile, labels.T, levels)))


def _covariance(first: Array, second: Array, count: Array) -> Array:
    mean = partial(np.average, axis=0, weights=count)
    return mean((first - mean(first)) * (second - mean(second)))


def _spread(values: Array, count: Array) -> Array:
    return np.sqrt(_covariance(values, values, count).clip(0))


def _correlation(first: Array, second: Array, count: Array) -> Array:
    return _ratio(_covariance(first, second, count), _spread(first, count) * _spread(second, count))


def _ratio(top: Array, bottom: Array) -> Array:
    return top / np.where(np.abs(bottom) > 1e-100, bottom, np.inf)
