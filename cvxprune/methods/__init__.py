"""The ways to choose a smaller model: each turns an ensemble and rows into candidates."""

from cvxprune.methods.base import Method, NotApplicableError
from cvxprune.methods.heuristics.annealing import Annealing
from cvxprune.methods.heuristics.gasen import Gasen
from cvxprune.methods.heuristics.gasen_b import GasenB
from cvxprune.methods.heuristics.kappa import Kappa
from cvxprune.methods.heuristics.kappa_error_hull import KappaErrorHull
from cvxprune.methods.heuristics.pattern_search import PatternSearch
from cvxprune.methods.heuristics.reduce_error import ReduceError
from cvxprune.methods.lasso import Lasso
from cvxprune.methods.refitting import Auto, Forward, Splits
from cvxprune.methods.truncate import Truncate

__all__ = [
    "Annealing",
    "Auto",
    "Forward",
    "Gasen",
    "GasenB",
    "Kappa",
    "KappaErrorHull",
    "Lasso",
    "Method",
    "NotApplicableError",
    "PatternSearch",
    "ReduceError",
    "Splits",
    "Truncate",
]
METHODS = {kind.name: kind for name in __all__ if hasattr(kind := globals()[name], "name")}


def get_method(method: str | Method) -> Method:
    """Return the method of this name, with its default settings, or the given method."""
    if isinstance(method, Method):
        return method
    if method not in METHODS:
        raise ValueError(f"Unknown method {method!r}. The methods are {sorted(METHODS)}.")
    return METHODS[method]()
