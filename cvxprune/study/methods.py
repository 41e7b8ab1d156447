"""Every method on the same splits: test loss against size, and time."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier
from sklearn.model_selection import train_test_split
from sklearn.utils import check_consistent_length, check_random_state, check_scalar

from cvxprune.budget import sizes as ladder
from cvxprune.data.dataset import Dataset
from cvxprune.ensemble import adapt
from cvxprune.estimators.training import train
from cvxprune.methods import METHODS, Method, NotApplicableError, get_method
from cvxprune.plots.methods import plot_methods
from cvxprune.prune import prune
from cvxprune.result import Result
from cvxprune.study.examiner import Examiner
from cvxprune_adapters.tree import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class MethodStudy:
    """What `compare_methods` found.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each `method`, `repeat` and model on its frontier: `n_trees`, `n_leaves`,
        `validation_loss`, `test_loss`, the original's test loss as `original_loss`, the relative
        `rise` over that, and the seconds of `time` and `cpu_time` that the whole frontier took.
    skipped : dict
        For each method that did not apply, the reason.
    size : {"n_trees", "n_leaves"}
        What size is counted in.
    limit : int
        The largest size asked for.
    loss_name : str
    """

    table: pd.DataFrame
    skipped: dict[str, str]
    size: str
    limit: int
    loss_name: str

    def at(self, sizes: Iterable[int] | None = None) -> pd.DataFrame:
        """Return, for each `limit` on size, the rows of `table` that validation picks within it.

        By default the limits halve from the largest. The test rows choose nothing.
        """
        ranked, picks = self.table.sort_values("validation_loss", kind="stable"), []
        for limit in ladder(self.limit, 2) if sizes is None else sizes:
            best = ranked[ranked[self.size] <= limit].drop_duplicates(["method", "repeat"])
            picks.append(best.assign(limit=limit))
        return pd.concat(picks).sort_index(kind="stable").reset_index(drop=True)

    def summary(self, sizes: Iterable[int] | None = None) -> pd.DataFrame:
        """Return the mean test loss, its spread over repeats and the time, by method and limit."""
        groups = self.at(sizes).groupby(["method", "limit"], sort=False)
        return groups.agg(
            test_loss=("test_loss", "mean"),
            spread=("test_loss", "std"),
            rise=("rise", "mean"),
            time=("time", "mean"),
        ).reset_index()

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the median rise in test loss against size, with bands over the middle half."""
        points = self.at()
        return plot_methods(
            points.assign(**{self.size: points["limit"]}), self.size, self.loss_name, ax, METHODS
        )

    def _overview(self) -> pd.DataFrame:
        summary = self.summary()
        losses = summary.pivot(index="method", columns="limit", values="test_loss")
        losses = losses.reindex(self.table["method"].unique())
        losses.columns.name = f"test {self.loss_name} within {self.size}"
        return losses.round(4).assign(seconds=self.table.groupby("method")["time"].mean().round(2))

    def __repr__(self) -> str:
        notes = [f"Skipped {name}: {reason}" for name, reason in self.skipped.items()]
        return "\n".join([self._overview().to_string(), *notes])

    def _repr_html_(self) -> str:
        notes = pd.DataFrame({"skipped because": self.skipped})
        return self._overview().to_html(border=0) + (notes.to_html(border=0) if len(notes) else "")


def compare_methods(
    model: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    methods: Iterable[str | Method] | Mapping[str, str | Method] | None = None,
    max_trees: int | None = None,
    max_leaves: int | None = None,
    metric: Any = None,
    repeats: int = 3,
    test_size: float = 0.2,
    random_state: Any = 0,
) -> MethodStudy:
    """Prune with each method, and score every size that it offers on test rows.

    Each repeat draws test rows, and splits the rest three to one between training and validation.
    Every method gets the same model, its training rows and the validation rows.

    Parameters
    ----------
    model : object
        An estimator, fitted or not; a clone is trained in each repeat. A ``FrozenEstimator``, a
        Booster or a list of estimators is used as it is, so `X` must be new to it.
    X, y, sample_weight : array-like
    methods : iterable or mapping, optional
        Names or method objects, or a mapping from labels to them. By default, all.
    max_trees, max_leaves : int, optional
        The largest size. It is counted in leaves if `max_leaves` is given, else in trees, by
        default up to half the model's. A method that sets its own size is not held to it.
    metric : str or callable, optional
        As for `prune`. Its score is negated, so that less is better.
    repeats : int
    test_size : float or int
        The share or number of test rows.
    random_state : int, RandomState or None

    Returns
    -------
    MethodStudy
    """
    labelled = _label(list(METHODS) if methods is None else methods)
    check_scalar(repeats, "repeats", Integral, min_val=1)
    if y is None:
        raise ValueError("A study needs the labels y.")
    check_consistent_length(X, y, sample_weight)
    rows, rng = Dataset.of(X, y, sample_weight), check_random_state(random_state)
    stratify = isinstance(model, BaseEstimator) and is_classifier(model)
    frontiers, skipped = [], {}
    for repeat in range(repeats):
        seed = int(rng.randint(2**31 - 1))
        fit, validation, test = map(rows.take, _split(np.asarray(y), stratify, test_size, seed))
        original = train(model, fit, seed)
        if max_trees is None and max_leaves is None:
            max_trees = max(len(adapt(original).trees) // 2, 1)
        examiner = Examiner(original, fit, test, metric)
        limits: dict[str, Any] = {"max_trees": max_trees, "max_leaves": max_leaves}
        for label, method in labelled.items():
            wall, cpu = time.perf_counter(), time.process_time()
            try:
                result = prune(
                    original,
                    *fit[:2],
                    sample_weight=fit.sample_weight,
                    validation=validation[:3],
                    metric=metric,
                    method=method,
                    random_state=seed,
                    **({} if method.sets_size else limits),
                )
            except (NotApplicableError, ImportError) as error:
                skipped[label] = str(error)
                continue
            times = {"time": time.perf_counter() - wall, "cpu_time": time.process_time() - cpu}
            run = {"method": label, "repeat": repeat}
            frontiers += [run | point | times for point in _test(result, examiner)]
    if not frontiers:
        raise NotApplicableError(f"None of the methods applies: {skipped}")
    size, limit = ("n_leaves", max_leaves) if max_leaves else ("n_trees", max_trees or 1)
    return MethodStudy(pd.DataFrame(frontiers), skipped, size, limit, result.loss_name)


def _label(methods: Iterable[str | Method] | Mapping[str, str | Method]) -> dict[str, Method]:
    if isinstance(methods, Mapping):
        return {str(label): get_method(method) for label, method in methods.items()}
    found = [get_method(m) for m in ([methods] if isinstance(methods, str) else methods)]
    labelled = {method.name: method for method in found}
    if len(labelled) < len(found):
        raise ValueError("Two methods have the same name. Give a mapping from labels to methods.")
    return labelled


def _split(y: Array, stratify: bool, test_size: float, seed: int) -> tuple[Array, Array, Array]:
    def cut(rows: Array, share: float) -> list[Array]:
        classes = y[rows] if stratify else None
        return train_test_split(rows, test_size=share, stratify=classes, random_state=seed)

    rest, test = cut(np.arange(len(y)), test_size)
    fit, validation = cut(rest, 0.25)
    return fit, validation, test


def _test(result: Result, examiner: Examiner) -> Iterator[dict[str, float]]:
    for i, point in enumerate(result.frontier.itertuples()):
        rise = examiner.measure(result.export(i)) - examiner.loss
        yield {
            "n_trees": point.n_trees,
            "n_leaves": point.n_leaves,
            "validation_loss": point.loss,
            "test_loss": examiner.loss + rise,
            "original_loss": examiner.loss,
            "rise": rise / (abs(examiner.loss) or np.nan),
        }
