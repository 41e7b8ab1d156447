"""How a `Problem` is solved.

Start with `formulations`, which states the problems in cvxpy, and `stages`, which solves them.

`nonnegative_quadratic(gram, linear, total=None, start=None)` is the polish by itself. It checks
nothing and is cheap to call, so methods that solve thousands of small problems use it directly.

=========================  ================================================================
formulations               (1), (2), (3) and the general problem, in plain cvxpy
problems, general          their classes; `solution` and `errors` hold what comes back
inputs, moments            users' H, y, weights and offset as row blocks; the first pass
mean_loss, gram,           the loss as a function of the weights: from the rows, from their
piecewise_loss             Gram matrix, or with kinks
regulariser, constraints   penalty, budget and total; users' constraints on their own scale
literal, reduction         a formulation on all rows, or on the few that have its optimum
units, conic               running a cvxpy solver at unit scale
stages                     solver, then polish, then certificate
fitter, newton, piecewise  a sequence of reduced problems, for smooth losses and the others
quadratic_model,           one Newton step, and its damping
line_search
active_set, zeros          the polish to exact zeros, without constraints and with them
certificate                the gap that proves an answer
=========================  ================================================================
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
