"""The loss and the usual scores of both models."""

from __future__ import annotations

from typing import NamedTuple

import pandas as pd

from cvxprune.comparison.intervals import Change, tabulate
from cvxprune.comparison.paired import Paired
from cvxprune.guards.risk import one_row
from cvxprune.guards.scores import OF_DECISIONS, output_losses, output_rates, output_scores
from cvxprune_adapters.tree import Array


class RowLoss(NamedTuple):
    """Each row's loss in one output, under both models."""

    name: str
    before: Array
    after: Array


def row_losses(paired: Paired) -> list[RowLoss]:
    """Return the loss of each output: the original's own, where cvxprune knows it."""
    if not paired.labels:
        return []
    sides = paired.before, paired.after
    (name, before), (_, after) = (
        output_losses(side, paired.labels, paired.scoring) for side in sides
    )
    pairs = enumerate(zip(before, after, strict=True))
    return [RowLoss(paired.label(name, k), old, new) for k, (old, new) in pairs]


def metrics(paired: Paired, losses: list[RowLoss]) -> pd.DataFrame:
    """Return the change in each output's loss, and in the scores that these rows define."""
    weight, units, found = paired.weight, paired.units, {}
    for k, (y, loss) in enumerate(zip(paired.labels, losses, strict=True)):
        found[loss.name] = Change.of_means(loss.before, loss.after, weight, units)
        before, after = (
            dict(output_scores(s[k], y, weight)) for s in (paired.before, paired.after)
        )
        for name in filter(after.__contains__, before):
            unseen = one_row(weight) * (name in OF_DECISIONS)
            change = Change.of(before[name], after[name], units, unseen)
            found.setdefault(paired.label(name, k), change)
    return tabulate(found)


def rates(paired: Paired) -> pd.DataFrame:
    """Return the change in the rate of positive decisions; of many classes, in that of each."""
    found = {}
    for k, (old, new) in enumerate(zip(paired.before, paired.after, strict=True)):
        before, after = output_rates(old), output_rates(new)
        for name in before:
            change = Change.of_means(before[name], after[name], paired.weight, paired.units)
            found[paired.label(name, k)] = change
    return tabulate(found)
