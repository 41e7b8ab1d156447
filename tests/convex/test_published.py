"""The examples that MATLAB's manual and Narsky and Porter publish."""

from pathlib import Path

import numpy as np
import pytest
import sklearn
from joblib import Memory
from sklearn.ensemble import AdaBoostClassifier, RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier

from cvxprune import ConstrainedExponential, PenalizedMSE
from tests.real_data import load

CACHE = Path(__file__).parents[2] / "benchmarks" / ".cache" / "published"


def test_matlabs_regularize_keeps_a_third_of_the_trees():
    X = np.random.default_rng(0).uniform(size=(2000, 20))
    y = np.where(X[:, :5].sum(axis=1) > 2.5, 1.0, -1.0)
    forest = RandomForestRegressor(300, max_features=1 / 3, min_samples_leaf=5, random_state=0)
    H = np.column_stack([tree.predict(X) for tree in forest.fit(X, y)])
    assert 91 <= len(PenalizedMSE(H, y).solve(penalty=0.1).support) <= 105


def boost(X, y, leaf):
    tree = DecisionTreeClassifier(min_samples_leaf=leaf)
    return AdaBoostClassifier(tree, n_estimators=500, learning_rate=0.1, random_state=0).fit(X, y)


@pytest.mark.parametrize(
    ("leaf", "kept", "before", "after"),
    [
        (200, 312, (0.152, 1.108, 0.123), (0.291, 0.562, 0.122)),
        (1000, 119, (0.452, 0.551, 0.123), (0.524, 0.563, 0.127)),
    ],
)
@pytest.mark.manual  # it trains AdaBoost for a minute
def test_narsky_and_porter_on_magic(leaf, kept, before, after):
    X, y = load("magic", codes=True)
    train, test, y = slice(12_680), slice(12_680, None), 2 * y - 1
    # Training takes a hundred times as long as the solve, so later runs reuse it.
    remember = Memory(CACHE / sklearn.__version__, verbose=0).cache
    model = remember(boost)(X[train], y[train], leaf)
    H = np.column_stack([tree.predict(X) for tree in model])
    initial = model.estimator_weights_ / 2
    solution = ConstrainedExponential(H[train], y[train]).solve(budget=initial.sum() / 2)
    assert len(solution.support) == pytest.approx(kept, rel=0.05)
    for weights, expected in [(initial, before), (solution.weights, after)]:
        margin = y * (H @ weights)
        found = (
            np.exp(-margin[train]).mean(),
            np.exp(-margin[test]).mean(),
            (margin[test] < 0).mean(),
        )
        assert found == pytest.approx(expected, rel=0.03)
