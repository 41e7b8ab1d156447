"""New trees for CatBoost models with categorical features, judged by CatBoost's predictions."""

import json
import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest

from cvxprune import UnsupportedModelError, prune
from tests.families import size, untrained

POLICIES = ["SymmetricTree", "Depthwise"]


def rows(n=1200, seed=0):
    """Return rows whose labels follow one-hot values, a category and a pair of categories."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"noise": rng.normal(size=n), "x": rng.normal(size=n)})
    side, shop, day = (rng.integers(levels, size=n) for levels in (2, 6, 5))
    y = X["x"] + side + shop / 2 + 3 * ((shop + day) % 2) + rng.normal(size=n) / 2
    X = X.assign(side=side, shop=np.array([*"abcdef"])[shop], day=day)
    X["customer"] = rng.integers(n, size=n).astype(str)  # its statistics hold the training labels
    return X.assign(x=X["x"].where(X["x"] > -2)), y


@cache
def trained(policy):
    categories = ["side", "shop", "day", "customer"]
    settings = {"depth": 4, "max_ctr_complexity": 2, "grow_policy": policy, "learning_rate": 0.15}
    return untrained("catboost", rounds=60, cat_features=categories, **settings).fit(*rows())


def error(model):
    X, y = rows(4000, seed=1)
    return np.mean((model.predict(X) - y) ** 2)


@pytest.mark.parametrize("policy", POLICIES)
def test_new_trees_beat_dropping_trees_on_fresh_rows(policy, tmp_path):
    model, symmetric = trained(policy), policy == "SymmetricTree"
    new = prune(model, *rows(), max_leaves=64, cv=2)
    kept = prune(model, *rows(), max_leaves=64, cv=None, method="forward")
    assert new.method == ("symmetric" if symmetric else "splits")
    assert size(new.model) == (new.n_trees, new.n_leaves)
    assert error(new.model) < min(0.9 * error(kept.model), 1.25 * error(model))
    new.model.save_model(str(tmp_path / "model.json"), format="json")
    saved = json.loads((tmp_path / "model.json").read_text(encoding="utf-8"))["features_info"]
    assert any(column.get("values") for column in saved["categorical_features"])
    assert max(len(statistic["elements"]) for statistic in saved["ctrs"]) > symmetric


@pytest.mark.parametrize("policy", POLICIES)
def test_features_are_the_users_columns(policy):
    X, y = rows()
    result = prune(trained(policy), X, y, max_features=3, max_leaves=40, cv=None)
    assert len(result.features) == result.frontier["n_features"].max() == 3
    reversed_one = {name: X.assign(**{name: X[name].to_numpy()[::-1]}) for name in X}
    before = result.model.predict(X)
    read = [name for name in X if (result.model.predict(reversed_one[name]) != before).any()]
    assert read == result.features
    assert {"x", "shop"} < set(read)


def test_a_limit_on_bytes_leaves_out_a_large_table():
    model, (X, y) = trained("SymmetricTree"), rows()
    result = prune(model, X, y, max_bytes=12_000, cv=None)
    assert len(pickle.dumps(result.model)) <= 12_000
    assert "customer" not in result.features
    assert error(result.model) < 1.25 * error(model)


def test_no_other_class_holds_the_statistics():
    with pytest.raises(UnsupportedModelError, match="CatBoost model with categorical features"):
        prune(trained("SymmetricTree"), *rows(), into="lightgbm")


def test_training_rows_cover_a_model_whose_statistics_moved_in_training():
    (X, y), names = rows(), ["shop", "day", "customer"]
    model = untrained("catboost", rounds=20, cat_features=names, grow_policy="Lossguide")
    result = prune(model.fit(X[names], y), X[names], y, max_features=1, max_leaves=8, cv=None)
    assert result.features == ["shop"]
