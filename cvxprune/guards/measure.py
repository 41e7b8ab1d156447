"""The guard on any figure in the tables of `compare`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from cvxprune.data.scoring import each_class
from cvxprune.data.weights import check_total
from cvxprune.guards.agreement import Flips, changes, decisions
from cvxprune.guards.guard import Guard, check_limit
from cvxprune.guards.held_out import HeldOut
from cvxprune.guards.outputs import Output
from cvxprune.guards.risk import Estimate, Risk, mean_estimate, one_row
from cvxprune.guards.scores import GAINS, OF_DECISIONS, output_losses, output_rates, output_scores
from cvxprune.guards.segments import Segments
from cvxprune_adapters.tree import Array

_OF_BOTH = ("flips", "mean change")  # these compare a model with the original, by absolute weights


@dataclass(frozen=True, eq=False)
class Measure(Guard):
    """A figure that `compare` reports gets worse by at most an amount.

    Parameters
    ----------
    name : str
        A row of its `metrics` or `rates`, such as "recall" or "squared error of output 1"; or
        "flips" or "mean change". Without " of output k", it is every output's. A rate may move by
        the amount either way.
    amount : float
        In the figure's own units, as in the column `change`.
    threshold : float, optional
        As for `compare`.
    by : str, int or callable, optional
        As for `Segments`: the figure must then hold in each segment that defines it.
    """

    fooled_by_memory = True
    name: str
    amount: float
    threshold: float | None = None
    by: Any = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise TypeError(f"name must be a row of the tables of compare, not {self.name!r}.")
        check_limit(self.amount, "amount")
        Flips(0.0, self.threshold)  # checks the threshold
        Segments(self.by)

    @property
    def needs_labels(self) -> bool:  # type: ignore[override]
        return not (self.name in _OF_BOTH or self._is_rate)

    @property
    def _is_rate(self) -> bool:
        return self.name.startswith("rate of ")

    def risks(self, rows: HeldOut, score: Array) -> Iterator[Risk]:
        kind = self.name.partition(" of output ")[0]
        worse = (1, -1) if self._is_rate else (-1,) if kind in GAINS else (1,)
        counts = self._is_rate or kind in (*OF_DECISIONS, "error rate", "flips")
        for where, weight, before in rows.once(self, lambda: self._segments(rows)):
            after = self._estimates(rows, score, weight)
            for name, (old, old_influence) in before.items():
                if name not in after:  # such as the precision of a model that passes nothing
                    yield Risk(name + where, np.inf, 0.0)
                    continue
                (new, influence), unseen = after[name], counts * one_row(weight)
                for sign in worse:
                    excess, error = sign * (new - old) - self.amount, influence - old_influence
                    yield rows.risk(name + where, excess, error, unseen=unseen, among=weight != 0)

    def _segments(self, rows: HeldOut) -> list[tuple[str, Array, dict[str, Estimate]]]:
        """Return each segment's name, the rows' weights in it, and the original's figures."""
        weight = np.abs(rows.weight) if self.name in _OF_BOTH else rows.weight
        weights, found = {"": weight}, []
        if self.by is not None:
            codes, names = Segments(self.by).split(*(part.given.X for part in rows.parts))
            weights = {f" where {name}": weight * (codes == k) for k, name in enumerate(names)}
        for where, own in weights.items():
            check_total(own, f"the rows behind the {self.name}{where}")
            found.append((where, own, self._estimates(rows, rows.original, own)))
        if not any(before for *_, before in found):
            raise ValueError(
                f"compare reports no {self.name!r} for this model, threshold and rows. The names "
                "are those in its `metrics` and `rates`; for NDCG and concordance, use Metric."
            )
        return found

    def _estimates(self, rows: HeldOut, score: Array, weight: Array) -> dict[str, Estimate]:
        """Return the named figure, for each output that it is asked of."""
        scoring = rows.scoring
        if self.name == "mean change":
            return {self.name: mean_estimate(changes(rows, score), weight)}
        if self.name == "flips":
            old, new = (decisions(scoring, s, self.threshold) for s in (rows.original, score))
            return {self.name: mean_estimate((old != new).any(axis=1), weight)}
        outputs, found = Output.each(scoring, score), {}
        chances = outputs[0].classes is None and scoring.own.name == "logistic"
        if self.threshold is not None or chances:
            outputs = [output.cut_at(self.threshold) for output in outputs]
        for k, figures in enumerate(self._figures(rows, outputs, weight)):
            for name, estimate in figures.items():
                full = name if len(outputs) == 1 else f"{name} of output {k}"
                if self.name in (name, full):
                    found[full] = estimate
        return found

    def _figures(
        self, rows: HeldOut, outputs: list[Output], weight: Array
    ) -> Iterator[dict[str, Estimate]]:
        """Yield each output's rates, or its loss and scores."""
        if self._is_rate:
            for output in outputs:
                yield {name: mean_estimate(v, weight) for name, v in output_rates(output).items()}
        elif rows.scoring.reads_labels:
            labels = _labels(rows)
            name, losses = output_losses(outputs, labels, rows.scoring)
            for output, y, loss in zip(outputs, labels, losses, strict=True):
                yield dict(output_scores(output, y, weight)) | {name: mean_estimate(loss, weight)}


def _labels(rows: HeldOut) -> list[Array]:
    """Return each output's values, or the positions of its classes."""
    scoring = rows.scoring
    if scoring.classes is not None:
        return [each_class(rows.labels).argmax(axis=1)]
    if scoring.multilabel:
        return list(scoring.likeliest(rows.labels).T)
    return list(scoring.decode(rows.labels).reshape(len(rows), -1).T)
