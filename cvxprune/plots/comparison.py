"""What changes when one model replaces another."""

from __future__ import annotations

from collections.abc import Sequence
from textwrap import fill
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cvxprune.plots.axes import get_panels, literal
from cvxprune_adapters.tree import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_comparison(
    changes: pd.Series | None, segments: pd.DataFrame, loss_name: str, ax: Sequence[Axes] | None
) -> list[Axes]:
    """Draw the percentiles of the change in a prediction, and a line for each segment."""
    left, right = panels = get_panels(ax, 2)
    if ax is None:
        left.figure.set_size_inches(11, max(3.6, 1 + 0.5 * len(segments)))  # type: ignore[union-attr]
    if changes is None:
        _excuse(left, "A model gives no probabilities.")
    else:
        left.plot(changes.to_numpy()[:-1], 100 - changes.index[:-1])
        left.axvline(changes.iloc[-1], color="grey", linestyle=":", label="worst row")
        left.set(xlabel="change in a prediction", ylabel="rows that move further", yscale="log")
        left.yaxis.set_major_formatter("{x:g}%")
        left.legend(loc="lower left")
    if segments.empty:
        _excuse(right, "No loss was measured, and no segments were given.")
        return panels
    places = np.arange(len(segments))
    if "change" in segments:
        _intervals(right, places, segments)
        right.set_xlabel(f"change in {loss_name}, with its 95% interval")
    else:
        right.barh(places, segments.iloc[:, -1])
        right.set_xlabel(segments.columns[-1])
    right.locator_params(axis="x", nbins=4)  # long rules leave the panel narrow
    right.set_yticks(places, list(map(_label, segments.index)), fontsize="small")
    right.set_ylim(len(segments) - 0.5, -0.5)
    return panels


def _label(name: str) -> str:
    """Return a name with a line for each of a rule's conditions."""
    lines = name.replace(" and ", "\nand ").splitlines()
    return literal("\n".join(fill(line, 45) for line in lines))


def _intervals(ax: Axes, places: Array, table: pd.DataFrame) -> None:
    ax.axvline(0, color="grey", linewidth=0.8)
    for harmed, style, label in [(False, "oC0", None), (True, "DC3", "harmed")]:
        if (rows := table["harmed"].to_numpy() == harmed).any():
            margin = (table["high"] - table["change"])[rows].replace(np.inf, np.nan)
            ax.errorbar(table["change"][rows], places[rows], xerr=margin, fmt=style, label=label)
    if table["harmed"].any():
        ax.legend()


def _excuse(ax: Axes, text: str) -> None:
    ax.text(0.5, 0.5, text, ha="center", transform=ax.transAxes)
    ax.set_axis_off()
