"""What changes when one fitted model replaces another."""

from cvxprune.comparison.compare import compare
from cvxprune.comparison.report import Comparison

__all__ = ["Comparison", "compare"]
