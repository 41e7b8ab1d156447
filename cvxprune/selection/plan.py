"""What one call asks for."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from sklearn.model_selection import check_cv
from sklearn.utils import check_random_state, check_scalar

from cvxprune.budget import Budget
from cvxprune.convex.conic import Solver
from cvxprune.data.scoring import Scoring
from cvxprune.ensemble import adapt
from cvxprune.guards.guard import Guard, check_limit
from cvxprune.guards.metric import Metric
from cvxprune.methods import Auto, Method, NotApplicableError, Splits, get_method
from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.tree import Array

DEFAULT_TOLERANCE = 0.01
LIMITS = ("max_trees", "max_leaves", "max_depth", "max_features", "max_bytes")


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
        return names_folds(self.cv)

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


def names_folds(cv: Any) -> bool:
    """Say whether `cv` is a number of folds, a splitter or splits."""
    return not (cv is None or isinstance(cv, str))


def make_plan(
    model: Any,
    *,
    labelled: bool,
    limits: dict[str, int | None],
    into: str | None,
    tolerance: float | None,
    metric: Any,
    guards: Iterable[Guard],
    cv: Any,
    method: str | Method,
    solver: str,
    n_jobs: int | None,
    random_state: Any,
    progress: bool | None = None,
) -> Plan:
    """Check the settings of `prune`, and fill in the default tolerance."""
    method = get_method(method)
    given = {name: most for name, most in limits.items() if most is not None}
    for name, most in given.items():
        check_scalar(most, name, Integral, min_val=1)
    budget = Budget(**{name.removeprefix("max_"): most for name, most in given.items()})
    guards = (guards,) if isinstance(guards, Guard) else tuple(guards)
    if not all(isinstance(guard, Guard) for guard in guards):
        raise TypeError(f"guards must come from cvxprune.guards, not be {guards!r}.")
    if not (cv is None or cv == "auto"):
        splitter = check_cv(cv)
        cv = cv if isinstance(cv, Integral) else splitter
    if n_jobs is not None and not check_scalar(n_jobs, "n_jobs", Integral):
        raise ValueError("n_jobs must not be 0.")
    if solver != "auto":
        Solver.named(solver)
    seed = int(check_random_state(random_state).randint(2**31 - 1))

    ensemble = adapt(model)
    if into is None:
        _check_room(ensemble, budget)
    elif not isinstance(method, Auto | Splits):
        raise ValueError('into needs new trees, which only the methods "auto" and "splits" grow.')
    scoring = Scoring(ensemble)
    if labelled and metric is None and scoring.order is not None:
        metric = scoring.order.name
    labelled = labelled and (scoring.reads_labels or scoring.order is not None)
    measures = [*guards, *([] if metric is None else [Metric(metric)])]
    if not labelled and any(guard.needs_labels for guard in measures):
        raise ValueError(
            "A metric, or a guard on the loss, needs labels and a model whose objective is known."
        )
    if tolerance is not None:
        check_limit(tolerance, "tolerance")
    elif not (budget.limits_size or method.sets_size) and (labelled or not guards):
        tolerance = DEFAULT_TOLERANCE
    return Plan(
        ensemble,
        method,
        budget,
        tolerance,
        metric,
        guards,
        cv,
        solver,
        seed,
        n_jobs,
        progress,
        into,
    )


def _check_room(ensemble: Ensemble, budget: Budget) -> None:
    """Refuse limits that the model's format rules out."""
    name, fewest = type(ensemble.adapter.model).__name__, ensemble.fewest_trees
    if min(budget.trees, budget.leaves) < fewest:
        raise NotApplicableError(
            f"{name} needs a tree for each of its {fewest} outputs, "
            f"so max_trees and max_leaves must be at least {fewest}."
        )
    if (head := ensemble.head) is not None and budget.features < len(head.columns_read):
        raise NotApplicableError(
            f"The {' and '.join(head.untouched)} in this {name} cannot be pruned, and may read all "
            f"{len(head.columns_read)} columns. So max_features cannot be less."
        )
    smallest = min(tree.n_leaves for tree in ensemble.trees) + fewest - 1
    if (
        not (ensemble.contract.free_splits or ensemble.contract.symmetric)
        and budget.leaves < smallest
    ):
        raise NotApplicableError(
            f"The trees of this {name} can only be kept whole, "
            f"so max_leaves must be at least {smallest}."
        )
