"""The report's figures, against scikit-learn, SciPy and the guards."""

from functools import partial

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neighbors import KNeighborsRegressor

from cvxprune import compare

rng = np.random.default_rng(0)
X = rng.normal(size=(900, 4))
signal = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=900)
binary, three = 1 * (signal > 0.5), np.digitize(signal, [-0.5, 0.8])
weight = rng.uniform(0.5, 2, 900)
signed = np.where(rng.random(900) < 0.1, -1.0, 1.0)


def classifiers(y):
    forest = RandomForestClassifier(8, max_depth=4, random_state=0)
    return forest.fit(X, y), LogisticRegression().fit(X, y)


def regressors(y=signal):
    return KNeighborsRegressor().fit(X, y), Ridge().fit(X, y)


def assert_scores(report, side, oracles, y, predicted, w=None):
    for name, oracle in oracles.items():
        expected = oracle(y, predicted, sample_weight=w)
        assert report.metrics.loc[name, side] == pytest.approx(expected), name


@pytest.mark.parametrize("threshold", [None, 0.3])
def test_binary_scores_and_decisions(threshold):
    models = classifiers(binary)
    report = compare(*models, X, binary, weight, threshold)
    chances = [model.predict_proba(X)[:, 1] for model in models]
    decided = [p >= (threshold or 0.5) for p in chances]
    soft = {
        "log loss": metrics.log_loss,
        "Brier score": metrics.brier_score_loss,
        "AUC": metrics.roc_auc_score,
        "average precision": metrics.average_precision_score,
    }
    hard = {
        "accuracy": metrics.accuracy_score,
        "balanced accuracy": metrics.balanced_accuracy_score,
        "precision": metrics.precision_score,
        "recall": metrics.recall_score,
        "F1": metrics.f1_score,
    }
    for side, p, d in zip(["original", "small"], chances, decided, strict=True):
        assert_scores(report, side, soft, binary, p, weight)
        assert_scores(report, side, hard, binary, d, weight)
        assert report.rates[side].item() == pytest.approx(np.average(d, weights=weight))
    assert report.flips == pytest.approx(np.average(decided[0] != decided[1], weights=weight))
    moved = np.abs(chances[0] - chances[1])
    assert report.changes[100] == pytest.approx(moved.max())
    for level in (50, 99):
        below = np.average(moved <= report.changes[level], weights=weight)
        assert below == pytest.approx(level / 100, abs=0.003)


def test_scores_of_three_classes():
    models = classifiers(three)
    report = compare(*models, X, three, weight)
    oracles = {
        "log loss": metrics.log_loss,
        "AUC": partial(metrics.roc_auc_score, multi_class="ovr"),
        "average precision": metrics.average_precision_score,
    }
    assert_scores(report, "original", oracles, three, models[0].predict_proba(X), weight)
    assert report.rates["small"].sum() == pytest.approx(1)


def test_each_output_of_a_regressor_is_scored():
    Y = np.column_stack([signal, 100 * X[:, 3] ** 2])
    models = regressors(Y)
    report = compare(*models, X, Y, weight, segments=lambda X: X[:, 0] > 0)
    for k in range(2):
        oracles = {
            f"squared error of output {k}": metrics.mean_squared_error,
            f"absolute error of output {k}": metrics.mean_absolute_error,
            f"R² of output {k}": metrics.r2_score,
        }
        assert_scores(report, "small", oracles, Y[:, k], models[1].predict(X)[:, k], weight)
    assert (~report.segments["found"]).sum() == 4
    assert report.flips is None


@pytest.mark.parametrize(
    ("options", "oracles"),
    [
        ({"loss": "poisson"}, {"Poisson deviance": metrics.mean_poisson_deviance}),
        (
            {"loss": "quantile", "quantile": 0.8},
            {"pinball loss": partial(metrics.mean_pinball_loss, alpha=0.8)},
        ),
    ],
)
def test_a_regressor_is_judged_by_its_own_loss(options, oracles):
    y = np.exp(signal / 2)
    original = HistGradientBoostingRegressor(max_iter=3, **options).fit(X, y)
    small = KNeighborsRegressor().fit(X, y)
    report = compare(original, small, X, y)
    assert report.loss_names == list(oracles)
    assert_scores(report, "small", oracles, y, small.predict(X))


def test_classifiers_decide_at_their_own_cut():
    plain = LogisticRegression().fit(X, binary)
    shifted = FixedThresholdClassifier(LogisticRegression(), threshold=0.2).fit(X, binary)
    report = compare(plain, shifted, X)
    assert report.flips == pytest.approx(np.mean(plain.predict(X) != shifted.predict(X)))
    assert report.flips > 0.1
    assert report.changes[100] == 0
    assert report.metrics.empty


def test_a_classifier_without_probabilities_is_judged_by_its_errors_and_ranking():
    ridge = RidgeClassifier().fit(X, binary)
    report = compare(classifiers(binary)[0], ridge, X, binary)
    assert_scores(report, "small", {"error rate": metrics.zero_one_loss}, binary, ridge.predict(X))
    area = {"AUC": metrics.roc_auc_score}
    assert_scores(report, "small", area, binary, ridge.decision_function(X))
    assert report.changes is None


def test_negative_weights_keep_their_signs_in_the_loss_alone():
    original, small = classifiers(binary)
    report = compare(original, small, X, binary, signed)
    chance = small.predict_proba(X)[np.arange(900), binary]
    assert report.metrics.loc["log loss", "small"] == pytest.approx(
        np.average(-np.log(chance), weights=signed)
    )
    assert report.flips == pytest.approx(np.mean(original.predict(X) != small.predict(X)))
    assert np.isfinite(report.metrics).all(axis=None)


def test_the_interval_is_a_little_wider_than_the_paired_t_interval():
    rows = np.random.default_rng(1).normal(size=(70_000, 4))  # more than one block
    y = rows[:, 0] + np.random.default_rng(2).normal(size=len(rows))
    original, small = Ridge().fit(X, signal), Ridge(300).fit(X, signal)
    found = compare(original, small, rows, y).metrics.loc["squared error"]
    low, high = stats.ttest_rel(
        (small.predict(rows) - y) ** 2, (original.predict(rows) - y) ** 2
    ).confidence_interval()
    assert found["change"] == pytest.approx((low + high) / 2)
    assert 1 < (found["high"] - found["low"]) / (high - low) < 1.1


def test_the_interval_of_r2_is_that_of_the_bootstrap():
    models = regressors()
    found = compare(*models, X, signal).metrics.loc["R²"]
    errors = [(model.predict(X) - signal) ** 2 for model in models]
    draws = np.random.default_rng(0).integers(900, size=(1000, 900))
    spread = ((errors[0] - errors[1])[draws].mean(axis=1) / signal[draws].var(axis=1)).std()
    assert 1 < (found["high"] - found["change"]) / (1.96 * spread) < 1.4


def test_copies_of_a_row_in_one_group_prove_no_more_than_the_row():
    models, groups = regressors(), np.arange(900).repeat(4)
    once = compare(*models, X, signal).metrics
    copied = compare(*models, X[groups], signal[groups], groups=groups.astype(str)).metrics
    np.testing.assert_allclose(copied, once)


def test_rows_without_weight_are_left_out():
    models, kept = classifiers(binary), X[:, 3] > 0
    report = compare(*models, X, binary, 1e-9 * kept)
    np.testing.assert_allclose(report.metrics, compare(*models, X[kept], binary[kept]).metrics)
    assert report.n_rows == kept.sum()
