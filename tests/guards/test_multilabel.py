"""A classifier that gives several labels to a row is judged by its decisions and chances."""

import numpy as np
import pytest
from sklearn.metrics import get_scorer, roc_auc_score

import cvxprune
from cvxprune.guards import Flips

rng = np.random.default_rng(0)
X = rng.normal(size=(900, 4))
Y = (X[:, :3] + 0.3 * rng.normal(size=(900, 3)) > 0).astype(int)
FIT, HELD = slice(500), slice(500, None)


def xgboost_model():
    model = pytest.importorskip("xgboost").XGBClassifier(n_estimators=10, max_depth=2, n_jobs=1)
    return model.fit(X[FIT], Y[FIT]), Y


def catboost_model(loss="MultiLogloss", y=Y):
    model = pytest.importorskip("catboost").CatBoostClassifier(
        10, 0.5, 2, loss_function=loss, verbose=0, allow_writing_files=False, thread_count=1
    )
    return model.fit(X[FIT], y[FIT]), y


def auc(model, X, y):
    """scikit-learn's scorer takes XGBoost's several labels for classes."""
    chances = model.predict_proba(X)
    return roc_auc_score(y, chances if y.ndim == 2 else chances[:, 1])


def one_soft_label():
    return catboost_model("CrossEntropy", Y[:, 0])


@pytest.mark.parametrize("make", [xgboost_model, catboost_model, one_soft_label])
@pytest.mark.parametrize("metric", ["f1_macro", "accuracy", "roc_auc"])
def test_a_metric_is_the_native_model_s(make, metric):
    model, y = make()
    held = X[HELD], y[HELD]
    options = {"metric": metric, "max_leaves": 12, "method": "truncate", "cv": None}
    result = cvxprune.prune(model, X[FIT], y[FIT], validation=held, **options)
    scorer = auc if metric == "roc_auc" else get_scorer(metric)
    assert -result.loss == pytest.approx(scorer(result.model, *held))
    assert -result.original_loss == pytest.approx(scorer(model, *held))


def test_flips_are_counted_by_row_everywhere():
    model, _ = xgboost_model()
    options = {"guards": Flips(0.1), "method": "truncate", "tolerance": 5.0}
    result = cvxprune.prune(model, X[FIT], Y[FIT], validation=(X[HELD], Y[HELD]), **options)
    flips = (model.predict(X[HELD]) != result.model.predict(X[HELD])).any(axis=1).mean()
    assert 0 < flips < 0.1
    assert f"A decision flips in {flips:.1%} of the rows." in " ".join(repr(result).split())
    assert cvxprune.compare(model, result.model, X[HELD], Y[HELD]).flips == pytest.approx(flips)


def test_synthetic_rows_get_labels_that_a_metric_takes():
    model, _ = xgboost_model()
    options = {"metric": "f1_macro", "tolerance": 0.1, "method": "truncate", "cv": None}
    small = cvxprune.prune(model, X[FIT], Y[FIT], **options).model
    before, after = (get_scorer("f1_macro")(m, X[HELD], Y[HELD]) for m in (model, small))
    assert small.n_estimators < 10
    assert after > 0.9 * before
