"""The search over sizes: climb until the guards hold, then walk down while they still do."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cvxprune.candidate import Candidate
from cvxprune.guards.risk import Risk
from cvxprune.methods.builder import GROWTH, Step
from cvxprune.methods.truncate import first_trees
from cvxprune.progress import progress_bar
from cvxprune.selection.account import change
from cvxprune.selection.evidence import Evidence
from cvxprune.selection.frontier import Point
from cvxprune.selection.tuning import Tuner
from cvxprune_adapters.tree import Array

DESCENT = 2 ** (1 / 6)  # from one size to the next on the way down: a third of a step up
_TREND = 4  # steps over which the pace of a builder's progress is taken
_HOPE = 1.5  # times that pace: progress mostly slows down, but not at every step
_COSTLY = 4_000  # leaves, from which a step takes seconds
# In margins of the bound, how clearly a smaller model must beat a larger one. Rows that also report
# the loss must not pick out luck, so they need the whole bound.
_LIKELY, _CERTAIN = 0.5, 1.0
_CHEAP = 256  # leaves, below which a step takes a moment
_STALL = 0.005  # of the loss: half the default tolerance is not worth four times the size
_AIM, _AIMS = 0.98, 3  # bytes are about linear in size, so a few tries just below the limit fill it


class SizeSearch:
    """Builds each size in every trial, and has the pooled held-out rows judge it.

    Attributes
    ----------
    points : list of Point
    original : Point
    fewest_bytes : int
        Of the models that were over a limit on bytes; zero if none was.
    """

    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.plan, self.trials = evidence, evidence.plan, evidence.division.trials
        self.points: list[Point] = []
        self.fewest_bytes = 0
        self._each: dict[Candidate, list[Candidate]] = {}
        self.folds = [evidence.panel({t: part}) for t, part in evidence.division.held_out.items()]
        self.tuner = Tuner(evidence)
        whole = Candidate.whole(self.plan.ensemble)
        self.original = replace(self.measure(whole, None), qualifies=True)

    def run(self) -> None:
        """Try every builder, each only below the smallest size that has qualified."""
        with progress_bar(self.plan.progress, desc="Pruning", unit=" models") as self.bar:
            for number in range(len(self.trials[0].builders)):
                self._search(number)

    def best(self, points: list[Point]) -> Point:
        """Of points in rising size, return the largest that the one of least loss does not beat.

        A larger model from the same builder is seldom worse, so noise alone should not displace it.
        """
        least, panel = min(points, key=lambda point: point.pooled_loss), self.evidence.compared
        if self.plan.tabulates:  # the user's own folds: the table's least loss is what they expect
            return least
        reports = self.evidence.division.validation is not None and panel.trials == [0]

        def score(point: Point) -> Array:
            each = self._each.get(point.candidate)
            return panel.rows.original if each is None else panel.score(each)

        for point in reversed(points[points.index(least) + 1 :]):
            alike = reports or point.builder in (least.builder, None)
            if alike and not self.evidence.yardstick.beats(
                panel.rows, score(least), score(point), _CERTAIN if reports else _LIKELY
            ):
                return point
        return least

    def first_trees(self, points: list[Point]) -> list[Point]:
        """Return the original after up to six numbers of rounds that span the points' sizes."""
        unit, found = self.plan.budget.unit, {}
        sizes = [p.candidate.count(unit) for p in points if p is not self.original] or [1]
        for size in np.geomspace(min(sizes), max(sizes), 6):
            firsts = [first_trees(trial.task.ensemble, unit, size + 0.5) for trial in self.trials]
            if firsts[0].size not in found:
                found[firsts[0].size] = self.measure(firsts[0], firsts)
        return list(found.values())

    def measure(self, candidate: Candidate, each: list[Candidate] | None) -> Point:
        """Return the losses of one candidate from each trial; with None, of the originals."""
        evidence = self.evidence
        panels = [evidence.reported, evidence.compared, *self.folds * self.plan.tabulates]
        loss, pooled, *by_fold = (
            evidence.yardstick(p.rows, p.rows.original if each is None else p.score(each))
            for p in panels
        )
        return Point(candidate, loss, pooled, by_fold)

    def _search(self, number: int) -> None:
        plan, builder = self.plan, self.trials[0].builders[number]
        hurried = plan.wants_smallest and not plan.whole_ladder
        top = getattr(plan.budget, builder.unit)
        offered = self.points if plan.excludes_original else [*self.points, self.original]
        best = [point for point in offered if point.qualifies]
        if hurried and not builder.by_rank and best:
            smallest = min(p.candidate.count(builder.unit) for p in best)
            top = min(top, smallest / (DESCENT if builder.largest else 1))
        if hurried and builder.from_above:
            if any(builder.ladder(top)):
                self._descend(number, int(top))
        elif (size := self._climb(number, top, hurried)) and hurried and builder.largest:
            self._descend(number, int(size / DESCENT))

    def _climb(self, number: int, top: float, hurried: bool) -> int | None:
        """Return the size from which on every size that was tried holds, if there is one."""
        builder = self.trials[0].builders[number]
        run: list[tuple[int, Point]] = []
        failures: list[float] = []
        unbounded = not self.plan.wants_smallest and min(top, self.plan.budget.bytes) == np.inf
        for step, point in self._rungs(number, top):
            run = [*run, (step.size, point)] if point.holds else []
            if hurried and run and step.size + 1 >= GROWTH * run[0][0] and len(run) > 1:
                break
            failures += [] if run else [point.worst.bound]
            reach = min(top, builder.largest or 0)  # a list is not worth giving up on
            if hurried and reach and not run and _hopeless(failures, step.size, reach):
                break
            if unbounded and _stalled([point.pooled_loss for _, point in run], step.size):
                break
        for _, point in run:
            point.qualifies = True
        return run[0][0] if run else None

    def _rungs(self, number: int, top: float) -> Iterator[tuple[Step, Point]]:
        """Yield the ladder's points; past a limit on bytes, close in on that limit and end."""
        builder, most = self.trials[0].builders[number], self.plan.budget.bytes
        below = (0, 0)
        for step in builder.ladder(top):
            each = self.tuner.build(number, step)
            too_large = each[0] is not None and most < np.inf and each[0].n_bytes > most
            if too_large and each[0] is not None:
                self.fewest_bytes = min(each[0].n_bytes, self.fewest_bytes or each[0].n_bytes)
            for _ in range(_AIMS if too_large and builder.largest else 0):
                if each[0] is None or each[0].n_bytes <= most:
                    break
                aim = np.interp(_AIM * most, [below[1], each[0].n_bytes], [below[0], step.size])
                if (step := Step(min(int(aim), step.size - 1))).size <= below[0]:
                    return
                each = self.tuner.build(number, step)
            if point := self._judge(number, step, each):
                below = step.size, point.candidate.n_bytes if most < np.inf else 0
                yield step, point
            if too_large:
                return

    def _descend(self, number: int, size: int) -> None:
        while size >= self.plan.ensemble.fewest_trees:
            point = self._judge(number, Step(size), self.tuner.build(number, Step(size)))
            if point is None or not point.holds:
                return
            point.qualifies, size = True, int(size / DESCENT)

    def _judge(self, number: int, step: Step, candidates: list[Candidate | None]) -> Point | None:
        """Return the point of one candidate from each trial, if the real one is within budget."""
        real = candidates[0]
        if real is None or not self.plan.budget.fits(real):
            return None
        unit = self.plan.budget.unit
        each = [
            candidate or first_trees(trial.task.ensemble, unit, real.count(unit))
            for trial, candidate in zip(self.trials, candidates, strict=True)
        ]
        point = replace(self.measure(real, each), rank=step.rank, builder=number)
        point.change = change(self.evidence.reported, each)
        if self.evidence.tests:
            point.risks = self._risks(each) if all(candidates) else [Risk("folds", np.inf, 0)]
        self.points.append(point)
        if not self.plan.wants_smallest:
            self._each[real] = each
        self.bar.set_postfix_str("{:,} trees, {:,} leaves".format(*real.size), refresh=False)
        self.bar.update()
        return point

    def _risks(self, each: list[Candidate]) -> list[Risk]:
        risks = [
            r for g, panel in self.evidence.tests for r in g.risks(panel.rows, panel.score(each))
        ]
        if all(risk.holds for risk in risks):
            for guard, panel in self.evidence.vetoes:
                found = guard.risks(panel.rows, panel.score(each))
                risks += [
                    risk._replace(name=f"{risk.name} on the validation rows")
                    for risk in found
                    if risk.margin and risk.excess > risk.margin
                ]
        return risks


def _hopeless(bounds: list[float], size: int, top: float) -> bool:
    """Say whether the bound would stay above zero up to the top, at a hopeful pace.

    Small sizes cost little and say little, so they are always tried.
    """
    if len(bounds) <= _TREND or size < min(top / 8, _COSTLY):
        return False
    before, now = np.log1p(np.clip([min(bounds[:-_TREND]), min(bounds)], 0, 1e100))
    return bool(now > _HOPE * (before - now) / _TREND * np.log(top / size) / np.log(GROWTH))


def _stalled(losses: list[float], size: int) -> bool:
    """Say whether four times the size has gained next to nothing; luck can hide one doubling."""
    if len(losses) <= _TREND or size < _CHEAP:
        return False
    before = min(losses[:-_TREND])
    return min(losses[-_TREND:]) > before - _STALL * abs(before)
