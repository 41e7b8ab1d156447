"""A smaller model that a method proposes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import cloudpickle
import numpy as np

from cvxprune.data.rows import Rows
from cvxprune.data.scoring import Scoring
from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.tree import Array, Tree

Unit = Literal["trees", "leaves"]


@dataclass(eq=False)
class Candidate:
    """Trees, weights and offsets that the ensemble's class can hold.

    Attributes
    ----------
    ensemble : Ensemble
    trees : list of Tree
    weights : ndarray of shape (len(trees),)
    offsets : ndarray of shape (n_outputs,)
    method : str
        The name of the method that made it.
    """

    ensemble: Ensemble
    trees: list[Tree]
    weights: Array
    offsets: Array
    method: str

    @classmethod
    def reweighted(
        cls, ensemble: Ensemble, weights: Array, method: str, offsets: Array | None = None
    ) -> Candidate:
        """Return the original learners that have a weight; `offsets` default to the original's."""
        kept = np.flatnonzero(weights)
        offsets = ensemble.offsets if offsets is None else offsets
        return cls(ensemble, [ensemble.trees[t] for t in kept], weights[kept], offsets, method)

    @classmethod
    def subset(cls, ensemble: Ensemble, learners: Any, method: str) -> Candidate:
        """Return some learners at their relative weights; an average stays an average."""
        weights = np.zeros(len(ensemble.trees))
        weights[learners] = ensemble.weights[learners]
        if ensemble.kind == "averaged":
            weights *= ensemble.weights.sum() / weights.sum()
        return cls.reweighted(ensemble, weights, method)

    @classmethod
    def folded(cls, ensemble: Ensemble, method: str) -> Candidate | None:
        """Return the model as one constant, if none of its trees has a split."""
        if not ensemble.contract.free_leaves or any(tree.n_leaves > 1 for tree in ensemble.trees):
            return None
        outputs = ensemble.gather(np.zeros((1, len(ensemble.trees)), dtype=np.uint8))[0]
        return cls(ensemble, [], np.zeros(0), ensemble.offsets + outputs @ ensemble.weights, method)

    @property
    def parts(self) -> tuple[list[Tree], Array, Array]:
        """The trees, weights and offsets."""
        return self.trees, self.weights, self.offsets

    @cached_property
    def size(self) -> tuple[int, int]:
        """The trees and leaves of the exported model."""
        return self.ensemble.size(self.trees, self.offsets)

    def count(self, unit: Unit) -> int:
        """Return one of the two numbers of `size`."""
        return self.size[unit == "leaves"]

    @cached_property
    def depth(self) -> int:
        """The most splits on any path."""
        return max((tree.depth for tree in self.trees), default=0)

    @cached_property
    def features(self) -> Array:
        """The encoded columns that the trees test."""
        tested = [tree.feature[tree.left >= 0] for tree in self.trees]
        features = np.unique(np.concatenate([np.zeros(0, dtype=int), *tested]))
        return np.unique(self.ensemble.inputs(features)[1])

    @cached_property
    def comparisons(self) -> float:
        """The splits that a row passes, on average, by the trees' cover."""
        covers = ((tree.node_cover(), tree.left >= 0) for tree in self.trees)
        return float(sum(cover[inner].sum() / cover[0] for cover, inner in covers))

    @cached_property
    def n_bytes(self) -> int:
        """The size of the exported model's pickle."""
        return len(cloudpickle.dumps(self.export()))

    def score(self, rows: Rows) -> Array:
        """Return the (n_rows, n_outputs) raw score with its margin, on the rows' model's scale."""
        score = rows.margin + self.offsets
        for tree, weight in zip(self.trees, self.weights, strict=True):
            score[:, tree.outputs] += weight * rows.output(tree)
        if self.ensemble.objective == rows.ensemble.objective:
            return score
        return Scoring(rows.ensemble).read(Scoring(self.ensemble), score)

    def export(self) -> Any:
        """Return the native model, checked against these trees."""
        return self.ensemble.export_trees(*self.parts)
