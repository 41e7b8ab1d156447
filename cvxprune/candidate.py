"""A smaller model that a method proposes."""

from __future__ import annotations

import pickle
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import cloudpickle
import numpy as np

from cvxprune.data.rows import Rows
from cvxprune.data.scoring import Scoring
from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.head import Head
from cvxprune_adapters.tree import Array, Tree
from cvxprune_adapters.writable import padding

Unit = Literal["trees", "leaves"]


def pickled_size(model: Any) -> int:
    """Return the bytes that a plain `pickle.dump` writes, also for a model that holds a lambda."""
    return len(cloudpickle.dumps(model, pickle.DEFAULT_PROTOCOL))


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
        if ensemble.head is not None:
            parts = _by_member(ensemble, weights)
            return Wrapped.of(ensemble, [Candidate.reweighted(*part, method) for part in parts])
        kept = np.flatnonzero(weights)
        offsets = ensemble.offsets if offsets is None else offsets
        return cls(ensemble, [ensemble.trees[t] for t in kept], weights[kept], offsets, method)

    @classmethod
    def whole(cls, ensemble: Ensemble, method: str = "original") -> Candidate:
        """Return the model as it is."""
        return cls.reweighted(ensemble, ensemble.weights, method)

    @classmethod
    def subset(cls, ensemble: Ensemble, learners: Any, method: str) -> Candidate:
        """Return some learners at their relative weights; an average stays an average."""
        weights = np.zeros(len(ensemble.trees))
        weights[learners] = ensemble.weights[learners]
        if ensemble.head is not None:
            parts = _by_member(ensemble, weights != 0)
            return Wrapped.of(ensemble, [Candidate.subset(*part, method) for part in parts])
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

    @property
    def columns(self) -> list[Any]:
        """The columns of X that the model needs: by name if it has names, else by place."""
        head = self.ensemble.head
        return (head and head.columns_read) or self.ensemble.adapter.column_names(self.features)

    @cached_property
    def comparisons(self) -> float:
        """The splits that a row passes, on average, by the trees' cover."""
        covers = ((tree.node_cover(), tree.left >= 0) for tree in self.trees)
        return float(sum(cover[inner].sum() / cover[0] for cover, inner in covers))

    @cached_property
    def n_bytes(self) -> int:
        """The size of the exported model's pickle."""
        return pickled_size(self.export())

    @property
    def divisor(self) -> float:
        """What the library divides the score by."""
        if not self.ensemble.contract.rescaled:
            return 1.0
        extra = padding(self.ensemble, self.trees, self.offsets)[1]
        return float(self.weights.sum() + sum(extra)) or 1.0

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


@dataclass(eq=False)
class Wrapped(Candidate):
    """A wrapper around a candidate for each of its first members. `trees` lists all of theirs.

    Attributes
    ----------
    members : list of Candidate
    head : Head
    """

    members: list[Candidate]
    head: Head

    @classmethod
    def of(cls, ensemble: Ensemble, members: list[Candidate]) -> Wrapped:
        """Join some members under the wrapper's own head."""
        assert ensemble.head is not None
        trees = [*(tree for member in members for tree in member.trees), *ensemble.head.kept]
        method = min((member.method for member in members), key=lambda name: name == "original")
        return cls(
            ensemble, trees, np.ones(len(trees)), ensemble.offsets, method, members, ensemble.head
        )

    @cached_property
    def size(self) -> tuple[int, int]:
        sizes = [
            *(member.size for member in self.members),
            *((1, t.n_leaves) for t in self.head.kept),
        ]
        n_trees, n_leaves = map(sum, zip(*sizes, strict=True))
        return n_trees, n_leaves

    @cached_property
    def features(self) -> Array:
        each = zip(self.members, self.head.spans(), strict=False)
        return np.unique(np.concatenate([self.head.sources[s][m.features] for m, s in each]))

    def scores(self, rows: Rows) -> list[Array]:
        """Return each member's score, as its export reads it."""
        each = zip(self.members, rows.by_member, strict=False)
        return [member.score(own) / member.divisor for member, own in each]

    def score(self, rows: Rows) -> Array:
        return self.head.combine(self.scores(rows), rows.encoded)

    def export(self) -> Any:
        return self.ensemble.export_members(self.head, [m.export() for m in self.members])


def _by_member(ensemble: Ensemble, values: Array) -> list[tuple[Ensemble, Array]]:
    """Divide an entry for each of a wrapper's trees among its members."""
    ends = np.cumsum([len(member.trees) for member in ensemble.members])
    return list(zip(ensemble.members, np.split(values, ends), strict=False))
