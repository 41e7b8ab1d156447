"""Margineantu and Dietterich's kappa–error convex hull pruning (1997)."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from cvxprune.candidate import Candidate
from cvxprune.kappa import kappa_error_hull
from cvxprune.methods.base import Method, NotApplicableError, Task
from cvxprune.methods.heuristics.votes import read_votes, require_votes


@dataclass(frozen=True)
class KappaErrorHull(Method):
    """Keep the learners on the hull of the kappa–error diagram, at their relative weights.

    Without labels, an error is a vote against the original model.

    Parameters
    ----------
    whole : bool
        Use the whole hull, and not just the part that faces the origin.
    """

    name = "kappa_error_hull"

    whole: bool = False

    @property
    def sets_size(self) -> bool:
        """The hull sets its own size."""
        return True

    def candidates(self, task: Task) -> Iterator[Candidate]:
        """Return the one candidate, or raise if it exceeds a size limit."""
        require_votes(task.ensemble, self.name)
        ensemble, rows = task.ensemble, task.rows
        y = ensemble.winners(rows.original if rows.labels is None else rows.labels)
        diagram = kappa_error_hull(read_votes(rows), y, rows.weight, whole=self.whole)
        candidate = Candidate.subset(ensemble, diagram.selected, self.name)
        if not task.fits(candidate):
            n_trees, n_leaves = candidate.size
            raise NotApplicableError(
                f"The hull sets its own size, {n_trees} trees with {n_leaves} leaves, which "
                "exceeds the limit. Raise max_trees or max_leaves, or use method='kappa'."
            )
        return iter([candidate])
