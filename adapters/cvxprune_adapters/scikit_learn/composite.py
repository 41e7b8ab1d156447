"""The one adapter behind every wrapper that computes something from its members' predictions."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from scipy.special import logit
from sklearn.base import is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from cvxprune_adapters.description import Contract, Objective
from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.errors import NoAdapterError, NoRecipeError, UnsupportedModelError
from cvxprune_adapters.head import Head
from cvxprune_adapters.registry import adapt
from cvxprune_adapters.scikit_learn.common import as_columns
from cvxprune_adapters.scikit_learn.inner import encoded_width, kept_trees, read_member, search_fits
from cvxprune_adapters.scikit_learn.recipe import EstimatorAdapter
from cvxprune_adapters.scikit_learn.stand_ins import (
    LOGARITHMIC,
    Recorded,
    RecordedVote,
    stand_in,
    swapped,
)
from cvxprune_adapters.scikit_learn.wrappers import WrapperAdapter
from cvxprune_adapters.tree import Array, Tree
from cvxprune_adapters.writable import vote_table

_LEAST = 1e-12  # of a probability whose logarithm is taken: one minus it still has four digits

# One against the rest has a private constant for a label that never varied.
_CONSTANTS = "DummyClassifier", "DummyRegressor", "_ConstantPredictor"


class CompositeAdapter(EstimatorAdapter, Head):
    """Reads each member as an ensemble of its own, and lets the wrapper's code combine them.

    Encoded rows are the members' side by side, and then the answers of any that are not pruned.
    `shell` is the wrapper around stand-ins, which read the members' scores from their X.
    """

    wraps: ClassVar[Any]

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return isinstance(model, cls.wraps)

    def models(self, wrapper: Any) -> list[Any]:
        """Return the fitted models that a wrapper calls."""
        return list(wrapper.estimators_)

    def method(self, place: int) -> str:
        """Return what the wrapper calls on one of its models."""
        return "predict_proba" if hasattr(self.model, "predict_proba") else "predict"

    def task(self) -> dict[str, Any]:
        """Return the fields of the ensemble that say what the wrapper predicts."""
        if not is_classifier(self.model):
            return {"objective": self.objective_of_numbers(), "offsets": np.zeros(self.n_numbers())}
        classes = np.asarray(self.model.classes_)
        task = {"classes": classes, "offsets": np.zeros(1 if len(classes) == 2 else len(classes))}
        if not hasattr(self.model, "predict_proba"):
            return task | {"objective": Objective("exponential"), "kind": "voting"}
        odds = "logistic" if len(classes) == 2 else "softmax"
        return task | {"objective": Objective("brier" if self.may_be_sure() else odds)}

    def n_numbers(self) -> int:
        """Return how many numbers a regressor predicts for a row."""
        return 1

    def objective_of_numbers(self) -> Objective:
        """Return a regressor's loss: that of its members, if they agree on one."""
        first, *others = {member.objective for member in self.members}
        return Objective("squared") if others or first.root_target else first

    def may_be_sure(self) -> bool:
        """Say whether a probability can be zero, which would make the log loss infinite."""
        return all(member.objective.name == "brier" for member in self.members)

    def last_stage(self) -> list[Any]:
        """Return any models that come after the members."""
        return []

    def read(self) -> Ensemble:
        check_is_fitted(self.model)
        models = self._distinct(self.model)
        read = [read_member(model, type(self.model).__name__) for model in models]
        self.pruned = [place for place, member in enumerate(read) if member is not None]
        self.fixed = [place for place, member in enumerate(read) if member is None]
        self.members = members = [member for member in read if member is not None]
        if not members:
            raise NoAdapterError.of(models[0])
        whole = [*(models[place] for place in self.fixed), *self.last_stage()]
        self.kept = [tree for model in whole for tree in kept_trees(model)]
        self._note_untouched([models[place] for place in self.fixed])
        self.shell = swapped(self.model, models, self._stand_ins())
        task: dict[str, Any] = {"kind": "composite", **self.task()}
        self.objective, self.classes = task["objective"], task.get("classes", ())
        self.recipe_is_stored = all(member.adapter.recipe_is_stored for member in members)
        costs = [
            member.adapter.training_cost * search_fits(member.adapter.model) for member in members
        ]
        self.training_cost = max(costs) * self.n_fits() / len(members)  # rows are that much wider
        plain = not self.fixed and not getattr(self.model, "passthrough", False)
        contract = Contract(
            intercept=False,
            free_leaves=False,
            mixable_rows=plain and all(member.contract.mixable_rows for member in members),
        )
        numeric = all(member.n_features is not None for member in members)
        weights = [*(member.weights for member in members), np.ones(len(self.kept))]
        return Ensemble(
            self,
            self._all_trees(),
            np.concatenate(weights),
            contract=contract,
            n_features=self.spans()[-1].stop if numeric else None,
            members=members,
            head=self,
            **task,
        )

    def _note_untouched(self, fixed: list[Any]) -> None:
        readers = [model for model in fixed if type(model).__name__ not in _CONSTANTS]
        passthrough = getattr(self.model, "passthrough", False)
        readers += [model for model in self.last_stage() if passthrough]
        heads = [member.head for member in self.members if member.head is not None]
        parts = [*readers, *filter(kept_trees, self.last_stage())]
        names = [*(type(part).__name__ for part in parts), *(n for h in heads for n in h.untouched)]
        self.untouched, self.columns_read = list(dict.fromkeys(names)), []
        if readers or any(head.columns_read for head in heads):
            places = range(getattr(self.model, "n_features_in_", 0))
            self.columns_read = list(getattr(self.model, "feature_names_in_", places))

    def n_fits(self) -> int:
        """Return how often each member is trained in fitting the wrapper."""
        return 1

    def final_size(self) -> dict[str, Any]:
        return {}

    def regrow(self, *rows: Any, **options: Any) -> Any:
        settings = self.model.get_params()
        if any(isinstance(value, FrozenEstimator) for value in settings.values()) or any(
            isinstance(value, str) and value == "prefit" for value in settings.values()
        ):
            raise NoRecipeError("a frozen model is not regrown")
        return super().regrow(*rows, **options)

    def encode(self, X: Any) -> Array:
        models = self._distinct(self.model)
        parts = [member.encode(X) for member in self.members]
        parts += [as_columns(getattr(models[p], self.method(p))(X)) for p in self.fixed]
        if getattr(self.model, "passthrough", False):
            parts.append(X.toarray() if sparse.issparse(X) else np.asarray(X))
        return np.hstack(parts)

    @property
    def width(self) -> int:
        recorded = self.n_answers - sum(member.n_outputs for member in self.members)
        passed = self.model.n_features_in_ if getattr(self.model, "passthrough", False) else 0
        return self.spans()[-1].stop + recorded + passed

    def spans(self) -> list[slice]:
        return side_by_side([encoded_width(member) for member in self.members])

    def split(self, encoded: Array) -> list[Array]:
        parts = zip(self.members, self.spans(), strict=True)
        return [
            encoded[:, span].astype(float)
            if encoded.dtype == object and member.n_features is not None
            else np.ascontiguousarray(encoded[:, span])
            for member, span in parts
        ]

    def combine(self, scores: Sequence[Array], encoded: Array) -> Array:
        return self._linked(self.caller(), self._table(scores, encoded))

    def _table(self, scores: Sequence[Array], encoded: Array) -> Array:
        """Return what the stand-ins read: the scores, and then all that was recorded."""
        return np.hstack([*scores, encoded[:, self.spans()[-1].stop :].astype(float)])

    def caller(self) -> Any:
        """Return the shell as it is asked for predictions."""
        shell = copy.copy(self.shell)
        shell.n_jobs = None  # stand-ins are quicker than any pool of workers
        return shell

    def score(self, model: Any, encoded: Array) -> Array:
        own = self if model is self.model else adapt(model).head
        assert isinstance(own, CompositeAdapter)
        # A written model is read as the original is; only a calibrated one can have fewer members.
        parts = zip(self.members, own.members, self.split(encoded), strict=False)
        scores = [
            reader.adapter.score(member.adapter.model, rows)
            / (member.weights.sum() if member.contract.rescaled else 1)
            for reader, member, rows in parts
        ]
        return self._linked(own.caller(), self._table(scores, encoded))

    def predict(self, model: Any, X: Any) -> Array:
        return self._linked(model, X)

    def targets(self, labels: Array) -> list[Array | None]:
        return [labels if m.n_outputs == labels.shape[1] else None for m in self.members]

    def holding(self, models: Sequence[Any]) -> Any:
        originals, stand_ins = self._distinct(self.model), self._distinct(self.shell)
        new = {place: copy.deepcopy(originals[place]) for place in self.fixed}
        new |= dict(zip(self.pruned, models, strict=False))
        return swapped(self.shell, stand_ins, [new[place] for place in range(len(stand_ins))])

    @cached_property
    def sources(self) -> Array:
        first: dict[Any, int] = {}
        # A transformer calls a column that has no name by its place in this way.
        names = (name if isinstance(name, str) else f"x{name}" for name in self._names)
        return np.array([first.setdefault(name, at) for at, name in enumerate(names)])

    def column_names(self, encoded: Array) -> list[Any]:
        return [self._names[column] for column in encoded]

    def route(self, encoded: Array) -> Array:
        raise self._no_sum()

    def write(self, trees: Sequence[Tree], weights: Array, offset: Array) -> Any:
        raise self._no_sum()

    def _no_sum(self) -> UnsupportedModelError:
        return UnsupportedModelError(
            f"A {type(self.model).__name__} is no sum of trees. prune and compare take it whole; "
            "for anything else, pass one of the models inside it."
        )

    def _distinct(self, wrapper: Any) -> list[Any]:
        """Return a wrapper's models, once each: a frozen one can stand in several places."""
        return list({id(model): model for model in self.models(wrapper)}.values())

    def _stand_ins(self) -> list[Any]:
        n_classes = len(getattr(self.model, "classes_", ()))
        answers = {"predict_proba": n_classes, "decision_function": n_classes * (n_classes > 2)}
        widths = [member.n_outputs for member in self.members]
        widths += [self.answer_width(answers.get(self.method(p)) or 1) for p in self.fixed]
        columns = dict(zip(self.pruned + self.fixed, side_by_side(widths), strict=True))
        members, self.n_answers = dict(zip(self.pruned, self.members, strict=True)), sum(widths)
        kinds = [RecordedVote if is_classifier(m) else Recorded for m in self._distinct(self.model)]
        return [
            stand_in(members[place], span) if place in members else kinds[place](None, span)
            for place, span in sorted(columns.items())
        ]

    def answer_width(self, usual: int) -> int:
        """Return the columns in the answer of a model that is not pruned."""
        return usual

    def _linked(self, model: Any, X: Any) -> Array:
        """Return a wrapper's predictions on the scale that its objective reads."""
        name = self.objective.name
        if name == "exponential":
            votes = vote_table(1 if len(self.classes) == 2 else len(self.classes))
            return votes[np.searchsorted(self.classes, model.predict(X))]
        found = self.chances(model, X) if is_classifier(model) else as_columns(model.predict(X))
        if name == "logistic":
            return logit(found.astype(float).clip(_LEAST, 1 - _LEAST))
        if name in (*LOGARITHMIC, "softmax"):
            return np.log(found.astype(float).clip(_LEAST))
        return found.astype(float)

    def chances(self, model: Any, X: Any) -> Array:
        """Return a classifier's probability for each output."""
        return _without_complement(model.predict_proba(X))

    def _all_trees(self) -> list[Tree]:
        """Return the members' trees as they stand among the wrapper's columns, and the kept."""
        trees, first = [], 0
        for member, span in zip(self.members, self.spans(), strict=True):
            for tree in member.trees:
                column = tree.feature.clip(0)
                if member.derived is not None:
                    column = member.derived.reads[column].argmax(axis=1)
                moved = {"feature": span.start + column, "output": first + tree.output}
                trees.append(replace(tree, source=None, **moved))
            first += max(tree.outputs.stop for tree in member.trees)
        return trees + [replace(tree, output=first) for tree in self.kept]

    @cached_property
    def _names(self) -> list[Any]:
        """The name of each encoded column, or else its place in X."""
        own, found = getattr(self.model, "feature_names_in_", None), []
        for member in self.members:
            adapter, columns = member.adapter, np.arange(encoded_width(member))
            if isinstance(adapter, WrapperAdapter | Head):
                found += [adapter.column_names(column)[0] for column in columns[:, None]]
            else:
                found += adapter.model_columns(columns).tolist()
        found += ["recorded"] * (self.width - len(found))  # no tree tests these
        known = () if own is None else range(len(own))
        return [str(own[name]) if name in known else name for name in found]  # type: ignore[index]


def side_by_side(widths: Sequence[int]) -> list[slice]:
    """Return the columns that each of several tables has once they are joined."""
    return [slice(*ends) for ends in pairwise(np.cumsum([0, *widths]).tolist())]


def _without_complement(chances: Array | list[Array]) -> Array:
    """Return one or several tables of probabilities as one; of two classes, only the second's."""
    tables = chances if isinstance(chances, list) else [chances]
    return np.hstack([table[:, 1:] if table.shape[1] == 2 else table for table in tables])
