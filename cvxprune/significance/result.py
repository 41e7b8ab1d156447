"""What `maximize_significance` returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from cvxprune_adapters import adapt
from cvxprune_adapters.tree import Array


@dataclass(frozen=True, eq=False, repr=False)
class SignificanceResult:
    """A native model, its cut, and the significance to expect on new events.

    Attributes
    ----------
    model : object
        Of the same class as the given model.
    cut : float
        An event passes if its `score` is above this.
    column : int
        The signal's position among the model's classes.
    method : str
        "scan" if only the cut was chosen. Else the joint fit that was kept: "rebuilt" (new trees),
        "leaves" (new values), "convex" (new weights), or the name of a search.
    significance : float
        Cross-fitted on the validation events: none is judged by a cut that it helped to choose.
    interval : (float, float)
        The 95% bootstrap interval of `significance`.
    scan_significance : float
        The same figure if only the cut is chosen, on the model or its pruned form.
    passed, yields : (float, float)
        The expected signal and background after the cut, and before it.
    n_trees, n_leaves : int
    """

    model: Any
    cut: float
    column: int
    method: str
    significance: float
    interval: tuple[float, float]
    scan_significance: float
    passed: tuple[float, float]
    yields: tuple[float, float]
    n_trees: int
    n_leaves: int

    @property
    def joint(self) -> bool:
        """Whether the joint fit beat the plain cut scan."""
        return self.method != "scan"

    def score(self, X: Any) -> Array:
        """Return ``model.predict_proba(X)[:, column]``.

        For a model without that method, such as a Booster, it is the raw score, negated if the
        signal is the first class.
        """
        return native_score(self.model, self.column, X)

    def select(self, X: Any) -> Array:
        """Return which events pass the cut."""
        return self.score(X) > self.cut

    def __repr__(self) -> str:
        if hasattr(self.model, "predict_proba"):
            score = f"predict_proba(X)[:, {self.column}]"
        else:
            score = "raw score" if self.column else "minus the raw score"
        winner = f"the joint fit ({self.method})" if self.joint else "the plain cut scan"
        (low, high), (s, b) = self.interval, self.passed
        return (
            f"Kept {winner}: {self.n_trees:,} trees, {self.n_leaves:,} leaves\n"
            f"cut           {score} > {self.cut!r}\n"
            f"significance  {self.significance:.4g} (95%: {low:.4g} to {high:.4g}); "
            f"plain cut scan {self.scan_significance:.4g}\n"
            f"signal        {s:.6g} of {self.yields[0]:.6g}\n"
            f"background    {b:.6g} of {self.yields[1]:.6g}"
        )


def native_score(model: Any, column: int, X: Any) -> Array:
    """Return the model's own score for the class in this column."""
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(X))[:, column]
    return (2 * column - 1) * adapt(model).adapter.predict(model, X)[:, 0]
