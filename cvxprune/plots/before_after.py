"""Narsky and Porter's figure: an ensemble before and after its weights are refitted."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cvxprune.candidate import Candidate
from cvxprune.convex.errors import quiet
from cvxprune.convex.solution import Solution
from cvxprune.data.rows import Rows
from cvxprune.data.scoring import Scoring, each_class
from cvxprune.ensemble.scales import ModelSolution
from cvxprune.plots.axes import get_panels
from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.tree import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@quiet
def plot_before_after(
    ensemble: Ensemble,
    solution: Solution | Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    ax: Sequence[Axes] | None = None,
) -> list[Axes]:
    """Draw the weights' histogram, and the error rate and the loss by number of trees.

    The original trees are added in their own order, and the pruned ones by falling weight.

    Parameters
    ----------
    ensemble : Ensemble
        Of a classifier. The loss is its own, which for AdaBoost is the exponential one.
    solution : Solution or array-like of shape (n_trees,)
        A solution of ``ensemble.problem``, or one or weights on the model's own scale.
    X, y, sample_weight : array-like
        Test rows.
    ax : sequence of three matplotlib.axes.Axes, optional
    """
    scoring = Scoring(ensemble)
    if scoring.classes is None or not scoring.reads_labels or y is None:
        raise ValueError("This figure shows error rates, so it needs a classifier and labels.")
    before = Candidate.whole(ensemble, "before")
    after = _on_models_scale(ensemble, solution)
    rows = Rows.read(ensemble, X, y, sample_weight).weighted()
    histogram, errors, losses = panels = get_panels(ax, 3)
    bins = np.linspace(0, max(before.weights.max(), after.weights.max()) * 1.001, 41).tolist()
    for name, model, order in [
        ("before", before, np.arange(len(before.trees))),
        ("after", after, np.argsort(-after.weights, kind="stable")),
    ]:
        weights = np.pad(model.weights, (0, len(ensemble.trees) - len(order)))
        histogram.hist(weights, bins, alpha=0.6, log=True, label=f"{name}: {len(order):,} trees")
        for panel, curve in zip(panels[1:], _curves(model, order, rows, scoring).T, strict=True):
            panel.plot(np.arange(1, len(order) + 1), curve, label=name)
    histogram.set(xlabel="weight", ylabel="trees")
    errors.set(xlabel="trees", ylabel="test error rate")
    loss_name = f"{scoring.fit.name} loss" if scoring.votes else scoring.name
    losses.set(xlabel="trees", ylabel=f"test {loss_name}")
    for panel in panels:
        panel.legend()
    return panels


def _on_models_scale(ensemble: Ensemble, solution: Solution | Any) -> Candidate:
    weights = np.asarray(solution.weights if isinstance(solution, Solution) else solution, float)
    if weights.shape != ensemble.weights.shape or not (weights >= 0).all() or not weights.any():
        raise ValueError(f"Give {len(ensemble.trees)} non-negative weights, not all of them zero.")
    if isinstance(solution, ModelSolution):
        return solution.scale.candidate(solution)
    offsets = ensemble.offsets + getattr(solution, "intercept", 0.0)
    return Candidate.reweighted(ensemble, weights, "after", offsets)


def _curves(model: Candidate, order: Array, rows: Rows, scoring: Scoring) -> Array:
    """Return the error rate and the loss after each tree."""
    assert rows.labels is not None
    truth, curves = each_class(rows.labels).argmax(axis=1), []
    total = np.zeros_like(rows.labels)
    shares = np.cumsum(model.weights[order]) / model.weights.sum()
    for t, share in zip(order, shares, strict=True):
        alone = Candidate(model.ensemble, [model.trees[t]], np.ones(1), 0 * model.offsets, "")
        total += model.weights[t] * alone.score(rows)
        score = model.offsets + total / (share if model.ensemble.kind == "averaged" else 1)
        wrong = each_class(scoring.soft(score)).argmax(axis=1) != truth
        loss = scoring.fit.value(rows.labels, scoring.scale * score)
        curves.append(np.average([wrong, loss], axis=1, weights=rows.weight))
    return np.array(curves)
