"""The losses, each defined once: value, derivatives and cvxpy expression."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from cvxprune.losses.base import Loss
from cvxprune.losses.piecewise import Absolute, Huber, PiecewiseLoss, Quantile
from cvxprune.losses.smooth import Exponential, Gamma, Logistic, Poisson, Softmax, Squared, Tweedie

__all__ = [
    "LOSSES",
    "Absolute",
    "Exponential",
    "Gamma",
    "Huber",
    "Logistic",
    "Loss",
    "PiecewiseLoss",
    "Poisson",
    "Quantile",
    "Softmax",
    "Squared",
    "Tweedie",
    "get_loss",
]

_SMOOTH = Squared, Logistic, Exponential, Softmax, Poisson, Gamma, Tweedie
LOSSES: dict[str, Any] = {loss.name: loss for loss in (*_SMOOTH, Absolute, Huber, Quantile)}


def get_loss(name_or_loss: str | Loss, parameter: float | Sequence[float] | None = None) -> Loss:
    """Return the loss of this name.

    Parameters
    ----------
    name_or_loss : str or Loss
    parameter : float or sequence of float, optional
        Tweedie's power, Huber's width, or the quantile: one, or one for each output. Other losses
        have none.
    """
    if isinstance(name_or_loss, Loss):
        return name_or_loss
    if name_or_loss not in LOSSES:
        raise ValueError(f"Unknown loss {name_or_loss!r}; choose from {', '.join(LOSSES)}.")
    loss = LOSSES[name_or_loss]
    if parameter is None:
        return loss()
    values = np.asarray(parameter, float)
    if loss is Quantile and values.ndim:
        return Quantile(tuple(values.tolist()))
    if loss is Tweedie and values.item() in (1, 2):
        return Poisson() if values.item() == 1 else Gamma()
    return loss(values.item())
