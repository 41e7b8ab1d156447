"""Adapters for scikit-learn's ensembles, and for what it wraps around any model."""

from cvxprune_adapters.adapter import Adapter
from cvxprune_adapters.scikit_learn.adaboost import AdaBoostAdapter, AdaBoostOfOthersAdapter
from cvxprune_adapters.scikit_learn.averaged import BaggingAdapter, ForestAdapter
from cvxprune_adapters.scikit_learn.calibrated import CalibratedAdapter
from cvxprune_adapters.scikit_learn.combiners import (
    MultiOutputAdapter,
    OneVsRestAdapter,
    StackingAdapter,
    TransformedTargetAdapter,
    VotingAdapter,
)
from cvxprune_adapters.scikit_learn.gradient_boosting import GradientBoostingAdapter
from cvxprune_adapters.scikit_learn.histogram import HistGradientBoostingAdapter
from cvxprune_adapters.scikit_learn.lists import ListAdapter
from cvxprune_adapters.scikit_learn.thresholds import ThresholdAdapter
from cvxprune_adapters.scikit_learn.wrappers import FrozenAdapter, PipelineAdapter, SearchAdapter

# In the order of registration: a later one is asked first.
ADAPTERS: list[type[Adapter]] = [
    ForestAdapter,
    BaggingAdapter,
    AdaBoostAdapter,
    AdaBoostOfOthersAdapter,
    GradientBoostingAdapter,
    HistGradientBoostingAdapter,
    ListAdapter,
    CalibratedAdapter,
    MultiOutputAdapter,
    OneVsRestAdapter,
    StackingAdapter,
    TransformedTargetAdapter,
    VotingAdapter,
    ThresholdAdapter,
    PipelineAdapter,
    SearchAdapter,
    FrozenAdapter,
]
