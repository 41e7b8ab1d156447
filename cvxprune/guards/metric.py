"""The guard on any scikit-learn score."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import check_scoring

from cvxprune.data.orders import ByQuery, EachQuery
from cvxprune.data.scoring import Scoring, each_class
from cvxprune.guards.agreement import decisions
from cvxprune.guards.guard import Guard, check_limit
from cvxprune.guards.held_out import HeldOut, Part
from cvxprune.guards.order import named_order, ratio, suited, tallies
from cvxprune.guards.risk import Estimate, Risk
from cvxprune.guards.scorers import scorer_for
from cvxprune_adapters.rows import count_rows, take_rows
from cvxprune_adapters.tree import Array

_BLOCKS = 30  # for the jackknife: Student's bound is then within 4% of the normal one


@dataclass(frozen=True, eq=False)
class Metric(Guard):
    """A scikit-learn score falls by at most ``tolerance * abs(score)``.

    Parameters
    ----------
    metric : str or callable
        A scorer or its name. A function ``(estimator, X, y)`` gets rows in the container that
        X came in, and may call the estimator on that X alone; for a ranker, one query at a time.
        "ndcg" and "ndcg@k" take the `groups` as queries. "concordance" is for survival models.
    tolerance : float
    """

    fooled_by_memory = True
    metric: Any
    tolerance: float = 0.01

    def __post_init__(self) -> None:
        if not (isinstance(self.metric, str) or callable(self.metric)):
            raise TypeError(f"metric must be one scorer or its name, not {self.metric!r}.")
        if named_order(self.metric) is None:
            check_scoring(scoring=self.metric)
        check_limit(self.tolerance, "tolerance")

    @property
    def name(self) -> str:
        """What the metric is called."""
        if order := named_order(self.metric):
            return order.name
        return self.metric if isinstance(self.metric, str) else "metric"

    def value(self, rows: HeldOut, score: Array) -> float:
        """Return the mean of the parts' scores, weighted by their rows."""
        if self._is_of_order(rows):
            return self._order_estimate(rows, score)[0]
        scorers = self._scorers(rows)
        return float(np.average([s(score) for s in scorers], weights=[s.weight for s in scorers]))

    def risks(self, rows: HeldOut, score: Array) -> Iterator[Risk]:
        yield (self._order_risk if self._is_of_order(rows) else self._jackknifed_risk)(rows, score)

    def _is_of_order(self, rows: HeldOut) -> bool:
        own, named = rows.scoring.order, named_order(self.metric)
        if own and not named and isinstance(self.metric, str):
            raise ValueError(
                f"The labels of this model only put rows in order, which {self.metric!r} does not "
                f"measure. Use {own.name!r}, or a function (estimator, X, y)."
            )
        return named is not None or isinstance(own, ByQuery)

    def _order_risk(self, rows: HeldOut, score: Array) -> Risk:
        before, old = rows.once((self, "order"), lambda: self._order_estimate(rows, rows.original))
        after, new = self._order_estimate(rows, score)
        kept = 1 - self.tolerance * np.sign(before)
        return rows.risk(self.name, kept * before - after, kept * old - new, before)

    def _order_estimate(self, rows: HeldOut, score: Array) -> Estimate:
        named, found = named_order(self.metric), []
        for part, span in zip(rows.parts, rows.spans, strict=True):
            order = suited(named, rows) if named else self._each_query(rows, part, score[span])
            found.append(tallies(order, rows, span, score))
        earned, possible = np.hstack(found)
        return ratio(earned, possible, order.degree)

    def _each_query(self, rows: HeldOut, part: Part, score: Array) -> EachQuery:
        def measure(query: Array) -> float:
            model = _Regressor(score[query], rows.scoring, np.zeros(1))
            return self.metric(model, *(take_rows(given, query) for given in part.given[:2]))

        return EachQuery(measure)

    def _jackknifed_risk(self, rows: HeldOut, score: Array) -> Risk:
        scorers = self._scorers(rows)
        before = rows.once((self, "value"), lambda: self.value(rows, rows.original))
        kept = 1 - self.tolerance * np.sign(before)
        excess = kept * before - self.value(rows, score)
        if excess > 0:  # it fails whatever its error, which takes many more calls
            return Risk(self.name, excess / (abs(before) or 1), 0.0)
        old = rows.once((self, "blocks"), lambda: [s.influence(rows.original) for s in scorers])
        total = sum(s.weight for s in scorers)
        influence = np.concatenate(
            [
                s.weight / total * (kept * a - s.influence(score))
                for s, a in zip(scorers, old, strict=True)
            ]
        )
        unseen = abs(before) / (rows.units.max() + 1)  # one more row could cost its whole share
        return Risk.of(self.name, excess, influence[np.isfinite(influence)], unseen, before)

    def _scorers(self, rows: HeldOut) -> list[_PartScorer]:
        def make() -> list[_PartScorer]:
            pairs = zip(rows.parts, rows.spans, strict=True)
            scorers = [_PartScorer(self.metric, rows, part, span) for part, span in pairs]
            if defined := [s for s in scorers if np.isfinite(s(rows.original))]:
                return defined
            raise ValueError(f"The metric {self.metric!r} is not defined on these rows.")

        return rows.once(self, make)


class _PartScorer:
    """A scorer on one part of the held-out rows, under the user's own weights."""

    def __init__(self, metric: Any, rows: HeldOut, part: Part, span: slice) -> None:
        self.scorer = scorer_for(metric, part.rows.weight)
        self.scoring, self.span = rows.scoring, span
        self.X = part.rows.encoded[:, :1] if isinstance(metric, str) else part.given.X
        labels, self.weights = rows.labels[span], part.rows.weight
        made_up = isinstance(metric, str) or part.synthetic
        self.y = self.scoring.decode(labels) if made_up else part.given.y
        self.weight = self.weights.sum()
        self.weighted, self.repeated = np.ptp(self.weights) > 1e-9 * self.weights.max(), False
        # Units are dealt out in the order of their classes, so that each block spans them all.
        kind = each_class(labels).argmax(axis=1) * (self.scoring.classes is not None)
        self.kind = kind
        order, self.blocks = np.argsort(kind, kind="stable"), np.empty(len(kind), dtype=int)
        count = max(_BLOCKS // len(rows.parts), 2)
        self.blocks[order] = pd.factorize(rows.units[span][order])[0] % count
        try:
            self(rows.original)
        except TypeError:  # it takes no weights, so rows are repeated in proportion to them
            if part.rows.signed:
                raise ValueError(
                    "Negative weights need a metric that takes sample_weight."
                ) from None
            self.weighted, self.repeated = False, True

    def __call__(self, score: Array, kept: Array | None = None) -> float:
        kept = np.arange(len(self.weights)) if kept is None else kept
        if self.repeated:
            total = np.cumsum(self.weights[kept])
            kept = kept[total.searchsorted((np.arange(len(kept)) + 0.5) / len(kept) * total[-1])]
        options = {"sample_weight": self.weights[kept]} if self.weighted else {}
        plain = _Regressor if self.scoring.classes is None else _Classifier
        kind = _Multilabel if self.scoring.multilabel else plain
        model = kind(score[self.span][kept], self.scoring, np.unique(self.kind[kept]))
        return float(
            self.scorer(model, take_rows(self.X, kept), take_rows(self.y, kept), **options)
        )

    def influence(self, score: Array) -> Array:
        """Return what each block adds to the score's error, by leaving it out."""
        count = self.blocks.max() + 1
        if count < 2:
            return np.zeros(0)
        without = np.array([self(score, np.flatnonzero(self.blocks != b)) for b in range(count)])
        return np.sqrt(1 - 1 / count) * (np.nanmean(without) - without)


class _Scored(BaseEstimator):
    """Predictions that are already made, dressed as the estimator that a scorer expects."""

    def __init__(self, raw: Array, scoring: Scoring, present: Array) -> None:
        self.raw, self.scoring, self.present = raw, scoring, present

    def predict(self, X: Any) -> Array:
        scoring, raw = self.scoring, self._raw(X)
        own_cut = scoring.threshold is not None
        return scoring.decode(decisions(scoring, raw, None) if own_cut else scoring.soft(raw))

    def _raw(self, X: Any) -> Array:
        if count_rows(X) != len(self.raw):
            raise ValueError("A metric must call the estimator on the X that it is given, whole.")
        return self.raw


class _Regressor(RegressorMixin, _Scored):
    @property
    def predict_proba(self) -> Any:
        raise ValueError("This metric needs a classifier, and the model is a regressor.")


class _Classifier(ClassifierMixin, _Scored):
    @property
    def classes_(self) -> Array | None:
        return None if self.scoring.classes is None else self.scoring.classes[self._known]

    @property
    def _known(self) -> Any:
        """The classes to own up to: scorers refuse any that the rows happen to lack."""
        return self.present if 1 < len(self.present) < self.scoring.n_outputs else slice(None)

    def predict_proba(self, X: Any) -> Array:
        probability = self.scoring.predict(self._raw(X))[:, self._known]
        return probability / probability.sum(axis=1, keepdims=True).clip(1e-300)

    def decision_function(self, X: Any) -> Array:
        raw = self._raw(X)[:, self._known]
        return raw if raw.shape[1] > 2 else raw[:, -1] - raw[:, :-1].sum(axis=1)


class _Multilabel(ClassifierMixin, _Scored):
    @property
    def classes_(self) -> Any:
        return (
            self.scoring.label_sets[0] if self.scoring.n_outputs == 1 else self.scoring.label_sets
        )

    def predict_proba(self, X: Any) -> Any:
        chances = self.scoring.predict(self._raw(X))
        if self.scoring.names_labels:  # as MultiOutputClassifier answers
            return list(map(each_class, self.scoring.by_label(chances)))
        return each_class(chances)
