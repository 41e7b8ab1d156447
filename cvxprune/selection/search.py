"""Run a method, have its candidates judged, and choose among them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter, methodcaller
from typing import Any, NamedTuple

from cvxprune.candidate import Candidate
from cvxprune.data.blocks import Blocks
from cvxprune.data.rows import Encoded, Rows, as_rows
from cvxprune.data.sampling import sample
from cvxprune.data.scoring import Scoring
from cvxprune.methods.base import Method, NotApplicableError, Task
from cvxprune.methods.truncate import first_trees
from cvxprune.progress import progress_bar
from cvxprune.selection.balance import class_weights, fair_labels, weigh_classes
from cvxprune.selection.evidence import Evidence
from cvxprune.selection.judge import Judge, Verdict
from cvxprune.selection.ledger import Ledger
from cvxprune.threads import one_thread
from cvxprune_adapters.ensemble import Ensemble


class Outcome(NamedTuple):
    """The frontier, each point's loss, the chosen point, and the original's loss."""

    candidates: list[Candidate]
    losses: list[float]
    chosen: int
    baseline: float
    measured_on: str
    estimated: bool
    first_trees: list[tuple[int, int, float]]  # trees, leaves and loss, for the plot
    by_trees: bool


@dataclass(frozen=True)
class Search:
    """The settings of one call of `prune`."""

    ensemble: Ensemble
    method: Method
    max_trees: int | None
    max_leaves: int | None
    tolerance: float | None
    metric: Any
    solver: str
    seed: int
    progress: bool | None

    def run(self, rows: Blocks[Encoded], validation: Blocks[Encoded] | None) -> Outcome:
        """Search where the rows are: only sums, verdicts and candidates come back."""
        draw = partial(sample, ensemble=self.ensemble, seed=self.seed)
        others = Blocks([None], [0]) if validation is None else draw(validation)
        judges = draw(rows).pair(others).map(self._judge)
        if not self.method.streams:
            (outcome,) = judges.collect(self._beside)
            if outcome.candidates[0].ensemble is not self.ensemble:  # it comes from a worker
                for candidate in outcome.candidates:
                    candidate.ensemble = self.ensemble
            return outcome
        judges = judges.persist()
        ((balance, labelled),) = judges.collect(lambda j: (j.balance, j.trained is not None))
        blocks = rows.map(as_rows(self.ensemble)).map(partial(weigh_classes, balance))
        if not labelled:  # there are none, or `fair_labels` has found a class missing
            blocks = blocks.map(partial(replace, labels=None))
        return self._search(blocks.persist(), judges, None)

    @one_thread()
    def _judge(self, samples: tuple[Encoded, Encoded | None]) -> Judge:
        scoring = Scoring(self.ensemble)
        real = fair_labels(Rows(self.ensemble, *samples[0]).weighted(), scoring)
        balance = class_weights(real, scoring)
        real, validation = weigh_classes(balance, real), None
        if samples[1] is not None:
            validation = fair_labels(Rows(self.ensemble, *samples[1]).weighted(), scoring)
            validation = weigh_classes(balance, validation)
        evidence = Evidence.gather(real, validation, scoring, self.method.holds_out, self.seed)
        return Judge(evidence, scoring, self.metric, self.seed, balance)

    @one_thread()
    def _beside(self, judge: Judge) -> Outcome:
        evidence = judge.evidence
        return self._search(Blocks.of([evidence.fit]), Blocks([judge], [1]), evidence)

    def _search(
        self, blocks: Blocks[Rows], judges: Blocks[Judge], evidence: Evidence | None
    ) -> Outcome:
        ensemble, method = self.ensemble, self.method
        wanted = attrgetter("baseline", "measured_on", "evidence.fresh", "evidence.scant")
        ((baseline, measured_on, fresh, scant),) = judges.collect(wanted)
        ledger = Ledger(
            lambda candidate: judges.collect(methodcaller("assess", candidate))[0],
            baseline,
            self.tolerance,
            by_trees=self.max_trees is not None and self.max_leaves is None,
        )
        limits = self.max_trees, self.max_leaves
        task = Task(
            ensemble, Scoring(ensemble), blocks, *limits, self.solver, self.seed, evidence, ledger
        )
        original = Candidate.reweighted(ensemble, ensemble.weights, "original")
        free = not method.constrained
        if free and (constant := Candidate.folded(ensemble, method.name)):
            offered = [constant]
        elif free and scant and self.tolerance is not None:
            if not task.fits(original):
                raise ValueError(
                    "There are too few rows to show that a tolerance holds. "
                    "Give more rows, or the size limit alone."
                )
            offered, measured_on = [], f"{measured_on}: too few rows to show that a tolerance holds"
        else:
            offered = self._offers(task, ledger)
        candidates = list(filter(task.fits, offered))
        ledger.verdicts[original] = Verdict(0.0, 0.0, baseline, 0.0)
        one_only = method.sets_size and self.tolerance is None
        if task.fits(original) and not (one_only or method.constrained):
            candidates = [c for c in candidates if ledger.size(c) < ledger.size(original)]
            candidates.append(original)
        # Closeness cannot rank models that were fitted to the labels, so those get all the room.
        blind = not (fresh or method.holds_out)
        chosen = ledger.choose(candidates, blind)
        if chosen is None:
            kind = ValueError if candidates else NotApplicableError
            raise kind(self._failure(offered, candidates, ledger))
        frontier = ledger.frontier(candidates, chosen, method.shows_curve)
        verdicts = [ledger.verdict(candidate) for candidate in frontier]
        # These bypass the ledger, so that they cannot change the choice or its baseline.
        rivals = [] if method.shows_curve else first_trees(ensemble, frontier, ledger.by_trees)
        rises = [judges.collect(methodcaller("assess", c))[0].shown for c in rivals]
        return Outcome(
            [
                replace(c, offsets=c.offsets + v.shift)
                for c, v in zip(frontier, verdicts, strict=True)
            ],
            [ledger.baseline + verdict.shown for verdict in verdicts],
            frontier.index(chosen),
            ledger.baseline,
            measured_on,
            not fresh,
            [(*c.size, ledger.baseline + rise) for c, rise in zip(rivals, rises, strict=True)],
            ledger.by_trees,
        )

    def _offers(self, task: Task, ledger: Ledger) -> list[Candidate]:
        """Return the method's candidates, up to the first that outgrows one within tolerance."""
        offered: list[Candidate] = []
        enough = None
        with progress_bar(self.progress, desc="Pruning", unit=" models") as bar:
            for candidate in self.method.candidates(task):
                if enough is not None and ledger.size(candidate) > enough:
                    break
                offered.append(candidate)
                if task.fits(candidate) and ledger.qualifies(candidate):
                    enough = ledger.size(candidate)
                bar.set_postfix_str(
                    "{:,} trees, {:,} leaves".format(*candidate.size), refresh=False
                )
                bar.update()
        return offered

    def _failure(self, offered: list[Candidate], fitting: list[Candidate], ledger: Ledger) -> str:
        given = {"max_trees": self.max_trees, "max_leaves": self.max_leaves}
        limits = " and ".join(f"{name}={value}" for name, value in given.items() if value)
        if fitting:
            rise = min(ledger.excess(c) for c in fitting) / (abs(ledger.baseline) or float("nan"))
            return (
                f"No model within {limits or 'the constraints'} meets tolerance={self.tolerance}; "
                f"the best needs {rise + (self.tolerance or 0):.3g}. Relax one of them."
            )
        smallest = min((candidate.size for candidate in offered), default=None)
        detail = "; its smallest has {} trees and {} leaves".format(*smallest) if smallest else ""
        return f"Method {self.method.name!r} found no model within {limits or 'reach'}{detail}."
