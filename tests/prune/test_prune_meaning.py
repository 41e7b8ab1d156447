"""A pruned model means what the original meant: objective, operating point and constraints."""

import numpy as np
import pytest
from sklearn.metrics import mean_poisson_deviance

from cvxprune import adapt, prune
from cvxprune.methods import Lasso
from tests.adapters.cases_boosters import estimator, raw_score
from tests.families import data, output, trained, untrained

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("error::RuntimeWarning"),
]
WAYS = [{"max_trees": 4}, {"max_leaves": 24}, {"max_trees": 4, "method": "lasso"}]


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("hist", {"loss": "poisson"}),
        ("hist", {"loss": "gamma"}),
        ("forest", {"criterion": "poisson"}),
        ("xgboost", {"objective": "count:poisson"}),
        ("xgboost", {"objective": "reg:tweedie"}),
        ("lightgbm", {"objective": "gamma"}),
        ("lightgbm", {"objective": "tweedie", "tweedie_variance_power": 1.2}),
        ("catboost", {"loss_function": "Poisson"}),
    ],
    ids=str,
)
def test_a_positive_mean_stays_one(family, settings):
    model, X, y = trained(family, "positive", **settings)
    for way in WAYS:
        found = prune(model, X, y, **way).model.predict(X)
        assert found.min() > 0
        assert found.mean() == pytest.approx(model.predict(X).mean(), rel=0.04)
        assert np.corrcoef(found, model.predict(X))[0, 1] > 0.8


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("gb", {"loss": "quantile", "alpha": 0.9}),
        ("hist", {"loss": "quantile", "quantile": 0.1}),
        ("xgboost", {"objective": "reg:quantileerror", "quantile_alpha": 0.9}),
        ("lightgbm", {"objective": "quantile", "alpha": 0.9}),
        ("catboost", {"loss_function": "Quantile:alpha=0.9"}),
        ("gb", {"loss": "absolute_error"}),
        ("lightgbm", {"objective": "l1"}),
    ],
    ids=str,
)
def test_a_quantile_keeps_its_coverage(family, settings):
    model, X, y = trained(family, "positive", n=1000, **settings)
    rows, labels = data("positive", 5000, seed=1)
    for way, labelled in zip(WAYS, [True, False, True], strict=True):
        small = prune(model, X, y if labelled else None, **way).model
        found, expected = (np.mean(labels <= m.predict(rows)) for m in (small, model))
        assert found == pytest.approx(expected, abs=0.035 if labelled else 0.06)


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("gb", {"loss": "huber"}),
        ("gb", {"loss": "absolute_error"}),
        ("xgboost", {"objective": "reg:pseudohubererror", "base_score": 0.0}),
        ("lightgbm", {"objective": "huber", "boost_from_average": False}),
    ],
    ids=str,
)
def test_a_robust_model_stays_deaf_to_outliers(family, settings):
    X, y = data(n=1200)
    wild = np.where(np.arange(len(y)) % 25, y, 300)
    model = untrained(family, **settings).fit(X, wild)
    for way in WAYS:
        assert prune(model, X, wild, **way).model.score(X, y) > model.score(X, y) - 0.2


def skewed(y, score):
    return np.where(score > y, 1, 10) * (score - y), np.where(score > y, 1.0, 10.0)


@pytest.mark.parametrize("family", ["xgboost", "lightgbm"])
@pytest.mark.parametrize("objective", ["ranking", "custom"])
def test_other_objectives_are_pruned_by_closeness_alone(family, objective):
    X, y = data(4)
    if objective == "custom":
        model = untrained(family, objective=skewed).fit(X, y)
    else:
        name = "XGBRanker" if family == "xgboost" else "LGBMRanker"
        model = estimator(name, n_estimators=12).fit(X, y, group=[20] * 20)
    score = model.predict(X)
    for way in WAYS:
        found = prune(model, X, y, **way).model.predict(X)
        assert np.mean((found - score) ** 2) < 0.25 * score.var()
    np.testing.assert_array_equal(prune(model, X, **way).model.predict(X), found)


def rare(n, seed):
    X, signal = data(n=n, seed=seed)
    return X, 1 * (signal + np.random.default_rng(seed + 9).normal(size=n) > 2)


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("forest", {"class_weight": "balanced"}),
        ("forest", {"class_weight": "balanced_subsample"}),
        ("hist", {"class_weight": {0: 1, 1: 8}}),
        ("xgboost", {"scale_pos_weight": 8}),
        ("lightgbm", {"is_unbalance": True}),
        ("catboost", {"auto_class_weights": "Balanced"}),
        ("lightgbm", None),
        ("forest", None),
    ],
    ids=str,
)
def test_class_weights_keep_their_operating_point(family, settings):
    X, y = rare(1500, 0)
    weight = None if settings else np.where(y, 8, 1)
    model = untrained(family, True, rounds=8, **settings or {}).fit(X, y, sample_weight=weight)
    rows, labels = rare(3000, 1)
    flagged = model.predict(rows).mean()
    assert flagged > 1.4 * labels.mean()
    given = model.booster_ if family == "lightgbm" and not settings else model
    lasso = {"method": Lasso(penalty=0.005)}
    for way in [{"max_leaves": 30}, {"max_leaves": 30, "validation": (rows, labels)}, lasso]:
        found = np.mean(prune(given, X, y, **way).model.predict(rows) > 0.5)
        assert found == pytest.approx(flagged, rel=0.25)


@pytest.mark.parametrize(
    ("family", "task", "settings"),
    [
        ("forest", "regression", {"monotonic_cst": (0, 1, -1, 0)}),
        ("extra", 2, {"monotonic_cst": (0, 1, -1, 0)}),
        ("hist", 2, {"monotonic_cst": (0, 1, -1, 0)}),
        ("xgboost", "regression", {"monotone_constraints": (0, 1, -1, 0)}),
        ("lightgbm", 2, {"monotone_constraints": (0, 1, -1, 0)}),
        (
            "lightgbm",
            "regression",
            {"monotone_constraints": (0, 1, -1, 0), "monotone_constraints_method": "advanced"},
        ),
        ("catboost", "regression", {"monotone_constraints": "(0,1,-1,0)"}),
    ],
    ids=str,
)
def test_monotone_constraints_still_hold(family, task, settings):
    model, X, y = trained(family, task, n=1200, **settings)
    for way in WAYS:
        small = prune(model, X, y, **way).model
        assert small.score(X, y) > model.score(X, y) - 0.15
        for column, sign in [(1, 1), (2, -1)]:
            grid = np.repeat(X[:60, None], 40, axis=1)
            grid[:, :, column] = np.linspace(-3, 3, 40)
            found = output(small, grid.reshape(-1, 4)).reshape(60, 40, -1)[..., -1]
            assert (sign * np.diff(found)).min() > -1e-6


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("hist", {"interaction_cst": [[0, 2], [1, 3]]}),
        ("xgboost", {"interaction_constraints": "[[0, 2], [1, 3]]"}),
        ("lightgbm", {"interaction_constraints": [[0, 2], [1, 3]]}),
    ],
    ids=str,
)
def test_interaction_constraints_still_hold(family, settings):
    X, y = data(n=1200)
    y += 2 * X[:, 2] * X[:, 3]  # the labels beg for the forbidden pair
    model = untrained(family, **settings).fit(X, y)
    first, second, group = X[:600], X[600:], np.array([True, False, True, False])
    for way in WAYS:
        predict = prune(model, X, y, **way).model.predict
        swapped = predict(np.where(group, first, second)) + predict(np.where(group, second, first))
        np.testing.assert_allclose(swapped, predict(first) + predict(second), atol=1e-5)


@pytest.mark.parametrize("family", ["xgboost", "lightgbm"])
def test_base_margins_are_left_to_the_caller(family):
    X, rate = data("positive", n=1200)
    margin = 1 + X[:, 0]  # an exposure that the trees could learn, but must not
    y = np.random.default_rng(0).poisson(rate * np.exp(margin))
    objective, name = ("count:poisson", "base_margin")
    if family == "lightgbm":
        objective, name = "poisson", "init_score"
    model = untrained(family, objective=objective).fit(X, y, **{name: margin})

    def mean(native):
        if family == "xgboost":
            return native.predict(X, base_margin=margin)
        return np.exp(raw_score(native, X) + margin)

    for way in [*WAYS, {"method": Lasso(penalty=0.01)}]:
        held = (X[:300], y[:300], None, margin[:300])
        result = prune(model, X, y, base_margin=margin, validation=held, **way)
        assert mean(result.model).sum() == pytest.approx(y.sum(), rel=0.1)
        found, counts = mean(result.model)[:300], y[:300]
        assert result.loss == pytest.approx(mean_poisson_deviance(counts, found), rel=1e-3)


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        (2, {"sigmoid": 0.5}),
        (3, {"objective": "multiclassova"}),
        ("positive", {"reg_sqrt": True}),
    ],
    ids=str,
)
def test_unusual_links_are_kept(task, settings):
    model, X, y = trained("lightgbm", task, n=1200, **settings)
    assert adapt(model).objective.name != "unknown"
    for way in [{"max_leaves": 60}, {"method": Lasso(penalty=1e-3)}]:
        change = output(prune(model, X, y, **way).model, X) - output(model, X)
        assert np.abs(change).mean() < 0.4 * output(model, X).std()


@pytest.mark.parametrize("way", WAYS[::2], ids=str)
def test_a_forest_of_counts_never_predicts_below_zero(way):
    X = data()[0]
    counts = np.random.default_rng(0).poisson(np.exp(2 * X[:, 0] - 1))
    model = untrained("forest", criterion="poisson").fit(X, counts)
    small = prune(model, X, counts, **way).model
    assert min(tree.tree_.value.min() for tree in small) >= 0


def test_the_summary_names_a_class_that_is_no_longer_predicted():
    X, signal = data(n=1000)
    y = np.where(signal > np.quantile(signal, 0.95), "rare", "common")
    model = untrained("lightgbm", True, 30).fit(X, y)
    options = {"validation": (X, y), "cv": None}
    result = prune(model, X, y, max_leaves=2, **options)
    before, after = (np.sum(m.predict(X) == "rare") for m in (model, result.model))
    assert after < before / 4
    sentence = f"Class 'rare' is predicted for {after} of these rows, and was for {before}."
    assert sentence in " ".join(repr(result).split())
