"""What the user's rows are good for, once their labels and coverage have been checked."""

from __future__ import annotations

from dataclasses import dataclass

from cvxprune.data.dataset import Dataset
from cvxprune.data.orders import ByQuery
from cvxprune.data.rows import Rows
from cvxprune.data.sampling import Sample
from cvxprune.data.scoring import Scoring
from cvxprune.selection import labels
from cvxprune.selection.coverage import uncovered
from cvxprune.selection.plan import Plan


@dataclass(eq=False)
class Inspected:
    """A sample whose labels are neither flipped nor shuffled.

    Attributes
    ----------
    sample : Sample
        Without its labels if a class has been left out, as they would teach a model to ignore it.
    name : str
    fit : Fit or None
        How the labels follow the model, if there are any.
    lacks_a_class : bool
    """

    sample: Sample
    name: str
    fit: labels.Fit | None
    lacks_a_class: bool

    @classmethod
    def of(cls, sample: Sample, name: str) -> Inspected:
        """Check a sample's labels."""
        rows, fit = sample.rows, None
        if lacking := labels.lacks_a_class(rows):
            sample = sample._replace(rows=rows.but(labels=None))
        elif rows.labels is not None:
            if sample.complete:
                labels.check_index(sample.dataset, rows, name)
            labels.check_order(rows, fit := labels.Fit.on(rows), name)
        return cls(sample, name, fit, lacking)

    @property
    def rows(self) -> Rows:
        """The sample's rows."""
        return self.sample.rows

    @property
    def teaches(self) -> bool:
        """Whether there are labels that can be fitted: under negative weights they cannot."""
        return self.fit is not None and not self.rows.signed

    def check_scale(self, usual: labels.Fit | None = None) -> None:
        """Raise if the labels are on another scale than the model's, or than the usual ones."""
        if self.fit is not None:
            labels.check_scale(self.rows, self.fit, self.name, usual)

    def gap(self) -> str | None:
        """Return how the rows fall short of covering the training data, if they do."""
        if share := uncovered(self.rows):
            return (
                f"the rows of {self.name} cover only a part of what the model was trained on: at "
                f"least {share:.0%} of its training data lay where none of them do"
            )
        return None


def check_queries(plan: Plan, dataset: Dataset, validation: Dataset | None) -> None:
    """Raise if a ranker is to be judged by labels that come without their queries."""
    judged = plan.tolerance is not None or any(guard.needs_labels for guard in plan.guards)
    # By default the metric is a ranker's own, which a size alone can do without.
    order = Scoring(plan.ensemble).order
    if not isinstance(order, ByQuery) or not (judged or plan.metric not in (None, order.name)):
        return
    places = {"groups=": dataset, "validation=(X, y, None, None, groups)": validation}
    for place, rows in places.items():
        if rows is not None and rows.y is not None and rows.groups is None:
            raise ValueError(
                f"A ranker is judged by the order within each query. Give each row's query, as "
                f"{place}; or ask for a size alone (max_leaves or max_trees)."
            )
