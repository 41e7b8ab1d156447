"""Training a model again by its own recipe, and what it recorded when it was first trained."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from sklearn import ensemble as sk
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import mean_squared_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from cvxprune_adapters import NoRecipeError, Objective, adapt
from tests.adapters import cases_boosters, cases_sklearn
from tests.adapters.cases_boosters import assert_same, estimator, reload, rows_for
from tests.adapters.cases_sklearn import GBR, HGBR, data, small

BOOSTERS = ["XGBRegressor", "LGBMRegressor", "CatBoostRegressor"]
CASES = [
    case
    for case in cases_sklearn.CASES + cases_boosters.CASES
    if not case.name.startswith(("frozen", "list"))
]


def score(model, X):
    return adapt(model).adapter.predict(model, X)


def assert_regrows(model, X, y, *rest):
    copy = adapt(model).adapter.regrow(X, y, *rest, seed=5)
    np.testing.assert_allclose(score(copy, X), score(model, X), rtol=1e-5, atol=1e-9)
    return copy


def forbidden(*arguments):
    pytest.fail("The user's own function was called.")


@pytest.mark.filterwarnings("error", "ignore:X does not have valid feature names.*LGBM")
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_the_same_rows_give_the_same_model(case, monkeypatch, tmp_path, capfd):
    labels = []
    for module in (cases_sklearn, cases_boosters):  # a case does not hand out its labels
        monkeypatch.setattr(
            module, "data", lambda *a, **k: labels.append(data(*a, **k)) or labels[-1]
        )
    with warnings.catch_warnings(action="ignore"):
        model, X = case.build()
    y = labels[-1][1]
    if y.dtype.kind in "iU" and (case.name.startswith("xgboost") or "booster" in case.name):
        y = np.unique(y, return_inverse=True)[1]
    score(model, X)
    before = joblib.hash((model, X, y))
    monkeypatch.chdir(tmp_path)
    capfd.readouterr()
    copy = assert_regrows(model, X, y)
    assert type(copy) is type(getattr(model, "best_estimator_", model))
    assert joblib.hash((model, X, y)) == before
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", BOOSTERS)
def test_weights_and_margins(name):
    X, y = data()
    weights, margin = 1 + X[:, 0] ** 2, X[:, 1] / 2
    key = {"XGB": "base_margin", "LGB": "init_score", "Cat": "baseline"}[name[:3]]
    model = estimator(name).fit(X, y, sample_weight=weights, **{key: margin})
    assert_regrows(model, X, y, weights, margin)


def early_stopped(name, X, y, **settings):
    held = [(X[:40], np.roll(y[:40], 1) / 2 + y[:40] / 2)]
    rounds = {"iterations" if name.startswith("Cat") else "n_estimators": 300}
    model = estimator(name, early_stopping_rounds=3, **rounds, **settings)
    return model.fit(X, y, eval_set=held), held[0]


@pytest.mark.filterwarnings("ignore:.*eval_set")
@pytest.mark.parametrize("name", BOOSTERS)
def test_early_stopped_boosters_end_at_their_final_size(name):
    X, y = data()
    model, held = early_stopped(name, X, y)
    assert len(adapt(assert_regrows(model, X, y)).trees) == len(adapt(model).trees) < 300
    errors = [mean_squared_error(held[1], model.predict(held[0]))]
    if name.startswith("Cat"):
        errors.append(mean_squared_error(y, model.predict(X)))
    ensemble = adapt(model)
    assert ensemble.adapter.recorded_loss() == pytest.approx(min(errors), rel=1e-4)
    assert adapt(ensemble.export(ensemble.weights / 2)).adapter.recorded_loss() is None


@pytest.mark.parametrize(
    ("kind", "settings"),
    [(GBR, {"n_estimators": 200}), (HGBR, {"max_iter": 200, "early_stopping": True})],
)
def test_early_stopping_inside_fit(kind, settings, capfd):
    X, y = data()
    model = small(kind, n_iter_no_change=2, verbose=1, warm_start=True, **settings).fit(X, y)
    capfd.readouterr()
    assert_regrows(model, X, y)
    half = adapt(model).adapter.regrow(X[::2], y[::2], seed=0)
    assert len(adapt(half).trees) == len(adapt(model).trees) < 200
    assert capfd.readouterr() == ("", "")


def test_no_function_of_the_users_is_called():
    X, y = data()
    forest = small(sk.RandomForestRegressor)
    for model, names in [
        (estimator("XGBRegressor"), ["eval_metric", "callbacks"]),
        (small(HGBR, early_stopping=True), ["scoring"]),
        (forest, ["oob_score"]),
    ]:
        vars(model.fit(X, y)).update(dict.fromkeys(names, forbidden))
        assert_regrows(model, X, y)


def test_the_seed_fills_what_was_left_to_chance():
    X, y = data()
    regrow = adapt(sk.RandomForestRegressor(3).fit(X, y)).adapter.regrow
    first, again, other = (regrow(X, y, seed=seed).predict(X) for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


def test_settings_that_were_passed_to_fit(tmp_path):
    X, y = rows_for("catboost", "binary", "categories")
    model = estimator("CatBoostClassifier", auto_class_weights="Balanced")
    assert_regrows(reload(model.fit(X, y, cat_features=["kind"]), tmp_path), X, y)
    X["kind"] = X["kind"].cat.codes
    model = estimator("LGBMClassifier", class_weight={"yes": 3, "no": 1}, colsample_bytree=0.7)
    assert_regrows(model.fit(X, y, categorical_feature=["kind"]), X, y)
    model = estimator("LGBMRegressor", subsample=0.6, subsample_freq=1, random_state=4)
    model.fit(X, y == "yes", categorical_feature=["kind"])
    assert_regrows(reload(model.booster_, tmp_path), X, y == "yes")


@pytest.mark.parametrize(
    "settings",
    [
        {"learning_rate": 0.07},
        {"learning_rate": 0.5, "reg_lambda": 7, "reg_alpha": 0.5, "max_depth": 8},
        {"gamma": 1.5, "min_child_weight": 12, "max_depth": 5, "base_score": 0.2},
        {"max_depth": 1, "learning_rate": 0.1},
        {"grow_policy": "lossguide", "max_leaves": 7, "max_depth": 0},
        {"num_parallel_tree": 2, "learning_rate": 0.2},
        {"objective": "reg:logistic", "learning_rate": 0.15},
    ],
    ids=str,
)
def test_an_xgboost_file_reveals_its_recipe(settings, tmp_path):
    X, y = data()
    y = y > 0 if "objective" in settings else y
    model = estimator("XGBRegressor", **settings).fit(X, y)
    assert adapt(model).adapter.recipe_is_stored
    for loaded in (reload(model, tmp_path), reload(model.get_booster(), tmp_path)):
        assert not adapt(make_pipeline(loaded)).adapter.recipe_is_stored
        assert_regrows(loaded, X, y)


def test_a_pipeline_is_refitted_but_for_its_frozen_steps(tmp_path):
    X, y = data()
    frozen, weights = FrozenEstimator(StandardScaler().fit(3 * X)), 1 + X[:, 0] ** 2

    def fit(rows, memory=None):
        steps = StandardScaler(copy=False), frozen, estimator("XGBRegressor")
        model = make_pipeline(*steps, memory=memory)
        return model.fit(X[rows].copy(), y[rows], xgbregressor__sample_weight=weights[rows])

    model = fit(slice(None), str(tmp_path))
    cached, rows = set(tmp_path.rglob("*")), X[:99].copy()
    copy = adapt(model).adapter.regrow(rows, y[:99], weights[:99], seed=0)
    assert_same(copy.predict(X.copy()), fit(slice(99)).predict(X.copy()))
    assert set(tmp_path.rglob("*")) == cached
    assert (rows == X[:99]).all()


@pytest.mark.parametrize("name", BOOSTERS)
def test_a_pipeline_may_pass_on_fewer_columns(name):
    X, y = data()
    X, encoder = np.round(2 * X), OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    model = make_pipeline(encoder, estimator(name)).fit(X, y)
    copy = adapt(model).adapter.regrow(X[:60], y[:60], seed=0)
    assert_same(copy.predict(X), model.fit(X[:60], y[:60]).predict(X))


@pytest.mark.parametrize("name", [*BOOSTERS, "forest"])
def test_threads_may_regrow_at_once(name, capfd):
    X, y = data()
    model = small(sk.RandomForestRegressor) if name == "forest" else estimator(name)
    regrow, filters = adapt(model.fit(X, y)).adapter.regrow, list(warnings.filters)
    with ThreadPoolExecutor(3) as pool:
        copies = list(pool.map(lambda _: regrow(X, y, seed=0, n_threads=2), range(9)))
    assert warnings.filters == filters
    for copy in copies:
        assert_same(copy.predict(X), model.predict(X))
        assert copy.get_params()["thread_count" if name.startswith("Cat") else "n_jobs"] == 2
    assert capfd.readouterr() == ("", "")


def test_models_without_a_recipe_say_why():
    X, y = data()
    forest, rank = small(sk.RandomForestRegressor).fit(X, y), y > 0

    def squared(y, score):
        return score - y, np.ones(len(y))

    for reason, model in [
        ("frozen", make_pipeline(FrozenEstimator(forest))),
        ("list", forest.estimators_),
        ("custom", estimator("XGBRegressor", objective=squared).fit(X, y)),
        ("custom", estimator("LGBMRegressor", objective=squared).fit(X, y)),
        ("ranker", estimator("XGBRanker").fit(X, rank, group=[120, 120])),
        ("ranker", estimator("LGBMRanker").fit(X, rank, group=[120, 120])),
        ("ranker", estimator("CatBoostRanker").fit(X, 1 * rank, group_id=np.arange(240) // 9)),
    ]:
        with pytest.raises(NoRecipeError, match=reason):
            adapt(model).adapter.regrow(X, y, seed=0)
    with pytest.raises(NoRecipeError, match="margin"):
        adapt(forest).adapter.regrow(X, y, None, y, seed=0)
    with pytest.raises(NoRecipeError, match=r"failed .*NaN"):
        adapt(forest).adapter.regrow(X, y * np.nan, seed=0)


def test_recorded_losses_are_mean_squared_errors():
    X, y = data()
    for model in [
        small(GBR),
        small(HGBR, early_stopping=True, validation_fraction=None),
        small(sk.RandomForestRegressor, n_estimators=40, oob_score=True),
        small(sk.BaggingRegressor, n_estimators=40, oob_score=True),
    ]:
        ensemble = adapt(make_pipeline(model).fit(X, y))
        error = mean_squared_error(y, getattr(model, "oob_prediction_", model.predict(X)))
        close = 0.05 if hasattr(model, "oob_score_") else 1e-6
        assert ensemble.adapter.recorded_loss() == pytest.approx(error, rel=close)
        assert adapt(ensemble.export(ensemble.weights / 2)).adapter.recorded_loss() is None
    for model in [small(GBR, loss="huber"), small(HGBR), estimator("XGBRegressor")]:
        assert adapt(model.fit(X, y)).adapter.recorded_loss() is None
    X, Y = data("two targets")
    model = estimator("CatBoostRegressor", loss_function="MultiRMSE", metric_period=4).fit(X, Y)
    error = mean_squared_error(Y, model.predict(X))
    assert adapt(model).adapter.recorded_loss() == pytest.approx(error)


def test_several_quantiles():
    X, y = data()
    for model in [
        estimator("XGBRegressor", objective="reg:quantileerror", quantile_alpha=[0.1, 0.5, 0.9]),
        estimator("CatBoostRegressor", loss_function="MultiQuantile:alpha=0.1,0.5,0.9"),
    ]:
        assert adapt(model.fit(X, y)).objective == Objective("quantile", (0.1, 0.5, 0.9))
        assert_regrows(model, X, y)
