"""The builders' tuned constants, each with its reason."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Constants:
    """What was set by measurement on the development sets. A point is 1% of the loss."""

    # The distillation set. Twelve rows for each real one gain 0.4 points over four, at 1.6 times
    # the time; a larger share of the weight gains nothing.
    synthetic_per_real: int = 8
    fewest_synthetic: int = 2_000
    most_synthetic: int = 50_000
    most_scores: int = 200_000  # rows times outputs: a row of many says more, and costs more
    synthetic_share: float = 0.5  # of the weight, but a synthetic row never outweighs a real one
    partial_share: float = 0.1  # the same where features are left out: a point better than 0.5
    # A model of 180 leaves does as well on 6,000 rows as on 50,000, and one of 720 on 18,000.
    fewest_needed: int = 5_000
    needed_per_root_leaves: int = 800
    blends: tuple[float, ...] = (0.0, 0.5, 1.0, 1.5, 2.0)
    ridges: tuple[float, ...] = (0.5, 2.0, 8.0, 32.0, 128.0, 512.0, 2048.0)
    least_curvature: float = 0.02  # of the average: no step is over 50 times the usual one

    # Split candidates. So many bins keep a histogram in the fastest cache; a third as many do as
    # well on a dozen features.
    features: int = 128
    bins: int = 1_600

    # Pursuit. A new tree costs two leaves and a deep split one, but greedy growth at those prices
    # ends in a few deep trees. Shallow nodes open more choices later, so they are offered cheaply,
    # which saves a third of the leaves. A small model has no later, and pays the full price: that
    # saves another tenth below 50 leaves.
    root_price: float = 7.0  # over the root of the leaves
    root_price_range: tuple[float, float] = (0.3, 2.0)
    depth_power: float = 0.4
    batch: float = 0.2  # splits added at once, as a share of those kept; 0.08 is no better
    least_batch: int = 3  # a batch costs a pass over the rows, however few splits it adds
    proposals: int = 6  # for each split that is added: a point better than 3
    cheap_proposals: int = 400  # beyond so many, weighing them costs more than the histograms
    patience: float = 4.0  # a batch ends when gains have fallen by this factor, and so gone stale
    # Not before it has this share of what it wants beyond a small batch, as one odd gain would end
    # it at once. That halves the time at 1,000 leaves, and costs 1% of the size.
    sure_share: float = 0.15
    small_batch: int = 50
    spare_leaves: int = 4  # beyond the overshoot, so that even a stump has rivals
    overshoot: float = 1.3  # 1.6 gains under a point over 1.2, at a quarter more time
    gram_rows: int = 16  # for each column: a Newton step is then within a quarter of the true one
    reweigh_after: float = 1.6  # times the splits: by then the curvature has changed
    reweigh_splits: int = 8  # and so many more, or a small model would do so after every batch
    pursuit_leaves: int = 4_000  # time is cubic in them
    asked_pursuit_leaves: int = 10_000  # under max_leaves
    trial_leaves: int = 128  # enough to tell which features matter
    # The last columns to go, and the least used ones that are tried for each: a point better than
    # going by use until one is left. Among more than a dozen columns, one matters little.
    last_columns: int = 3
    tried_columns: int = 5
    few_columns: int = 12

    # Of a limit on bytes, for the tables of CatBoost's statistics: at 32 kB, a half loses 0.6
    # points, and no limit on them 8.
    table_share: float = 0.25

    # A refit ends when a step gains less than this share of the distance from the teacher. A
    # tenth of it takes up to twice the time, and gains nothing on new rows.
    converged: float = 1e-2
    # Larger models keep the setting that was found for smaller ones: trying the others takes twice
    # as long as the fit itself.
    tuned_values: int = 100_000
    tuned_rounds: int = 128

    # Regrowth. Sweeps after a start from nothing, and from a smaller model: one more gains nothing,
    # nor does any for a forest classifier.
    cold_sweeps: int = 2
    warm_sweeps: int = 1
    last_share: float = 0.1  # of a booster's first tree's: 0.01 and 0.4 both lose half a point
    growth_ridge: float = 2.0  # for a forest: from 0.3 to 8 makes no difference
    forest_shape: float = 16.0  # leaves in a tree over trees; 6 and 40 both lose half a point
    sketch_width: int = 8  # mixtures of many outputs that choose the splits, as in SketchBoost
    deep_from: int = 2_000  # leaves, from which a regression forest tries deep trees too

    # Symmetric trees. A level must gain this share of the tree's worth so far: 0.3 needs half as
    # many leaves again, and 1.1 two fifths more trees for the same loss. Prediction takes time by
    # the tree, so the price falls to zero as the trees near this share of the original's.
    level_price: float = 0.8
    tree_share: float = 0.5
    learning_rate: float = 0.7  # 0.35 is no better
    revisions: int = 2  # they save two fifths of the leaves; two more save a tenth
    ridge_per_tree: float = 0.05  # 0.02 does as well up to 200 trees, and 0.1 beyond

    # The original's own trees, cut down, only beat new ones near its size.
    close_share: float = 0.3
    pursuit_share: float = 0.55
    cheap_size: int = 64  # but so few new trees or leaves take a moment, and are always tried
    spread: float = 2.0  # leaves selected for each one that is kept


CONSTANTS = Constants()
