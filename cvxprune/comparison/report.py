"""What `compare` returns."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from textwrap import fill
from typing import TYPE_CHECKING

import pandas as pd

from cvxprune.comparison.rules import Rule
from cvxprune.comparison.segments import WHERE
from cvxprune.plots.comparison import plot_comparison

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SHOWN = 8  # segments, in print and in the figure


@dataclass(eq=False, repr=False)
class Comparison:
    """What changes when one model replaces another.

    In the tables, `change` is `small` less `original`, and its paired 95% interval runs from `low`
    to `high`.

    Attributes
    ----------
    names : tuple of str
        The classes of the two models.
    n_rows : int
        The rows that have a weight.
    threshold : float or None
    flips : float or None
        The share of rows in which a decision changes; None for regressors without a threshold.
    flips_interval : tuple of float, or None
    changes : pandas.Series or None
        The percentiles, in steps of 0.1, of the most that any of a row's predictions moves:
        ``changes[50]`` is the median and ``changes[100]`` the worst. None if a classifier has no
        probabilities.
    rates : pandas.DataFrame
        The rate of positive decisions; of more than two classes, the rate of each.
    metrics : pandas.DataFrame
        The loss and the usual scores of each output. Empty without labels.
    loss_names : list of str
        The rows of `metrics` that are the outputs' losses.
    segments : pandas.DataFrame
        The loss in each of the user's segments, and in the harmed ones that were `found`, measured
        on so many `rows`. A segment is `harmed` if its loss surely rises by more than 5%, both of
        itself and of the overall loss. Without labels, each segment's `flips` and `mean change`.
    rules : dict
        For each found segment, the function of X that selects it, for `guards.Segments`.
    costs : pandas.DataFrame
        Pickled bytes; trees, leaves, depth and tested features, where cvxprune can read them; and
        the milliseconds that a native call takes for one row, and for a batch of up to 1,000.
    """

    names: tuple[str, str]
    n_rows: int
    threshold: float | None
    flips: float | None
    flips_interval: tuple[float, float] | None
    changes: pd.Series | None
    rates: pd.DataFrame
    metrics: pd.DataFrame
    loss_names: list[str]
    segments: pd.DataFrame
    rules: dict[str, Rule]
    costs: pd.DataFrame

    def plot(self, ax: Sequence[Axes] | None = None) -> list[Axes]:
        """Draw how far predictions move, and the change in loss overall and in the worst segments.

        Without labels, the second panel shows how much the models disagree in each segment. Of
        several outputs, each change is a share of that output's original loss on all rows.

        Parameters
        ----------
        ax : sequence of two matplotlib.axes.Axes, optional
        """
        overall = self.metrics.loc[self.loss_names].assign(harmed=False)
        if len(overall) == 1:
            overall.index = ["all rows"]
        table = pd.concat([overall, self._worst()]) if self.loss_names else self._worst()
        if len(overall) > 1:  # each output has its own unit
            outputs = [name.partition(WHERE)[0] for name in table.index]
            level = overall.loc[outputs, "original"].abs().to_numpy()
            ends = ["change", "high"]
            table[ends] = table[ends].div(level, axis=0)
        name = self.loss_names[0] if len(overall) == 1 else "loss / the output's loss"
        return plot_comparison(self.changes, table, name, ax)

    def __repr__(self) -> str:
        blocks = [fill(b, 100) if isinstance(b, str) else b.to_string() for b in self._blocks()]
        return "\n\n".join(blocks)

    def _repr_html_(self) -> str:
        return "".join(
            f"<p>{escape(b)}</p>" if isinstance(b, str) else b.to_html(border=0)
            for b in self._blocks()
        )

    def _blocks(self) -> Iterator[str | pd.DataFrame]:
        yield " ".join(self._summary())
        if len(measures := pd.concat([self.metrics, self.rates])):
            yield _changes(measures)
        yield self._verdict()
        if len(worst := self._worst()) and self.loss_names:
            marks = worst["harmed"].map({True: "harmed", False: ""})
            table = _changes(worst).assign(**{"": marks.to_numpy()})
            table.insert(0, "rows", worst["rows"].map("{:,}".format).to_numpy())
            yield table
        elif len(worst):
            yield worst.map(_number)
        table = self.costs.map(_number)
        ratio = self.costs["original"] / self.costs["small"].where(self.costs["small"] > 0)
        yield table.assign(ratio=ratio.map("{:,.1f}x".format, na_action="ignore").fillna(""))

    def _summary(self) -> Iterator[str]:
        yield f"{self.names[1]} in place of {self.names[0]}, on {self.n_rows:,} rows."
        if self.flips_interval is not None:
            cut = "" if self.threshold is None else f" at a threshold of {self.threshold:g}"
            low, high = self.flips_interval
            yield f"{self.flips:.2%} of decisions flip{cut} (95% interval {low:.2%} to {high:.2%})."
        if self.changes is not None:
            median, rare, worst = map(_number, self.changes.loc[[50, 99, 100]])
            yield f"Predictions move by {median} at the median, {rare} at the 99th percentile"
            yield f"and {worst} at worst."

    def _verdict(self) -> str:
        if not self.loss_names and len(self.metrics):
            text = "A measure of order has no loss for each row, so none is given by segment."
        elif not self.loss_names:
            text = "No loss was measured: that needs labels, and models that predict them."
        else:
            text = f"Segments shown to be harmed: {self.segments['harmed'].sum() or 'none'}."
        if self.rules:
            text += " Rules were found on some of the rows, and measured on the others."
        if len(self.segments) > _SHOWN:
            text += f" These are the worst {_SHOWN} of {len(self.segments):,} segments."
        return text

    def _worst(self) -> pd.DataFrame:
        keys = ["harmed", "change"] if self.loss_names else self.segments.columns[-1]
        return self.segments.sort_values(keys, ascending=False, kind="stable").head(_SHOWN)


def _changes(table: pd.DataFrame) -> pd.DataFrame:
    ends = zip(table["low"], table["high"], strict=True)
    columns = {
        "change": [f"{change:+.3g}" for change in table["change"]],
        "95% interval": [f"{low:+.3g} to {high:+.3g}" for low, high in ends],
    }
    return table[["original", "small"]].map(_number).assign(**columns)


def _number(value: float) -> str:
    if pd.isna(value):
        return ""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.4g}"
