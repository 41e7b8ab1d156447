"""What a pruned model must keep, beside its loss. Pass them to `prune` as ``guards=``.

Each is judged as the loss is: a size qualifies when a one-sided 95% bound shows that it holds.
"""

from cvxprune.guards.agreement import Deviation, Flips
from cvxprune.guards.guard import Guard
from cvxprune.guards.measure import Measure
from cvxprune.guards.metric import Metric
from cvxprune.guards.segments import Segments

__all__ = ["Deviation", "Flips", "Guard", "Measure", "Metric", "Segments"]
