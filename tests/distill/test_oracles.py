"""The builders' numerics, against literal problems and brute force."""

from itertools import product

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import nnls
from sklearn.linear_model import Ridge

from cvxprune import adapt
from cvxprune.budget import Budget
from cvxprune.candidate import Candidate
from cvxprune.data.rows import Rows
from cvxprune.distill import bitsets, histograms
from cvxprune.distill.bounds import clip
from cvxprune.distill.collapse import collapse
from cvxprune.distill.forward import ForwardSelection
from cvxprune.distill.leaves import Routed
from cvxprune.distill.pursuit import Pursuit
from cvxprune.distill.regrow import Regrowth
from cvxprune.distill.targets import DistillationSet, Setting
from tests.adapters.cases_boosters import rows_for
from tests.families import trained, untrained


def distillation_set(model, X, y):
    return DistillationSet(Rows.read(adapt(model), X, y), seed=0)


@pytest.mark.parametrize(("family", "task"), [("gb", "regression"), ("gb", 2), ("forest", 2)])
def test_the_leaf_refit_solves_the_literal_problem(family, task):
    data = distillation_set(*trained(family, task))
    rows, setting = data.rows, Setting()
    start = Candidate.subset(data.ensemble, [0, 3, 5], "forward")
    (found,) = Routed.of(start, data).refit([setting])

    values = [cp.Variable(len(tree.left)) for tree in start.trees]
    score, change = start.offsets[0], 0
    for tree, weight, value in zip(start.trees, start.weights, values, strict=True):
        score += weight * value[tree.apply(rows.encoded)]
        change += cp.sum_squares(weight * (value - tree.values[:, 0]))
    target = data.target(setting.blend)[:, 0]
    losses = cp.square(score - target)
    if (family, task) == ("gb", 2):
        losses = cp.logistic(score) - cp.multiply(target, score)
    objective = rows.weight @ losses + setting.ridge * data.row_curvature[0] * change / 2
    bounds = [cp.abs(value - 0.5) <= 0.5 + 1e-12 for value in values] * (family == "forest")
    best = cp.Problem(cp.Minimize(objective), bounds).solve(cp.CLARABEL)

    def excess(candidate):
        for value, tree in zip(values, candidate.trees, strict=True):
            value.value = tree.values[:, 0]
        assert all(bound.value() for bound in bounds)
        return objective.value - best

    assert -1e-5 < excess(found) < 0.01 * excess(start)


def test_a_leaf_is_projected_onto_the_distributions():
    for value in np.random.default_rng(0).normal(size=(10, 5)):
        nearest = cp.Variable(5, nonneg=True)
        cp.Problem(cp.Minimize(cp.sum_squares(nearest - value)), [sum(nearest) == 0.5]).solve()
        clip(value, np.zeros(5), np.full(5, 0.5), 0.5)
        np.testing.assert_allclose(value, nearest.value, atol=1e-5)


@pytest.mark.parametrize("family", ["gb", "forest"])
def test_each_selected_tree_is_the_best_addition(family):
    data = distillation_set(*trained(family))
    H, weight = np.c_[data.rows.matrix()[:, 0], data.rows.original], data.rows.weight
    H = (H - np.average(H, axis=0, weights=weight)) * np.sqrt(weight)[:, None]
    selection, kept = ForwardSelection(data, by_leaves=False), []
    for count in range(1, 5):
        fits = {t: nnls(H[:, sorted([*kept, t])], H[:, -1]) for t in set(range(12)) - set(kept)}
        kept.append(min(fits, key=lambda t: fits[t][1]))
        found = selection.select(Budget(count))
        assert [tree.source for tree in found.trees] == sorted(kept)
        np.testing.assert_allclose(found.weights, fits[kept[-1]][0], rtol=1e-3)


def test_bitsets_compute_what_dense_columns_do():
    rng = np.random.default_rng(0)
    dense, values = rng.random((70, 333)) < 0.3, rng.normal(size=(2, 333))
    sets = np.packbits(np.pad(dense, [(0, 0), (0, 51)]), axis=1, bitorder="little").view(np.uint64)
    rows, chosen = rng.integers(333, size=128).astype(np.uint32), 1.0 * dense
    np.testing.assert_allclose(bitsets.sums(sets, values), chosen @ values.T)
    steps = rng.normal(size=(70, 2))
    np.testing.assert_allclose(bitsets.spread(sets, steps, 333), steps.T @ chosen)
    sampled, gram = bitsets.resample(sets, rows), chosen[:, rows] @ chosen[:, rows].T
    np.testing.assert_array_equal(bitsets.overlaps(sampled, sampled, False), gram)
    np.testing.assert_array_equal(bitsets.overlaps(sampled, sampled, True), np.tril(gram))


@pytest.mark.parametrize("kind", ["nan", "categories"])
def test_each_split_candidate_sums_the_rows_that_it_sends_left(kind):
    X, y = rows_for("lightgbm", rows=kind)
    data = distillation_set(untrained("lightgbm").fit(X, y), X, y)
    binned, rng = data.splits.binned, np.random.default_rng(0)
    rows = np.flatnonzero(rng.random(len(data)) < 0.5).astype(np.uint32)
    derivatives = rng.normal(size=(1, len(data))) + 1j * rng.random(len(data))
    histogram = np.empty((1, binned.n_cells + 1), dtype=complex)
    found = np.empty(len(binned.slot), dtype=complex)
    histograms.count(binned, rows, derivatives, histogram)
    histograms.left_sums(binned, histogram[0], found)
    sent = np.unpackbits(data.splits.sent_left.view(np.uint8), axis=1, bitorder="little")
    assert sent[-1].sum() == len(data)
    for test, total, bits in zip(data.splits.tests, found, sent[:-1], strict=True):
        column = data.rows.encoded[rows, test.feature]
        left = column <= np.float64(test.threshold)
        if test.categories is not None:
            left = np.isin(column, test.categories)
        left = np.where(np.isnan(column), test.missing_left, left)
        assert total == pytest.approx(derivatives[0, rows[left]].sum())
        np.testing.assert_array_equal(bits[rows], left)


def test_a_regrown_stump_has_the_best_split():
    data = distillation_set(*trained("gb"))
    (tree,) = Regrowth(data)(Budget(trees=1, depth=1), [Setting(0.0, 0.5)])[0].trees
    target, weight, encoded = data.target(0)[:, 0], data.rows.weight, data.rows.encoded

    def error(feature, threshold):
        left = 1 * (encoded[:, feature] <= np.float64(threshold))
        means = np.bincount(left, weight * target) / np.bincount(left, weight)
        return weight @ (target - means[left]) ** 2

    best = min(error(test.feature, test.threshold) for test in data.splits.tests)
    assert error(tree.feature[0], tree.threshold[0]) == pytest.approx(best, rel=1e-3)


def test_regrown_leaves_solve_the_ridge_regression_for_their_splits():
    data = distillation_set(*trained("gb"))
    regrowth = Regrowth(data)
    for count in (2, 4):  # the second starts from the first
        (found,) = regrowth(Budget(trees=count, depth=2), [Setting(1.0, 128.0)])
    rows, target = regrowth.data.rows, regrowth.data.target(1.0)[:, 0] - found.offsets
    leaves = [(tree, leaf) for tree in found.trees for leaf in np.flatnonzero(tree.left < 0)]
    design = np.transpose([rows.leaves(tree) == leaf for tree, leaf in leaves])
    exact = Ridge(128.0, fit_intercept=False).fit(design, target, rows.weight).coef_

    def objective(values):
        return rows.weight @ (design @ values - target) ** 2 + 128.0 * values @ values

    values = np.array([tree.values[leaf, 0] for tree, leaf in leaves])
    assert len(found.trees) == 4
    assert objective(values) == pytest.approx(objective(exact), rel=2e-3)


def test_pursuit_ends_at_the_ridge_solution_for_its_splits():
    data = distillation_set(*trained("gb"))
    data = data.thinned(30)
    encoded, weight, pursuit = data.rows.encoded, data.rows.weight, Pursuit(data)
    settings = [Setting(), Setting(blend=1.0), Setting(ridge=32.0)]
    for n_leaves in (8, 30, 16):
        candidates = pursuit(Budget(leaves=n_leaves, depth=3), settings)
        for found, (blend, ridge) in zip(candidates, settings, strict=True):
            assert n_leaves - 1 <= found.size[1] <= n_leaves
            assert found.depth <= 3
            columns = [np.ones(len(encoded))]
            for tree in found.trees:
                below = tree.totals(np.eye(len(tree.left)))[:, tree.apply(encoded)]
                pairs = np.c_[tree.left, tree.right][tree.left > 0]
                columns += [min(below[pair], key=sum) for pair in pairs]
            A = np.transpose(columns)
            gram = A.T @ (weight[:, None] * A) + ridge * np.diag(np.arange(len(columns)) > 0)
            values = np.linalg.solve(gram, A.T @ (weight * data.target(blend)[:, 0]))
            assert np.std(found.score(data.rows)[:, 0] - A @ values) < 0.005


def test_a_collapsed_leaf_takes_the_mean_of_its_rows():
    data = distillation_set(*trained("forest"))
    whole = Routed.of(Candidate.subset(data.ensemble, [0, 1], "forward"), data)
    cut, encoded = collapse(whole, 7).candidate, data.rows.encoded
    assert cut.size == (2, 7)
    assert collapse(whole, 100, depth=2).candidate.depth == 2
    for (old, new), node in product(zip(whole.candidate.trees, cut.trees, strict=True), range(13)):
        if (here := new.apply(encoded) == node).any():
            values = old.values[old.apply(encoded[here]), 0]
            mean = np.average(values, weights=data.rows.weight[here])
            assert new.values[node, 0] == pytest.approx(mean, abs=0.02)


def test_a_sure_teacher_leaves_the_ridge_its_strength():
    X = np.random.default_rng(0).normal(size=(400, 2))
    y = X[:, 0] > 0.5
    data = distillation_set(untrained("gb", 2, rounds=100).fit(X, y), X, y)
    assert data.curvature(data.teacher).mean() < 1e-3
    assert data.row_curvature[0] == pytest.approx(y.var(), rel=0.2)
