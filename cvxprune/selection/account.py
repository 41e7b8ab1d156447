"""The evidence, in words."""

from __future__ import annotations

import numpy as np

from cvxprune.candidate import Candidate
from cvxprune.data.orders import ByQuery, discounts
from cvxprune.guards.agreement import changes, decisions
from cvxprune.guards.held_out import HeldOut
from cvxprune.selection.division import Division
from cvxprune.selection.evidence import Evidence
from cvxprune.selection.trial import Panel
from cvxprune_adapters.tree import Array

_BY_CHANCE = 10  # rows: from none to so many is three standard errors


def change(panel: Panel, candidates: list[Candidate]) -> str:
    """Return the share of flipped decisions on some rows, or a regressor's typical change."""
    rows, score = panel.rows, panel.score(candidates)
    if isinstance(rows.scoring.order, ByQuery):
        return _new_leaders(rows, score)
    size = np.abs(rows.weight)
    if rows.scoring.classes is None and not rows.scoring.multilabel:
        median = np.quantile(changes(rows, score), 0.5, weights=size, method="inverted_cdf")
        return f"Half of the predictions move by less than {median:.3g}."
    before, after = (decisions(rows.scoring, s, None) for s in (rows.original, score))
    share = np.average((before != after).any(axis=1), weights=size)
    if before.shape[1] > 1:
        return f"A decision flips in {share:.1%} of the rows."
    return f"{share:.1%} of the decisions flip.{_shifted_class(rows, before, after)}"


def _shifted_class(rows: HeldOut, before: Array, after: Array) -> str:
    """Name a class that is now predicted half or twice as often, which few flips can hide."""
    if (classes := rows.scoring.classes) is None:
        return ""
    counts = [np.bincount(d[:, 0].astype(int), minlength=len(classes)) for d in (before, after)]
    for name, old, new in zip(classes.tolist(), *counts, strict=True):
        if max(old, new) > 2 * min(old, new) + _BY_CHANCE:
            return f" Class {name!r} is predicted for {new:,} of these rows, and was for {old:,}."
    return ""


def _new_leaders(rows: HeldOut, score: Array) -> str:
    """Return how often a ranker puts another row first: a shift in its scores would not matter."""
    if not rows.labelled:
        return ""
    # Of rows that tie, each is first in its share of the cases.
    before, after = (discounts(rows.units, s[:, 0], 1) for s in (rows.original, score))
    share = 1 - np.minimum(before, after).sum() / before.sum()
    return f"Another row comes first in {share:.1%} of the queries."


def account(evidence: Evidence, doubt: str | None) -> tuple[str, str]:
    """Return the rows behind the reported loss, and what the choice of size rests on."""
    division, yardstick = evidence.division, evidence.yardstick
    by_closeness = not evidence.fresh and (evidence.closeness or not evidence.judged.rows.labelled)
    measured_on = folds = _closeness(evidence) if by_closeness else _folds(division)
    sources = [folds]
    if (given := division.validation) is not None:
        measured_on = "a sample of " * given.sample.thinned + f"{len(given.rows):,} validation rows"
        judges = set(evidence.judged.trials) if evidence.fresh else {1}
        sources = [folds] * (judges != {0}) + [measured_on] * (0 in judges)
        if given.sample.thinned and yardstick.metric is None:
            measured_on = "all the validation rows"
    if division.class_weight is not None and yardstick.labelled and yardstick.metric is None:
        measured_on += ", under the model's class weights"
    if doubt is not None:
        return f"{measured_on}: {doubt}", f"Nothing smaller could be proved, as {doubt}."

    sentences = [f"The size was chosen on {', and on '.join(sources)}."]
    if given is not None and sources == [folds]:
        sentences.append(
            "The validation rows were not pooled: they repeat X, show no skill, or lack its groups."
        )
    if division.validation_lacks_a_class:
        sentences.append("The validation rows were not used, as a class is missing from them.")
    if by_closeness and evidence.tests:
        sentences.append("Closeness shows that two models agree, not what their loss is.")
    if division.no_copies:
        sentences.append(f"The model was not regrown in folds, as {division.no_copies}.")
        if given is None and evidence.plan.promises and yardstick.labelled:
            sentences.append("New rows, as validation=, may prove a smaller model.")
    return measured_on, " ".join(sentences)


def _folds(division: Division) -> str:
    count = len(division.held_out)
    if not count:
        return f"the {len(division.data.rows):,} rows of X themselves"
    held = np.unique(np.concatenate([part.rows.position for part in division.held_out.values()]))
    rows = f"{len(held):,} rows of X, held out from"
    if division.regrown:
        return f"{rows} {count} regrown {'copies' if count > 1 else 'copy'} of the model"
    seen = "" if division.plan.new_rows else ", though the original may have been trained on them"
    return f"{rows} the small models{seen}"


def _closeness(evidence: Evidence) -> str:
    made = "synthetic rows made from " * evidence.plan.ensemble.contract.mixable_rows
    known = "" if evidence.yardstick.baseline is None else ", beside its loss out of bag"
    return f"closeness to the original on {made}{len(evidence.judged.rows):,} rows of X{known}"
