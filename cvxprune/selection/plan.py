"""What one call asks for."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from cvxprune.budget import Budget
from cvxprune.guards.guard import Guard
from cvxprune.methods.base import Method
from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.tree import Array

DEFAULT_TOLERANCE = 0.01


@dataclass(frozen=True)
class Plan:
    """The checked arguments of `prune`, and four that only the estimators set.

    Attributes
    ----------
    recipe : callable, optional
        Trains a copy of the model on the rows at some positions, given a number of threads.
        It is trusted without a check.
    new_rows : bool
        Whether X is known to be new to the model.
    whole_ladder : bool
        Whether to go on to larger sizes once one has qualified.
    tabulates : bool
        Whether to measure the loss in each fold.
    """

    ensemble: Ensemble
    method: Method
    budget: Budget
    tolerance: float | None
    metric: Any
    guards: tuple[Guard, ...]
    cv: Any
    solver: str
    seed: int
    n_jobs: int | None = None
    progress: bool | None = None
    into: str | None = None
    recipe: Callable[[Array, int], Any] | None = None
    new_rows: bool = False
    whole_ladder: bool = False
    tabulates: bool = False

    @property
    def has_own_folds(self) -> bool:
        """Whether the user has chosen the folds."""
        return not (self.cv is None or isinstance(self.cv, str))

    @property
    def promises(self) -> bool:
        """Whether anything must be shown to hold."""
        return self.tolerance is not None or bool(self.guards)

    @property
    def excludes_original(self) -> bool:
        """Whether the original will not do, however large a model may be."""
        return self.method.constrained or self.into is not None

    @property
    def wants_smallest(self) -> bool:
        """Whether to choose the smallest model that qualifies; else it is the best that fits."""
        return self.tolerance is not None or (bool(self.guards) and not self.budget.limits_size)
