"""What every guard is."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from numbers import Real
from typing import ClassVar

import numpy as np
from sklearn.utils import check_scalar

from cvxprune.guards.held_out import HeldOut
from cvxprune.guards.risk import Risk
from cvxprune_adapters.tree import Array


class Guard(ABC):
    """Something that a pruned model must be shown to keep.

    Attributes
    ----------
    needs_labels : bool
    fooled_by_memory : bool
        Whether rows that the original was trained on could flatter a small model. Where there
        are no others, such a guard must hold on synthetic rows too.
    """

    needs_labels: ClassVar[bool] = True
    fooled_by_memory: ClassVar[bool] = False

    @abstractmethod
    def risks(self, rows: HeldOut, score: Array) -> Iterator[Risk]:
        """Yield an estimate for each thing that must hold, given a small model's raw score."""


def check_limit(value: float, name: str, most: float = np.inf) -> None:
    """Raise unless a guard's limit is a finite number from zero up to `most`."""
    if not np.isfinite(check_scalar(value, name, Real, min_val=0, max_val=most)):
        raise ValueError(f"{name} must be finite, not {value}.")
