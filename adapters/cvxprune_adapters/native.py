"""What cvxprune asks of a model's library once the model has been read."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from cvxprune_adapters.errors import NoRecipeError
from cvxprune_adapters.rows import Reading
from cvxprune_adapters.tree import Array, Tree


class NativeModel(ABC):
    """Encodes and scores rows as a model's library does, and writes models of its class.

    Scores have the shape (n_rows, n_outputs). It never changes its model, and can be pickled.

    Parameters
    ----------
    model : object
        A fitted model.

    Attributes
    ----------
    precision : float
        The relative rounding error of one step of the library's sum; float32's by default.
    recipe_is_stored : bool
        False if the training parameters are lost, so that `regrow` has to guess them.
    training_cost : float
        The time to grow a tree, for each cell of X, relative to a histogram-based booster's.
    reading : Reading or None
        Set where trees test plain numbers, so that another class could hold their splits.
    """

    precision: float = 2.0**-23
    recipe_is_stored: bool = True
    training_cost: float = 1.0
    reading: Reading | None = None

    def __init__(self, model: Any) -> None:
        self.model = model

    @abstractmethod
    def encode(self, X: Any) -> Array:
        """Turn the user's rows into the dense 2-D array that the trees test.

        Values are cast as the library casts them, categories become the model's codes, and
        whatever the library treats as missing becomes NaN. Unless the contract has
        `free_splits`, the array may be of any dtype that `route` and `score` take.
        """

    @abstractmethod
    def route(self, encoded: Array) -> Array:
        """Return the (n_rows, n_trees) leaves, as node numbers in the smallest integer type.

        Learners whose output is no leaf's value return those outputs instead, as floats of the
        shape (n_rows, n_trees, width).
        """

    @abstractmethod
    def score(self, model: Any, encoded: Array) -> Array:
        """Return the library's raw score of encoded rows, for this model or one written here."""

    @abstractmethod
    def predict(self, model: Any, X: Any) -> Array:
        """Return the raw score of the user's own rows, through the model's public interface."""

    @abstractmethod
    def write(self, trees: Sequence[Tree], weights: Array, offset: Array) -> Any:
        """Return a native model that scores `offset` plus the weighted sum of the trees.

        The trees obey the contract, no weight is zero, and padding is already among them: there
        is at least one tree, and under `padded` equally many for each output, in any order.
        """

    def enclose(self, model: Any) -> Any:
        """Return what a `Head` has written, inside any pipelines or searches around that."""
        return model

    def model_columns(self, encoded: Array) -> Array:
        """Return the places, among the model's columns, of some encoded ones."""
        columns = getattr(self, "columns", None)
        return encoded if columns is None else columns.kept[encoded]

    def column_names(self, encoded: Array) -> list[Any]:
        """Return the model's names for some encoded columns, or else their places."""
        places = sorted(self.model_columns(encoded).tolist())
        for attribute in ("feature_names_in_", "feature_names_", "feature_names", "feature_name"):
            if (names := getattr(self.model, attribute, None)) is not None:
                names = names() if callable(names) else names
                return [str(names[place]) for place in places]
        return places

    def portable(self, thresholds: Array) -> Array:
        """Return all but equal thresholds, which other programs read as the library does."""
        return thresholds

    def out_of_bag(self, routes: Array) -> Array | None:
        """Return which trees did not see which rows, if these are exactly the training rows."""
        return None

    def regrow(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        base_margin: Any = None,
        *,
        seed: int,
        n_threads: int | None = None,
        groups: Any = None,
    ) -> Any:
        """Train a new model by this model's recipe, to this model's final size.

        On the original's rows the result is the original, if that was seeded or deterministic.
        Nothing is printed or written, no callback runs, and threads may call this at once.

        Parameters
        ----------
        X, y, sample_weight, base_margin : array-like
            The rows in the user's own container, with the model's own labels.
        seed : int
            Fills the seeds that were left to chance.
        n_threads : int, optional
            The threads that the new model trains and predicts with; by default the model's own.
        groups : array-like, optional
            Each row's query. Only a ranker is given them.

        Returns
        -------
        object
            A native model that `adapt` reads.

        Raises
        ------
        NoRecipeError
            If the recipe is unknown, or fails on these rows.
        """
        raise NoRecipeError(f"a {type(self.model).__name__} is not regrown")

    def member_loss(self) -> float | None:
        """Return the mean squared error of a forest's average tree on the rows that it grew on."""
        return None

    def recorded_loss(self) -> float | None:
        """Return the mean squared error that a squared-loss regressor recorded at its final size.

        It is averaged over the outputs. Of several records, this is the lowest; without any, None.
        """
        return None
