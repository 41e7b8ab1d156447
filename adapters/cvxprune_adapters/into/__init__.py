"""Write the trees of one model's splits as a model of another class."""

from cvxprune_adapters.into.retarget import retarget

__all__ = ["retarget"]
