"""What `prune` returns."""

from __future__ import annotations

from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any

import cloudpickle
import pandas as pd

from cvxprune.candidate import Candidate
from cvxprune.data.scoring import Scoring
from cvxprune.plots.frontier import plot_frontier
from cvxprune.selection.search import Outcome
from cvxprune_adapters.ensemble import Ensemble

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
        Under `loss_name`. A metric's score is negated, so less is always better.
    loss_name : str
    measured_on : str
        The rows behind the losses.
    estimated : bool
        Whether the losses are estimates, for want of validation rows.
    method : str
        What made the model; "original" if nothing smaller qualified.
    frontier : pandas.DataFrame
        `n_trees`, `n_leaves`, `loss` and `method` of the best model at each size.
    chosen : int
        The row of `frontier` that `model` is.
    first_trees : pandas.DataFrame
        `n_trees`, `n_leaves` and `loss` of the original's first trees, judged on the same rows.
        It is empty for "truncate", whose frontier is that curve.
    """

    def __init__(self, ensemble: Ensemble, outcome: Outcome, metric: Any = None) -> None:
        self._ensemble, self._candidates = ensemble, outcome.candidates
        self.chosen, self.original_loss = outcome.chosen, outcome.baseline
        self.measured_on, self.estimated = outcome.measured_on, outcome.estimated
        self.loss_name = Scoring(ensemble).name
        if metric is not None:
            self.loss_name = f"negated {metric if isinstance(metric, str) else 'metric'}"
        self.frontier = pd.DataFrame(
            [(*c.size, loss, c.method) for c, loss in zip(*outcome[:2], strict=True)],
            columns=["n_trees", "n_leaves", "loss", "method"],
        )
        self.first_trees = pd.DataFrame(outcome.first_trees, columns=self.frontier.columns[:3])
        self._size = "n_trees" if outcome.by_trees else "n_leaves"
        candidate = self._candidates[self.chosen]
        self.n_trees, self.n_leaves = candidate.size
        self.loss, self.method = outcome.losses[self.chosen], candidate.method
        self.model = candidate.export()

    def export(self, point: int) -> Any:
        """Return the native model for a row of `frontier`, without solving again."""
        return self._candidates[point].export()

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the frontier, the chosen point, and what keeping the first k trees would give.

        Size is counted in trees if `prune` was given `max_trees` alone, and else in leaves.
        """
        name = f"{self.loss_name}, {'estimated' if self.estimated else 'on validation rows'}"
        return plot_frontier(
            self.frontier, self.chosen, self.first_trees, self.original_loss, self._size, name, ax
        )

    @cached_property
    def n_bytes(self) -> int:
        """The size of the pickled model."""
        return len(cloudpickle.dumps(self.model))

    @cached_property
    def summary(self) -> pd.DataFrame:
        """Trees, leaves, bytes and loss, before and after."""
        ensemble = self._ensemble
        size = Candidate.reweighted(ensemble, ensemble.weights, "original").size
        before = [*size, len(cloudpickle.dumps(ensemble.adapter.model)), self.original_loss]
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
        change = [f"{old / new:.1f}x smaller" for old, new in self.summary.to_numpy()[:-1]]
        rise = (self.loss - self.original_loss) / (abs(self.original_loss) or float("nan"))
        table["change"] = [*change, "" if pd.isna(rise) else f"{rise:+.2%}"]
        source = "is an estimate, from" if self.estimated else "was measured on"
        return title, table, f"The loss {source} {self.measured_on}."

    def __repr__(self) -> str:
        title, table, note = self._text()
        return f"{title}\n{table.to_string()}\n{note}"

    def _repr_html_(self) -> str:
        title, table, note = self._text()
        return f"<p><b>{escape(title)}</b></p>{table.to_html(border=0)}<p>{escape(note)}</p>"
