"""Rankers are judged by NDCG in each query, and survival models by concordance."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.metrics import make_scorer, ndcg_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cvxprune
from cvxprune.data import sampling
from cvxprune.data.dataset import Dataset
from cvxprune.data.orders import Concordance
from tests.adapters.cases_boosters import estimator
from tests.families import data

SIZE = 15
QUICK = {"method": "truncate", "max_trees": 2, "cv": None}


def queries(count=80, seed=0):
    X, signal = data(n=count * SIZE, seed=seed)
    return X, np.digitize(signal, [0, 1, 2]), np.arange(len(X)) // SIZE


@cache
def ranker(name):
    X, y, groups = queries()
    size = {"iterations" if name == "CatBoostRanker" else "n_estimators": 20}
    given = {"XGBRanker": {"qid": groups}, "CatBoostRanker": {"group_id": groups}}
    given = given.get(name, {"group": np.bincount(groups)})
    return estimator(name, learning_rate=0.3, **size).fit(X, y, **given)


def ndcg(model, X, y, k=10, weight=None):
    ordered = np.ptp(y.reshape(-1, SIZE), axis=1) > 0
    y, score = (a.reshape(-1, SIZE)[ordered] for a in (y, model.predict(X)))
    return ndcg_score(y, score, k=k, sample_weight=None if weight is None else weight[ordered])


@pytest.mark.parametrize("name", ["XGBRanker", "LGBMRanker", "CatBoostRanker"])
def test_a_ranker_shrinks_in_folds_and_keeps_its_ndcg(name):
    model, (X, y, groups) = ranker(name), queries()
    result = cvxprune.prune(model, X, y, groups=groups, tolerance=0.04, cv=2)
    assert "2 regrown copies" in result.evidence
    assert type(result.model) is type(model)
    assert result.n_leaves < result.summary.before["leaves"] / 1.5
    test = queries(300, seed=1)[:2]
    assert ndcg(result.model, *test) > 0.96 * ndcg(model, *test)


@pytest.mark.parametrize("name", ["XGBRanker", "LGBMRanker"])
def test_a_booster_is_regrown_from_queries_that_are_interleaved(name):
    model, (X, y, groups) = ranker(name), queries()
    booster = model.get_booster() if name == "XGBRanker" else model.booster_
    mixed = np.arange(len(X)).reshape(-1, SIZE).T.ravel()
    adapter, names = cvxprune.adapt(booster).adapter, groups[mixed].astype(str)
    copy = adapter.regrow(X[mixed], y[mixed], seed=0, groups=names)
    np.testing.assert_allclose(adapter.predict(copy, X)[:, 0], model.predict(X), atol=1e-6)


def of_one_query(model, X, y):
    return ndcg_score([y], [model.predict(X)], k=3)


@pytest.mark.parametrize(
    ("metric", "k"),
    [
        (None, 10),
        ("ndcg", None),
        ("ndcg@3", 3),
        (make_scorer(ndcg_score, k=3), 3),
        (of_one_query, 3),
    ],
)
def test_the_reported_ndcg_is_scikit_learn_s_with_ties_and_weights(metric, k):
    model, (X, y, groups), (Xv, yv, held) = ranker("LGBMRanker"), queries(), queries(12, seed=1)
    weight, yv = np.arange(12.0) + 1, yv * (held > 0)
    validation = Xv, yv, weight[held], None, held
    result = cvxprune.prune(
        model, X, y, groups=groups, validation=validation, metric=metric, **QUICK
    )
    assert -result.loss == pytest.approx(ndcg(result.model, Xv, yv, k, weight))
    assert -result.original_loss == pytest.approx(ndcg(model, Xv, yv, k, weight))
    assert "Another row comes first" in " ".join(repr(result).split())


def test_compare_gives_the_ndcg_and_a_regressor_can_be_judged_by_it():
    (X, y, groups), (Xv, yv, held) = queries(), queries(30, seed=1)
    model, other = ranker("LGBMRanker"), estimator("LGBMRegressor").fit(X, y)
    report = cvxprune.compare(model, other, Xv, yv, groups=held)
    assert report.metrics.loc["ndcg@10", "original"] == pytest.approx(ndcg(model, Xv, yv))
    assert report.metrics.loc["ndcg@10", "small"] == pytest.approx(ndcg(other, Xv, yv))
    assert "ndcg@10" in str(report)
    options = {"groups": groups, "validation": (Xv, yv, None, None, held), **QUICK}
    result = cvxprune.prune(other, X, y, metric="ndcg@10", **options)
    assert -result.loss == pytest.approx(ndcg(result.model, Xv, yv))


def test_no_leaves_are_spent_on_a_constant_for_each_query():
    X, y, groups = queries()
    X[:, 3] = groups % 2
    model = estimator("LGBMRanker", objective="regression", n_estimators=20, learning_rate=0.3)
    model.fit(X, y + 10 * X[:, 3], group=np.bincount(groups))
    assert 3 in cvxprune.prune(model, X, max_leaves=4).features
    assert 3 not in cvxprune.prune(model, X, groups=groups, max_leaves=4).features


def test_queries_pass_through_a_pipeline_and_may_be_a_column():
    X, y, groups = queries()
    options = {"groups": groups, "method": "truncate", "tolerance": 0.1, "cv": 2}
    piped = make_pipeline(StandardScaler(), estimator("XGBRanker"))
    piped.fit(X, y, xgbranker__qid=groups)
    assert "regrown copies" in cvxprune.prune(piped, X, y, **options).evidence
    frame = pd.DataFrame(X, columns=list("abcd")).assign(qid=groups)
    model = estimator("XGBRanker").fit(frame, y)
    assert "regrown copies" in cvxprune.prune(model, frame, y, **options).evidence


def test_a_sample_holds_whole_queries(monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", 400)
    X, y, groups = queries()
    drawn = sampling.gather(Dataset(X, y, groups=groups), cvxprune.adapt(ranker("LGBMRanker")), 0)
    (position,) = drawn.collect(lambda sample: sample.rows.position)
    assert set(np.bincount(groups[position])) == {0, SIZE}


def test_a_ranker_says_what_it_needs():
    model, (X, y, groups) = ranker("LGBMRanker"), queries()
    for message, options in [
        ("as groups=", {"y": y}),
        ("as groups=", {"y": y, "metric": "ndcg@5", "max_leaves": 9}),
        ("labels y and each row's query", {"cv": None}),
        (r"validation=\(X, y, None", {"y": y, "groups": groups, "validation": (X, y)}),
        ("Use 'ndcg@10'", {"y": y, "groups": groups, "metric": "r2", "cv": None}),
        ("run against", {"y": 3 - y, "groups": groups}),
    ]:
        with pytest.raises(ValueError, match=message):
            cvxprune.prune(model, X, **options)


def lifetimes(n=600, seed=0):
    """Return rows, and times that tie and are negative where censored."""
    X, signal = data(n=n, seed=seed)
    times, ends = np.ceil(5 * np.exp([signal / 2, np.random.default_rng(seed).normal(size=n)]))
    return X, np.where(times <= ends, times, -ends)


def harrell(y, later, weight=1.0):
    """Count all pairs."""
    time = np.abs(y)
    outlives = (time > time[:, None]) | ((time == time[:, None]) & (y < 0))
    pairs = (y > 0)[:, None] * outlives * np.outer(weight, weight)
    return np.average((1 + np.sign(later - later[:, None])) / 2, weights=pairs)


def test_concordance_counts_weighted_pairs_with_ties():
    (X, y), order = lifetimes(200), Concordance(1)
    score, weight = X[:, 0].round(), np.abs(X[:, 1])
    earned, possible = order.tally(order.code(y, None), score, weight)
    assert earned.sum() / possible.sum() == pytest.approx(harrell(y, score, weight))
    with pytest.raises(ValueError, match="lower and upper"):
        order.code([[2, 1]], None)


def survival_model(loss, X, y):
    """Return a model, its labels, and a function that is higher for a later event."""
    bounds = np.column_stack([np.abs(y), np.where(y > 0, y, np.inf)])
    if loss == "survival:aft":
        xgboost = pytest.importorskip("xgboost")
        rows = xgboost.DMatrix(X, label_lower_bound=bounds[:, 0], label_upper_bound=bounds[:, 1])
        model = xgboost.train({"objective": loss, "nthread": 1, "max_depth": 3}, rows, 20)
        return model, bounds, lambda model, X: model.inplace_predict(X)
    if loss == "survival:cox":
        model = estimator("XGBRegressor", objective=loss, n_estimators=20)
    else:
        model = estimator("CatBoostRegressor", loss_function=loss, iterations=20, learning_rate=0.2)
    y, sign = (np.nan_to_num(bounds, posinf=-1), 1) if loss == "SurvivalAft" else (y, -1)
    return model.fit(X, y), y, lambda model, X: sign * model.predict(X)


@pytest.mark.parametrize("loss", ["survival:cox", "survival:aft", "Cox", "SurvivalAft"])
def test_a_survival_model_shrinks_in_folds_and_keeps_its_concordance(loss):
    (X, y), held = lifetimes(), lifetimes(seed=1)
    model, labels, later = survival_model(loss, X, y)
    result = cvxprune.prune(model, X, labels, validation=held, tolerance=0.04, cv=2)
    assert "2 regrown copies" in result.evidence
    assert result.n_leaves < result.summary.before["leaves"] / 2
    before, after = (harrell(held[1], later(m, held[0])) for m in (model, result.model))
    assert (-result.original_loss, -result.loss) == pytest.approx((before, after), abs=1e-4)
    assert after > 0.96 * before
    found = cvxprune.compare(model, result.model, *held).metrics.loc["concordance"]
    assert (found.original, found.small) == pytest.approx((before, after), abs=1e-4)


def test_the_sizes_of_the_queries_stand_for_their_names():
    model, (X, y, groups) = ranker("LGBMRanker"), queries()
    found = [cvxprune.prune(model, X, y, groups=g, **QUICK) for g in (groups, [SIZE] * 80)]
    assert found[0].loss == found[1].loss


def test_every_form_of_survival_labels_gives_one_concordance():
    X, signal = data()
    time, event = np.exp(signal), np.arange(len(X)) % 3 > 0
    upper = np.where(event, time, np.inf)
    matrix = xgboost.DMatrix(X, label_lower_bound=time, label_upper_bound=upper)
    model = xgboost.train({"objective": "survival:aft", "nthread": 1}, matrix, 5)
    structured = np.rec.fromarrays([event, time], names=["event", "time"])
    expected = cvxprune.prune(model, X, np.where(event, time, -time), **QUICK).original_loss
    for given in [(matrix,), (X, structured), (X, np.c_[time, upper])]:
        assert cvxprune.prune(model, *given, **QUICK).original_loss == pytest.approx(expected)
        assert len(cvxprune.compare(model, model, *given).metrics) == 1
    with pytest.raises(ValueError, match="indicator"):
        cvxprune.compare(model, model, X, np.c_[event, time])
