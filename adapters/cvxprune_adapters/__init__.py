"""Adapters between native tree ensembles and a library-free description of them."""

from cvxprune_adapters.adapter import Adapter
from cvxprune_adapters.catboost import CatBoostAdapter
from cvxprune_adapters.description import Contract, Objective
from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.errors import MismatchError, NoRecipeError, UnsupportedModelError
from cvxprune_adapters.into import retarget
from cvxprune_adapters.lightgbm import LightGBMAdapter
from cvxprune_adapters.registry import adapt, register
from cvxprune_adapters.scikit_learn import ADAPTERS
from cvxprune_adapters.tree import Tree
from cvxprune_adapters.xgboost import XGBoostAdapter

for _adapter in ADAPTERS:
    register(_adapter)
register(CatBoostAdapter)
register(LightGBMAdapter)
register(XGBoostAdapter)

__all__ = [
    "Adapter",
    "Contract",
    "Ensemble",
    "MismatchError",
    "NoRecipeError",
    "Objective",
    "Tree",
    "UnsupportedModelError",
    "adapt",
    "register",
    "retarget",
]
