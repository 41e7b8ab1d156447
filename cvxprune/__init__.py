"""Make a trained tree ensemble many times smaller by convex optimisation."""

from cvxprune import guards, methods, plots
from cvxprune.comparison import Comparison, compare
from cvxprune.convex import InfeasibleError, NotAttainedError, SolveError, TooLargeError
from cvxprune.convex.general import Problem
from cvxprune.convex.problems import ConstrainedExponential, ConstrainedMSE, PenalizedMSE
from cvxprune.convex.solution import Solution
from cvxprune.ensemble import Ensemble, adapt
from cvxprune.estimators import PrunedClassifier, PrunedRegressor
from cvxprune.kappa import kappa_error_hull
from cvxprune.prune import prune
from cvxprune.result import Result
from cvxprune.significance import SignificanceResult, maximize_significance
from cvxprune.study import MethodStudy, SolverStudy, compare_methods, compare_solvers
from cvxprune_adapters import MismatchError, UnsupportedModelError, register

__all__ = [
    "Comparison",
    "ConstrainedExponential",
    "ConstrainedMSE",
    "Ensemble",
    "InfeasibleError",
    "MethodStudy",
    "MismatchError",
    "NotAttainedError",
    "PenalizedMSE",
    "Problem",
    "PrunedClassifier",
    "PrunedRegressor",
    "Result",
    "SignificanceResult",
    "Solution",
    "SolveError",
    "SolverStudy",
    "TooLargeError",
    "UnsupportedModelError",
    "adapt",
    "compare",
    "compare_methods",
    "compare_solvers",
    "guards",
    "kappa_error_hull",
    "maximize_significance",
    "methods",
    "plots",
    "prune",
    "register",
]
