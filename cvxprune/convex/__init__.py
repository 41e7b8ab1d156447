"""How a `Problem` is solved.

`nonnegative_quadratic(gram, linear, total=None, start=None)` solves the small problem that all
others reduce to. It checks nothing and is cheap to call, so selection methods use it directly.

================  ==========================================================================
inputs            users' H, y, weights and offset as row blocks
moments           the first pass over them
rows, gram        the loss as a function of the weights: from the rows, or from their Gram matrix
goal              penalty, budget and constraints
certificate       the gap that proves an answer
route             which solver runs
newton, model     damped Newton steps on a working set of columns
active_set        one step, exactly
zeros             one step, with exact zeros under a user's constraints
conic             one step, or the literal problem, through cvxpy
errors, threads   why there is no answer; small linear algebra on one thread
================  ==========================================================================
"""

from cvxprune.convex.active_set import nonnegative_quadratic
from cvxprune.convex.errors import InfeasibleError, NotAttainedError, SolveError, TooLargeError

__all__ = [
    "InfeasibleError",
    "NotAttainedError",
    "SolveError",
    "TooLargeError",
    "nonnegative_quadratic",
]
