"""The builders' tuned constants, each with its reason."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Constants:
    """What was set by measurement, on other data than the published figures come from."""

    synthetic_per_real: int = 8
    synthetic_rows: tuple[int, int] = (2_000, 50_000)
    synthetic_share: float = 0.5
    blends: tuple[float, ...] = (0.0, 0.5, 1.0, 2.0)
    ridges: tuple[float, ...] = (0.5, 2.0, 8.0, 32.0, 128.0, 512.0, 2048.0)
    features: int = 128
    bins: int = 1_600
    root_price: float = 0.65
    depth_power: float = 0.4
    batch: float = 0.2
    proposals: int = 6
    cheap_proposals: int = 400
    patience: float = 4.0
    overshoot: float = 1.3
    gram_rows: int = 24
    reweigh_after: float = 1.6
    converged: float = 1e-3
    least_curvature: float = 0.02
    sweeps: int = 3
    growth_ridge: float = 2.0
    forest_shape: float = 16.0
    spread: float = 2.0
    pursuit_share: float = 0.55
    close_share: float = 0.3
    deep_from: int = 2_000
    pursuit_leaves: tuple[int, int] = (4_000, 10_000)


CONSTANTS = Constants()
