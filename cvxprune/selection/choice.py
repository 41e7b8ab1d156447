"""From a plan and the user's rows to a frontier with its chosen point."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from cvxprune.candidate import Candidate
from cvxprune.data.blocks import Blocks
from cvxprune.data.dataset import Dataset
from cvxprune.data.sampling import Sample, gather
from cvxprune.methods.base import NotApplicableError
from cvxprune.selection.account import account
from cvxprune.selection.division import Division
from cvxprune.selection.evidence import Evidence
from cvxprune.selection.frontier import Frontier, Point
from cvxprune.selection.plan import Plan
from cvxprune.selection.search import SizeSearch
from cvxprune.selection.streaming import measure_all, streamed_candidates
from cvxprune.threads import one_thread


def select(plan: Plan, dataset: Dataset, validation: Dataset | None = None) -> Frontier:
    """Search where the sample of the rows is: from a cluster, only the frontier comes back."""
    ensemble = plan.ensemble
    drawn = gather(dataset, ensemble, plan.seed)
    held: Blocks[Any] = Blocks([None], [0])
    if validation is not None:
        held = gather(validation, ensemble, plan.seed)
    streamed = None
    if plan.method.streams and not ensemble.members:
        drawn = drawn.persist()
        if drawn.remote or drawn.collect(lambda sample: sample.thinned)[0]:
            streamed = streamed_candidates(plan, dataset, drawn)
    (frontier,) = drawn.pair(held).collect(partial(_search, plan, streamed))
    for point in [*frontier.points, frontier.original]:  # a worker has its own copy of the model
        if plan.into is None or point is frontier.original:
            point.candidate.ensemble = ensemble
    if validation is not None and frontier.sampled_loss:
        measure_all(frontier, validation)
    return frontier


@one_thread()
@np.errstate(all="warn", under="ignore")
def _search(
    plan: Plan, streamed: list[Candidate] | None, samples: tuple[Sample, Sample | None]
) -> Frontier:
    method, unit = plan.method, plan.budget.unit
    constant = None if plan.excludes_original else Candidate.folded(plan.ensemble, method.name)
    division = Division(replace(plan, tolerance=None, guards=()) if constant else plan, *samples)
    evidence = Evidence(division)
    if streamed is not None:
        for candidate in streamed:
            candidate.ensemble = plan.ensemble
        division.trials[0].builders = [method.listed(iter(streamed), division.trials[0].task)]
    search = SizeSearch(evidence)
    original, doubt = search.original, evidence.doubt if evidence.plan.promises else None
    one_only = method.sets_size and not plan.promises
    allowed = not (one_only or plan.excludes_original) and plan.budget.fits(original.candidate)
    if constant:
        search.points, allowed = [replace(original, candidate=constant)], False
    elif doubt is None:
        search.run()
    elif not allowed:
        raise ValueError(f"Nothing can be promised, as {doubt}. Give more, or a size alone.")
    points = search.points
    if allowed:
        smaller = [
            p for p in points if p.sort_key(unit) < original.sort_key(unit) or plan.tabulates
        ]
        points = [*smaller, original]
    points.sort(key=lambda point: (point.sort_key(unit), point.pooled_loss))
    chosen = _choose(search, points)
    rivals = [] if method.shows_curve else search.first_trees(points)
    measured_on, text = account(evidence, doubt)
    held = division.validation
    return Frontier(
        points,
        chosen,
        original,
        rivals,
        unit,
        evidence.yardstick.name,
        measured_on,
        text,
        estimated=held is None,
        sampled_loss=held is not None and held.sample.thinned and plan.metric is None,
        class_weight=division.class_weight,
        smallest=plan.wants_smallest,
    )


def _choose(search: SizeSearch, points: list[Point]) -> Point:
    """Return the smallest point that qualifies, or the best; raise if none does."""
    plan = search.plan
    if good := [point for point in points if point.qualifies]:
        return good[0] if plan.wants_smallest else search.best(good)
    if not points:
        least = f" Its smallest takes {search.fewest_bytes:,} bytes." * bool(search.fewest_bytes)
        if (head := plan.ensemble.head) is not None and head.untouched:
            least += f" Its {' and '.join(head.untouched)} cannot be pruned, and counts too."
        elif search.fewest_bytes:
            least += " All that the model holds counts, such as a pipeline's other steps."
        within = str(plan.budget) or "reach"
        raise NotApplicableError(
            f"Method {plan.method.name!r} found no model within {within}.{least}"
        )
    best = min(points, key=lambda point: point.worst.bound).worst
    wanted = "the guards" if plan.tolerance is None else f"tolerance={plan.tolerance}"
    raise ValueError(
        f"No model within {str(plan.budget) or 'the constraints'} meets {wanted}; the best needs "
        f"{max(best.bound, 0):.3g} more, for its {best.name}. Relax one of them."
    )
