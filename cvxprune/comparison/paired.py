"""Two models' predictions of the same rows, checked and lined up."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from cvxprune.comparison.predictor import Predictor, numbers_classes
from cvxprune.data.dataset import Dataset
from cvxprune.data.pairing import check_pairing
from cvxprune.data.rows import Rows
from cvxprune.data.scoring import Scoring, class_positions
from cvxprune.data.weights import check_total
from cvxprune.guards.agreement import moves
from cvxprune.guards.outputs import Output
from cvxprune.guards.scores import output_losses
from cvxprune_adapters.rows import count_rows
from cvxprune_adapters.tree import Array


@dataclass(eq=False)
class Paired:
    """The rows that have a weight, and what two models make of them.

    Attributes
    ----------
    X : array-like
    before, after : list of Output
    labels : list of ndarray
        For each output, its values or the positions of its classes. Empty without labels.
    weight : ndarray of shape (n_rows,)
        Of either sign, with a positive sum.
    units : ndarray of shape (n_rows,)
        The independent unit that each row belongs to: its group, or else itself.
    scoring : Scoring or None
        The original's, if its objective is known.
    """

    X: Any
    before: list[Output]
    after: list[Output]
    labels: list[Array]
    weight: Array
    units: Array
    scoring: Scoring | None

    @classmethod
    def of(cls, models: list[Predictor], data: Dataset, threshold: float | None) -> Paired:
        """Predict the rows of a dataset that `checked` gave."""
        # One row shows most mistakes, before the time goes into all of them.
        row = data.take(np.arange(1))
        for model in models:
            model.check_columns(row.X)
        first, _ = _predict(models, row, threshold)
        judged = data.y is not None and models[0].predicts_labels
        labels = _code(data.y, first, models[0].scoring) if judged else []
        before, after = _predict(models, data, threshold)
        return cls(
            data.X, before, after, labels, data.sample_weight, data.groups, models[0].scoring
        )

    def check_against(self, indexed: Array) -> None:
        """Raise if the original fits the labels better in the order of their index."""
        both = self.labels, _code(indexed, self.before, self.scoring)
        own, other = (np.sum(output_losses(self.before, y, self.scoring)[1], axis=0) for y in both)
        check_pairing((own - other) * np.sign(self.weight), "X")

    def flipped(self) -> Array | None:
        """Return whether any of each row's decisions changes, if the models make any."""
        if self.before[0].decided is None:
            return None
        pairs = zip(self.before, self.after, strict=True)
        return np.any([old.decided != new.decided for old, new in pairs], axis=0)

    def moved(self) -> Array | None:
        """Return the most that any of each row's predictions moves, if they are numbers."""
        if self.before[0].values is None:
            return None
        tables: list[Any] = [[o.values for o in side] for side in (self.before, self.after)]
        return moves(*(np.hstack(table, dtype=float) for table in tables))

    def label(self, name: str, output: int) -> str:
        """Return the name of a measure of one output."""
        return name if len(self.before) == 1 else f"{name} of output {output}"


def checked(data: Dataset) -> Dataset:
    """Return the rows that have a weight, with an array of weights and numbered groups."""
    n_rows = data.n_rows
    if not n_rows:
        raise ValueError("X has no rows.")
    for name, given in data._asdict().items():
        if given is not None and _length(given) != n_rows:
            raise ValueError(f"{name} has {_length(given):,} rows, and X has {n_rows:,}.")
    weight = np.ones(n_rows) if data.sample_weight is None else data.sample_weight
    weight = check_array(weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    groups = np.arange(n_rows) if data.groups is None else np.asarray(data.groups)
    if weight.size != n_rows or groups.size != n_rows:
        raise ValueError("sample_weight and groups must each hold one value for each row.")
    check_total(weight, "the rows of X")
    if pd.isna(groups).any():
        raise ValueError("groups has missing values.")
    X = sparse.csr_matrix(data.X) if sparse.issparse(data.X) else data.X
    y = None if data.y is None else np.asarray(data.y).reshape(n_rows, -1)
    data = Dataset(X, y, weight.ravel() / np.abs(weight).mean(), data.base_margin, groups.ravel())
    data = data if weight.all() else data.take(np.flatnonzero(weight))
    return data._replace(groups=pd.factorize(data.groups)[0])


def _length(given: Any) -> int:
    return count_rows(given) if hasattr(given, "shape") else len(given)


def _predict(models: list[Predictor], data: Dataset, threshold: float | None) -> list[list[Output]]:
    before, after = (_outputs(model, data) for model in models)
    if len(before) != len(after):
        raise ValueError(f"The original has {len(before)} outputs, and the other has {len(after)}.")
    if numbers_classes(models[1].model):
        after = [_named_as(*pair, models[1]) for pair in zip(after, before, strict=True)]
    elif numbers_classes(models[0].model):
        before = [_named_as(*pair, models[0]) for pair in zip(before, after, strict=True)]
    sides = [before, list(map(Output.ordered_as, after, before))]
    if any(output.values is None for output in before + after):  # like is compared with like
        sides = [[output._replace(values=None) for output in side] for side in sides]
    if threshold is not None or (before[0].classes is None and models[0].predicts_chances):
        sides = [[output.cut_at(threshold) for output in side] for side in sides]
    return sides


def _outputs(model: Predictor, data: Dataset) -> list[Output]:
    if data.base_margin is None:
        return model.outputs(data.X)
    ensemble, scoring = model.ensemble, model.scoring
    if ensemble is None or scoring is None or ensemble.kind != "boosted":
        raise ValueError(
            f"A base margin needs boosted models with a known objective, unlike this "
            f"{type(model.model).__name__}."
        )
    # Not every library's `predict` takes a margin, so it is added to the native raw score.
    return Output.each(scoring, Rows.read(ensemble, data.X, margin=data.base_margin).original)


def _named_as(numbered: Output, other: Output, booster: Predictor) -> Output:
    """Give a Booster's classes the other model's labels, sorted as the libraries number them."""
    if other.classes is None or numbered.values is None:
        return numbered
    if numbered.classes is None and booster.predicts_chances:
        numbered = Output.likeliest(numbered.values, np.arange(2))
    same = numbered.classes is not None and len(numbered.classes) == len(other.classes)
    return numbered._replace(classes=np.sort(other.classes)) if same else numbered


def _code(y: Array, outputs: list[Output], scoring: Scoring | None) -> list[Array]:
    if scoring is not None and scoring.own.name == "quantile" and y.shape[1] == 1:
        y = y.repeat(len(outputs), axis=1)  # one label, several levels
    if y.shape[1] != len(outputs):
        raise ValueError(f"y has {y.shape[1]} columns, and the models predict {len(outputs)}.")
    if pd.isna(y).any():
        raise ValueError("y contains NaN or missing labels.")
    if outputs[0].classes is None:
        y = check_array(y, dtype=float, input_name="y")
        if scoring is not None:
            scoring.own.check(y)
    pairs = zip(y.T, outputs, strict=True)
    return [
        column if o.classes is None else class_positions(column, o.classes) for column, o in pairs
    ]
