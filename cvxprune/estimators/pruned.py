"""The estimators themselves."""

from __future__ import annotations

from numbers import Integral, Real
from typing import Any, ClassVar, Self

from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    MetaEstimatorMixin,
    RegressorMixin,
    is_classifier,
)
from sklearn.model_selection import check_cv
from sklearn.utils import Tags, check_random_state, get_tags
from sklearn.utils._param_validation import HasMethods, Interval
from sklearn.utils.metaestimators import available_if
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted

from cvxprune.estimators.cross_validation import CrossValidation, Curve
from cvxprune.estimators.menu import Menu
from cvxprune.methods import Lasso, Method, get_method
from cvxprune.prune import DEFAULT_TOLERANCE, prune
from cvxprune.selection.folds import Labelled, train

_MANUAL = """

    Parameters
    ----------
    estimator : estimator
        An ensemble, or a Pipeline or search that ends in one. A clone is trained in `fit`. A
        ``FrozenEstimator`` is only pruned; with `cv`, the rows must then be new to it.
    max_trees, max_leaves, tolerance, metric, method, solver
        As for `prune`.
    cv : int, splitter or iterable of splits, optional
        Grow and prune the ensemble in each fold, and choose the size by the held-out rows: the
        smallest within the tolerance, or the best within a size limit that is given alone.
    one_standard_error : bool
        With `cv`, choose the smallest model within one standard error of the best. There is then
        no default tolerance.
    penalties : int or array-like, optional
        With `cv` and the lasso, choose among these values of λ, or this many along its path.
    n_jobs : int, optional
        The number of folds to run at once.
    random_state : int, RandomState or None
        For the pruning, and for `estimator` where its own is None.

    Attributes
    ----------
    estimator_ : estimator
        The pruned native model, which loads and predicts without cvxprune.
    n_trees_, n_leaves_ : int
    cv_results_ : pandas.DataFrame
        With `cv`, a row for each model on offer and a last one for the original: `n_trees`,
        `n_leaves`, `method`, `penalty` if there are penalties, the held-out `mean_loss` and its
        `mean_rise` over the original's, their standard errors `loss_error` and `rise_error`, and
        `split0_loss` onward. A metric's score is negated.
    best_index_ : int
        With `cv`, the chosen row.
    penalty_ : float
        With `penalties`, the chosen λ; NaN if the original was kept.
    """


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
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "estimator": [HasMethods(["fit", "predict"])],
        "max_trees": [Interval(Integral, 1, None, closed="left"), None],
        "max_leaves": [Interval(Integral, 1, None, closed="left"), None],
        "tolerance": [Interval(Real, 0, None, closed="left"), None],
        "cv": ["cv_object"],
        "one_standard_error": ["boolean"],
        "penalties": [Interval(Integral, 1, None, closed="left"), "array-like", None],
    }

    def __init__(
        self,
        estimator: Any,
        *,
        max_trees: int | None = None,
        max_leaves: int | None = None,
        tolerance: float | None = None,
        metric: Any = None,
        method: str | Method = "auto",
        solver: str = "auto",
        cv: Any = None,
        one_standard_error: bool = False,
        penalties: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.max_trees = max_trees
        self.max_leaves = max_leaves
        self.tolerance = tolerance
        self.metric = metric
        self.method = method
        self.solver = solver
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
            For training, pruning and the held-out losses.
        groups : array-like, optional
            For a splitter such as ``GroupKFold``.
        **fit_params
            For the ``fit`` of `estimator`. Per-row margins (``base_margin``, ``init_score`` or
            ``baseline``) are used in pruning too.
        """
        method = self._check_settings()
        rows = Labelled.of(X, y, sample_weight, **fit_params)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        options = {"metric": self.metric, "solver": self.solver, "random_state": seed}
        if self.cv is not None:
            self._fit_by_folds(rows, groups, Menu(method, self.max_trees, self.max_leaves, options))
            return self
        options |= {name: getattr(self, name) for name in ("max_trees", "max_leaves", "tolerance")}
        options["base_margin"] = rows.base_margin
        model = train(self.estimator, rows, seed)
        result = prune(model, *rows[:2], sample_weight=rows.sample_weight, method=method, **options)
        self.estimator_ = result.model
        self.n_trees_, self.n_leaves_ = result.n_trees, result.n_leaves
        return self

    def _check_settings(self) -> Method:
        self._validate_params()
        if is_classifier(self.estimator) != is_classifier(self):
            other = "PrunedRegressor" if is_classifier(self) else "PrunedClassifier"
            raise ValueError(f"{type(self.estimator).__name__} belongs in a {other}.")
        if self.cv is None and (self.one_standard_error or self.penalties is not None):
            raise ValueError("one_standard_error and penalties need cv.")
        method = get_method(self.method)
        if self.penalties is not None and (not isinstance(method, Lasso) or method.sets_size):
            raise ValueError(
                'penalties needs method="lasso", or a Lasso with no penalty or budget.'
            )
        return method

    def _fit_by_folds(self, rows: Labelled, groups: Any, menu: Menu) -> None:
        splitter = check_cv(self.cv, rows.y, classifier=is_classifier(self))
        splits = list(splitter.split(rows.X, rows.y, groups))
        if len(splits) < 1 + self.one_standard_error:
            raise ValueError("cv must give a split, and at least two for one_standard_error.")
        model = train(self.estimator, rows, menu.options["random_state"])
        if self.penalties is not None:
            menu = menu.with_penalties(self.penalties, model, rows)
        offers = menu.offers(model, rows)
        curves = Parallel(self.n_jobs)(
            delayed(Curve.measure)(self.estimator, menu, rows.take(fit), rows.take(held_out))
            for fit, held_out in splits
        )
        tolerance = self.tolerance
        if tolerance is None and not (self.max_trees or self.max_leaves or self.one_standard_error):
            tolerance = DEFAULT_TOLERANCE
        folds = CrossValidation(menu, curves, tolerance, self.one_standard_error)
        offers = folds.close_in(offers, lambda position: menu.offer_at(position, model, rows))
        self.cv_results_, self.best_index_ = folds.table(offers), folds.choose(offers)
        chosen = offers[self.best_index_]
        self.estimator_ = chosen.export()
        self.n_trees_, self.n_leaves_ = chosen.n_trees, chosen.n_leaves
        if self.penalties is not None:
            self.penalty_ = float(self.cv_results_["penalty"][self.best_index_])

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
