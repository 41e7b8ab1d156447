"""Wrappers come back as themselves, are judged by their own predictions, and count as a whole."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn import ensemble as sk
from sklearn import metrics
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import cvxprune
from cvxprune_adapters import UnsupportedModelError
from tests.families import data, untrained

pytestmark = pytest.mark.slow
NAMES = np.array(["ant", "bee", "cat"])


def rows(task, n=300, seed=0):
    if task == "numbers":
        X, y = data(n=n, seed=seed)
        return X, np.column_stack([y, X[:, 1] ** 2 + y / 3])
    if task in ("labels", "named labels"):
        X, y = data(3, n, seed)
        both = np.column_stack([y, X[:, 1] + y > 1.5])
        return X, (1 * (both > 0) if task == "labels" else NAMES[both])
    X, y = data(task, n, seed)
    return X, NAMES[y] if isinstance(task, int) else y


def classifier(family, **settings):
    return untrained(family, True, 8, **settings)


def regressor(family, **settings):
    return untrained(family, False, 8, **settings)


def named(*models):
    return [(f"m{i}", model) for i, model in enumerate(models)]


def frozen(family, task=2):
    return FrozenEstimator(classifier(family).fit(*rows(task, seed=5)))


def log_loss(model, X, y):
    return metrics.log_loss(y, model.predict_proba(X))


def brier(model, X, y):
    errors = np.square(model.predict_proba(X) - (y[:, None] == model.classes_)).sum(axis=1)
    return errors.mean() / (1 + (len(model.classes_) == 2))


def error_rate(model, X, y):
    return 1 - model.score(X, y)


def squared(model, X, y):
    return metrics.mean_squared_error(y, model.predict(X))


def pinball(model, X, y):
    return metrics.mean_pinball_loss(y, model.predict(X), alpha=0.8)


def label_loss(model, X, y):
    chances = model.predict_proba(X)
    each = [c[:, 1] for c in chances] if isinstance(chances, list) else chances.T
    return np.mean(list(map(metrics.log_loss, y.T, each)))


def logged(model):
    return TransformedTargetRegressor(model, func=np.log, inverse_func=np.exp)


CASES = {
    "calibrated": (lambda: CalibratedClassifierCV(classifier("lightgbm"), cv=2), 2, log_loss),
    "calibrated once": (
        lambda: CalibratedClassifierCV(classifier("forest"), cv=2, ensemble=False),
        3,
        log_loss,
    ),
    "isotonic": (lambda: CalibratedClassifierCV(frozen("gb"), method="isotonic"), 2, brier),
    "calibrated votes": (lambda: CalibratedClassifierCV(classifier("adaboost"), cv=2), 3, log_loss),
    "target": (lambda: logged(regressor("xgboost")), "positive", squared),
    "quantile": (lambda: logged(regressor("gb", loss="quantile", alpha=0.8)), "positive", pinball),
    "numbers": (lambda: MultiOutputRegressor(regressor("lightgbm")), "numbers", squared),
    "labels": (lambda: MultiOutputClassifier(classifier("xgboost")), "labels", label_loss),
    "against the rest": (lambda: OneVsRestClassifier(classifier("lightgbm")), 3, log_loss),
    "each label": (lambda: OneVsRestClassifier(classifier("gb")), "labels", label_loss),
    "soft votes": (
        lambda: sk.VotingClassifier(
            named(classifier("forest"), "drop", classifier("catboost"), LogisticRegression()),
            voting="soft",
            weights=[1, 5, 2, 1],
        ),
        2,
        log_loss,
    ),
    "hard votes": (
        lambda: sk.VotingClassifier(named(*map(classifier, ["extra", "xgboost", "gb"]))),
        3,
        error_rate,
    ),
    "mean": (
        lambda: sk.VotingRegressor(
            named(make_pipeline(StandardScaler(), regressor("gb")), logged(regressor("forest")))
        ),
        "positive",
        squared,
    ),
    "stack": (
        lambda: make_pipeline(
            StandardScaler(),
            sk.StackingClassifier(named(classifier("gb"), LinearSVC()), cv=2, passthrough=True),
        ),
        3,
        log_loss,
    ),
    "trees on top": (
        lambda: sk.StackingRegressor(
            named(regressor("lightgbm"), Ridge()), untrained("forest", rounds=2), cv=2
        ),
        "regression",
        squared,
    ),
}


def leaves(model):
    """Count them as each library does."""
    if hasattr(model, "booster_"):
        return sum(tree["num_leaves"] for tree in model.booster_.dump_model()["tree_info"])
    if hasattr(model, "get_booster"):
        return sum(tree.count("leaf=") for tree in model.get_booster().get_dump())
    if hasattr(model, "get_tree_leaf_counts"):
        return model.get_tree_leaf_counts().sum()
    if hasattr(model, "tree_"):
        return model.get_n_leaves()
    if isinstance(model, list | tuple | np.ndarray):
        return sum(map(leaves, model))
    if hasattr(model, "calibrated_classifiers_"):
        return leaves(list({pair.estimator for pair in model.calibrated_classifiers_}))
    parts = ["steps", "estimators_", "regressor_", "final_estimator_"]
    return sum(leaves(getattr(model, part)) for part in parts if hasattr(model, part))


@pytest.mark.parametrize("case", CASES)
def test_a_limit_counts_the_whole_and_the_loss_is_the_wrapper_s(case):
    make, task, loss = CASES[case]
    (X, y), held = rows(task), rows(task, seed=1)
    model = make().fit(X, y)
    saved, most = pickle.dumps(model), int(leaves(model)) // (2 if case == "trees on top" else 4)
    result = cvxprune.prune(model, X, y, validation=held, max_leaves=most, cv=None, n_jobs=1)
    small = result.model
    assert type(small) is type(model)
    assert result.summary.before["leaves"] == leaves(model)
    assert result.n_leaves == leaves(small) <= most
    assert result.original_loss == pytest.approx(loss(model, *held), rel=1e-4)
    assert result.loss == pytest.approx(loss(small, *held), rel=1e-4)
    assert result.loss < 1.5 * result.original_loss
    assert b"cvxprune" not in pickle.dumps(small)
    assert loss(pickle.loads(saved), *held) == loss(model, *held)
    costs = cvxprune.compare(model, small, held[0][:40], held[1][:40]).costs
    assert costs.loc["leaves"].tolist() == [leaves(model), leaves(small)]
    assert costs.loc["features", "small"] == len(result.features) <= 4


@pytest.mark.parametrize("case", ["calibrated", "soft votes"])
def test_a_tolerance_is_shown_in_folds_of_the_whole_wrapper(case, capfd):
    make, task, loss = CASES[case]
    (X, y), held = rows(task, 600), rows(task, 3000, seed=1)
    model = make().fit(X, y)
    result = cvxprune.prune(model, X, y, tolerance=0.1, cv=2)
    assert "2 regrown copies" in result.evidence
    assert result.n_leaves < leaves(model) / 1.5
    assert loss(result.model, *held) < 1.1 * loss(model, *held)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
def test_a_small_model_is_still_calibrated(method):
    overfitted = untrained("lightgbm", True, 60, learning_rate=0.7).fit(*data(2, 600))
    (X, y), (X_test, y_test) = data(2, 2000, seed=1), data(2, 5000, seed=2)
    model = CalibratedClassifierCV(FrozenEstimator(overfitted), method=method).fit(X, y)
    result = cvxprune.prune(model, X, y, max_leaves=8)
    assert "frozen" in result.evidence
    assert result.n_bytes < len(pickle.dumps(model)) / 2
    chance = result.model.predict_proba(X_test)[:, 1]
    assert np.polyfit(chance, y_test, 1)[0] == pytest.approx(1, abs=0.1)
    assert chance.mean() == pytest.approx(y_test.mean(), abs=0.02)


def test_labels_of_several_named_classes_are_judged_by_a_metric():
    def hits(model, X, y):
        return np.mean(model.predict(X) == y) + model.predict_proba(X)[0][:, 2].mean()

    (X, y), held = rows("named labels"), rows("named labels", seed=1)
    model = MultiOutputClassifier(classifier("forest")).fit(X, y)
    options = {"metric": hits, "max_trees": 4, "method": "truncate", "cv": None}
    result = cvxprune.prune(model, X, y, validation=held, **options)
    assert -result.loss == pytest.approx(hits(result.model, *held))
    flips = (model.predict(held[0]) != result.model.predict(held[0])).any(axis=1).mean()
    assert f"flips in {flips:.1%}" in " ".join(repr(result).split())


def test_a_measure_is_kept_for_each_label_of_several_classes():
    (X, y), held = rows("named labels"), rows("named labels", seed=1)
    model = MultiOutputClassifier(classifier("forest")).fit(X, y)
    options = {"validation": held, "max_leaves": 20, "method": "splits", "cv": None}
    result = cvxprune.prune(model, X, y, guards=cvxprune.guards.Measure("accuracy", 0.2), **options)
    before, after = ((m.predict(held[0]) == held[1]).mean(axis=0) for m in (model, result.model))
    assert (after > before - 0.2).all()
    assert result.limited_by is None  # the limit set the size
    with pytest.raises(ValueError, match=r"accuracy of output [01]"):
        cvxprune.prune(model, X, y, guards=cvxprune.guards.Measure("accuracy", 0.0), **options)


@pytest.mark.parametrize(
    "limit", [{"max_features": 2, "max_leaves": 12}, {"max_trees": 3}, {"max_bytes": 26_000}]
)
def test_other_limits_count_the_whole(limit):
    X, y = rows("numbers")
    X = pd.DataFrame(X, columns=list("abcd"))
    model = MultiOutputRegressor(regressor("gb")).fit(X, y)
    result = cvxprune.prune(model, X, y, cv=None, **limit)
    members = result.model.estimators_
    used = X.columns[np.any([member.feature_importances_ for member in members], axis=0)]
    assert result.features == list(used)
    found = {"max_features": len(used), "max_bytes": len(pickle.dumps(result.model))}
    found["max_leaves"] = leaves(members)
    found["max_trees"] = sum(member.n_estimators for member in members)
    assert all(found[name] <= most for name, most in limit.items())


@pytest.mark.parametrize(
    "make",
    [
        lambda: FixedThresholdClassifier(classifier("lightgbm"), threshold=0.2),
        lambda: FixedThresholdClassifier(frozen("forest"), threshold=0.31, pos_label="ant"),
        lambda: FixedThresholdClassifier(
            classifier("adaboost"),
            threshold=0.4,
            pos_label="ant",
            response_method="decision_function",
        ),
        lambda: FixedThresholdClassifier(CASES["calibrated"][0](), threshold=0.7),
        lambda: TunedThresholdClassifierCV(
            classifier("gb"), scoring=metrics.make_scorer(metrics.f1_score, pos_label="ant"), cv=2
        ),
    ],
)
def test_decisions_are_made_at_the_threshold(make):
    (X, y), held = rows(2), rows(2, seed=1)
    model = make().fit(X, y)
    options = {"metric": "balanced_accuracy", "max_trees": 3, "method": "truncate", "cv": None}
    result = cvxprune.prune(model, X, y, validation=held, **options)
    before, after = (m.predict(held[0]) for m in (model, result.model))
    assert type(result.model) is type(model)
    assert -result.original_loss == pytest.approx(metrics.balanced_accuracy_score(held[1], before))
    assert -result.loss == pytest.approx(metrics.balanced_accuracy_score(held[1], after))
    assert f"{np.mean(before != after):.1%} of the decisions" in " ".join(repr(result).split())
    assert cvxprune.compare(model, result.model, held[0]).flips == np.mean(before != after)


def test_precision_and_recall_at_the_threshold_hold_where_the_loss_would_not_see_them():
    (X, y), held = data(2, 1000), data(2, 3000, seed=1)
    booster = untrained("lightgbm", True, 40).fit(X, y)
    model = FixedThresholdClassifier(FrozenEstimator(booster), threshold=0.01)
    options = {"validation": held, "tolerance": 0.02, "method": "truncate", "cv": None}
    guarded, plain = (cvxprune.prune(m, X, y, **options).model for m in (model, booster))
    before, kept, lost = (
        metrics.recall_score(held[1], m.predict_proba(held[0])[:, 1] >= 0.01, pos_label=0)
        for m in (model, guarded, plain)
    )
    assert lost < 0.9 * before < kept


@pytest.mark.parametrize("method", ["lasso", "forward", cvxprune.methods.Lasso(budget=3.0)])
def test_any_method_prunes_the_members(method):
    X, y = rows("numbers")
    model = MultiOutputRegressor(regressor("lightgbm")).fit(X, y)
    result = cvxprune.prune(model, X, y, method=method, max_trees=12, cv=None)
    assert sum(member.booster_.num_trees() for member in result.model.estimators_) <= 12
    assert result.model.score(X, y) > 0.5


def test_members_may_read_a_frame_in_different_ways():
    X, y = rows(2)
    X = pd.DataFrame(X, columns=list("abcd")).assign(d=NAMES[np.digitize(X[:, 3], [0, 1])])
    coded = make_pipeline(
        make_column_transformer(("drop", ["d"]), remainder="passthrough"), classifier("gb")
    )
    model = sk.VotingClassifier(
        named(coded, classifier("catboost", cat_features=("d",))), voting="soft"
    )
    held = X[200:], y[200:]
    result = cvxprune.prune(model.fit(X[:200], y[:200]), X[:200], validation=held, max_trees=6)
    assert result.loss == pytest.approx(log_loss(result.model, *held))


def test_what_is_refused_says_what_works():
    X, y = data(2)
    cut = FixedThresholdClassifier(classifier("gb"), threshold=0.2)
    nested = OneVsRestClassifier(classifier("gb"))
    voting = sk.VotingClassifier(named(classifier("gb")), voting="soft").fit(X, y)
    for message, model, options in [
        ("score_samples", sk.IsolationForest(n_estimators=2).fit(X), {}),
        ("OneVsRestClassifier can", OneVsOneClassifier(classifier("gb")).fit(X, y), {}),
        ("LogisticRegression is not", CalibratedClassifierCV(LogisticRegression()).fit(X, y), {}),
        ("threshold of its own", sk.VotingClassifier(named(cut)).fit(X, y), {}),
        ("calibrate the result", CalibratedClassifierCV(nested, cv=2).fit(*data(3)), {}),
        ("into= cannot", voting, {"into": "sklearn", "cv": None}),
    ]:
        with pytest.raises(UnsupportedModelError, match=message):
            cvxprune.prune(model, X, y, **options)
    with pytest.raises(UnsupportedModelError, match="no sum of trees"):
        cvxprune.adapt(voting).matrix(X)


def test_a_space_in_a_name_changes_nothing():
    X, y = data()
    results = []
    for name in ("a_b", "a b"):
        frame = pd.DataFrame(X, columns=[name, *"cde"])
        model = TransformedTargetRegressor(regressor("lightgbm"), transformer=StandardScaler())
        results.append(cvxprune.prune(model.fit(frame, y), frame, y, max_leaves=12, cv=2))
    assert "regrown copies" in results[1].evidence
    assert results[1].loss == results[0].loss


def with_a_linear_member(voting="soft"):
    return sk.VotingClassifier(named(classifier("gb"), LogisticRegression()), voting=voting)


@pytest.mark.parametrize(
    ("make", "loss"),
    [
        (lambda: with_a_linear_member("hard"), error_rate),
        (lambda: CalibratedClassifierCV(with_a_linear_member(), cv=2), log_loss),
        (lambda: sk.StackingClassifier(named(with_a_linear_member(), Ridge()), cv=2), log_loss),
        (
            lambda: OneVsRestClassifier(
                sk.StackingClassifier(named(classifier("gb")), cv=2, passthrough=True)
            ),
            log_loss,
        ),
    ],
)
def test_a_linear_part_stays_and_needs_every_column(make, loss):
    (X, y), held = rows(2), rows(2, seed=1)
    model = make().fit(X, y)
    result = cvxprune.prune(model, X, y, validation=held, max_leaves=4, cv=None)
    assert result.loss == pytest.approx(loss(result.model, *held))
    assert result.features == [0, 1, 2, 3]
    with pytest.raises(ValueError, match=r"LogisticRegression .* may read all 4 columns"):
        cvxprune.prune(model, X, y, max_features=3)


def test_a_part_that_cannot_shrink_is_named():
    X, y = data()
    last = sk.RandomForestRegressor(2, max_depth=4)
    model = sk.StackingRegressor(named(regressor("gb")), last, cv=2).fit(X, y)
    with pytest.raises(ValueError, match="RandomForestRegressor cannot be pruned"):
        cvxprune.prune(model, X, y, max_depth=2, max_leaves=60, cv=None)


@pytest.mark.parametrize(("weights", "share"), [([1, 1], 0.5), ([4, 1], 0.8), ([1, 0], 0.97)])
def test_a_vote_s_weights_divide_the_size(weights, share):
    X, y = data()
    model = sk.VotingRegressor(named(regressor("gb"), regressor("gb")), weights=weights).fit(X, y)
    first, _ = cvxprune.prune(model, X, y, max_leaves=30, cv=None).model.estimators_
    assert leaves([first]) == pytest.approx(30 * share, abs=2)


@pytest.mark.parametrize("family", ["forest", "hist", "lightgbm", "xgboost"])
@pytest.mark.parametrize(
    "wrap", [clone, lambda m: GridSearchCV(m, {}, cv=2), lambda m: sk.VotingRegressor(named(m))]
)
def test_no_original_is_left_inside_the_result(family, wrap):
    X, y = data()
    sizes = []
    with sklearn.config_context(enable_metadata_routing=True):
        for heavy in (False, True):
            model = untrained(family, rounds=30)
            if heavy:
                model.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
                model.fit(X, y)
            options = {"max_trees": 2, "method": "truncate", "cv": None}
            result = cvxprune.prune(wrap(model).fit(X, y), X, y, **options)
            sizes.append(result.n_bytes)
        assert result.model.fit(X, y, sample_weight=np.ones(len(y))).score(X, y) > 0
    assert sizes[1] < sizes[0] + 2000  # the requests themselves


@pytest.mark.parametrize("steps", [[], ["passthrough"]])
def test_a_pipeline_without_transformers_lists_places(steps):
    X, y = data()
    result = cvxprune.prune(make_pipeline(*steps, regressor("gb")).fit(X, y), X, y, max_leaves=4)
    assert result.features == np.flatnonzero(result.model[-1].feature_importances_).tolist()


def test_sparse_labels_are_the_dense_ones():
    X, y = rows("labels")
    model = OneVsRestClassifier(classifier("gb")).fit(X, sparse.csr_matrix(y))
    found = [cvxprune.prune(model, X, y, max_leaves=12, cv=2) for y in (y, sparse.csr_matrix(y))]
    assert found[0].loss == found[1].loss
