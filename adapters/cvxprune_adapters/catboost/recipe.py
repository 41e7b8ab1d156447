"""The parameters that a CatBoost model was trained with."""

from __future__ import annotations

import hashlib
import json
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np

from cvxprune_adapters.boosters import as_table, restated
from cvxprune_adapters.catboost.splits import Json
from cvxprune_adapters.errors import NoRecipeError
from cvxprune_adapters.labels import Queries, signed_times, time_bounds
from cvxprune_adapters.tree import Array, Tree
from cvxprune_adapters.writable import extent

# CatBoost chooses these by the number of rows or rounds, which differ for a copy.
CHOSEN = ("learning_rate", "leaf_estimation_iterations", "max_ctr_complexity", "boosting_type")
# These stop training early, or make it print or write.
WATCHERS = (
    *("od_type", "od_wait", "od_pval", "best_model_min_trees"),
    *("eval_metric", "custom_metric", "custom_loss", "callbacks", "verbose", "metric_period"),
    *("save_snapshot", "snapshot_file", "train_dir", "output_borders", "roc_file"),
)
ROUNDS, DEPTH = "iterations n_estimators num_boost_round num_trees", "depth max_depth"


def read_recipe(model: Any, stored: Json) -> Json:
    """Return the parameters that train the model again, in silence and to its final size."""
    if not {"flat_params", "loss_function"} <= stored.keys():
        raise NoRecipeError("the model does not hold its training parameters")
    loss, resolved = stored["loss_function"]["type"], model.get_all_params()
    if "UserDefined" in loss:
        raise NoRecipeError("a model with a custom objective is not regrown")
    given = {key: value for key, value in stored["flat_params"].items() if key not in WATCHERS}
    return (
        given
        | {key: resolved[key] for key in ("loss_function", *CHOSEN) if key in resolved}
        | {"iterations": model.tree_count_, "use_best_model": False}
        | {"logging_level": "Silent", "allow_writing_files": False}
    )


def training_rows(task: str, X: Any, y: Any, weight: Any, baseline: Any, groups: Any) -> Json:
    """Return the arguments of a Pool that trains an objective of this name."""
    given = {"weight": weight}
    if task == "ranking":
        queries = Queries.of(groups)
        X, y, baseline, number = queries.together(X, y, baseline, queries.number)
        weight = None if weight is None else queries.means(weight)[number]
        given = {"group_id": number, "group_weight": weight}
    elif task == "cox":
        y = signed_times(y)
    elif task == "aft":
        y = np.nan_to_num(np.column_stack(time_bounds(y)), posinf=-1)
    given |= {"label": y, "baseline": baseline}
    return {"data": as_table(X)} | {k: np.array(v) for k, v in given.items() if v is not None}


def sizes(trees: Sequence[Tree]) -> dict[str, int]:
    """Return the parameters that tell the size of a model, each under all of its names."""
    depth, leaves = extent(trees)
    return {
        ROUNDS: len(trees),
        DEPTH: depth,
        "max_leaves num_leaves": leaves,
    }


def resized(given: Json, sizes: dict[str, int]) -> Json:
    """Return the user's parameters with these sizes, also where they were left at a default."""
    unset = [names for names in (ROUNDS, DEPTH) if given.keys().isdisjoint(names.split())]
    return restated(given, sizes) | {names.split()[0]: sizes[names] for names in unset}


def restated_info(info: Json, sizes: dict[str, int], values: Array, bias: Array) -> Json:
    """Return a model's metadata for another model, which has these sizes and numbers."""
    # Derived from the content, so that the same export is the same file.
    digest = hashlib.sha256(json.dumps([info, sizes]).encode() + values.tobytes() + bias.tobytes())
    new: Json = info | {"model_guid": "-".join(textwrap.wrap(digest.hexdigest()[:32], 8))}
    if "params" in info:
        new["params"] = {
            key: restated(group, sizes) if isinstance(group, dict) else group
            for key, group in info["params"].items()
        }
        if "flat_params" in info["params"]:
            new["params"]["flat_params"] = resized(info["params"]["flat_params"], sizes)
    return new
