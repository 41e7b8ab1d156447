"""Between the scale that a loss is fitted on and the one that the model reads."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from cvxprune.candidate import Candidate
from cvxprune.convex.errors import quiet
from cvxprune.convex.general import Problem
from cvxprune.convex.inputs import Block
from cvxprune.convex.solution import Solution
from cvxprune.data.blocks import Blocks
from cvxprune.data.rows import Rows
from cvxprune.data.scoring import Scoring, each_class
from cvxprune.losses import Loss, get_loss
from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.tree import Array, Tree
from cvxprune_adapters.writable import vote_table

_KEPT_CELLS = 2**25  # an H of up to this size is gathered once, and a larger one at every pass


@dataclass(frozen=True, eq=False)
class ModelSolution(Solution):
    """A `Solution` that remembers the scale it was fitted on."""

    scale: Scale


class ModelProblem(Problem):
    """A `Problem` over an ensemble's learners, whose solutions the ensemble can export."""

    scale: Scale

    def _solution(self, *arguments: Any) -> Solution:
        found = super()._solution(*arguments)
        return ModelSolution(**vars(found), scale=self.scale)


class Scale:
    """One loss for one ensemble on some rows: makes the problem, and converts its solutions.

    Parameters
    ----------
    ensemble : Ensemble
    blocks : Blocks of Rows
    loss : str or Loss or None
        None is the model's own; but the outputs of a model with a piecewise loss are fitted by
        squared loss.
    labels : bool
        Fit the labels; otherwise the original's outputs.
    """

    def __init__(
        self, ensemble: Ensemble, blocks: Blocks[Rows], loss: str | Loss | None, labels: bool
    ) -> None:
        self.ensemble, self.blocks, self.labels = ensemble, blocks, labels
        self.scoring = scoring = Scoring(ensemble)
        self.loss = get_loss(loss or (scoring.own if labels else scoring.fit))
        several, classifier = ensemble.n_outputs > 1, scoring.classes is not None
        if several and self.loss.name == "logistic" != scoring.fit.name and classifier:
            self.loss = get_loss("softmax")
        name = self.loss.name
        if name == scoring.fit.name:
            self.loss = scoring.fit
        elif loss == scoring.own.name:  # the name alone stands for the model's width or quantile
            self.loss = scoring.own
        # Where the score is the prediction itself, any loss of the residual can fit it.
        piecewise = not (self.loss.smooth or classifier) and scoring.fit.name == "squared"
        others = {"squared", "exponential", "softmax" if several else "logistic"}
        against_all = several and scoring.fit.name == "logistic"  # no other loss calibrates these
        converts = classifier and name in others and not against_all
        if not (name == scoring.fit.name or piecewise or converts):
            raise ValueError(
                f"A fit under {name} loss cannot go into this model, whose score is read by "
                f"{scoring.name}. Leave the loss at its default."
            )
        if labels and not (scoring.fits_labels or (piecewise and scoring.reads_labels)):
            raise ValueError(
                f"Fitting the labels would change the meaning of this {ensemble.objective.name} "
                'objective. Use Lasso(target="model").'
            )
        # The fit's score is `cut + factor * raw score`, except where it has to be calibrated.
        self.factor, self.cut = scoring.scale, 0.0
        if name != scoring.fit.name and not several:
            self.factor *= {"exponential": 0.5, "logistic": 2.0}.get(name, 1.0)
        if name == "squared" and classifier and (scoring.fit.name != name or several):
            self.cut = 1 / max(ensemble.n_outputs, 2)
        self.offset = self.factor * ensemble.offsets
        # SAMME's loss has a minimum only among scores that sum to zero over the classes.
        self.centred = several and name == "exponential"
        reads_odds = scoring.fit.name in ("logistic", "softmax")
        self.calibrates = reads_odds and (name == "squared" or self.centred)
        if reads_odds and name == "squared":
            self.offset = scoring.soft(ensemble.offsets[None])[0]
        elif scoring.votes:
            self.offset = self.offset + self.cut

    def problem(self, intercept: bool = False, **options: Any) -> ModelProblem:
        """Return the problem; it has an intercept only if the model's class can hold one."""
        ensemble = self.ensemble
        intercept = intercept and ensemble.contract.intercept
        if ensemble.contract.simplex:
            # Probabilities are never negative, so a loss that cuts at zero needs an intercept.
            intercept = self.loss.name != "squared"
        factor = None if self.calibrates else self.factor
        blocks = self.blocks.map(partial(_block, self.scoring, self.labels, self.offset, factor))
        if self.centred:
            blocks, intercept = blocks.map(_centre), False
        if blocks.n_rows * ensemble.n_outputs * len(ensemble.trees) <= _KEPT_CELLS:
            blocks = blocks.persist()
        problem = ModelProblem.from_blocks(blocks, self.loss, intercept, **options)
        problem.scale = self
        return problem

    @quiet
    def candidate(self, solution: Solution) -> Candidate:
        """Return the model whose labels follow the fitted rule."""
        ensemble, constant = self.ensemble, self.offset + solution.intercept
        fitted = Candidate.reweighted(ensemble, solution.weights, "lasso", constant)
        if not (fitted.trees or ensemble.contract.intercept):
            return self._constant(constant)
        if ensemble.contract.simplex:
            return self._as_distributions(fitted)
        fitted.offsets = ensemble.offsets if self.scoring.votes else constant - self.cut
        if self.calibrates:
            blocks = self.blocks.map(partial(_calibration, self.scoring, fitted))
            (found,) = Problem.from_blocks(blocks, self.scoring.fit).path([100], form="budget")
            stretch = max(found.weights[0], 1e-3) / self.scoring.scale
        else:
            stretch = 1 / self.factor
        return replace(fitted, weights=stretch * fitted.weights, offsets=stretch * fitted.offsets)

    def _constant(self, score: Array) -> Candidate:
        """Return the empty model of a class without an intercept: one learner of one leaf."""
        ensemble = self.ensemble
        chance = each_class(self.loss.mean(score[None]))[0].clip(1e-12)
        leaf = (chance / chance.sum())[-ensemble.n_outputs :]
        if self.scoring.votes:
            leaf = vote_table(ensemble.n_outputs)[chance.argmax()]
        return Candidate(ensemble, [Tree.constant(leaf)], np.ones(1), ensemble.offsets, "lasso")

    def _as_distributions(self, fitted: Candidate) -> Candidate:
        """Return weights that sum to one, with the rest of the fit moved into the leaves."""
        total, even = fitted.weights.sum(), 1 / max(self.ensemble.n_outputs, 2)
        result = replace(fitted, offsets=self.ensemble.offsets)
        if self.loss.name == "squared" and abs(total - 1) < 1e-9:
            return result
        if not self.ensemble.contract.free_leaves:
            raise ValueError("These learners cannot be rescaled; use squared loss and refit=True.")
        scores = [total * tree.values + fitted.offsets for tree in fitted.trees]
        if self.ensemble.n_outputs > 1:
            scores = [score - score.mean(axis=1, keepdims=True) for score in scores]
        elif self.loss.name == "squared":
            scores = [score - even for score in scores]
        leaves = np.concatenate([s[t.left < 0] for s, t in zip(scores, fitted.trees, strict=True)])
        widest = 1 / max(-leaves.min() / even, leaves.max() / (1 - even), 1e-12)
        stretch = min(widest, 1.0) if self.loss.name == "squared" else widest
        result.trees = [
            replace(tree, values=(even + stretch * score).clip(0, 1))
            for tree, score in zip(fitted.trees, scores, strict=True)
        ]
        result.weights = fitted.weights / total
        return result


def _block(
    scoring: Scoring, labels: bool, offset: Array, factor: float | None, rows: Rows
) -> Block:
    if labels and rows.labels is None:
        raise ValueError(
            "This fit needs the labels y, with no class left out and no negative weights. "
            'Without them, use Lasso(target="model").'
        )
    if factor is None and rows.margin.any():
        raise ValueError("A base margin does not fit this loss's scale. Use the model's own loss.")
    target = rows.labels if labels and rows.labels is not None else scoring.soft(rows.original)
    return rows.matrix(), target, rows.weight, offset + (factor or 0.0) * rows.margin


def _centre(block: Block) -> Block:
    H, target, weight, offset = block
    offset = offset - offset.mean(axis=1, keepdims=True)
    return H - H.mean(axis=1, keepdims=True), target, weight, offset


def _calibration(scoring: Scoring, fitted: Candidate, rows: Rows) -> Block:
    """Aim halfway to the original's outputs: training labels alone would be overconfident."""
    soft = scoring.soft(rows.original)
    target = soft if rows.labels is None else (soft + rows.labels) / 2
    return fitted.score(rows)[:, :, None], target, rows.weight, np.zeros((1, 1))
