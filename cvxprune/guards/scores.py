"""The losses, scores and rates that `compare` reports, and that a guard can demand."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from cvxprune.data.scoring import Scoring
from cvxprune.guards.outputs import Output
from cvxprune.guards.ranking import auc, average_precision
from cvxprune.guards.risk import Estimate, mean_estimate
from cvxprune_adapters.tree import Array

OF_DECISIONS = ("accuracy", "balanced accuracy", "precision", "recall", "F1")
GAINS = (*OF_DECISIONS, "AUC", "average precision", "R²")  # of the others, less is better


def output_scores(output: Output, y: Array, weight: Array) -> Iterator[tuple[str, Estimate]]:
    """Yield the usual scores that these rows define, given values or the positions of classes."""
    return (_regression if output.classes is None else _classification)(output, y, weight)


def output_rates(output: Output) -> dict[str, Array]:
    """Return which rows count toward the rate of positives; of many classes, that of each."""
    names = {} if output.decided is None else {1: "rate of positives"}
    if output.classes is not None and len(output.classes) > 2:
        names = dict(enumerate(f"rate of class {label!r}" for label in output.classes.tolist()))
    return {name: np.asarray(output.decided) == position for position, name in names.items()}


def output_losses(
    outputs: list[Output], labels: list[Array], scoring: Scoring | None
) -> tuple[str, Any]:
    """Return the name of the loss, and for each output that of each row."""
    values = [output.values for output in outputs if output.values is not None]
    if not values or (scoring is not None and scoring.votes):
        return "error rate", [y != o.decided for y, o in zip(labels, outputs, strict=True)]
    if outputs[0].classes is not None:
        return "log loss", list(map(_log_loss, labels, values))
    target, predicted = np.column_stack(labels), np.hstack(values)
    if scoring is None or scoring.root_target:
        return "squared error", np.square(predicted - target).T
    return scoring.name, scoring.losses(target, scoring.link(predicted)).T


def _log_loss(y: Array, probabilities: Array) -> Array:
    least = np.finfo(np.result_type(probabilities, np.float32)).eps  # as scikit-learn clips
    return -np.log(probabilities[np.arange(len(y)), y].clip(least, 1 - least), dtype=float)


def _regression(output: Output, y: Array, weight: Array) -> Iterator[tuple[str, Estimate]]:
    assert output.values is not None
    error = output.values[:, 0] - y
    squared, influence = mean_estimate(np.square(error), weight)
    yield "squared error", (squared, influence)
    yield "absolute error", mean_estimate(np.abs(error), weight)
    variance, of_variance = mean_estimate(np.square(y - np.average(y, weights=weight)), weight)
    if np.ptp(y) and variance > 0:
        share = squared / variance
        yield "R²", (1 - share, (share * of_variance - influence) / variance)


def _classification(output: Output, y: Array, weight: Array) -> Iterator[tuple[str, Estimate]]:
    assert output.classes is not None
    right, binary = y == output.decided, len(output.classes) == 2
    member = y[:, None] == np.arange(len(output.classes))
    present = np.flatnonzero(weight @ member > 0)
    if output.values is not None:
        squares = np.square(output.values - member, dtype=float).sum(axis=1)
        yield "Brier score", mean_estimate(squares / (1 + binary), weight)
    yield "accuracy", mean_estimate(right, weight)
    yield "balanced accuracy", _mean([mean_estimate(right, weight * (y == k)) for k in present])
    if binary:  # each is the accuracy among some rows; F1 counts the true positives twice
        counts = {"precision": output.decided, "recall": y, "F1": y + output.decided}
        for name, count in counts.items():
            if (among := weight * count).sum() > 0:
                yield name, mean_estimate(right, among)
    if output.keys is not None and len(present) > 1:
        areas, precisions = [], []
        for k in present[int(binary) :]:
            level = np.unique(output.keys[:, k], return_inverse=True)[1]
            areas.append(auc(level, weight * (y == k), weight * (y != k)))
            precisions.append(average_precision(level, weight * (y == k), weight * (y != k)))
        yield "AUC", _mean(areas)
        yield "average precision", _mean(precisions)


def _mean(estimates: list[Estimate]) -> Estimate:
    values, influences = zip(*estimates, strict=True)
    return float(np.mean(values)), np.mean(influences, axis=0)
