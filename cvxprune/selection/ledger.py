"""The verdicts so far, and the choice among them: by tolerance, or the best that fits."""

from __future__ import annotations

from collections.abc import Callable

from cvxprune.candidate import Candidate
from cvxprune.selection.judge import Verdict


class Ledger:
    """Remembers the verdict on each candidate.

    Parameters
    ----------
    assess : callable
        Gives a candidate's verdict.
    baseline : float
        The original's loss, before any candidate has proved more of it.
    tolerance : float or None
    by_trees : bool
        Size means trees first; otherwise leaves.
    """

    def __init__(
        self,
        assess: Callable[[Candidate], Verdict],
        baseline: float,
        tolerance: float | None,
        by_trees: bool,
    ) -> None:
        self._assess, self.baseline = assess, baseline
        self.tolerance, self.by_trees = tolerance, by_trees
        self.verdicts: dict[Candidate, Verdict] = {}

    def verdict(self, candidate: Candidate) -> Verdict:
        """Return the candidate's verdict, which is asked for only once."""
        if candidate not in self.verdicts:
            self.verdicts[candidate] = verdict = self._assess(candidate)
            self.baseline = max(self.baseline, verdict.baseline)
        return self.verdicts[candidate]

    def rise(self, candidate: Candidate) -> float:
        """Return the expected rise in loss."""
        return self.verdict(candidate).rise

    def excess(self, candidate: Candidate) -> float:
        """Return how far a cautious estimate of the rise lies above the tolerance."""
        verdict = self.verdict(candidate)
        allowed = ((self.tolerance or 0.0) + 1e-9) * abs(self.baseline)
        return verdict.bound - allowed

    def merit(self, candidate: Candidate | None) -> float:
        """Return what to minimise among candidates of one size."""
        if candidate is None:
            return float("inf")
        return self.rise(candidate) if self.tolerance is None else self.verdict(candidate).bound

    def qualifies(self, candidate: Candidate) -> bool:
        """Say whether there is a tolerance, and the candidate is within it."""
        return self.tolerance is not None and self.excess(candidate) <= 0

    def size(self, candidate: Candidate) -> tuple[int, ...]:
        """Return what orders candidates from small to large."""
        return candidate.size if self.by_trees else candidate.size[::-1]

    def choose(self, candidates: list[Candidate], blind: bool = False) -> Candidate | None:
        """Return the smallest within the tolerance, else the best, or if blind the largest."""
        ranked = sorted(candidates, key=lambda c: (self.size(c), self.rise(c)))
        if self.tolerance is None:
            if blind:
                ranked = [c for c in ranked if self.size(c)[0] == self.size(ranked[-1])[0]]
            return min(ranked, key=self.rise, default=None)
        return next(filter(self.qualifies, ranked), None)

    def frontier(
        self, candidates: list[Candidate], chosen: Candidate, whole_curve: bool
    ) -> list[Candidate]:
        """Return the best candidate of each size, less those that a smaller one beats."""
        ranked = sorted(candidates, key=lambda c: (c is chosen, -self.verdict(c).shown))
        kept, least = [], float("inf")
        for candidate in sorted({self.size(c)[0]: c for c in ranked}.values(), key=self.size):
            shown = self.verdict(candidate).shown
            if whole_curve or shown < least or candidate is chosen:
                kept.append(candidate)
            least = min(least, shown)
        return kept
