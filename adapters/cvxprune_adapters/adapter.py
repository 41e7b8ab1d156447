"""The base of every adapter."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any

from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.native import NativeModel


class Adapter(NativeModel):
    """Reads one kind of native model and writes smaller ones of the same class.

    Scores have the shape (n_rows, n_outputs). An adapter never changes its model, and can be
    pickled.

    Parameters
    ----------
    model : object
        A fitted model that `accepts` is true for.
    """

    @classmethod
    @abstractmethod
    def accepts(cls, model: Any) -> bool:
        """Say whether this adapter reads the model, without importing its library."""

    @abstractmethod
    def read(self) -> Ensemble:
        """Describe the model without reference to its library."""
