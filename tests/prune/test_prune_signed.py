"""Negative weights. Each test hides clean rows among decoys that come once with each sign."""

import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.special import expit
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import log_loss, mean_squared_error, roc_auc_score
from xgboost import XGBClassifier

import cvxprune
from cvxprune import guards
from cvxprune.data import sampling
from cvxprune.data.dataset import Dataset
from cvxprune.data.rows import Rows
from cvxprune.guards.held_out import HeldOut, Part
from cvxprune.guards.loss import OwnLoss, RecalibratedLoss
from cvxprune.guards.ranking import Ranking
from cvxprune.selection.labels import Fit

SMALL = {"n_estimators": 20, "num_leaves": 4, "learning_rate": 0.3, "n_jobs": 1, "verbose": -1}


def events(seed, n=1000, decoys=200):
    """Return n clean rows, and then decoys with wrong labels that cancel each other."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n + decoys, 3))
    y = 1 * (rng.random(len(X)) < expit(2 * X[:, 0] + X[:, 1]))
    y[n:] = X[n:, 0] < 0
    weight = np.append(np.ones(len(X)), -np.ones(decoys))
    return np.vstack([X, X[n:]]), np.append(y, y[n:]), weight


FIT, HELD = events(0), events(1)
CLEAN = HELD[0][:1000], HELD[1][:1000]


@pytest.fixture(scope="module")
def model():
    return LGBMClassifier(**SMALL).fit(*FIT[:2], sample_weight=FIT[2])


def held_out(model, X, y, weight=None):
    return HeldOut([Part(Rows.read(cvxprune.adapt(model), X, y, weight), Dataset(X, y))])


@pytest.mark.parametrize("method", ["auto", "lasso", "reduce_error"])
def test_the_reported_loss_has_the_signs(model, method):
    result = cvxprune.prune(
        model, *FIT[:2], sample_weight=FIT[2], validation=HELD, max_trees=4, method=method, cv=None
    )
    for loss, native in [(result.loss, result.model), (result.original_loss, model)]:
        assert loss == pytest.approx(log_loss(CLEAN[1], native.predict_proba(CLEAN[0])))
    assert result.loss < 1.15 * result.original_loss


def test_the_fit_is_to_the_outputs_under_absolute_weights(model):
    options = {"method": cvxprune.methods.Lasso(penalty=0.003), "cv": None}
    signed = cvxprune.prune(model, *FIT[:2], sample_weight=FIT[2], **options)
    plain = cvxprune.prune(model, FIT[0], **options)
    assert signed.model.predict_proba(CLEAN[0]) == pytest.approx(
        plain.model.predict_proba(CLEAN[0])
    )


def test_class_weights_do_not_enter_that_fit_where_the_rows_are_streamed(monkeypatch):
    model = LGBMClassifier(**SMALL, class_weight={0: 1, 1: 5}).fit(*FIT[:2], sample_weight=FIT[2])
    options = {"method": cvxprune.methods.Lasso(penalty=0.003), "cv": None}
    plain = cvxprune.prune(model, FIT[0], **options)
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", 600)
    streamed = cvxprune.prune(model, *FIT[:2], sample_weight=FIT[2], **options)
    assert streamed.model.predict_proba(CLEAN[0]) == pytest.approx(
        plain.model.predict_proba(CLEAN[0])
    )


@pytest.mark.parametrize(
    ("estimator", "trained_with"),
    [
        (LGBMClassifier(**SMALL), FIT[2]),
        (LGBMClassifier(**SMALL), np.abs(FIT[2])),
        (XGBClassifier(n_estimators=20, max_depth=2, n_jobs=1), np.abs(FIT[2])),
        (XGBClassifier(n_estimators=20, max_depth=2, n_jobs=1), FIT[2].clip(0)),
    ],
)
def test_folds_find_the_weights_of_training(estimator, trained_with):
    estimator.fit(*FIT[:2], sample_weight=trained_with)
    options = {"sample_weight": FIT[2], "groups": FIT[0][:, 0]}  # a decoy stays with its twin
    result = cvxprune.prune(estimator, *FIT[:2], method="truncate", max_trees=4, cv=2, **options)
    assert "2 regrown copies" in result.evidence
    new = log_loss(CLEAN[1], estimator.predict_proba(CLEAN[0]))
    assert result.original_loss == pytest.approx(new, rel=0.15)


@pytest.mark.parametrize(
    "guard",
    [OwnLoss(0.01), RecalibratedLoss(0.01), Ranking(0.01), guards.Segments(lambda X: X[:, 2] > 0)],
)
def test_guards_see_through_the_decoys_but_are_less_sure(model, guard):
    signed, clean = (
        next(guard.risks(rows, 0.8 * rows.original + 0.5 * rows.parts[0].rows.encoded[:, 2:]))
        for rows in (held_out(model, *HELD), held_out(model, *CLEAN))
    )
    assert signed.excess == pytest.approx(clean.excess, rel=0.01)
    assert signed.margin > clean.margin


def test_the_bound_holds_as_often_as_it_says(model):
    def risk(seed, n):
        X, y, weight = events(seed, n, n // 5)
        rows = held_out(model, X, y, weight)
        return next(OwnLoss(0.0).risks(rows, 0.6 * rows.original))

    truth = risk(2, 100_000).excess
    assert np.mean([risk(seed, 400).bound < truth for seed in range(3, 63)]) <= 0.05


def test_a_loss_without_a_floor_is_not_recalibrated(model):
    X, y = CLEAN
    wrong = model.predict(X) != y
    rows = held_out(model, X, y, np.where(wrong, -0.1, 1.0))
    (own,), (recalibrated,) = (
        guard.risks(rows, rows.original / 2) for guard in (OwnLoss(0), RecalibratedLoss(0))
    )
    assert recalibrated.excess == pytest.approx(own.excess)


def test_auc_as_a_metric_and_flips_by_size(model):
    rows = held_out(model, *HELD)
    expected = roc_auc_score(CLEAN[1], model.predict_proba(CLEAN[0])[:, 1])
    assert guards.Metric("roc_auc").value(rows, rows.original) == pytest.approx(expected)
    decoys_flipped = rows.original * np.where(np.arange(1400) < 1000, 1, -1)[:, None]
    assert next(guards.Flips(0).risks(rows, decoys_flipped)).excess == pytest.approx(400 / 1400)
    with pytest.raises(ValueError, match="takes sample_weight"):
        guards.Metric(lambda estimator, X, y: 1.0).value(rows, rows.original)


def test_the_label_checks_cancel_the_decoys(model):
    X, y, weight = events(2, decoys=2000)
    fit = Fit.on(Rows.read(cvxprune.adapt(model), X, y, weight))
    expected = np.corrcoef(y[:1000], model.predict_proba(X[:1000])[:, 1])[0, 1]
    assert fit.correlation[0] == pytest.approx(expected)
    with pytest.raises(ValueError, match="flipped"):
        cvxprune.prune(model, X, 1 - y, sample_weight=weight)


def test_the_check_of_scale_cancels_the_decoys():
    X, _, weight = events(3, decoys=500)
    y = X[:, 0] + 10 * (np.arange(len(X)) >= 1000)
    regressor = LGBMRegressor(**SMALL).fit(X[:1000], y[:1000])
    options = {"sample_weight": weight, "max_trees": 5, "method": "truncate", "cv": None}
    assert cvxprune.prune(regressor, X, y, **options).n_trees == 5
    with pytest.raises(ValueError, match="scale"):
        cvxprune.prune(regressor, X, y + 10, **options)


def test_a_forest_and_a_sample_of_the_rows(monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_ROWS", 600)
    (X, _, weight), (X_held, _, weight_held) = FIT, HELD
    y, y_held = (A[:, 0] + np.sin(50 * A[:, 1]) for A in (X, X_held))
    forest = RandomForestRegressor(20, max_depth=3, random_state=0).fit(X, y)
    options = {"sample_weight": weight, "method": "forward", "tolerance": 0.1, "cv": None}
    result = cvxprune.prune(forest, X, y, validation=(X_held, y_held, weight_held), **options)
    expected = mean_squared_error(y_held[:1000], result.model.predict(X_held[:1000]))
    assert result.loss == pytest.approx(expected)
    assert cvxprune.prune(forest, X, y, **options).n_trees < 20


def test_an_estimator_takes_them_if_its_model_does():
    X, y, weight = FIT
    pruned = cvxprune.PrunedRegressor(LGBMRegressor(**SMALL), method="lasso", penalties=3, cv=2)
    order = np.random.default_rng(0).permutation(len(y))
    pruned.fit(X[order], y[order], sample_weight=weight[order])
    assert mean_squared_error(CLEAN[1], pruned.predict(CLEAN[0])) < 0.17


def test_sums_that_are_not_positive_are_refused(model):
    X, y, weight = FIT
    for bad, rows in [(-weight, "the rows of X"), (np.where(y, -0.1, 1), "the rows of class 1")]:
        with pytest.raises(ValueError, match=f"positive sum over {rows}"):
            cvxprune.prune(model, X, y, sample_weight=bad)
    rows = held_out(model, *HELD)
    decoys = guards.Segments(lambda X: np.arange(len(X)) >= 1000)
    with pytest.raises(ValueError, match=r"positive sum .* where the segment is True"):
        list(decoys.risks(rows, rows.original))
    with pytest.raises(ValueError, match="prune, compare and maximize_significance take them"):
        cvxprune.adapt(model).problem(X, y, weight).solve(budget=1)
