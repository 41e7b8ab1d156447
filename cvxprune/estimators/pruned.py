"""The estimators themselves."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from inspect import signature
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    MetaEstimatorMixin,
    RegressorMixin,
    is_classifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GroupKFold, check_cv
from sklearn.utils import Tags, check_consistent_length, check_random_state, check_scalar, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from cvxprune.candidate import Candidate
from cvxprune.data.dataset import Dataset
from cvxprune.estimators.cross_validation import tabulate, within_one_standard_error
from cvxprune.estimators.penalties import Penalties
from cvxprune.estimators.training import margin_among, train, train_on_some
from cvxprune.methods import Lasso, Method, get_method
from cvxprune.selection.choice import select
from cvxprune.selection.plan import LIMITS, Plan, make_plan, names_folds
from cvxprune_adapters import NoRecipeError, adapt

_SETTINGS = ("into", "tolerance", "metric", "guards", "cv", "solver", "n_jobs")

_MANUAL = """

    Parameters
    ----------
    estimator : estimator
        An ensemble, or a Pipeline or search that ends in one. A clone is trained in `fit`. A
        ``FrozenEstimator`` is only pruned; with `cv`, the rows must then be new to it.
    max_trees, max_leaves, max_depth, max_features, max_bytes
        As for `prune`.
    tolerance, metric, guards, method, into, solver, n_jobs
        As for `prune`.
    cv : "auto", None, int, splitter or iterable of splits
        As for `prune`, but a number means scikit-learn's usual folds, which are not shuffled.
        "With `cv`" below means any but the first two.
    one_standard_error : bool
        With `cv`, choose the smallest model within one standard error of the best. There is then
        no default tolerance.
    penalties : int or array-like, optional
        With `cv` and the lasso, choose among these values of λ, or this many along its path.
    random_state : int, RandomState or None
        For the pruning, and for `estimator` where its own is None.

    Attributes
    ----------
    estimator_ : estimator
        The pruned native model, which loads and predicts without cvxprune.
    n_trees_, n_leaves_ : int
    features_ : list
        The columns that the trees still test: by name if the model has names, else by place.
    cv_results_ : pandas.DataFrame
        With `cv`, a row for each model on offer and a last one for the original: `n_trees`,
        `n_leaves`, `method`, `penalty` if there are penalties, the held-out `mean_loss` and its
        `mean_rise` over the original's, their standard errors `loss_error` and `rise_error`,
        whether it `qualifies`, and `split0_loss` onward. A metric's score is negated.
    best_index_ : int
        With `cv`, the chosen row.
    penalty_ : float
        With `penalties`, the chosen λ; NaN if the original was kept.
    """


def _frozen(*_: Any) -> Any:
    raise NoRecipeError("it is frozen")


def _delegated(name: str) -> Any:
    """Return a method that is the pruned model's, and exists only if that one does."""

    def method(self: _Pruned, X: Any, **options: Any) -> Any:
        check_is_fitted(self)
        return getattr(self.estimator_, name)(X, **options)

    method.__name__, method.__doc__ = name, f"Return the pruned model's ``{name}``."
    return available_if(lambda self: hasattr(self.estimator, name))(method)


def _attribute(name: str) -> property:
    return property(lambda self: getattr(self.estimator_, name), doc="The pruned model's.")


class _Pruned(MetaEstimatorMixin, BaseEstimator):
    def __init__(
        self,
        estimator: Any,
        *,
        max_trees: int | None = None,
        max_leaves: int | None = None,
        max_depth: int | None = None,
        max_features: int | None = None,
        max_bytes: int | None = None,
        tolerance: float | None = None,
        metric: Any = None,
        method: str | Method = "auto",
        into: str | None = None,
        solver: str = "auto",
        guards: Any = (),
        cv: Any = "auto",
        one_standard_error: bool = False,
        penalties: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.max_trees = max_trees
        self.max_leaves = max_leaves
        self.max_depth = max_depth
        self.max_features = max_features
        self.max_bytes = max_bytes
        self.tolerance = tolerance
        self.metric = metric
        self.method = method
        self.into = into
        self.solver = solver
        self.guards = guards
        self.cv = cv
        self.one_standard_error = one_standard_error
        self.penalties = penalties
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **fit_params: Any
    ) -> Self:
        """Train the ensemble and prune it.

        Parameters
        ----------
        X, y : array-like
            As `estimator` takes them.
        sample_weight : array-like, optional
            For training, pruning and the held-out losses. Some may be negative, if `estimator`
            trains with such weights.
        groups : array-like, optional
            As for `prune`, and for a splitter such as ``GroupKFold``.
        **fit_params
            For the ``fit`` of `estimator`. Per-row margins (``base_margin``, ``init_score`` or
            ``baseline``) are used in pruning too.
        """
        method = self._check_settings()
        rows = Dataset.of(X, y, sample_weight, margin_among(fit_params), groups)
        check_consistent_length(*rows)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        model = train(self.estimator, rows, seed, **fit_params)
        if self.penalties is not None and isinstance(method, Lasso):
            method = Penalties.of(method, self.penalties, model, rows)
        settings = {name: getattr(self, name) for name in _SETTINGS}
        settings["limits"] = {name: getattr(self, name) for name in LIMITS}
        plan = make_plan(model, labelled=True, method=method, random_state=seed, **settings)
        if isinstance(self.estimator, FrozenEstimator):
            plan = replace(plan, recipe=_frozen, new_rows=self._has_folds)
        elif self._has_folds:
            plan = replace(
                plan, recipe=partial(train_on_some, self.estimator, rows, seed, fit_params)
            )
        found = select(self._with_folds(plan, rows) if self._has_folds else plan, rows)
        chosen = found.chosen
        if self._has_folds:
            penalties = method.values if isinstance(method, Penalties) else None
            points, self.cv_results_ = tabulate(found, penalties)
            self.best_index_ = points.index(chosen)
            if self.one_standard_error:
                self.best_index_ = within_one_standard_error(self.cv_results_)
            chosen = points[self.best_index_]
            if penalties is not None:
                self.penalty_ = float(self.cv_results_["penalty"][self.best_index_])
        self.estimator_ = chosen.candidate.export()
        self.n_trees_, self.n_leaves_ = chosen.candidate.size
        return self

    @property
    def features_(self) -> list[Any]:
        """The columns that the pruned model's trees test."""
        return Candidate.whole(adapt(self.estimator_)).columns

    @property
    def _has_folds(self) -> bool:
        return names_folds(self.cv)

    def _with_folds(self, plan: Plan, rows: Dataset) -> Plan:
        splitter = check_cv(plan.cv, rows.y, classifier=is_classifier(self))
        if rows.groups is not None and isinstance(plan.cv, Integral):
            splitter = GroupKFold(plan.cv)
        splits = list(splitter.split(rows.X, rows.y, rows.groups))
        if len(splits) < 1 + self.one_standard_error:
            raise ValueError("cv must give a split, and at least two for one_standard_error.")
        if self.one_standard_error:
            plan = replace(plan, tolerance=self.tolerance, whole_ladder=True)
        whole = plan.whole_ladder or self.penalties is not None
        return replace(plan, cv=check_cv(splits), tabulates=True, whole_ladder=whole)

    def _check_settings(self) -> Method:
        if not hasattr(self.estimator, "predict"):
            raise TypeError(f"estimator must have fit and predict, unlike {self.estimator!r}.")
        check_scalar(self.one_standard_error, "one_standard_error", (bool, np.bool_))
        if isinstance(self.penalties, Integral):
            check_scalar(self.penalties, "penalties", Integral, min_val=1)
        if is_classifier(self.estimator) != is_classifier(self):
            other = "PrunedRegressor" if is_classifier(self) else "PrunedClassifier"
            raise ValueError(f"{type(self.estimator).__name__} belongs in a {other}.")
        if not self._has_folds and (self.one_standard_error or self.penalties is not None):
            raise ValueError(
                "one_standard_error and penalties need cv: a number of folds, or a splitter."
            )
        method = get_method(self.method)
        if self.penalties is not None and (not isinstance(method, Lasso) or method.sets_size):
            raise ValueError(
                'penalties needs method="lasso", or a Lasso with no penalty or budget.'
            )
        return method

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Give parameters that are newer than a pickle their defaults."""
        parameters = signature(type(self)).parameters.values()
        super().__setstate__(
            {p.name: p.default for p in parameters if p.default is not p.empty} | state
        )

    predict = _delegated("predict")
    n_features_in_ = _attribute("n_features_in_")
    feature_names_in_ = _attribute("feature_names_in_")
    feature_importances_ = _attribute("feature_importances_")

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags = inner.input_tags
        tags.target_tags.positive_only = inner.target_tags.positive_only
        return tags


class PrunedClassifier(ClassifierMixin, _Pruned):
    __doc__ = "A classifier that trains an ensemble and keeps a pruned one." + _MANUAL

    predict_proba = _delegated("predict_proba")
    predict_log_proba = _delegated("predict_log_proba")
    decision_function = _delegated("decision_function")
    classes_ = _attribute("classes_")


class PrunedRegressor(RegressorMixin, _Pruned):
    __doc__ = "A regressor that trains an ensemble and keeps a pruned one." + _MANUAL
