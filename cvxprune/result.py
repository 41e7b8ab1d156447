"""What `prune` returns."""

from __future__ import annotations

from functools import cached_property
from html import escape
from textwrap import fill
from typing import TYPE_CHECKING, Any

import pandas as pd

from cvxprune.candidate import pickled_size
from cvxprune.plots.frontier import plot_frontier
from cvxprune.selection.frontier import Frontier

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Result:
    """A pruned model, and the other sizes that were on offer.

    Attributes
    ----------
    model : object
        Of the original's class; it loads and predicts without cvxprune.
    n_trees, n_leaves : int
    loss, original_loss : float
        Under `loss_name`. A metric's score is negated, so less is always better. Without labels
        they are distances from the original.
    loss_name : str
    measured_on : str
        The rows behind the losses.
    estimated : bool
        Whether the losses are estimates, for want of validation rows.
    evidence : str
        What the choice of size rests on, and why the model was not regrown, if it was not.
    limited_by : str or None
        The guard that the next smaller size fails, unless that is just the tolerance on the loss.
    method : str
        What made the model; "original" if nothing smaller qualified.
    chosen : int
        The row of `frontier` that `model` is.
    first_trees : pandas.DataFrame
        `n_trees`, `n_leaves` and `loss` of the original's first trees, judged on the same rows.
        It is empty for "truncate", whose frontier is that curve.
    """

    def __init__(self, found: Frontier, whole_curve: bool = False) -> None:
        points, chosen = found.best_of_each_size(whole_curve), found.chosen
        self._original, self._unit = found.original.candidate, found.unit
        self._candidates, self.chosen = [p.candidate for p in points], points.index(chosen)
        self.loss, self.original_loss = chosen.loss, found.original.loss
        self.loss_name, self.estimated = found.loss_name, found.estimated
        self.measured_on, self.evidence = found.measured_on, found.evidence
        self.limited_by, self._change = found.limited_by, found.chosen.change
        self._losses = [point.loss for point in points]
        firsts = [(*p.candidate.size, p.loss) for p in found.first_trees]
        self.first_trees = pd.DataFrame(firsts, columns=["n_trees", "n_leaves", "loss"])
        self.n_trees, self.n_leaves = chosen.candidate.size
        self.method, self.model = chosen.candidate.method, chosen.candidate.export()

    def export(self, point: int) -> Any:
        """Return the native model for a row of `frontier`, without solving again."""
        return self._candidates[point].export()

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the frontier, the chosen point, and what keeping the first k trees would give.

        Size is counted in trees if `prune` was given `max_trees` alone, and else in leaves.
        """
        name = f"{self.loss_name}, {'estimated' if self.estimated else 'on validation rows'}"
        return plot_frontier(
            self.frontier,
            self.chosen,
            self.first_trees,
            self.original_loss,
            f"n_{self._unit}",
            name,
            ax,
        )

    @cached_property
    def frontier(self) -> pd.DataFrame:
        """The best model at each size; `comparisons` are the splits that an average row passes."""
        rows = [
            (*c.size, loss, c.method, c.depth, c.n_bytes, len(c.columns), c.comparisons)
            for c, loss in zip(self._candidates, self._losses, strict=True)
        ]
        costs = ["depth", "n_bytes", "n_features", "comparisons"]
        return pd.DataFrame(rows, columns=[*self.first_trees.columns, "method", *costs])

    @cached_property
    def n_bytes(self) -> int:
        """The size of the pickled model."""
        return pickled_size(self.model)

    @property
    def features(self) -> list[Any]:
        """The columns that the model still needs: by name if it has names, else by place."""
        return list(self._candidates[self.chosen].columns)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """Trees, leaves, bytes and loss, before and after."""
        model, trees = self._original.ensemble.adapter.model, self._original.ensemble.trees
        size = len(trees), sum(tree.n_leaves for tree in trees)
        before = [*size, pickled_size(model), self.original_loss]
        after = [self.n_trees, self.n_leaves, self.n_bytes, self.loss]
        index = ["trees", "leaves", "bytes", self.loss_name]
        return pd.DataFrame({"before": before, "after": after}, index=index)

    def _text(self) -> tuple[str, pd.DataFrame, str]:
        name = type(self.model).__name__
        title = f"{name}, pruned by {self.method}"
        if self.method == "original":
            title = f"{name}: nothing smaller qualified, so this is the original's equal"
        table = self.summary.map("{:,.0f}".format)
        table.iloc[-1] = self.summary.iloc[-1].map("{:.5g}".format)
        change = [
            f"{old / new:.1f}x smaller" if new <= old else f"{new / old:.1f}x larger"
            for old, new in self.summary.to_numpy()[:-1]
        ]
        rise = (self.loss - self.original_loss) / (abs(self.original_loss) or float("nan"))
        table["change"] = [*change, "" if pd.isna(rise) else f"{rise:+.2%}"]
        source = "is an estimate, from" if self.estimated else "was measured on"
        figure = "loss" if self.original_loss or "original" not in self.loss_name else "distance"
        notes = [f"The {figure} {source} {self.measured_on}."]
        if self.loss_name.startswith("negated"):
            notes.append("The score is negated, so that less is better.")
        notes.append(self.evidence.replace(f"chosen on {self.measured_on}", "chosen on the same"))
        if self.limited_by:
            notes.append(f"What holds the size up is the guard on the {self.limited_by}.")
        if self._change:
            notes.append(self._change)
        ensemble = self._candidates[self.chosen].ensemble
        if ensemble.contract.simplex and ensemble.contract.free_splits:
            notes.append('As a boosted model, with into="sklearn", it could be much smaller still.')
        return title, table, " ".join(notes)

    def __repr__(self) -> str:
        title, table, note = self._text()
        return f"{title}\n{table.to_string()}\n{fill(note, 100)}"

    def _repr_html_(self) -> str:
        title, table, note = self._text()
        return f"<p><b>{escape(title)}</b></p>{table.to_html(border=0)}<p>{escape(note)}</p>"
