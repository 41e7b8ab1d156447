"""An export describes itself, holds nothing needless, and keeps what a file has lost."""

import json
import re
from itertools import combinations

import numpy as np
import pytest
from sklearn import ensemble as sk
from sklearn.base import clone

from cvxprune_adapters import Tree, adapt
from tests.adapters import cases_sklearn
from tests.adapters.cases_boosters import assert_same, estimator, fitted, raw_score, reload
from tests.adapters.cases_sklearn import GBC, HGBC, TREE, data
from tests.adapters.test_conformance import assert_close, built, every_case, sparse_weights


def two_shallow_rounds(model):
    """Export two trees for each output, each cut to its root and its left child's split."""
    ensemble, trees = adapt(model), []
    for output in {tree.output for tree in ensemble.trees}:
        for tree in [tree for tree in ensemble.trees if tree.output == output][:2]:
            trees.append(tree.collapse(np.isin(np.arange(len(tree.left)), [0, tree.left[0]]))[0])
    assert max(tree.depth for tree in trees) == 2
    return ensemble.export_trees(trees, np.full(len(trees), 0.5), ensemble.offsets)


@pytest.mark.parametrize("kind", [sk.ExtraTreesClassifier, GBC, HGBC])
def test_scikit_learn_states_the_new_size(kind):
    model, _ = cases_sklearn.fitted(kind, "multiclass", max_depth=5, max_leaf_nodes=20)
    exported = two_shallow_rounds(model)
    assert (exported.max_iter if kind is HGBC else exported.n_estimators) == 2
    for part in [exported, *np.ravel(getattr(exported, "estimators_", []))]:
        assert (part.max_depth, part.max_leaf_nodes) == (2, 3)


@pytest.mark.parametrize("kind", [sk.BaggingClassifier, sk.AdaBoostClassifier])
def test_the_base_estimator_states_the_new_size(kind):
    model, _ = cases_sklearn.fitted(kind, "binary", estimator=TREE)
    exported = two_shallow_rounds(model)
    assert {tree.max_depth for tree in [exported.estimator, *exported.estimators_]} == {2}
    assert TREE.max_depth == 3


def test_xgboost_states_the_new_size():
    model, _ = fitted("XGBClassifier", "multiclass", num_parallel_tree=3, max_leaves=8)
    exported = two_shallow_rounds(model)
    sizes = {"max_depth": 2, "max_leaves": 3, "num_parallel_tree": 1}
    assert exported.get_params() == model.get_params() | sizes | {"n_estimators": 2}
    config = json.loads(exported.get_booster().save_config())["learner"]["gradient_booster"]
    stored = config["tree_train_param"] | config["gbtree_model_param"]
    assert {key: int(stored[key]) for key in sizes} == sizes


@pytest.mark.filterwarnings("ignore:Found `num_trees`")
def test_lightgbm_states_the_new_size():
    model, _ = fitted("LGBMClassifier", "multiclass", num_trees=5)
    exported = two_shallow_rounds(model)
    sizes = {"max_depth": 2, "num_leaves": 3}
    assert exported.get_params() == model.get_params() | sizes | {"n_estimators": 2, "num_trees": 2}
    for key, value in (sizes | {"num_iterations": 2}).items():
        assert f"\n[{key}: {value}]\n" in exported.booster_.model_to_string()


def test_catboost_states_the_new_size(tmp_path):
    model, _ = fitted("CatBoostClassifier", "binary", grow_policy="Lossguide", num_leaves=6)
    exported = two_shallow_rounds(model)
    sizes = {"iterations": 2, "depth": 2}
    assert clone(exported).get_params() == model.get_params() | sizes | {"num_leaves": 3}
    loaded = reload(exported, tmp_path)
    for stored in (loaded.get_params(), loaded.get_all_params()):
        assert stored.items() >= (sizes | {"max_leaves": 3}).items()
    others = model, exported, adapt(model).export(np.ones(6)), adapt(model).export(np.ones(6) / 2)
    assert len({other.get_metadata()["model_guid"] for other in others}) == 4
    assert (
        two_shallow_rounds(model).get_metadata()["model_guid"]
        == (exported.get_metadata()["model_guid"])
    )


@pytest.mark.parametrize("policy", ["SymmetricTree", "Depthwise"])
def test_catboost_states_sizes_that_were_left_at_their_defaults(policy, tmp_path):
    model, X = fitted("CatBoostRegressor", depth=None, grow_policy=policy)
    ensemble = adapt(model)
    exported = ensemble.export(np.eye(6)[1])
    for other in (exported, reload(exported, tmp_path)):
        assert other.get_params()["depth"] == other.get_all_params()["depth"] == 6
        assert other.get_params()["iterations"] == 1
        assert clone(other).fit(X, X[:, 0]).tree_count_ == 1


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_equal_weights_leave_probabilities_in_every_tree(task):
    ensemble = adapt(cases_sklearn.fitted(sk.RandomForestClassifier, task)[0])
    weights = np.array([1 + 1e-9, 1 - 1e-9, 1, 0, 0, 0, 0, 0]) / 3
    for member in ensemble.export(weights).estimators_:
        assert 0 <= member.tree_.value.min() <= member.tree_.value.max() <= 1
        np.testing.assert_allclose(member.tree_.value.sum(axis=2), 1)


@every_case
def test_the_offset_takes_over_constant_trees(case):
    _, X, ensemble = built(case)
    if not (ensemble.contract.intercept and ensemble.contract.free_leaves):
        assert ensemble.size(ensemble.trees)[0] == len(ensemble.trees)
        return
    grown = max(ensemble.trees, key=lambda tree: tree.n_leaves)
    constant = Tree.constant(grown.values[-1], grown.output)
    trees, alone = [constant, grown, constant], ensemble.export_trees([grown], [1], 0.0)
    exported = ensemble.export_trees(trees, [2, 1, 1], 0.0)
    assert len(adapt(exported).trees) == ensemble.size(trees)[0] == ensemble.size([grown])[0]
    expected = np.array(case.raw_score(alone, X), dtype=float).reshape(-1, ensemble.n_outputs)
    expected[:, grown.outputs] += 3 * grown.values[-1]
    assert_close(ensemble, case.raw_score(exported, X), expected)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@every_case
def test_numpy_may_be_set_to_raise(case):
    model, X, ensemble = built(case)
    weights, offsets = sparse_weights(ensemble)
    weights[np.flatnonzero(weights == 0)[0]] = 1e-300
    with np.errstate(all="raise"):
        ensemble = adapt(model)
        ensemble.export(weights, offsets)
        ensemble.matrix(X)
        ensemble.export(weights, offsets)


@pytest.mark.parametrize("name", ["XGBRegressor", "LGBMRegressor", "CatBoostRegressor"])
def test_splits_at_zero_and_cells_beyond_float32_raise_nothing(name):
    X, y = data()
    model, rows = estimator(name).fit(np.sign(X.round()), y), X * [1e-60, 1, 1e-60, 1, 1e-60]
    with np.errstate(all="raise"):
        ensemble = adapt(model)
        score = ensemble.offset + ensemble.matrix(rows) @ ensemble.weights
        exported = ensemble.export(ensemble.weights)
    assert_same(exported.predict(rows), score)


def constrained(**constraints):
    X, y = data(n=1000)
    y = y + np.sin(3 * X[:, 0]) + X[:, 0] * X[:, 3] - X[:, 4]
    return estimator("XGBRegressor", n_estimators=40, max_depth=4, **constraints).fit(X, y), X, y


def pairs(groups):
    return {pair for group in groups for pair in combinations(sorted(group), 2)}


@pytest.mark.parametrize("groups", [[[0, 3], [1, 2, 4]], [[0, 1, 2], [2, 3], [3, 4]]], ids=str)
@pytest.mark.parametrize("bare", [False, True])
def test_an_xgboost_file_keeps_its_constraints(groups, bare, tmp_path):
    signs = (1, 0, 0, 0, -1)
    model, _, _ = constrained(monotone_constraints=signs, interaction_constraints=str(groups))
    loaded = adapt(reload(model.get_booster() if bare else model, tmp_path))
    for ensemble in (loaded, adapt(loaded.export(loaded.weights))):
        assert tuple(ensemble.monotone) == signs
        assert pairs(ensemble.interactions) == pairs(groups)


def test_a_constrained_xgboost_file_is_regrown_under_its_constraints(tmp_path):
    settings = {"monotone_constraints": (1, 0, 0, 0, -1), "learning_rate": 0.2}
    model, X, y = constrained(interaction_constraints="[[0, 3], [1, 2, 4]]", **settings)
    copy = adapt(reload(model, tmp_path)).adapter.regrow(X, y, seed=0)
    assert_same(copy.predict(X), model.predict(X))


def test_an_unconstrained_xgboost_file_stays_free(tmp_path):
    ensemble = adapt(reload(constrained()[0], tmp_path))
    assert ensemble.monotone is None
    assert ensemble.interactions is None


def test_groups_hold_every_path_and_no_new_pair(tmp_path):
    X = np.random.default_rng(0).normal(size=(300, 40))
    ensemble = adapt(reload(estimator("XGBRegressor").fit(X, X.sum(axis=1)), tmp_path))
    paths = []
    for tree in ensemble.trees:
        above = {0: set()}
        for node in np.flatnonzero(tree.left >= 0):
            paths.append(above[node] | {tree.feature[node]})
            above[tree.left[node]] = above[tree.right[node]] = paths[-1]
    assert pairs(ensemble.interactions) == pairs(paths)
    assert all(any(path <= group for group in ensemble.interactions) for path in paths)


def test_constraints_that_are_stated_again_win(tmp_path):
    model, _, _ = constrained(
        monotone_constraints=(1, 0, 0, 0, -1), interaction_constraints="[[0]]"
    )
    stated = {"monotone_constraints": "(0,0,0,0,-1)", "interaction_constraints": "[[0,1,2,3,4]]"}
    booster = reload(model.get_booster(), tmp_path)
    booster.set_param(stated)
    for loaded in (booster, reload(model, tmp_path).set_params(**stated)):
        assert adapt(loaded).monotone.tolist() == [0, 0, 0, 0, -1]
        assert adapt(loaded).interactions == [frozenset(range(5))]


@pytest.mark.parametrize("objective", ["binary", "quantile", "tweedie"])
def test_a_lightgbm_file_may_lack_any_parameter(objective, capfd):
    X, y = data()
    model = estimator("LGBMRegressor", objective=objective, subsample=0.8, subsample_freq=1)
    booster = model.fit(X, y > 0).booster_
    text = booster.model_to_string().replace("[boosting:", "[max_position: 20]\n[boosting:")
    for lacking in [r"(pos|neg)_bagging\w+", r"[a-l]\w+", r"[m-z]\w+", r"\w+"]:
        old = type(booster)(model_str=re.sub(rf"\[{lacking}: .*\]\n", "", text))
        capfd.readouterr()
        ensemble = adapt(old)
        assert_same(raw_score(ensemble.export(ensemble.weights), X), raw_score(booster, X))
        assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_a_catboost_file_may_lack_any_metadata(task, tmp_path):
    model, X = fitted("CatBoostRegressor" if task == "regression" else "CatBoostClassifier", task)
    stored = json.loads(model.get_metadata()["params"])
    olds = []
    for key in ("params", "training", "model_guid", "output_options"):
        olds.append(reload(model, tmp_path))
        del olds[-1].get_metadata()[key]
    for key in ("flat_params", "data_processing_options", "tree_learner_options"):
        olds.append(reload(model, tmp_path))
        olds[-1].get_metadata()["params"] = json.dumps({k: stored[k] for k in stored if k != key})
    for old in olds:
        ensemble = adapt(old)
        assert_same(raw_score(ensemble.export(ensemble.weights), X), raw_score(model, X))
