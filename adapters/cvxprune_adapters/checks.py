"""Compare every import and export with the native library's own score."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from cvxprune_adapters.description import Description
from cvxprune_adapters.errors import MismatchError
from cvxprune_adapters.rows import take_rows
from cvxprune_adapters.tree import Array, Tree
from cvxprune_adapters.writable import SLACK

ROWS = 200  # rows that each check scores
WALKED_TREES = 8  # trees whose parsed splits are compared with the library's routing
# Members may answer in float32, and a head magnifies that: by its slope, and at any of its steps.
_HEAD_ERROR, _HEAD_STEPS = 1e-3, 0.05
_UNIT_SCALE = {
    "logistic",
    "softmax",
    "poisson",
    "gamma",
    "tweedie",
    "ranking",
    "cox",
    "aft",
    "unknown",
}


@dataclass(frozen=True, eq=False)
class Sample:
    """A few rows: as the user gave them (None if made up), encoded, and routed."""

    rows: Any
    encoded: Array
    routes: Array


def check_import(ensemble: Description, X: Any, encoded: Array) -> Sample:
    """Check the ensemble on rows spread over X, and return them."""
    adapter, trees = ensemble.adapter, ensemble.trees
    chosen = spread(len(encoded), ROWS)
    if ensemble.head is not None:  # each member has checked itself
        sample = Sample(take_rows(X, chosen), encoded[chosen], np.zeros(0))
        check_head(ensemble, "imported", adapter.model, sample)
        return sample
    sample = Sample(take_rows(X, chosen), encoded[chosen], adapter.route(encoded[chosen]))
    leaves = [sample.routes[:, t] for t in range(len(trees))]
    native = adapter.predict(adapter.model, sample.rows)
    _compare(ensemble, "imported", native, trees, leaves, ensemble.weights, ensemble.offsets)
    if ensemble.contract.free_splits or ensemble.contract.symmetric:
        tested = ensemble.tested(sample.encoded)
        for t in spread(len(trees), WALKED_TREES):
            if not np.array_equal(trees[t].apply(tested), leaves[t]):
                raise MismatchError(
                    f"Tree {t} was read wrongly: the library routes rows otherwise."
                )
    return sample


def check_export(
    ensemble: Description,
    samples: list[Sample],
    model: Any,
    trees: Sequence[Tree],
    weights: Array,
    offsets: Array,
) -> None:
    """Check a written model on the samples' rows, or else on made-up ones."""
    adapter = ensemble.adapter
    if not samples and ensemble.n_features is not None:
        encoded = rows_between_thresholds(trees, ensemble.n_features)
        samples = [Sample(None, encoded, adapter.route(encoded))]
    for sample in samples:
        tested = ensemble.tested(sample.encoded)
        leaves = [
            sample.routes[:, tree.source]
            if tree.source is not None and tree.same_splits(ensemble.trees[tree.source])
            else tree.apply(tested)
            for tree in trees
        ]
        if sample.rows is None:
            native = adapter.score(model, sample.encoded)
        else:
            native = adapter.predict(model, sample.rows)
        _compare(ensemble, "exported", native, trees, leaves, weights, offsets)


def check_head(ensemble: Description, step: str, model: Any, sample: Sample) -> None:
    """Check that a wrapper predicts what its head makes of its members' scores."""
    adapter = ensemble.adapter
    native, own = adapter.predict(model, sample.rows), adapter.score(model, sample.encoded)
    if ensemble.objective.name in ("logistic", "softmax"):  # their tails are mostly rounding
        native, own = expit(native), expit(own)
    allowed = _HEAD_ERROR * (np.abs(native).max() if ensemble.classes is None else 1)
    if native.shape != own.shape or np.mean(np.abs(native - own) > allowed) > _HEAD_STEPS:
        raise MismatchError(
            f"The {step} {type(model).__name__} does not predict what its members' scores imply. "
            "It has a setting, or a library a version, that cvxprune does not handle."
        )


def rows_between_thresholds(trees: Sequence[Tree], n_features: int) -> Array:
    """Return float32 rows whose cells fall on either side of the trees' splits."""
    rng = np.random.default_rng(0)
    features = np.concatenate([tree.feature[tree.left >= 0] for tree in trees])
    thresholds = np.concatenate([tree.threshold[tree.left >= 0] for tree in trees])
    codes: dict[int, set[int]] = {}
    for tree in trees:
        for node, listed in tree.categories.items():
            codes.setdefault(tree.feature[node], {0}).update(listed.tolist())
    rows = np.zeros((ROWS, n_features), dtype=np.float32)
    order = np.argsort(features)
    used, starts = np.unique(features[order], return_index=True)
    for feature, cuts in zip(used, np.split(thresholds[order], starts)[1:], strict=True):
        if feature in codes:
            rows[:, feature] = rng.choice(sorted(codes[feature]), ROWS)
        else:
            # Stay clear of zero, which some models read as missing, and of infinity.
            near = np.clip(np.nan_to_num(rng.choice(cuts, ROWS)), -1e30, 1e30)
            rows[:, feature] = near + rng.normal(size=ROWS) * (1e-3 * np.abs(near) + 1e-20)
    return rows


def spread(total: int, most: int) -> Array:
    """Return at most so many positions, evenly spaced among all."""
    return np.linspace(0, total - 1, min(total, most)).round().astype(np.intp)


def _compare(
    ensemble: Description,
    step: str,
    native: Array,
    trees: Sequence[Tree],
    leaves: Sequence[Array],
    weights: Array,
    offsets: Array,
) -> None:
    expected = np.tile(offsets.astype(float), (len(native), 1))
    magnitude = np.abs(expected)
    for tree, leaf, weight in zip(trees, leaves, weights, strict=True):
        term = weight * (leaf if leaf.ndim == 2 else tree.values[leaf])
        expected[:, tree.outputs] += term
        magnitude[:, tree.outputs] += np.abs(term)
    # Logarithms and log-odds are stored through their links, with an absolute rounding error.
    floor = float(ensemble.objective.name in _UNIT_SCALE or ensemble.contract.simplex)
    scale = max(magnitude.max(), floor)
    allowed = ensemble.adapter.precision * (100 * scale + len(trees) * np.abs(offsets).max())
    if ensemble.contract.simplex and step == "exported":
        allowed += 2 * SLACK  # leaves are written as exact distributions
    error = np.abs(native - expected).max() if native.shape == expected.shape else np.inf
    if not error <= allowed:
        raise MismatchError(
            f"The {step} {type(ensemble.adapter.model).__name__} does not match its library's "
            f"score: they differ by {error:.3g} where rounding explains {allowed:.3g}. The model "
            "has a setting, or the library a version, that cvxprune does not handle."
        )
