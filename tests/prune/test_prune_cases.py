"""Every model of the conformance suite, through `prune`."""

import pickle
from functools import cache

import numpy as np
import pytest

from cvxprune import adapt, prune
from cvxprune.methods import NotApplicableError
from tests.adapters import cases_boosters, cases_sklearn
from tests.families import size

CASES = cases_sklearn.CASES + cases_boosters.CASES
pytestmark = [
    pytest.mark.conformance,
    pytest.mark.filterwarnings("error::RuntimeWarning"),
    pytest.mark.parametrize("case", CASES, ids=lambda case: case.name),
]


@cache
def built(case):
    """Return the model, its rows, and labels: its own predictions, a fifth of them swapped."""
    model, X = case.build()
    if type(model).__name__ == "Booster":
        y = case.raw_score(model, X).argmax(axis=1)
    else:
        y = (model[3] if isinstance(model, list) else model).predict(X)
    y[::5] = y[::5][::-1].copy()
    return model, X, y


def counted(original, pruned):
    if isinstance(original, list):  # it comes back as an estimator whose members count as leaves
        return (len(pruned.estimators_),) * 2
    return size(pruned)


def check(model, X, y, **options):
    result = prune(model, X, y, **options)
    assert (result.n_trees, result.n_leaves) == counted(model, result.model)
    assert result.frontier.n_trees.max() <= options.get("max_trees", np.inf)
    assert result.frontier.n_leaves.max() <= options.get("max_leaves", np.inf)
    assert isinstance(model, list) or type(result.model) is type(model)
    return result


def test_a_tolerance_changes_nothing_and_its_frontier_can_be_exported(case):
    model, X, y = built(case)
    before = case.raw_score(model, X), pickle.dumps((X, y))
    result = check(model, X, y, tolerance=None if CASES.index(case) % 4 == 0 else 0.3)
    for point, row in result.frontier[::4].iterrows():
        assert counted(model, result.export(point)) == (row.n_trees, row.n_leaves)
    np.testing.assert_allclose(case.raw_score(model, X), before[0], rtol=1e-12)
    assert pickle.dumps((X, y)) == before[1]
    assert result.n_leaves <= adapt(model).size(adapt(model).trees)[1]


def test_the_fewest_trees_that_the_format_allows(case):
    model, X, y = built(case)
    ensemble = adapt(model)
    fewest = ensemble.n_outputs if ensemble.contract.padded else 1
    for method in ["auto", ["forward", "lasso", "truncate"][CASES.index(case) % 3]]:
        check(model, X, y, method=method, max_trees=fewest)
    if fewest > 1:
        with pytest.raises(NotApplicableError, match="a tree for each of its 3"):
            prune(model, X, y, max_trees=2)


def test_the_fewest_leaves_that_the_format_allows(case):
    model, X, y = built(case)
    ensemble = adapt(model)
    if ensemble.contract.free_splits:
        fewest = ensemble.n_outputs if ensemble.contract.padded else 1
        check(model, X, y, max_leaves=fewest)
        check(model, X, y, method="splits", max_leaves=2 * fewest, max_trees=fewest)
        return
    with pytest.raises(NotApplicableError, match="forward"):
        prune(model, X, y, method="splits")
    check(model, X, y, max_leaves=24)
    if ensemble.contract.symmetric:
        check(model, X, y, max_leaves=4)
    elif ensemble.trees[0].n_leaves > 1:
        with pytest.raises(NotApplicableError, match="kept whole"):
            prune(model, X, y, max_leaves=4)
