"""The refitting numerics, against literal problems and brute force."""

from itertools import product

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import nnls

from cvxprune.candidate import Candidate
from cvxprune.distill.leaves import Routed
from cvxprune.distill.lesson import Setting
from cvxprune.distill.pursuit import Pursuit
from cvxprune.distill.selection import Selection
from cvxprune.distill.vocabulary import Split, Vocabulary
from tests.adapters.cases_boosters import rows_for
from tests.families import trained, untrained


@pytest.mark.parametrize(("family", "task"), [("gb", "regression"), ("gb", 2), ("forest", 2)])
def test_the_leaf_refit_solves_the_literal_problem(family, task, lesson_for):
    lesson = lesson_for(*trained(family, task))
    ensemble, rows, setting = lesson.rows.ensemble, lesson.rows, Setting()
    start = Candidate.subset(ensemble, [0, 3, 5], "forward")
    found = Routed.of(start, lesson).refit(setting, None)[1].candidate

    values = [cp.Variable(len(tree.left)) for tree in start.trees]
    score, change = start.offsets[0], 0
    for tree, weight, value in zip(start.trees, start.weights, values, strict=True):
        score += weight * value[tree.apply(rows.encoded)]
        change += cp.sum_squares(weight * (value - tree.values[:, 0]))
    target = lesson.target(0.0)[:, 0]
    losses = cp.square(score - target)
    if (family, task) == ("gb", 2):
        losses = cp.logistic(score) - cp.multiply(target, score)
    objective = lesson.weight[:, 0] @ losses + setting.ridge * lesson.row_curvature * change / 2
    bounds = [cp.abs(value - 0.5) <= 0.5 for value in values] if family == "forest" else []
    best = cp.Problem(cp.Minimize(objective), bounds).solve(cp.CLARABEL)

    def excess(candidate):
        for value, tree in zip(values, candidate.trees, strict=True):
            value.value = tree.values[:, 0]
        assert all(bound.value() for bound in bounds)
        return objective.value - best

    assert -1e-6 < excess(found) < 0.01 * excess(start)


@pytest.mark.parametrize("family", ["gb", "forest"])
def test_each_selected_tree_is_the_best_addition(family, lesson_for):
    lesson = lesson_for(*trained(family))
    H = np.c_[lesson.rows.matrix()[:, 0], lesson.rows.original]
    H = (H - np.average(H, axis=0, weights=lesson.weight[:, 0])) * np.sqrt(lesson.weight)
    selection, kept = Selection(lesson, by_leaves=False), []
    for count in range(1, 5):
        fits = {t: nnls(H[:, sorted([*kept, t])], H[:, -1]) for t in set(range(12)) - set(kept)}
        kept.append(min(fits, key=lambda t: fits[t][1]))
        found = selection.select(count)
        assert [tree.source for tree in found.trees] == sorted(kept)
        np.testing.assert_allclose(found.weights, fits[kept[-1]][0], rtol=1e-3)


@pytest.mark.parametrize("kind", ["nan", "categories"])
def test_the_vocabularys_best_split_is_the_best(kind, lesson_for):
    X, y = rows_for("lightgbm", rows=kind)
    lesson = lesson_for(untrained("lightgbm").fit(X, y), X, y)
    encoded, rng, ridge = lesson.rows.encoded, np.random.default_rng(0), 3.0
    vocabulary = Vocabulary(lesson.rows.ensemble, encoded)
    rows = np.flatnonzero(rng.random(len(encoded)) < 0.5)
    gradient, curvature = rng.normal(size=len(encoded)), rng.uniform(size=len(encoded))
    histograms = vocabulary.histograms([rows], [gradient + 1j * curvature])
    (gain,), (index,) = vocabulary.best(histograms, ridge)

    h = curvature[rows]
    g = gradient[rows] - h * gradient[rows].sum() / h.sum()
    for slot, tests in enumerate(vocabulary.tests):
        gains = []
        for number, test in enumerate(tests):
            column = encoded[rows, test.feature]
            left = column <= np.float64(test.threshold)
            if test.categories is not None:
                left = np.isin(column, test.categories)
            left = np.where(np.isnan(column), test.missing_left, left)
            np.testing.assert_array_equal(vocabulary.sends_left(Split(slot, number), rows), left)
            gains.append(
                sum(g[side].sum() ** 2 / (h[side].sum() + ridge) for side in (left, ~left))
            )
        assert gain[slot] == pytest.approx(max(gains), rel=1e-3)
        assert gains[index[slot]] == pytest.approx(max(gains), rel=1e-3)


def test_pursuit_ends_at_the_ridge_solution_for_its_splits(lesson_for):
    lesson = lesson_for(*trained("gb"))
    encoded = lesson.rows.encoded
    pursuit = Pursuit(lesson, Vocabulary(lesson.rows.ensemble, encoded), 0.0, 30)
    for n_leaves in (8, 30, 16):
        found = pursuit.resize(n_leaves)
        assert n_leaves - 1 <= found.size[1] <= n_leaves
        columns = [np.ones(len(encoded))]
        for tree in found.trees:
            below = tree.totals(np.eye(len(tree.left)))[:, tree.apply(encoded)]
            columns += [
                min(below[[a, b]], key=sum) for a, b in np.c_[tree.left, tree.right] if a > 0
            ]
        A = np.transpose(columns)
        ridge = pursuit.model.setting.ridge * np.diag(np.arange(len(columns)) > 0)
        values = np.linalg.solve(
            A.T @ (lesson.weight * A) + ridge, A.T @ (lesson.weight * lesson.target(0.0))
        )
        np.testing.assert_allclose(found.score(lesson.rows), A @ values, atol=1e-3)


def test_a_collapsed_leaf_takes_the_mean_of_its_rows(lesson_for):
    lesson = lesson_for(*trained("forest"))
    whole = Routed.of(Candidate.subset(lesson.rows.ensemble, [0, 1], "forward"), lesson)
    cut = whole.collapse(7).candidate
    assert cut.size == (2, 7)
    for (old, new), node in product(zip(whole.candidate.trees, cut.trees, strict=True), range(13)):
        if (here := new.apply(lesson.rows.encoded) == node).any():
            values = old.values[old.apply(lesson.rows.encoded[here]), 0]
            mean = np.average(values, weights=lesson.weight[here, 0])
            assert new.values[node, 0] == pytest.approx(mean, abs=0.02)
