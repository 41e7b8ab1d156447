"""The loss in the user's segments, and in those that the finder proposes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from cvxprune.comparison.finder import FEWEST_ROWS, propose
from cvxprune.comparison.intervals import Change
from cvxprune.comparison.paired import Paired
from cvxprune.comparison.rules import Rule, as_columns
from cvxprune.comparison.scores import RowLoss
from cvxprune.guards import Segments
from cvxprune_adapters.rows import take_rows
from cvxprune_adapters.tree import Array

WHERE = " where "  # between an output's loss and a segment, in the name of both
_MOST_SEARCHED = 50_000  # rows; among these, the least segment that a rule may have is 0.06%
_COLUMNS = {"rows": int, **dict.fromkeys(Change._fields, float), "harmed": bool, "found": bool}

Segment = tuple[str, RowLoss, Array]  # a name, an output's loss, and the positions of some rows


def members(by: Any, X: Any) -> list[tuple[str, Array]]:
    """Return the name of each of the user's segments, and the positions of its rows."""
    if by is None:
        return []
    codes, names = Segments(by).split(X)
    rows = np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum()[:-1])
    return sorted(zip(names, rows, strict=True), key=lambda segment: -len(segment[1]))


def harm(
    paired: Paired, losses: list[RowLoss], given: list[tuple[str, Array]]
) -> tuple[pd.DataFrame, dict[str, Rule]]:
    """Return the table of the user's segments and the harmed ones found, and the latter's rules."""
    own = [(_name(name, loss, losses), loss, rows) for name, rows in given for loss in losses]
    proposed, rules = _search(paired, losses)
    found = _measure(paired, proposed, found=True).query("harmed")
    found = found.sort_values("change", ascending=False)
    table = pd.concat([_measure(paired, own, found=False), found])
    return table, {name: rules[name] for name in found.index}


def disagreement(
    given: list[tuple[str, Array]], measures: Mapping[str, Array | None], weight: Array
) -> pd.DataFrame:
    """Return the mean of some per-row measures in each segment, for want of labels."""
    table = pd.DataFrame({"rows": [len(rows) for _, rows in given]}, [name for name, _ in given])
    for name, values in measures.items():
        if values is not None:
            table[name] = [np.average(values[rows], weights=weight[rows]) for _, rows in given]
    return table


def _name(segment: str, loss: RowLoss, losses: list[RowLoss]) -> str:
    return segment if len(losses) == 1 else loss.name + WHERE + segment


def _search(paired: Paired, losses: list[RowLoss]) -> tuple[list[Segment], dict[str, Rule]]:
    """Propose rules on some of the units, and return their rows among the others."""
    share = min(0.5, _MOST_SEARCHED / len(paired.units))
    order = np.random.default_rng(0).permutation(paired.units.max() + 1)
    searched = order[paired.units] < share * len(order)
    seen = np.flatnonzero(searched)
    if len(seen) < 2 * FEWEST_ROWS or not paired.weight[seen].sum() > 0:
        return [], {}
    table = as_columns(paired.X)
    sample, segments, rules = take_rows(table, seen), [], {}
    for loss in losses:
        for rule in _propose(paired, loss, sample, seen):
            rules[name := _name(str(rule), loss, losses)] = rule
            segments.append((name, loss, np.flatnonzero(rule(table) & ~searched)))
    return segments, rules


def _propose(paired: Paired, loss: RowLoss, sample: Any, seen: Array) -> list[Rule]:
    overall = _change(paired, loss, seen)

    def evidence(mask: Array) -> float:
        """Return by how many margins the rise exceeds both the allowance and that of all rows."""
        own = _change(paired, loss, seen[mask])
        excess = own.change - max(_allowance(own, overall), overall.change)
        # The last term prefers the larger of two segments whose rise has no noise.
        return excess / (own.high - own.change + excess / mask.sum()) if excess > 0 else 0.0

    rise = np.subtract(loss.after[seen], loss.before[seen], dtype=float)
    return propose(sample, rise, paired.weight[seen], evidence)


def _measure(paired: Paired, segments: list[Segment], found: bool) -> pd.DataFrame:
    """Return the segments' changes, with intervals that hold all at once."""
    losses = {loss.name: loss for _, loss, _ in segments}
    overall = {name: _change(paired, loss, slice(None)) for name, loss in losses.items()}
    records = []
    for _, loss, rows in segments:
        own = _change(paired, loss, rows, among=len(segments))
        records.append((len(rows), *own, own.low > _allowance(own, overall[loss.name]), found))
    return pd.DataFrame(records, [name for name, *_ in segments], list(_COLUMNS)).astype(_COLUMNS)


def _change(paired: Paired, loss: RowLoss, rows: Any, among: int = 1) -> Change:
    weight, units = paired.weight[rows], paired.units[rows]
    return Change.of_means(loss.before[rows], loss.after[rows], weight, units, among)


def _allowance(own: Change, overall: Change) -> float:
    """Return the rise that is no harm: the guard's default share of the segment's loss.

    Where that loss is below the usual one, the share is of the usual one. Any two good models
    differ severalfold in a loss that is nearly zero.
    """
    return Segments.tolerance * max(own.original, overall.original, 0.0)
