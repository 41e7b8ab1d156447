"""The limits on a model's size, and ladders of sizes up to them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import ceil, inf, log

from cvxprune.candidate import Candidate, Unit


@dataclass(frozen=True)
class Budget:
    """The most that an exported model may have of each thing, padding included."""

    trees: float = inf
    leaves: float = inf
    depth: float = inf
    features: float = inf
    bytes: float = inf

    def __str__(self) -> str:
        return " and ".join(f"max_{name}={most}" for name, most in vars(self).items() if most < inf)

    @property
    def unit(self) -> Unit:
        """What orders models from small to large: leaves, unless only trees are limited.

        Bytes follow the leaves, so a limit on them counts as one on leaves.
        """
        return "trees" if self.limit("trees") and self.leaves == self.bytes == inf else "leaves"

    @property
    def limits_size(self) -> bool:
        """Whether anything is limited."""
        return min(vars(self).values()) < inf

    def limit(self, name: str) -> int | None:
        """Return one of the limits, or None if there is none."""
        return None if getattr(self, name) == inf else int(getattr(self, name))

    def fits(self, candidate: Candidate) -> bool:
        """Say whether a candidate is within all the limits."""
        n_trees, n_leaves = candidate.size
        return (
            n_trees <= self.trees
            and n_leaves <= self.leaves
            and (self.depth == inf or candidate.depth <= self.depth)
            and (self.features == inf or len(candidate.features) <= self.features)
            and (self.bytes == inf or candidate.n_bytes <= self.bytes)
        )

    def within(self, name: str, most: float) -> Budget:
        """Return the budget with one limit tightened."""
        return replace(self, **{name: min(getattr(self, name), most)})


def sizes(largest: float, growth: float, smallest: int = 1) -> list[int]:
    """Return whole numbers that rise by about a constant factor and end at `largest`."""
    count = ceil(log(max(largest / smallest, 1), growth)) + 1
    found = {round(largest / growth**step) for step in range(count)}
    return sorted(size for size in found if size >= smallest)
