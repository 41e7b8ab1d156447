"""The evidence, in words."""

from __future__ import annotations

import numpy as np

from cvxprune.candidate import Candidate
from cvxprune.guards.agreement import changes, decisions
from cvxprune.selection.evidence import Evidence
from cvxprune.selection.trial import Panel


def change(panel: Panel, candidates: list[Candidate]) -> str:
    """Return the share of flipped decisions on some rows, or a regressor's typical change."""
    rows, score = panel.rows, panel.score(candidates)
    if rows.scoring.classes is None:
        median = np.quantile(changes(rows, score), 0.5, weights=rows.weight, method="inverted_cdf")
        return f"Half of the predictions move by less than {median:.3g}."
    before, after = (decisions(rows.scoring, s, None) for s in (rows.original, score))
    return f"{np.average((before != after)[:, 0], weights=rows.weight):.1%} of the decisions flip."


def account(evidence: Evidence, doubt: str | None) -> tuple[str, str]:
    """Return the rows behind the reported loss, and what the choice of size rests on."""
    held = sum(len(part.rows) for part in evidence.folds)
    count = len(evidence.folds)
    folds = f"{held:,} rows of X, held out from "
    if evidence.no_copies is None:
        folds += f"{count} regrown {'copies' if count > 1 else 'copy'} of the model"
    elif evidence.plan.new_rows:
        folds += "the small models"
    else:
        folds += "the small models, though the original may have been trained on them"
    if not held:
        folds = f"the {len(evidence.data.rows):,} rows of X themselves"
    elif not (evidence.fresh or (evidence.judged.rows.labelled and evidence.closeness is None)):
        mixed = evidence.plan.ensemble.contract.mixable_rows
        folds = (
            f"closeness to the original on {'synthetic rows made from ' * mixed}{held:,} rows of X"
        )
        folds += ", beside the loss out of bag" if evidence.yardstick.baseline is not None else ""

    given, validation = evidence.validation, ""
    if given is not None:
        validation = f"{len(given.rows):,} validation rows"
        validation = f"a sample of {validation}" if given.sample.thinned else validation
    measured_on = validation or folds
    if given is not None and given.sample.thinned and evidence.yardstick.metric is None:
        measured_on = "all the validation rows"
    if evidence.class_weight is not None and evidence.yardstick.metric is None:
        measured_on += ", under the model's class weights" * evidence.yardstick.labelled
    if doubt is not None:
        return f"{measured_on}: {doubt}", f"Nothing smaller could be proved, as {doubt}."

    judges = evidence.judged.trials
    sources = [folds] * (judges != [0] or not validation) + [validation] * (
        0 in judges and bool(validation)
    )
    sentences = [f"The size was chosen on {', and on '.join(sources)}."]
    if validation and 0 not in judges:
        sentences.append(
            "The validation rows were not pooled: they repeat X, show no skill, or lack its groups."
        )
    if "closeness" in folds and evidence.tests:
        sentences.append("Closeness shows that two models agree, not what their loss is.")
    if evidence.no_copies:
        sentences.append(f"The model was not regrown in folds, as {evidence.no_copies}.")
    return measured_on, " ".join(sentences)
