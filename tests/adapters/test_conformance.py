"""What every adapter must do, judged by the native library's own score."""

import contextlib
import inspect
import pickle
import subprocess
import sys
from dataclasses import replace
from functools import cache

import joblib
import numpy as np
import pytest

from cvxprune_adapters import Tree, adapt
from tests.adapters import cases_boosters, cases_sklearn

pytestmark = pytest.mark.conformance
CASES = cases_sklearn.CASES + cases_boosters.CASES
every_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)


@cache
def built(case):
    model, X = case.build()
    return model, X, adapt(model)


def assert_close(ensemble, found, expected):
    tolerance = max(100 * ensemble.adapter.precision, 1e-9) * np.abs(expected).max()
    np.testing.assert_allclose(np.reshape(found, expected.shape), expected, rtol=0, atol=tolerance)


def sparse_weights(ensemble):
    """Return random weights for a third of the trees, and an offset, within the contract."""
    rng, contract, count = np.random.default_rng(0), ensemble.contract, len(ensemble.trees)
    weights = np.abs(ensemble.weights) * rng.uniform(0.5, 2, count)
    weights[rng.permutation(count)[max(2, count // 3) :]] = 0
    if contract.simplex:
        return weights / weights.sum(), ensemble.offsets
    if contract.rescaled:
        return weights, ensemble.offsets
    if ensemble.monotone is None:
        weights[np.flatnonzero(weights)[-1]] *= -1
    return weights, ensemble.offsets + new_values(ensemble, 1, ensemble.n_outputs, rng)[0]


def new_values(ensemble, n_nodes, width, rng):
    """Return random leaf values of the kind and size that the model's class can hold."""
    if ensemble.contract.rescaled:
        votes = np.eye(max(width, 2))[rng.integers(max(width, 2), size=n_nodes)]
        return np.where(votes, 1.0, -1 / (votes.shape[1] - 1))[:, :width]
    if ensemble.contract.simplex:
        return rng.dirichlet(np.ones(max(width, 2)), n_nodes)[:, :width]
    size = np.abs(ensemble.trees[0].values[ensemble.trees[0].left < 0]).max() or 1.0
    return size * rng.normal(size=(n_nodes, width))


def with_new_values(ensemble, tree, rng):
    return replace(tree, values=new_values(ensemble, *tree.values.shape, rng))


def rows_on_thresholds(ensemble, encoded):
    """Return encoded rows with cells on thresholds, and on the floats to either side."""
    rng, rows = np.random.default_rng(0), np.array(encoded)
    for tree in ensemble.trees:
        for node in np.flatnonzero(tree.left >= 0)[:8]:
            # LightGBM's splits at ±1e-35 stand for zero, which may be encoded as missing.
            if node not in tree.categories and 1e-30 < abs(tree.threshold[node]) < 1e30:
                on = rows.dtype.type(tree.threshold[node])
                near = [np.nextafter(on, on - 1), on, np.nextafter(on, on + 1)]
                rows[rng.integers(len(rows), size=24), tree.feature[node]] = near * 8
    return rows


def assert_holds(case, trees, leaves, tmp_path):
    """Export the trees, whose leaves for X are given, and compare after save and load."""
    _, X, ensemble = built(case)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(trees))
    weights /= weights.sum()
    expected = np.tile(ensemble.offsets, (len(leaves[0]), 1))
    for tree, leaf, weight in zip(trees, leaves, weights, strict=True):
        expected[:, tree.outputs] += weight * tree.values[leaf]
    exported = case.reload(ensemble.export_trees(trees, weights, ensemble.offsets), tmp_path)
    assert_close(ensemble, case.raw_score(exported, X), expected)
    written = adapt(exported).trees
    assert (len(written), sum(tree.n_leaves for tree in written)) == ensemble.size(trees)


def allowed(feature):
    """Run a test where the contract has this feature; elsewhere, expect a refusal."""

    def select(test):
        def run(case, tmp_path):
            if getattr(built(case)[2].contract, feature):
                test(case, tmp_path)
            else:
                assert_refuses_changed_trees(built(case)[2], feature)

        run.__name__ = test.__name__
        return every_case(run)

    return select


def assert_refuses_changed_trees(ensemble, feature):
    tree = max(ensemble.trees, key=lambda tree: tree.n_leaves)
    if feature == "free_leaves":
        changed = replace(tree, values=tree.values + 0.125)
    else:
        left, right, none = np.array([1, -1, -1]), np.array([2, -1, -1]), np.zeros(3, dtype=int)
        changed = Tree(left, right, none, none * 0.0, none > 0, tree.values[none], np.ones(3))
        if ensemble.contract.symmetric:  # such a class takes a stump, but no lopsided tree
            changed = replace(tree.collapse(np.arange(len(tree.left)) < 2)[0], source=None)
    with pytest.raises(ValueError, match="cannot hold this tree"):
        ensemble.export_trees([changed], np.ones(1), ensemble.offsets)


@every_case
def test_the_score_is_rebuilt(case):
    model, X, ensemble = built(case)
    H = ensemble.matrix(X)
    assert H.shape[1:] == (ensemble.n_outputs, len(ensemble.trees))[ensemble.n_outputs == 1 :]
    assert_close(ensemble, case.raw_score(model, X), ensemble.offset + H @ ensemble.weights)
    encoded = ensemble.encode(X)
    score = ensemble.adapter.score(ensemble.adapter.model, encoded)
    assert_close(ensemble, score, ensemble.offset + H @ ensemble.weights)
    some = np.array([2, 0])
    found = ensemble.gather(ensemble.adapter.route(encoded[:1]), some)
    np.testing.assert_allclose(found.ravel(), H[:1, ..., some].ravel())


@every_case
def test_trees_are_well_formed(case):
    ensemble = built(case)[2]
    for t, tree in enumerate(ensemble.trees):
        inner = np.flatnonzero(tree.left >= 0)
        children = np.concatenate([tree.left[inner], tree.right[inner]])
        assert sorted(children) == list(range(1, len(tree.left)))
        assert (children > np.tile(inner, 2)).all()
        assert tree.source == t
        assert np.isfinite(tree.values).all()
        assert (tree.cover > 0).all()


@every_case
def test_unchanged_weights_predict_the_same(case):
    model, X, _ = built(case)
    ensemble = adapt(model)  # has seen no rows, so it checks the export on rows of its own
    exported = ensemble.export(ensemble.weights)
    assert type(exported) is type(model) or isinstance(model, list)
    expected = ensemble.offset + ensemble.matrix(X) @ ensemble.weights
    assert_close(ensemble, case.raw_score(exported, X), expected)
    if hasattr(model, "classes_"):
        np.testing.assert_array_equal(exported.predict(X), model.predict(X))
    for name in ["classes_", "feature_names_in_", "n_features_in_"]:
        if hasattr(model, name):
            np.testing.assert_array_equal(getattr(exported, name), getattr(model, name))


@every_case
def test_sparse_weights_survive_save_and_load(case, tmp_path):
    _, X, ensemble = built(case)
    weights, offsets = sparse_weights(ensemble)
    expected = offsets + (ensemble.matrix(X) @ weights).reshape(-1, ensemble.n_outputs)
    exported = ensemble.export(weights, offsets)
    assert_close(ensemble, ensemble.adapter.score(exported, ensemble.encode(X)), expected)
    assert_close(ensemble, case.raw_score(case.reload(exported, tmp_path), X), expected)


@every_case
def test_dropped_trees_save_bytes(case):
    model, _, ensemble = built(case)
    first = np.arange(len(ensemble.trees)) < ensemble.n_outputs
    exported = ensemble.export(first / first.sum())
    assert len(pickle.dumps(exported)) < len(pickle.dumps(model))


@every_case
def test_no_trees_give_a_constant(case, tmp_path):
    _, X, ensemble = built(case)
    offsets = new_values(ensemble, 1, ensemble.n_outputs, np.random.default_rng(1))[0]
    exported = case.reload(ensemble.export(0 * ensemble.weights, offsets), tmp_path)
    expected = np.tile(offsets, (len(ensemble.encode(X)), 1))
    assert_close(ensemble, case.raw_score(exported, X), expected)
    assert_close(ensemble, ensemble.adapter.score(exported, ensemble.encode(X)), expected)


@every_case
def test_the_model_and_rows_are_untouched(case):
    model, X = case.build()
    case.raw_score(model, X)  # lets the library fill its own caches first
    before = joblib.hash((model, X))
    ensemble = adapt(model)
    ensemble.matrix(X)
    ensemble.export(*sparse_weights(ensemble))
    assert joblib.hash((model, X)) == before


@every_case
def test_an_ensemble_can_be_pickled(case):
    _, X, ensemble = built(case)
    H = ensemble.matrix(X)
    copy = pickle.loads(pickle.dumps(ensemble))
    np.testing.assert_array_equal(copy.matrix(X), H)
    expected = ensemble.offset + H @ ensemble.weights
    assert_close(ensemble, case.raw_score(copy.export(copy.weights), X), expected)


@allowed("free_leaves")
def test_refitted_leaves(case, tmp_path):
    _, X, ensemble = built(case)
    rng, routes = np.random.default_rng(0), ensemble.adapter.route(ensemble.encode(X))
    trees = [with_new_values(ensemble, tree, rng) for tree in ensemble.trees[3::-2]]
    assert_holds(case, trees, [routes[:, tree.source] for tree in trees], tmp_path)


@allowed("free_splits")
def test_collapsed_trees(case, tmp_path):
    _, X, ensemble = built(case)
    rng, routes = np.random.default_rng(0), ensemble.adapter.route(ensemble.encode(X))
    trees, leaves = [], []
    for tree, share in zip(ensemble.trees, [0.9, 0.8, 0.0, 0.6, 0.9], strict=False):
        small, home = tree.collapse(rng.random(len(tree.left)) < share)
        trees.append(with_new_values(ensemble, small, rng))
        leaves.append(home[routes[:, tree.source]])
    assert_holds(case, trees, leaves, tmp_path)


@allowed("free_splits")
def test_newly_assembled_trees(case, tmp_path):
    _, X, ensemble = built(case)
    rng, encoded = np.random.default_rng(0), ensemble.tested(ensemble.encode(X))
    splits = [(tree, node) for tree in ensemble.trees for node in np.flatnonzero(tree.left >= 0)]
    categorical = [(tree, node) for tree, node in splits if node in tree.categories]
    width, trees = ensemble.trees[0].values.shape[1], []
    for _ in range(4):
        left, right = np.array([1, 3, 5, -1, -1, -1, -1]), np.array([2, 4, 6, -1, -1, -1, -1])
        feature, threshold, missing = np.zeros(7, dtype=int), np.zeros(7), rng.random(7) < 0.5
        categories = {}
        for at, pool in enumerate([splits, categorical or splits, splits] if splits else []):
            tree, node = pool[rng.integers(len(pool))]
            feature[at], threshold[at] = tree.feature[node], tree.threshold[node]
            if node in tree.categories:
                categories[at], missing[at] = tree.categories[node], tree.missing_left[node]
        values = new_values(ensemble, 7, width, rng)
        cover = ensemble.trees[0].cover[0] / np.array([1, 2, 2, 4, 4, 4, 4])
        output = ensemble.n_outputs - width
        grown = Tree(left, right, feature, threshold, missing, values, cover, categories, output)
        trees.append(grown if splits else Tree.constant(values[0], output))
    assert_holds(case, trees, [tree.apply(encoded) for tree in trees], tmp_path)


@pytest.mark.parametrize("name", ["regressor", "multiclass", "wide", "binary categories"])
def test_new_symmetric_trees(name, tmp_path):
    case = next(case for case in CASES if case.name == f"catboost {name}")
    _, X, ensemble = built(case)
    assert ensemble.contract.symmetric
    rng, encoded, trees = np.random.default_rng(0), ensemble.tested(ensemble.encode(X)), []
    splits = [
        np.concatenate([getattr(tree, part)[tree.left >= 0] for tree in ensemble.trees])
        for part in ("feature", "threshold", "missing_left")
    ]
    for depth in (1, 5, 2):
        chosen = rng.integers(len(splits[0]), size=depth)
        values = new_values(ensemble, 2**depth, ensemble.n_outputs, rng)
        trees.append(Tree.symmetric(*(part[chosen] for part in splits), values, np.ones(2**depth)))
        assert trees[-1].depth == depth
    assert_holds(case, trees, [tree.apply(encoded) for tree in trees], tmp_path)


@allowed("free_splits")
def test_values_on_thresholds(case, tmp_path):
    _, X, ensemble = built(case)
    adapter, rows = ensemble.adapter, ensemble.encode(X)
    if ensemble.derived is None:  # bins lie on their thresholds already
        rows = rows_on_thresholds(ensemble, rows)
    routes, tested = adapter.route(rows), ensemble.tested(rows)
    np.testing.assert_array_equal(routes.T, [tree.apply(tested) for tree in ensemble.trees])
    H = ensemble.gather(routes)
    native = adapter.score(adapter.model, rows)
    assert_close(ensemble, native, ensemble.offsets + H @ ensemble.weights)
    weights, offsets = sparse_weights(ensemble)
    native = adapter.score(ensemble.export(weights, offsets), rows)
    assert_close(ensemble, native, offsets + H @ weights)


def predict(model, X):
    booster = type(model).__module__ == "xgboost.core"
    return model.inplace_predict(X) if booster else model.predict(X)


WITHOUT_CVXPRUNE = f"""
import pickle, sys
sys.modules["cvxprune"] = sys.modules["cvxprune_adapters"] = None  # importing them now fails
{inspect.getsource(predict)}
with open(sys.argv[1], "wb") as file:
    pickle.dump([predict(*job) for job in pickle.load(sys.stdin.buffer)], file)
"""


def test_exports_predict_in_a_process_without_cvxprune(tmp_path):
    jobs = {}
    for case in CASES:
        with contextlib.suppress(pytest.skip.Exception):
            _, X, ensemble = built(case)
            jobs[case.name] = ensemble.export(*sparse_weights(ensemble)), X
    command = [sys.executable, "-c", WITHOUT_CVXPRUNE, tmp_path / "predictions"]
    subprocess.run(command, input=pickle.dumps(list(jobs.values())), cwd=tmp_path, check=True)
    predictions = pickle.loads((tmp_path / "predictions").read_bytes())
    for (name, job), found in zip(jobs.items(), predictions, strict=True):
        np.testing.assert_array_equal(found, predict(*job), err_msg=name)
