"""Which rows judge, what is trained for it, and that the reported figures are the user's."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import KFold, RepeatedKFold, TimeSeriesSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from cvxprune import adapt, prune
from cvxprune.data import sampling
from cvxprune.methods import Lasso
from cvxprune.selection import copies, folds
from tests.families import CLASSIFIERS, data, output, trained, untrained

QUICK = {"method": "truncate", "tolerance": 0.5}


class Recording(GradientBoostingRegressor):
    seen = []  # noqa: RUF012

    def fit(self, X, y, sample_weight=None):
        self.seen.append((X, sample_weight))
        return super().fit(X, y, sample_weight)


def copies_rows(*rows, **options):
    model = Recording(n_estimators=5, random_state=0).fit(*rows, options.get("sample_weight"))
    Recording.seen.clear()
    prune(model, *rows, **QUICK, **options)
    return list(Recording.seen)


@pytest.mark.parametrize("family", CLASSIFIERS)
def test_every_family_is_regrown_by_default(family):
    assert "5 regrown copies" in prune(*trained(family, 2), **QUICK).evidence


def test_pipelines_boosters_and_early_stopping_are_regrown(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (X, y), held, calls = data(), data(seed=1), []
    stopped = untrained("xgboost", rounds=200, early_stopping_rounds=2)
    models = [
        make_pipeline(StandardScaler(), untrained("hist")).fit(X, y),
        stopped.fit(X, y, eval_set=[held], verbose=False),
        xgboost.train({"max_depth": 2}, xgboost.DMatrix(X, y), 8),
        lightgbm.train(
            {"verbose": -1}, lightgbm.Dataset(X, y), 8, callbacks=[lambda _: calls.append(1)]
        ),
    ]
    for model in models:
        assert "5 regrown copies" in prune(model, X, y, **QUICK).evidence
    assert len(calls) == 8
    assert not list(tmp_path.iterdir())


def test_the_summary_says_why_there_were_no_copies(monkeypatch):
    model, X, y = trained("gb", n=1200, rounds=40)
    reasons = {
        "cv is None": prune(model, X, y, cv=None, **QUICK),
        "frozen": prune(FrozenEstimator(model), X, y, **QUICK),
        "not its training set": prune(model, X[:600], y[:600], **QUICK),
        "other weights": prune(model, X, y, sample_weight=np.exp(X[:, 0]), **QUICK),
        "no labels": prune(model, X, **QUICK),
    }
    monkeypatch.setattr(copies, "MOST_WORK", 1000)
    reasons["would take long"] = prune(model, X, y, **QUICK)
    for reason, result in reasons.items():
        assert reason in result.evidence
        assert "was not regrown" in " ".join(repr(result).split())
    assert "3 regrown copies" in prune(model, X, y, cv=3, **QUICK).evidence


@pytest.mark.parametrize(("trainings", "evidence"), [(2, "take long"), (3, "2 reg"), (9, "5 reg")])
def test_a_costly_model_gets_as_many_copies_as_the_work_allows(monkeypatch, trainings, evidence):
    model, X, y = trained("gb", n=1200, rounds=40)
    ensemble = adapt(model)
    work = ensemble.encode(X).size * ensemble.adapter.training_cost * 40
    monkeypatch.setattr(copies, "MOST_WORK", (trainings + 0.5) * work)
    assert evidence in prune(model, X, y, **QUICK).evidence


@pytest.mark.parametrize(("share", "count"), [(0.5, 2), (0.1, 2), (0.05, 4), (0.02, 5)])
def test_a_rare_class_gets_more_folds(monkeypatch, share, count):
    monkeypatch.setattr(folds, "JUDGING_ROWS", 700)
    X = data(n=2000)[0]
    signal = X[:, 0] + np.random.default_rng(0).normal(size=2000) / 2
    y = signal > np.quantile(signal, 1 - share)
    model = untrained("hist", 2).fit(X, y)
    assert f"{count} regrown copies" in prune(model, X, y, **QUICK).evidence


@pytest.mark.parametrize(("weights", "count"), [([7, 7], 2), ([1, 1000], 4), ([2, -1], 5)])
def test_uneven_weights_get_more_folds(monkeypatch, weights, count):
    monkeypatch.setattr(folds, "JUDGING_ROWS", 700)
    # Trained under 2 and -1, a copy has leaves of no weight, whose values are NaN.
    (X, y), weight = data(n=2000), np.resize(weights, 2000)
    model = untrained("gb").fit(X, y, sample_weight=np.abs(weight))
    assert f"{count} regrown" in prune(model, X, y, sample_weight=weight, **QUICK).evidence


def test_folds_keep_groups_together_and_weights_with_their_rows():
    X, y = data()
    groups = np.array(list("abcdefghij"))[np.arange(400) % 10]
    X[:, 3], weight = np.arange(400) % 10, 1 + X[:, 0] ** 2
    whole, *seen = copies_rows(X, y, groups=groups, sample_weight=weight)
    assert (len(whole[0]), len(seen)) == (400, 5)
    for rows, weights in seen:
        assert np.unique(rows[:, 3], return_counts=True)[1].tolist() == [40] * 8
        np.testing.assert_array_equal(weights, 1 + rows[:, 0] ** 2)


def test_a_splitter_is_followed_and_none_trains_nothing():
    X, y = data()
    seen = copies_rows(X, y, cv=TimeSeriesSplit(3), n_jobs=1)
    assert [len(rows) for rows, _ in seen] == [400, 100, 200, 300]
    assert not copies_rows(X, y, cv=None)


def test_the_estimate_is_the_cross_validated_loss():
    (model, X, y), cv = trained("gb"), KFold(4)
    expected = metrics.mean_squared_error(y, cross_val_predict(model, X, y, cv=cv))
    assert prune(model, X, y, cv=cv, **QUICK).original_loss == pytest.approx(expected)


def test_threads_do_not_change_the_result():
    model, X, y = trained("lightgbm", 2, n=2000)
    one, two = (prune(model, X, y, tolerance=0.1, n_jobs=n) for n in (1, 2))
    assert one.frontier.equals(two.frontier)


def test_validation_labels_tune_nothing():
    (model, X, y), (new, labels) = trained("gb"), data(seed=1)
    first, second = (
        prune(model, X, y, validation=(new, held), max_leaves=20).export(3)
        for held in (labels, labels + np.sin(5 * new[:, 0]))
    )
    np.testing.assert_array_equal(first.predict(new), second.predict(new))


def two_outputs(n, seed):
    X, y = data(n=n, seed=seed)
    return X, np.c_[1000 * y, np.sin(3 * X[:, 3]) + y / 4]


@pytest.mark.parametrize(
    ("family", "task", "settings", "measure"),
    [
        ("forest", 2, {}, metrics.brier_score_loss),
        ("forest", 3, {}, metrics.brier_score_loss),
        ("gb", 2, {"loss": "exponential"}, metrics.log_loss),
        ("hist", "positive", {"loss": "gamma"}, metrics.mean_gamma_deviance),
        ("hist", "regression", {"loss": "absolute_error"}, metrics.mean_absolute_error),
        ("hist", "regression", {"loss": "quantile", "quantile": 0.5}, metrics.mean_pinball_loss),
        ("forest", "two outputs", {}, metrics.mean_squared_error),
    ],
)
def test_the_loss_is_scikit_learns(family, task, settings, measure, monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", 500)  # the validation rows are more
    make = two_outputs if task == "two outputs" else lambda n, seed: data(task, n, seed)
    (X, y), (new, labels) = make(400, 0), make(900, 1)
    model = untrained(family, isinstance(task, int), **settings).fit(X, y)
    result = prune(model, X, y, validation=(new, labels), max_trees=3)
    for found, native in [(result.loss, result.model), (result.original_loss, model)]:
        assert found == pytest.approx(measure(labels, output(native, new)))


def test_only_declared_class_weights_are_in_the_loss_and_none_in_a_metric():
    (X, y), held = data(2), data(2, seed=1)
    declared = untrained("hist", True, class_weight={0: 1, 1: 5}).fit(X, y)
    result = prune(declared, X, y, validation=held, metric="f1", max_leaves=8)
    assert -result.loss == pytest.approx(metrics.f1_score(held[1], result.model.predict(held[0])))
    undeclared = untrained("hist", True).fit(X, y, sample_weight=1 + 4 * y)
    for model, weight in [(declared, 1 + 4 * held[1]), (undeclared, None)]:
        result = prune(model, X, y, validation=held, max_leaves=8)
        expected = metrics.log_loss(held[1], model.predict_proba(held[0]), sample_weight=weight)
        assert result.original_loss == pytest.approx(expected)
        assert ("class weights" in result.measured_on) == (model is declared)


@pytest.mark.parametrize("family", ["forest", "xgboost"])
def test_an_output_on_a_small_scale_is_kept(family):
    (X, Y), (new, labels) = two_outputs(1500, 0), two_outputs(10_000, 1)
    model = untrained(family, rounds=30).fit(X, Y)
    result = prune(model, X, Y, tolerance=0.1)
    before, after = (((m.predict(new) - labels) ** 2).mean(axis=0) for m in (model, result.model))
    assert result.method != "original"
    assert (after < 1.1 * before).all()


@pytest.mark.parametrize("options", [{"tolerance": 0.2}, {"max_leaves": 15}], ids=str)
def test_several_quantiles_each_keep_their_coverage(options):
    (X, y), (new, labels) = data("positive", 2000), data("positive", 20_000, seed=1)
    levels = {"objective": "reg:quantileerror", "quantile_alpha": [0.05, 0.5, 0.95]}
    model = untrained("xgboost", **levels).fit(X, y)
    result = prune(model, X, y, **options)
    before, after = (
        (labels[:, None] <= m.predict(new)).mean(axis=0) for m in (model, result.model)
    )
    assert result.method != "original"
    np.testing.assert_allclose(after, before, atol=0.025)


@pytest.mark.slow
def test_an_overconfident_model_of_rare_events_keeps_its_ranking():
    def rare(n, seed):
        X, signal = data(n=n, seed=seed)
        return X, 1 * (signal + np.random.default_rng(seed + 9).normal(size=n) > 3.6)

    (X, y), (new, labels) = rare(4000, 0), rare(50_000, 1)
    model = lightgbm.LGBMClassifier(class_weight="balanced", n_jobs=1, verbose=-1).fit(X, y)
    small = prune(model, X, y, validation=rare(2000, 2)).model
    before, after = (
        metrics.average_precision_score(labels, m.predict_proba(new)[:, 1]) for m in (model, small)
    )
    assert after > 0.95 * before


@pytest.mark.parametrize("method", ["auto", "forward", Lasso(target="labels")], ids=str)
@pytest.mark.parametrize("options", [{}, {"max_leaves": 1200}], ids=str)
def test_labels_that_the_trees_remember_do_not_vouch_for_a_refit(method, options):
    (X, y), (new, labels) = data(n=4000), data(n=30_000, seed=1)
    rng = np.random.default_rng(0)
    y, labels = y + 2 * rng.normal(size=len(y)), labels + 2 * rng.normal(size=len(labels))
    model = lightgbm.LGBMRegressor(n_estimators=50, n_jobs=1, verbose=-1).fit(X, y)
    if options and isinstance(method, Lasso):
        method = "lasso"  # under a limit alone, a fit to the labels is the user's own choice
    small = prune(model, X, y, cv=None, method=method, **options).model
    assert small.score(new, labels) > 1 - 1.01 * (1 - model.score(new, labels))


def test_a_category_that_a_copy_has_not_met_does_not_stop_the_folds():
    X, y = data()
    frame = pd.DataFrame(X, columns=[*"abcd"]).assign(d=["once", *["u", "v", "w"] * 133])
    encoder = make_column_transformer((OneHotEncoder(), ["d"]), remainder="passthrough")
    result = prune(make_pipeline(encoder, untrained("gb")).fit(frame, y), frame, y, **QUICK)
    assert "399 rows of X, held out from 5 regrown" in result.evidence
    assert "remainder__a" in result.features


def test_splits_as_masks_and_repeated_splits():
    model, X, y = trained("gb")
    half = np.arange(400) < 200
    masks, numbers = (
        prune(model, X, y, cv=cv, **QUICK) for cv in ([(~half, half), (half, ~half)], KFold(2))
    )
    assert masks.loss == numbers.loss
    repeated = prune(model, X, y, cv=RepeatedKFold(n_splits=2, n_repeats=2), max_leaves=8)
    assert repeated.measured_on.startswith("400 rows")


@pytest.mark.parametrize("metric", ["neg_log_loss", "roc_auc_ovr"])
def test_a_metric_bears_classes_that_some_folds_lack(metric):
    X, y = data(3)
    y[:2] = 3
    model = untrained("gb", True).fit(X, y)
    assert prune(model, X, y, metric=metric, **QUICK).method == "truncate"


def test_under_a_limit_validation_rows_do_not_pick_the_lucky_size():
    model, X, y = trained("forest", n=2000, rounds=40)
    picked, lucky = [], []
    for seed in range(1, 9):  # so few rows that noise often favours a smaller model
        result = prune(
            model, X, y, validation=data(n=60, seed=seed), max_trees=30, method="truncate"
        )
        sizes, losses = result.frontier["n_trees"], result.frontier["loss"]
        picked.append(result.n_trees == sizes.max())
        lucky.append(sizes[losses.idxmin()] < sizes.max())
    assert sum(lucky) >= 4
    assert 8 - sum(picked) <= sum(lucky) / 2
