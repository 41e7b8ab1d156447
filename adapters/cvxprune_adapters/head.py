"""What turns the scores of several models into one prediction."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from cvxprune_adapters.tree import Array, Tree


class Head(ABC):
    """The part of a wrapper that is not pruned. The wrapper's own score is its prediction's link.

    Attributes
    ----------
    kept : list of Tree
        Trees that stay as they are, such as those of a stack's last stage. They count in the size.
    untouched : list of str
        The classes of the parts that stay as they are, at any depth, if they have trees or read X.
    columns_read : list
        All the columns of X if such a part reads them, as there is no telling which it needs.
    refits : bool
        Whether `refitted` does anything. If so, it can also make do with the first member alone.
    """

    kept: list[Tree]
    untouched: list[str]
    columns_read: list[Any]
    refits: bool = False

    @property
    @abstractmethod
    def sources(self) -> Array:
        """For each encoded column, the first one that holds the same column of X."""

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of encoded columns: the members', and then what is recorded for the head."""

    @abstractmethod
    def spans(self) -> list[slice]:
        """Return where each member's encoded columns stand among the wrapper's."""

    @abstractmethod
    def split(self, encoded: Array) -> list[Array]:
        """Return the rows as each member encodes them."""

    @abstractmethod
    def combine(self, scores: Sequence[Array], encoded: Array) -> Array:
        """Return the wrapper's score, if its members had these on some rows."""

    @abstractmethod
    def targets(self, labels: Array) -> list[Array | None]:
        """Return what each member was trained for, given the wrapper's coded labels."""

    @abstractmethod
    def holding(self, models: Sequence[Any]) -> Any:
        """Return the native wrapper around other members."""

    def say(self) -> Array | float:
        """Return the weight of each member in the prediction, as far as it is known."""
        return 1.0

    def refitted(self, scores: Sequence[Array], wanted: Array, weight: Array) -> Head:
        """Return the head that best turns other members' scores into the wanted predictions."""
        return self

    def first_for_all(self, encoded: Array) -> Any:
        """Return the ensemble that the first member should imitate, if it is to be the only one."""
        raise NotImplementedError("Only a head that refits can do without members.")
