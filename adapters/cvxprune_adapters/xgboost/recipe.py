"""The parameters that an XGBoost model was trained with."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from cvxprune_adapters.tree import Array, Tree
from cvxprune_adapters.xgboost.document import Json

# A configuration lists these under both names. The estimators use the second.
ALIASES = {
    "eta": "learning_rate",
    "lambda": "reg_lambda",
    "alpha": "reg_alpha",
    "min_split_loss": "gamma",
    "seed": "random_state",
    "nthread": "n_jobs",
}
# What training works out for itself.
DERIVED = ("updater", "updater_seq", "process_type", "num_trees", "num_feature", "num_target")
REFITTED_LEAVES = ("reg:absoluteerror", "reg:quantileerror")
EXAMINED_TREES = 20


def configured(config: Json) -> Json:
    """Return the parameters in a Booster's configuration, as `xgboost.train` takes them."""
    parameters = {
        key: value for key, value in _flat(config).items() if key not in (*ALIASES, *DERIVED)
    }
    # Old releases started from a half, and their files do not say so.
    half = set(parameters["base_score"].strip("[]").split(",")) == {"5E-1"}
    if parameters.pop("boost_from_average") == "1" and not half:
        del parameters["base_score"]
    return parameters


def stated(model: Any, parameters: Json) -> Json:
    """Return those of the parameters that an estimator sets itself."""
    own = vars(model) | (getattr(model, "kwargs", None) or {})
    own = {ALIASES.get(key, key): value for key, value in own.items()}
    # Loading or fitting overwrites these three, and a random generator has moved on since.
    skipped = ("objective", "booster", "base_score")
    return {
        key: own[key]
        for key in parameters.keys() - skipped
        if own.get(key) is not None and not hasattr(own[key], "shuffle")
    }


def revealed(entries: Sequence[Json], trees: Sequence[Tree], parameters: Json) -> Json:
    """Return the parameters that the trees give away, for a model whose own are lost."""
    grown = [entry for entry in entries if len(entry["left_children"]) > 1]
    if not grown:
        return {}
    depth, sizes = max(tree.depth for tree in trees), [tree.n_leaves for tree in trees]
    found: Json = {"max_depth": depth}
    if len(sizes) > 3 and min(sizes) == max(sizes) < 2**depth:
        found |= {"grow_policy": "lossguide", "max_leaves": sizes[0]}
    if "sum_hessian" not in grown[0] or trees[0].values.shape[1] > 1:
        return found
    if min(sizes) < 2**depth:  # something stopped the growth, and these stop it no sooner
        gains = np.concatenate([np.array(e["loss_changes"])[_inner(e)] for e in grown])
        covers = np.concatenate([tree.cover for tree in trees if tree.depth])
        found |= {"gamma": max(0.999 * gains.min(), 0), "min_child_weight": 0.999 * covers.min()}
    key = "base_weights" if parameters["objective"] in REFITTED_LEAVES else "split_conditions"
    rate, l2, l1 = _shrinkage([_balances(entry, key) for entry in grown[:EXAMINED_TREES]])
    if rate:
        found |= {
            "learning_rate": float(f"{int(parameters['num_parallel_tree']) * rate:.4g}"),
            "reg_lambda": max(round(l2, 2), 0),
            "reg_alpha": max(round(l1, 2), 0),
        }
    return found


def _flat(config: Json) -> Json:
    found: Json = {}
    for key, group in config.items():
        if isinstance(group, dict):
            found |= group if key.endswith("_param") else _flat(group)
    return found


def _inner(entry: Json) -> Array:
    return np.flatnonzero(np.array(entry["left_children"]) >= 0)


def _balances(entry: Json, leaf_key: str) -> dict[str, Array]:
    """Return each split's gain, and by how much some terms sum to more in its children than in it.

    H is a node's cover, w an inner node's weight, and v a leaf's, times the learning rate.
    """
    left, right = np.array(entry["left_children"]), np.array(entry["right_children"])
    H, inner = np.array(entry["sum_hessian"]), _inner(entry)
    w, v = np.where(left < 0, 0, entry["base_weights"]), np.where(left < 0, entry[leaf_key], 0)
    terms = {"w": w, "wH": w * H, "ww": w * w, "wwH": w * w * H, "sign": np.sign(w + v)}
    terms |= {"v": v, "vH": v * H, "vv": v * v, "vvH": v * v * H}
    excess = {name: t[left[inner]] + t[right[inner]] - t[inner] for name, t in terms.items()}
    return excess | {"gain": np.array(entry["loss_changes"])[inner]}


def _shrinkage(balances: list[dict[str, Array]]) -> tuple[float, float, float]:
    """Return the learning rate η, or 0 if none fits, and the penalties λ and α."""
    b = {name: np.concatenate([part[name] for part in balances]) for name in balances[0]}
    # A split gains the excess of w² (H + λ), which is linear in 1/η², λ/η² and λ.
    stretch, stretched_l2, _ = _solve(b["vvH"], b["vv"], b["ww"], b["wwH"] - b["gain"])
    if stretch <= 0:
        return 0.0, 0.0, 0.0
    rate, l2 = stretch**-0.5, stretched_l2 / stretch
    # The gradient, w (H + λ) + α sign(w), has no excess.
    (l1,) = _solve(b["sign"], b["wH"] + l2 * b["w"] + (b["vH"] + l2 * b["v"]) / rate)
    return rate, l2, l1


def _solve(*columns: Array) -> list[float]:
    """Return the factors at which the other columns cancel the last, in all rows but a few.

    Constraints clip some weights, so this minimises absolute errors, by reweighting.
    """
    rows = np.column_stack(columns)
    rows /= np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1e-30)
    trust = np.ones((len(rows), 1))
    for _ in range(30):
        factors = np.linalg.lstsq(trust * rows[:, :-1], -trust[:, 0] * rows[:, -1])[0]
        trust = (np.abs(rows[:, :-1] @ factors + rows[:, -1])[:, None] + 1e-7) ** -0.5
    return factors.tolist()
