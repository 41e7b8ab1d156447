"""Labels whose pandas index pairs them with other rows than their position does."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from cvxprune.data.dataset import Dataset
from cvxprune_adapters.tree import Array


def labels_by_index(dataset: Dataset) -> Any:
    """Return the labels in the order of X's index, or None unless that is another order."""
    if not all(isinstance(given, pd.Series | pd.DataFrame) for given in dataset[:2]):
        return None
    own, others = dataset.X.index, dataset.y.index
    if own.equals(others) or not others.is_unique or not own.isin(others).all():
        return None
    return dataset.y.loc[own]


def check_pairing(gain: Array, name: str) -> None:
    """Raise if going by the index lowers the rows' losses by over two standard errors."""
    if gain.sum() > 2 * np.linalg.norm(gain):
        raise ValueError(
            f"The labels of {name} have its index in another order, and fit the model better by "
            "index than by position, which is how rows are paired. Pass y.loc[X.index]."
        )
