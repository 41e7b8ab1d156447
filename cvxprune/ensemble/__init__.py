"""A trained model as learners and weights, and the convex problems of reweighting them."""

from cvxprune.ensemble.model import Ensemble, adapt

__all__ = ["Ensemble", "adapt"]
