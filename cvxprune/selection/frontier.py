"""The models that a search has built, and the choice among them."""

from __future__ import annotations

from dataclasses import dataclass, field

from cvxprune.candidate import Candidate, Unit
from cvxprune.guards.risk import Risk
from cvxprune_adapters.tree import Array


@dataclass(eq=False)
class Point:
    """A model made from the real one, with what the held-out rows say of its kind and size.

    Attributes
    ----------
    candidate : Candidate
    loss : float
        As reported.
    pooled_loss : float
        On all the held-out rows, by which the best model is found.
    fold_losses : list of float
    risks : list of Risk
    qualifies : bool
        Whether every guard holds here, and at the larger sizes that were tried after it.
    rank : int or None
        Its place among a method's candidates.
    builder : int or None
        Which of the method's builders made it.
    change : str
        How far its predictions are from the original's, as a sentence.
    """

    candidate: Candidate
    loss: float
    pooled_loss: float
    fold_losses: list[float]
    risks: list[Risk] = field(default_factory=list)
    qualifies: bool = False
    rank: int | None = None
    builder: int | None = None
    change: str = ""

    @property
    def holds(self) -> bool:
        """Whether every guard is shown to hold."""
        return all(risk.holds for risk in self.risks)

    @property
    def worst(self) -> Risk:
        """The risk that is furthest from holding."""
        return max(self.risks, key=lambda risk: risk.bound)

    def sort_key(self, unit: Unit) -> tuple[int, ...]:
        """Return what sorts points from small to large."""
        return self.candidate.size if unit == "trees" else self.candidate.size[::-1]


@dataclass(eq=False)
class Frontier:
    """What a search found.

    Attributes
    ----------
    points : list of Point
        Those on offer, smallest first.
    chosen : Point
    original : Point
        It is among `points` only if it is allowed.
    first_trees : list of Point
    unit : {"trees", "leaves"}
    loss_name, measured_on, evidence : str
        The loss, the rows behind it, and in full sentences what the choice rests on.
    estimated : bool
        Whether the losses come from other rows or models than validation rows and the real one.
    sampled_loss : bool
        Whether they are the model's own loss on only a sample of the validation rows.
    class_weight : ndarray or None
        The weights in them.
    smallest : bool
        Whether `chosen` is the smallest that qualifies; else it is the best that fits.
    """

    points: list[Point]
    chosen: Point
    original: Point
    first_trees: list[Point]
    unit: Unit
    loss_name: str
    measured_on: str
    evidence: str
    estimated: bool
    sampled_loss: bool
    class_weight: Array | None
    smallest: bool

    def best_of_each_size(self, whole_curve: bool) -> list[Point]:
        """Return one point for each size, less those that a smaller one beats."""
        ranked = sorted(self.points, key=lambda point: (point is self.chosen, -point.loss))
        kept, least = [], float("inf")
        for _, point in sorted({p.sort_key(self.unit)[0]: p for p in ranked}.items()):
            if whole_curve or point.loss < least or point is self.chosen:
                kept.append(point)
            least = min(least, point.loss)
        return kept

    @property
    def limited_by(self) -> str | None:
        """The guard that the next smaller size fails, although its loss would do."""
        size = self.chosen.sort_key(self.unit)
        failed = [p for p in self.points if p.sort_key(self.unit) < size and not p.holds]
        if not (self.smallest and failed):
            return None
        if not (below := failed[-1]).risks[0].holds and len(below.risks) > 1:
            return None
        return below.worst.name
