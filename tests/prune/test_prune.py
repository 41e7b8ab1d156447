"""What `prune` promises of sizes, tolerance, seeds, metrics, solvers and bad input."""

import io
import subprocess
import sys

import cvxpy as cp
import numpy as np
import pytest
from sklearn import ensemble as sk
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.metrics import (
    f1_score,
    get_scorer,
    log_loss,
    make_scorer,
    mean_squared_error,
    roc_auc_score,
)

from cvxprune import UnsupportedModelError, prune
from cvxprune.methods import Forward
from tests.families import data, output, size, trained, untrained

METHODS = ["auto", "forward", "splits", "lasso", "truncate"]


@pytest.mark.parametrize("method", METHODS)
def test_one_seed_gives_one_result(method):
    model, X, y = trained("forest", 2)
    first, again = (prune(model, X, y, method=method, max_leaves=30) for _ in range(2))
    np.testing.assert_array_equal(output(first.model, X), output(again.model, X))
    assert first.frontier.equals(again.frontier)


@pytest.mark.parametrize("limit", [{"max_trees": 1000}, {"max_leaves": 10**9}], ids=str)
@pytest.mark.parametrize("method", METHODS)
def test_a_limit_beyond_the_original_gives_nothing_larger_or_worse(method, limit):
    model, X, y = trained("gb", rounds=5)
    result = prune(model, X, y, method=method, **limit)
    assert result.n_leaves <= size(model)[1]
    assert result.loss <= result.original_loss


def test_a_size_and_a_tolerance_together():
    model, X, y = trained("gb", rounds=30)
    loose = prune(model, X, y, max_leaves=200, tolerance=1.0)
    assert loose.n_leaves < 100
    assert loose.loss <= 2 * loose.original_loss
    with pytest.raises(ValueError, match="No model within max_leaves=4 meets tolerance"):
        prune(model, X, y, max_leaves=4, tolerance=0.01)


def test_when_nothing_smaller_qualifies_the_original_comes_back():
    model, X, y = trained("gb", rounds=3)
    result = prune(model, X, y, method="truncate")
    assert result.method == "original"
    assert result.model is not model
    np.testing.assert_allclose(result.model.predict(X), model.predict(X))


@pytest.mark.parametrize("task", ["regression", 2, 3])
def test_the_loss_on_validation_rows_is_the_native_models(task):
    model, X, y = trained("hist", task)
    rows, labels = data(task, 300, seed=1)
    weight = np.linspace(0, 2, 300)
    result = prune(model, X, y, validation=(rows, labels, weight), max_leaves=30)
    loss = mean_squared_error if task == "regression" else log_loss
    for found, native in [(result.loss, result.model), (result.original_loss, model)]:
        assert found == pytest.approx(loss(labels, output(native, rows), sample_weight=weight))
    assert not result.estimated


@pytest.mark.parametrize("task", ["regression", 2])
@pytest.mark.parametrize("family", ["forest", "gb"])
def test_unlabelled_rows_will_do(family, task):
    model, X, _ = trained(family, task, rounds=30)
    result = prune(model, X, tolerance=0.2)
    X, y = data(task, 3000, seed=1)
    assert result.n_leaves < size(model)[1]
    loss = mean_squared_error if task == "regression" else log_loss
    assert loss(y, output(result.model, X)) < 1.2 * loss(y, output(model, X))


def accuracy(model, X, y):
    return np.mean(model.predict(X) == y)


@pytest.mark.parametrize(
    ("family", "task", "metric"),
    [
        ("gb", 2, "roc_auc"),
        ("forest", 2, "average_precision"),
        ("adaboost", 2, "roc_auc"),
        ("adaboost", 3, "f1_macro"),
        ("hist", 3, "roc_auc_ovr"),
        ("lightgbm", 3, "neg_log_loss"),
        ("xgboost", 2, make_scorer(f1_score, pos_label=0)),
        ("gb", 2, make_scorer(roc_auc_score, response_method="decision_function")),
        ("gb", 2, accuracy),
        ("forest", "regression", "r2"),
        ("gb", "regression", "neg_mean_absolute_error"),
    ],
)
def test_a_metric_is_measured_as_scikit_learn_does(family, task, metric):
    model, X, y = trained(family, task)
    held = data(task, 300, seed=1)
    result = prune(model, X, y, validation=held, metric=metric, max_trees=3, method="truncate")
    scorer = get_scorer(metric)
    assert -result.original_loss == pytest.approx(scorer(model, *held), abs=1e-4)
    assert -result.loss == pytest.approx(scorer(result.model, *held), abs=1e-4)


@pytest.mark.parametrize("metric", ["roc_auc", accuracy])
def test_a_metric_sets_the_tolerance_of_a_bare_booster(metric):
    model, X, y = trained("lightgbm", 2, rounds=30)
    result = prune(model.booster_, X, y, metric=metric, tolerance=0.05)
    X, y = data(2, 3000, seed=1)
    assert result.n_leaves < size(model)[1] / 2
    assert np.mean((result.model.predict(X) > 0.5) == y) > 0.92 * model.score(X, y)


@pytest.mark.parametrize("solver", ["SCS", "clarabel"])
@pytest.mark.parametrize(
    ("method", "solves"),
    [("auto", False), ("forward", False), (Forward(refit_leaves=False), True), ("lasso", True)],
    ids=str,
)
def test_a_named_solver_runs_and_gives_the_same_model(method, solves, solver, monkeypatch):
    model, X, y = trained("gb", rounds=4)
    expected = prune(model, X, y, method=method, max_leaves=16, cv=None).model
    ran, chain = set(), cp.Problem.get_problem_data

    def watched(problem, solver, *rest, **options):
        ran.add(solver)
        return chain(problem, solver, *rest, **options)

    monkeypatch.setattr(cp.Problem, "get_problem_data", watched)
    found = prune(model, X, y, method=method, solver=solver, max_leaves=16, cv=None).model
    assert ran == ({solver.upper()} if solves else set())
    np.testing.assert_allclose(found.predict(X), expected.predict(X), atol=1e-5)


@pytest.mark.parametrize("family", ["forest", "adaboost", "gb", "xgboost", "catboost"])
def test_a_class_may_be_missing_from_the_rows(family):
    model, X, y = trained(family, 3)
    for method in ("auto", "lasso"):
        small = prune(model, X[y < 2], y[y < 2], method=method, max_trees=6).model
        np.testing.assert_array_equal(small.classes_, model.classes_)
        np.testing.assert_allclose(small.predict_proba(X).sum(axis=1), 1, atol=1e-5)
        assert small.score(X[y < 2], y[y < 2]) > 0.6


@pytest.mark.parametrize(
    "family", ["forest", "adaboost", pytest.param("lightgbm", marks=pytest.mark.slow)]
)
def test_twenty_six_classes(family):
    model, X, y = trained(family, 26, n=600, rounds=3)
    result = prune(model, X, y, max_leaves=size(model)[1] * 2 // 3)
    assert (result.n_trees, result.n_leaves) == size(result.model)
    X, y = data(26, 5000, seed=1)
    before, after = (log_loss(y, m.predict_proba(X)) for m in (model, result.model))
    assert after < 1.01 * before
    assert result.model.score(X, y) > 0.9 * model.score(X, y)


def test_adaboost_loses_the_splits_that_change_no_vote():
    model, X, y = trained("adaboost", 3)
    small = prune(model, X, y, method="splits", max_leaves=size(model)[1] - 1).model
    assert np.mean(small.predict(X) == model.predict(X)) > 0.9
    for tree in (member.tree_ for member in small.estimators_):
        votes = np.where(tree.children_left < 0, tree.value[:, 0].argmax(axis=1), np.nan)
        inner = tree.children_left >= 0
        assert (votes[tree.children_left[inner]] != votes[tree.children_right[inner]]).all()


def test_progress_shows_only_on_a_terminal_or_when_asked(monkeypatch):
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    prune(*trained("gb"), max_trees=2)
    assert not sys.stderr.getvalue()
    prune(*trained("gb"), max_trees=2, progress=True)
    assert "Pruning" in sys.stderr.getvalue()


def test_the_import_loads_no_booster_plotting_or_cluster_library():
    code = "import sys, cvxprune; print(*{name.partition('.')[0] for name in sys.modules})"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "cvxprune" in loaded
    assert not loaded & {"xgboost", "lightgbm", "catboost", "matplotlib", "dask", "distributed"}


X, y = data(2)


def spoiled(array, value):
    array = array.astype(float)
    array[-1] = value
    return array


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"y": spoiled(y, np.nan)}, "y contains NaN"),
        ({"y": spoiled(y, 7)}, r"does not know: \[7"),
        ({"y": y[1:]}, "different lengths"),
        ({"y": 1}, "y must"),
        ({"y": np.c_[y, y]}, "one label for each row"),
        ({"X": spoiled(X, np.nan)}, "NaN"),
        ({"X": spoiled(X, np.inf)}, "infinity"),
        ({"X": X[:, :3]}, "features"),
        ({"X": X[:, 0]}, "2D"),
        ({"X": None}, "X must be"),
        ({"X": "rows.csv"}, "X must be"),
        ({"X": X[:0], "y": y[:0]}, "no rows"),
        ({"sample_weight": spoiled(y, -1)}, "positive sum"),
        ({"sample_weight": spoiled(y, np.nan)}, "sample_weight contains NaN"),
        ({"sample_weight": 0 * y}, "zero for all rows"),
        ({"sample_weight": 2.0}, "sample_weight must"),
        ({"base_margin": np.c_[y, y]}, "base_margin must have"),
        ({"validation": X}, "validation must be"),
        ({"validation": (X, None)}, "validation needs labels"),
        ({"validation": (X, y + 2)}, "does not know"),
        ({"validation": (X, y), "base_margin": y}, "for both"),
        ({"max_trees": 0}, "max_trees"),
        ({"max_leaves": 2.5}, "max_leaves"),
        ({"tolerance": -0.1}, "tolerance"),
        ({"tolerance": np.nan}, "tolerance"),
        ({"method": "best"}, "Unknown method"),
        ({"method": cp}, "method"),
        ({"solver": "NO_SUCH"}, "NO_SUCH"),
        ({"metric": "goodness"}, "goodness"),
        ({"metric": f1_score}, "make_scorer"),
        ({"metric": "roc_auc", "y": None}, "needs labels"),
        ({"random_state": "a"}, "seed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_its_cause_before_any_search(changes, cause, monkeypatch):
    monkeypatch.delattr("cvxprune.selection.search.SizeSearch.run")
    with pytest.raises((ValueError, TypeError), match=cause):
        prune(trained("gb", 2)[0], **{"X": X, "y": y} | changes)


def test_input_that_does_not_suit_the_model_names_its_cause():
    with pytest.raises(ValueError, match="takes no base_margin"):
        prune(trained("forest", 2)[0], X, y, base_margin=y)
    with pytest.raises(ValueError, match="needs a classifier"):
        prune(*trained("gb"), metric="roc_auc")
    with pytest.raises(ValueError, match="y contains infinity"):
        prune(trained("gb")[0], X, spoiled(y, np.inf))
    with pytest.raises(ValueError, match="must be non-negative"):
        prune(trained("hist", "positive", loss="poisson")[0], X, -y)


def test_unfitted_and_unsupported_models_are_refused():
    with pytest.raises(NotFittedError):
        prune(untrained("forest"), X, y)
    with pytest.raises(UnsupportedModelError, match="Ridge is not supported"):
        prune(Ridge().fit(X, y), X, y)
    with pytest.raises(UnsupportedModelError, match="median"):
        prune(sk.AdaBoostRegressor(n_estimators=2).fit(X, y), X, y)


def test_a_size_limit_does_not_let_a_tolerance_pass_on_too_few_rows():
    model, X, y = trained("forest", 3)
    with pytest.raises(ValueError, match="too few rows"):
        prune(model, X[:10], y[:10], tolerance=0.5, max_trees=3)
