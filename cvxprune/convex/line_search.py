"""The damping that every Newton fit shares."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

_SUFFICIENT = 1e-4  # Armijo's usual share of the decrease that the tangent promises
_SHORTEST = 2.0**-52  # a shorter step is lost in rounding


def backtrack(
    trial: Callable[[float], tuple[float, T]], value: float, slope: float, length: float = 1.0
) -> tuple[float, T] | None:
    """Halve a step until the objective falls enough; None if no step makes it fall.

    Parameters
    ----------
    trial : callable
        Gives the objective after a step of some length, and the point that the step reaches.
    value, slope : float
        The objective before the step, and its derivative in the length there.
    length : float
        The first length to try.

    Returns
    -------
    tuple or None
        What `trial` gave for the accepted length.
    """
    while -slope * length > _SHORTEST * abs(value) and length > _SHORTEST:
        reached = trial(length)
        if reached[0] <= value + _SUFFICIENT * length * slope:
            return reached
        length /= 2
    return None
