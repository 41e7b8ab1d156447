"""An ensemble that reads rows as one model does, and exports models of another class."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from cvxprune_adapters.boosters import as_frame
from cvxprune_adapters.checks import spread
from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.errors import UnsupportedModelError
from cvxprune_adapters.into.templates import TARGETS, template
from cvxprune_adapters.into.translation import Translation
from cvxprune_adapters.native import NativeModel
from cvxprune_adapters.registry import adapt
from cvxprune_adapters.rows import DENSE_CELLS, Columns, count_rows, take_rows
from cvxprune_adapters.scikit_learn.wrappers import WrapperAdapter
from cvxprune_adapters.tree import Array, Tree, usual_rounding

AnyEnsemble = TypeVar("AnyEnsemble", bound=Ensemble)

CHECKED_ROWS = 20_000
# Rounding to float32 moves the odd row across a threshold that it all but lies on.
ROUNDED_SHARE = 1e-3


class Retargeted(NativeModel):
    """Encodes and routes rows as the source does; scores and writes models as the target does."""

    def __init__(self, source: NativeModel, target: NativeModel, translation: Translation) -> None:
        super().__init__(target.model)
        self.source, self.target, self.translation = source, target, translation
        self.precision = target.precision

    def encode(self, X: Any) -> Array:
        return self.source.encode(X)

    def route(self, encoded: Array) -> Array:
        return self.source.route(encoded)

    def score(self, model: Any, encoded: Array) -> Array:
        columns = self.translation.source.columns
        if columns.whole:
            return self.target.score(model, encoded)
        scores, step = [], max(1, DENSE_CELLS // columns.total)
        for first in range(0, len(encoded), step):
            rows = columns.widen(encoded[first : first + step]).toarray()
            scores.append(self.target.score(model, rows))
        return np.concatenate(scores)

    def predict(self, model: Any, X: Any) -> Array:
        return self.target.predict(model, X)

    def write(self, trees: Sequence[Tree], weights: Array, offset: Array) -> Any:
        return self.target.write([self.translation.tree(tree) for tree in trees], weights, offset)


@usual_rounding
def retarget(ensemble: AnyEnsemble, into: str, X: Any) -> AnyEnsemble:
    """Return an ensemble of the same splits that exports a gradient-boosted model of another class.

    Parameters
    ----------
    ensemble : Ensemble
    into : {"sklearn", "lightgbm", "xgboost"}
        The first stands for HistGradientBoosting. The export is a scikit-learn estimator in any
        case, with the original's columns and classes, inside the original's wrappers.
    X : array-like
        Rows in the user's own container, on which both classes' reading is compared.

    Returns
    -------
    Ensemble
        It encodes and routes rows as the original does, and keeps its constraints and class
        weights. Its objective, contract and offsets are the target's. Its trees have the
        original's splits and cover, and leaves of zero that hold one value each.

    Raises
    ------
    UnsupportedModelError
        If the target has no such loss or labels, or would read these rows otherwise.
    """
    if into not in TARGETS:
        raise ValueError(f"into must be one of {list(TARGETS)}, not {into!r}.")
    if ensemble.head is not None:
        raise UnsupportedModelError(
            "into= cannot change the class of the models inside this wrapper. Prune one of them "
            "with into=, and fit the wrapper around the result."
        )
    if isinstance(wrapper := ensemble.adapter, WrapperAdapter):
        inner = replace(ensemble, adapter=wrapper.inner, samples={})
        new = retarget(inner, into, wrapper.transform(wrapper.model, X))
        return replace(new, adapter=wrapper.around(new.adapter), samples={})

    reading = ensemble.adapter.reading
    if ensemble.derived is not None:
        raise UnsupportedModelError(
            "into= cannot take a CatBoost model with categorical features: no other library reads "
            "its hashed categories and their statistics. Without into=, it gets new trees too."
        )
    if reading is None:
        raise UnsupportedModelError(
            "into= takes only trees that read plain numbers, with NaN for what is missing. This "
            "model has categories, a missing value of its own, or learners that are no plain trees."
        )
    most = max(1, min(CHECKED_ROWS, DENSE_CELLS // reading.columns.total))
    rows = take_rows(X, spread(count_rows(X), most))
    encoded = ensemble.adapter.encode(rows)
    if (frame := as_frame(rows)) is not None:
        reading = replace(reading, names=list(frame.columns))
    target = adapt(template(ensemble, reading, into))
    # The template has no splits, so it would read none of a wide model's columns.
    target.adapter.columns = Columns.every(reading.columns.total)  # type: ignore[attr-defined]
    rounded = ((encoded.astype(np.float32) == encoded) | np.isnan(encoded)).all(axis=0)
    translation = Translation(reading, into == "xgboost", rounded | reading.single)
    adapter = Retargeted(ensemble.adapter, target.adapter, translation)
    _check_reading(adapter, ensemble.trees, rows, encoded)
    return replace(
        ensemble,
        adapter=adapter,
        trees=[replace(tree, values=np.zeros((len(tree.left), 1))) for tree in ensemble.trees],
        weights=np.ones(len(ensemble.trees)),
        offsets=target.offsets,
        objective=target.objective,
        contract=target.contract,
        kind="boosted",
        margin_replaces=target.margin_replaces,
        samples={},
    )


def _check_reading(adapter: Retargeted, trees: list[Tree], rows: Any, encoded: Array) -> None:
    """Refuse rows that the target does not take, or that it sends down other branches."""
    name = type(adapter.model).__name__
    try:
        target_rows = adapter.target.encode(rows)
        adapter.predict(adapter.model, take_rows(rows, np.arange(1)))
    except (TypeError, ValueError) as error:
        raise UnsupportedModelError(f"{name} does not take rows like these: {error}") from error
    wrong = adapter.translation.misread(trees, encoded, target_rows)
    if wrong.any(axis=1).mean() > ROUNDED_SHARE:
        column = adapter.translation.source.columns.kept[wrong.sum(axis=0).argmax()]
        raise UnsupportedModelError(
            f"{name} would read column {column} of X otherwise than this model does. Only XGBoost "
            "reads the gaps of a sparse matrix as missing, and it rounds every cell to float32; "
            "the boosters read a categorical column by its codes."
        )
