"""The pruned models of one ensemble that cross-validation chooses among."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_array

from cvxprune.ensemble import adapt
from cvxprune.methods import Auto, Lasso, Method, NotApplicableError, Splits
from cvxprune.prune import prune
from cvxprune.result import Result
from cvxprune.selection.folds import Labelled
from cvxprune_adapters.tree import Array


class Offer(NamedTuple):
    """A model on offer.

    Its position, the logarithm of its size or the rank of its penalty, says which models of other
    folds are like it.
    """

    position: float
    n_trees: int
    n_leaves: int
    method: str
    export: Callable[[], Any]


@dataclass(frozen=True)
class Menu:
    """Makes a frontier, or one model for each of the lasso's penalties."""

    method: Method
    max_trees: int | None
    max_leaves: int | None
    options: dict[str, Any]  # for `prune`
    penalties: Array | None = None

    @property
    def by_size(self) -> bool:
        """Whether a model of any size can be asked for."""
        return self.penalties is None and not self.method.sets_size

    def with_penalties(self, penalties: Any, model: Any, rows: Labelled) -> Menu:
        """Return the menu of these penalties, or of this many along the model's own path."""
        lasso = self.method
        assert isinstance(lasso, Lasso)
        if isinstance(penalties, Integral):
            y = None if lasso.target == "model" else rows.y
            options: dict[str, Any] = {"loss": lasso.loss, "cost": lasso.cost}
            options["base_margin"] = rows.base_margin
            problem = adapt(model).problem(
                rows.X, y, rows.sample_weight, intercept=lasso.refit, **options
            )
            penalties = problem.grid()[0] * np.geomspace(1, 1e-3, int(penalties) + 1)[1:]
        values = check_array(np.ravel(penalties), ensure_2d=False, input_name="penalties")
        return replace(self, penalties=np.unique(values)[::-1])

    def offers(self, model: Any, rows: Labelled) -> list[Offer]:
        """Return the offers by rising position. The last is the model itself."""
        ensemble = adapt(model)
        size = ensemble.size(ensemble.trees, ensemble.offsets)
        if not self.by_size:
            return [*self._one_each(model, rows), Offer(np.inf, *size, "original", lambda: model)]
        whole = size[self._by_leaves]
        result = self._up_to(self.max_leaves or self.max_trees or whole, model, rows)
        found = [self._offer(result, i) for i in range(len(result.frontier))]
        found = [offer for offer in found if offer.position < np.log(whole)]
        return [*found, Offer(np.log(whole), *size, "original", lambda: model)]

    def offer_at(self, position: float, model: Any, rows: Labelled) -> Offer:
        """Return the best model within this position's size, rounded up."""
        result = self._up_to(int(np.ceil(np.exp(position))), model, rows)
        return self._offer(result, result.chosen)

    def allows(self, offer: Offer) -> bool:
        """Say whether an offer is within the user's limits and constraints."""
        return (
            offer.n_trees <= (self.max_trees or np.inf)
            and offer.n_leaves <= (self.max_leaves or np.inf)
            and not (offer.method == "original" and self.method.constrained)
        )

    @property
    def _by_leaves(self) -> bool:
        cuts_trees = isinstance(self.method, Auto | Splits)
        return self.max_leaves is not None or (cuts_trees and self.max_trees is None)

    def _up_to(self, size: int, model: Any, rows: Labelled) -> Result:
        limits = {
            "max_trees": self.max_trees,
            "max_leaves" if self._by_leaves else "max_trees": size,
        }
        return self._prune(model, rows, self.method, **limits)

    def _prune(self, model: Any, rows: Labelled, method: Method, **limits: Any) -> Result:
        options = self.options | limits | {"base_margin": rows.base_margin}
        return prune(model, *rows[:2], sample_weight=rows.sample_weight, method=method, **options)

    def _offer(self, result: Result, point: int) -> Offer:
        *size, method = result.frontier.loc[point, ["n_trees", "n_leaves", "method"]]
        export = partial(result.export, point)
        return Offer(np.log(size[self._by_leaves]), int(size[0]), int(size[1]), method, export)

    def _one_each(self, model: Any, rows: Labelled) -> Iterator[Offer]:
        methods = [self.method]
        if self.penalties is not None and isinstance(self.method, Lasso):
            methods = [replace(self.method, penalty=float(value)) for value in self.penalties]
        for rank, method in enumerate(methods):
            try:
                result = self._prune(model, rows, method)
            except NotApplicableError:
                if method is methods[-1]:
                    raise
                continue  # this penalty leaves no tree, but a smaller one may
            yield self._offer(result, result.chosen)._replace(position=rank)
