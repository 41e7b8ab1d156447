"""The learners' weights along a path."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from cvxprune.convex.general import Form
from cvxprune.convex.solution import Solution
from cvxprune.plots.axes import get_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_path(path: Iterable[Solution], form: Form = "penalty", ax: Axes | None = None) -> Axes:
    """Draw a line for each learner's weight, with the number of learners kept along the top.

    Parameters
    ----------
    path : iterable of Solution
        As `Problem.path` returns them, in any order.
    form : {"penalty", "budget"}
        What the x axis shows. Penalties fall to the right on a logarithmic scale, which leaves
        out a penalty of zero.
    ax : matplotlib.axes.Axes, optional
    """
    if form not in ("penalty", "budget"):
        raise ValueError(f"form must be 'penalty' or 'budget', not {form!r}.")
    shown = [solution for solution in path if form == "budget" or solution.penalty > 0]
    if not shown:
        raise ValueError("The path is empty, or has only penalties of zero; try form='budget'.")
    shown.sort(key=lambda solution: getattr(solution, form))
    x = np.array([getattr(solution, form) for solution in shown])
    weights = np.array([solution.weights for solution in shown])
    ax = get_axes(ax)
    ax.plot(x, weights[:, weights.any(axis=0)], lw=0.8, marker="." if len(x) < 10 else "")
    ax.set(xlabel="budget c", ylabel="weight")
    if form == "penalty":
        ax.set(xlabel="penalty λ", xscale="log")
        ax.xaxis.set_inverted(True)
        x = np.log(x)
    marked = np.unique(np.abs(x - np.linspace(x[0], x[-1], 7)[:, None]).argmin(axis=1))
    top = ax.secondary_xaxis("top")
    top.set_xlabel(f"learners kept, of {weights.shape[1]:,}")
    top.set_ticks(
        [getattr(shown[i], form) for i in marked], [f"{len(shown[i].support):,}" for i in marked]
    )
    top.tick_params(which="minor", top=False, labeltop=False)
    return ax
