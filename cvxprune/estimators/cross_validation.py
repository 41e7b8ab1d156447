"""Choose a size, or the lasso's penalty, by growing and pruning the ensemble in each fold."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cvxprune.estimators.menu import Menu, Offer
from cvxprune.selection.folds import HeldOut, Labelled, train
from cvxprune_adapters.tree import Array

_STEP = np.log(1.1)  # in size, when closing in


class Curve(NamedTuple):
    """One fold's held-out losses: the original's, and each offer's rise and its error."""

    loss: float
    positions: list[float]
    differences: Array

    @classmethod
    def measure(cls, estimator: Any, menu: Menu, fit: Labelled, held_out: Labelled) -> Curve:
        """Grow and prune the ensemble on some rows, and judge the exports on the others."""
        model = train(estimator, fit, menu.options["random_state"])
        judge, offers = HeldOut(model, held_out, menu.options["metric"]), menu.offers(model, fit)
        differences = np.array([judge.compare(offer.export()) for offer in offers])
        return cls(judge.loss, [offer.position for offer in offers], differences)

    def at(self, offers: list[Offer]) -> tuple[Array, Array]:
        """Return the loss and its rise's error for the likes of offers that end in the original.

        Sizes differ between folds, so they are interpolated; below the smallest they are NaN.
        """
        wanted = [offer.position for offer in offers[:-1]]
        rises, errors = (
            np.append(np.interp(wanted, self.positions, values, left=np.nan), 0.0)
            for values in self.differences.T
        )
        return self.loss + rises, errors


@dataclass(frozen=True)
class CrossValidation:
    """The folds' curves, and the rule that chooses by them."""

    menu: Menu
    curves: list[Curve]
    tolerance: float | None
    one_standard_error: bool

    def table(self, offers: list[Offer]) -> pd.DataFrame:
        """Return a row for each offer."""
        parts = zip(*(curve.at(offers) for curve in self.curves), strict=True)
        losses, errors = (pd.DataFrame(np.transpose(part)) for part in parts)
        rises = losses - losses.iloc[-1]
        # Few folds can agree by luck, and rows understate the error where they come in groups.
        by_rows = (errors**2).sum(axis=1, skipna=False) ** 0.5 / len(self.curves)
        table = pd.DataFrame(offers)[["n_trees", "n_leaves", "method"]]
        if (penalties := self.menu.penalties) is not None:
            table = table.assign(
                penalty=[*(penalties[int(o.position)] for o in offers[:-1]), np.nan]
            )
        table = table.assign(
            mean_loss=losses.mean(axis=1, skipna=False),
            loss_error=losses.sem(axis=1, skipna=False),
            mean_rise=rises.mean(axis=1, skipna=False),
            rise_error=np.fmax(by_rows, rises.sem(axis=1, skipna=False)),
        )
        return table.join(losses.rename(columns="split{}_loss".format))

    def choose(self, offers: list[Offer]) -> int:
        """Return the number of the offer that the rule picks."""
        allowed = np.array([self.menu.allows(offer) for offer in offers])
        return choose(self.table(offers), allowed, self.tolerance, self.one_standard_error)

    def close_in(self, offers: list[Offer], build: Callable[[float], Offer]) -> list[Offer]:
        """Return the offers, and one more if a size just below the chosen one would do."""
        if not (self.menu.by_size and (chosen := self.choose(offers))):
            return offers
        smaller, larger = offers[:chosen], offers[chosen:]
        low, high = smaller[-1].position, larger[0].position
        positions = np.arange(low + _STEP, high - 2 * _STEP, _STEP)
        imagined = [larger[0]._replace(position=position) for position in positions]
        pick = self.choose([*smaller, *imagined, *larger]) - chosen
        if 0 <= pick < len(imagined) and low < (offer := build(positions[pick])).position < high:
            return [*smaller, offer, *larger]
        return offers


def choose(
    table: pd.DataFrame, allowed: Array, tolerance: float | None, one_standard_error: bool
) -> int:
    """Return the first row that meets the tolerance and the rule; with neither, the best."""
    baseline = abs(table["mean_loss"].iloc[-1])
    table = table[allowed & table["mean_loss"].notna()]
    if table.empty:
        raise ValueError("No model within the size limits was found in every fold. Raise them.")
    if tolerance is not None:
        need = table["mean_rise"] + table["rise_error"]
        table = table[need <= (tolerance + 1e-9) * baseline]
        if table.empty:
            raise ValueError(
                f"No model within the limits meets tolerance={tolerance} on the held-out folds; "
                f"the best needs {need.min() / (baseline or np.nan):.3g}. Relax one of them."
            )
    best = table.loc[table["mean_loss"].idxmin()]
    if one_standard_error:
        return int((table["mean_loss"] <= best["mean_loss"] + best["loss_error"]).idxmax())
    return int(best.name if tolerance is None else table.index[0])
