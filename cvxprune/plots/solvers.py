"""The solver study: time against size, and the performance profile."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cvxprune.plots.axes import get_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_times(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw the time of each answer against its problem's size, hollow if it is inaccurate."""
    ax = get_axes(ax)
    for runs, style in _lines(table):
        runs = runs.assign(cells=runs["n_rows"] * runs["n_learners"]).sort_values("cells")
        ax.plot(runs["cells"], runs["time"], marker="o", ms=5, **style)
        poor = runs[~runs["solved"]]
        ax.plot(poor["cells"], poor["time"], "o", ms=5, c=style["c"], mfc="white")
    ax.set(xscale="log", yscale="log", xlabel="rows × learners", ylabel="seconds")
    return _with_legend(ax)


def plot_profile(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw the share of problems solved within each multiple of the fastest time."""
    ax = get_axes(ax)
    times = table["time"].where(table["solved"])
    table = table.assign(ratio=times / times.groupby(table["problem"]).transform("min"))
    end = 2 * np.nanmax([1, *table["ratio"]])
    for runs, style in _lines(table):
        ratios = np.sort(runs["ratio"].dropna())
        shares = np.arange(len(ratios) + 1) / table["problem"].nunique()
        ax.step([1, *ratios, end], [*shares, shares[-1]], where="post", **style)
    ax.set(xscale="log", ylim=(-0.03, 1.03), xlabel="time, as a multiple of the fastest")
    ax.set_ylabel("share of problems solved")
    return _with_legend(ax)


def _lines(table: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, dict[str, Any]]]:
    """Yield the runs and the line style of each solver and form that gave any answer."""
    colours = {solver: f"C{i}" for i, solver in enumerate(table["solver"].unique())}
    for (solver, form), runs in table.groupby(["solver", "form"], sort=False):
        if runs["time"].notna().any():
            line = "--" if form == "literal" else "-"
            yield runs, {"c": colours[solver], "ls": line, "label": f"{solver}, {form}"}


def _with_legend(ax: Axes) -> Axes:
    if ax.lines:
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax
