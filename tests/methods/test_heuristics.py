import math
import sys
from functools import cache
from itertools import combinations

import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.datasets import make_classification
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import cohen_kappa_score
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBRFClassifier

import cvxprune
from cvxprune import methods
from cvxprune.budget import Budget
from cvxprune.candidate import Candidate
from cvxprune.data.blocks import Blocks
from cvxprune.data.rows import Rows
from cvxprune.methods.base import Task
from cvxprune.methods.heuristics.pool import Pool
from cvxprune_adapters import adapt

X, THREE = make_classification(
    600, 8, n_informative=5, n_classes=3, flip_y=0.1, class_sep=0.7, random_state=0
)
TWO, REAL = THREE % 2, 1e4 + X[:, 0] * X[:, 1] + THREE
WEIGHT = np.random.default_rng(0).integers(0, 4, 600).astype(float)
FOREST = {"n_estimators": 9, "min_samples_leaf": 25, "random_state": 0}
BOOSTER = {"num_leaves": 5, "n_jobs": 1, "verbose": -1}
ADABOOST = {"estimator": DecisionTreeClassifier(max_depth=2), "n_estimators": 9, "random_state": 0}
MODELS = {
    "forest": (RandomForestClassifier(**FOREST), TWO),
    "forest, 3 classes": (RandomForestClassifier(**FOREST), THREE),
    "forest, real": (RandomForestRegressor(**FOREST), REAL),
    "adaboost": (AdaBoostClassifier(**ADABOOST), np.array(["a", "b"])[TWO]),
    "adaboost, 3 classes": (AdaBoostClassifier(**ADABOOST), THREE),
    "booster": (LGBMClassifier(n_estimators=9, **BOOSTER), TWO),
    "booster, 3 classes": (LGBMClassifier(n_estimators=4, **BOOSTER), THREE),
    "booster, real": (LGBMRegressor(n_estimators=9, **BOOSTER), REAL),
    "booster, quantile": (LGBMRegressor(objective="quantile", n_estimators=9, **BOOSTER), REAL),
}
QUICK = {
    methods.ReduceError: {},
    methods.Gasen: {"population": 10, "generations": 4},
    methods.GasenB: {"population": 6, "generations": 3},
    methods.Annealing: {"evaluations": 1},
    methods.PatternSearch: {"evaluations": 1},
}


@cache
def fitted(name):
    model, y = MODELS[name]
    return adapt(model.fit(X, y)), y


def make_task(name, max_trees=None, max_leaves=None, labels=True, seed=0):
    ensemble, y = fitted(name)
    rows = Rows.read(ensemble, X, y if labels else None, WEIGHT)
    budget = Budget(max_trees or np.inf, max_leaves or np.inf)
    return Task(ensemble, Blocks.of([rows]), budget, seed=seed)


def loss(task, candidate):
    losses = task.scoring.loss(task.rows.labels, candidate.score(task.rows))
    return np.average(losses, weights=WEIGHT)


def subset_loss(task, learners):
    return loss(task, Candidate.subset(task.ensemble, list(learners), ""))


def kept(candidate):
    return [tree.source for tree in candidate.trees]


def largest(method, task):
    return list(method.candidates(task))[-1]


@pytest.mark.parametrize("name", MODELS)
def test_a_mix_is_judged_as_the_model_that_it_becomes(name):
    task = make_task(name)
    pool, n = Pool(task, None, 1000), len(task.ensemble.trees)
    mixes = np.random.default_rng(0).uniform(-1, 1, (4, n)).clip(0)
    mixes[0] = 1
    expected = [loss(task, pool.candidate(mix, "")) for mix in mixes]
    assert pool(mixes) == pytest.approx(expected, rel=1e-3 if "quantile" in name else 1e-5)
    assert expected[0] == pytest.approx(subset_loss(task, range(n)))
    everyone, mix = np.arange(n), mixes[1]
    assert pool.with_each(mix, everyone) == pytest.approx(pool(mix + np.eye(n)), rel=1e-4)
    assert pool.varying(mix, everyone[:3])(mix[:3]) == pytest.approx(expected[1], rel=1e-3)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("kind", QUICK)
def test_searches_give_exportable_models_within_the_limits(kind, name):
    method = kind(**QUICK[kind])
    task = make_task(name, max_trees=7)
    candidates = list(method.candidates(task))
    assert all(map(task.fits, candidates))
    assert candidates[0].size < candidates[-1].size
    first = np.arange(len(task.ensemble.trees)) < (6 if name == "booster, 3 classes" else 7)
    start = loss(task, Pool(task, None, 1000).candidate(1.0 * first, ""))
    if kind is not methods.Gasen:  # the others start from the first trees
        assert min(loss(task, candidate) for candidate in candidates) <= start * 1.001
    native = task.ensemble.adapter.predict(candidates[-1].export(), X)
    assert "adaboost" in name or native == pytest.approx(candidates[-1].score(task.rows))

    task = make_task(name, max_leaves=33, labels=False)
    candidates = list(method.candidates(task))
    assert candidates
    assert all(map(task.fits, candidates))


@pytest.mark.parametrize("name", ["forest", "adaboost", "forest, real"])
def test_genetic_bits_find_the_best_subset(name):
    task = make_task(name, max_trees=3)
    best = min(subset_loss(task, s) for k in (1, 2, 3) for s in combinations(range(9), k))
    assert loss(task, largest(methods.GasenB(), task)) == pytest.approx(best)


@pytest.mark.parametrize("name", ["forest", "adaboost, 3 classes"])
def test_no_single_swap_improves_on_backfitting(name):
    task = make_task(name, max_trees=4)
    candidates = list(methods.ReduceError(work=math.inf).candidates(task))
    assert [candidate.size[0] for candidate in candidates] == [1, 2, 3, 4]
    for candidate in candidates:
        chosen = set(kept(candidate))
        swaps = (chosen ^ {out, new} for out in chosen for new in set(range(9)) - chosen)
        assert loss(task, candidate) <= min(subset_loss(task, swap) for swap in swaps) + 1e-7


@pytest.mark.parametrize(
    "method",
    [
        methods.ReduceError,
        methods.GasenB,
        methods.Annealing,
        methods.PatternSearch,
        lambda criterion: methods.Gasen(criterion=criterion, generations=30),
        lambda criterion: methods.Gasen(criterion=criterion, generations=30, threshold=1 / 9),
    ],
)
def test_a_criterion_of_the_users_finds_the_planted_subset(method):
    task = make_task("forest", max_trees=3)
    planted = task.rows.matrix(np.array([2, 5, 7]))[WEIGHT > 0, 0].mean(axis=1)

    def criterion(y, score, weight):
        assert y.shape == score.shape == weight.shape
        return weight @ np.abs(score - planted)

    candidate = largest(method(criterion=criterion), task)
    assert kept(candidate) == [2, 5, 7]
    assert candidate.weights == pytest.approx(1 / 3, abs=0.02)


@pytest.mark.parametrize("kind", [methods.Annealing, methods.PatternSearch])
def test_weight_searches_reach_the_convex_optimum(kind):
    task = make_task("forest")
    H = task.ensemble.matrix(X)
    best = cvxprune.Problem(H, TWO, WEIGHT, total=1).solve(penalty=0).objective
    found = min(loss(task, candidate) for candidate in kind().candidates(task))
    assert found - best < 0.02 * (subset_loss(task, range(9)) - best)


@pytest.mark.parametrize("kind", QUICK)
def test_the_seed_decides_the_result(kind):
    method = kind(max_rows=100, **QUICK[kind])
    a, b, c = (
        [
            (kept(one), one.weights.tolist())
            for one in method.candidates(make_task("booster", seed=s))
        ]
        for s in (0, 0, 1)
    )
    assert a == b != c


@pytest.mark.parametrize("name", ["adaboost", "forest, 3 classes"])
def test_kappa_takes_pairs_in_rising_order(name):
    task = make_task(name, max_trees=6, labels=False)
    votes = task.ensemble.votes(X).T
    pairs = sorted(
        combinations(range(9), 2),
        key=lambda pair: cohen_kappa_score(*votes[list(pair)], sample_weight=WEIGHT),
    )
    order = list(dict.fromkeys(np.ravel(pairs)))
    found = [kept(candidate) for candidate in methods.Kappa().candidates(task)]
    assert found == [sorted(order[:n]) for n in range(1, 7)]


@pytest.mark.parametrize("labels", [True, False])
@pytest.mark.parametrize("name", ["adaboost", "forest", "forest, 3 classes"])
def test_the_hull_method_keeps_the_hull(name, labels):
    ensemble, y = fitted(name)
    y = y if labels else ensemble.adapter.model.predict(X)
    selected = cvxprune.kappa_error_hull(ensemble.votes(X), y, WEIGHT).selected
    candidate = largest(methods.KappaErrorHull(), make_task(name, labels=labels))
    assert kept(candidate) == selected.tolist()
    assert np.ptp(candidate.weights / ensemble.weights[selected]) < 1e-12
    with pytest.raises(methods.NotApplicableError, match=f"{len(selected)} trees"):
        methods.KappaErrorHull().candidates(make_task(name, max_trees=1, labels=labels))


@pytest.mark.parametrize("method", ["kappa", "kappa_error_hull"])
def test_votes_need_classifiers(method):
    for name, reason in [("booster", "no classifiers on their own"), ("forest, real", "no class")]:
        with pytest.raises(methods.NotApplicableError, match=reason):
            cvxprune.prune(fitted(name)[0].adapter.model, X, fitted(name)[1], method=method)


@pytest.mark.parametrize("kind", [*QUICK, methods.Kappa])
def test_through_prune(kind):
    model = fitted("forest")[0].adapter.model
    assert type(methods.get_method(kind.name)) is kind
    result = cvxprune.prune(model, X, TWO, max_trees=4, method=kind(**QUICK.get(kind, {})))
    assert len(result.model.estimators_) == result.n_trees <= 4
    assert result.model.predict_proba(X).sum(axis=1) == pytest.approx(1)


def test_bad_settings(monkeypatch):
    with pytest.raises(ValueError, match="generations must be positive"):
        methods.GasenB(generations=0)
    with pytest.raises(ValueError, match="threshold"):
        methods.Gasen(threshold=2)
    with pytest.raises(TypeError, match="criterion"):
        methods.Annealing(criterion="auc")
    with pytest.raises(ValueError, match="NaN"):
        largest(methods.Annealing(criterion=lambda *_: np.nan), make_task("forest"))
    monkeypatch.setitem(sys.modules, "pymoo.algorithms.soo.nonconvex.ga", None)
    with pytest.raises(ImportError, match=r"\.\[search\]"):
        largest(methods.Gasen(), make_task("forest"))


def test_the_trees_of_a_boosters_forest_vote_by_the_sign_of_their_log_odds():
    X, y = make_classification(300, random_state=0)
    model = XGBRFClassifier(n_estimators=20, max_depth=3, n_jobs=1).fit(X, y)
    hull = cvxprune.kappa_error_hull(1 * (adapt(model).matrix(X) > 0), y)
    result = cvxprune.prune(model, X, y, method="kappa_error_hull")
    assert result.n_trees == len(hull.selected) > 2
