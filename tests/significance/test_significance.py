import math
import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from scipy.stats import bootstrap, norm
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from xgboost import XGBClassifier

from cvxprune import maximize_significance, methods, prune
from cvxprune.significance import ams, s_over_root_total
from cvxprune.significance.choice import choose, cross_fit
from cvxprune.significance.events import Events
from cvxprune.significance.scan import Scan
from cvxprune_adapters import adapt


def sample(seed, n=1200):
    """Return events of which the signal is rare by weight."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) % 2
    X = rng.normal(size=(n, 4)) + y[:, None] * [1.2, 0.8, 0.5, 0]
    return X, y, rng.uniform(0.5, 1.5, n) * np.where(y, 0.2, 1.0)


FIT, HELD, NEW = sample(0), sample(1), sample(2, 20_000)
DISTANCE = math.hypot(1.2, 0.8, 0.5)  # between the classes
CUTS, QUIET = np.linspace(-2, 5, 700), {"n_jobs": 1, "verbose": -1}


def post_fit(model, **options):
    options = {"sample_weight": FIT[2], "validation": HELD} | options
    return maximize_significance(model, *FIT[:2], **options)


def on_new_events(result):
    X, y, w = NEW
    passes = result.select(X)
    s, b = (np.average(passes[y == k], weights=w[y == k]) for k in (1, 0))
    return s_over_root_total(s * result.yields[0], b * result.yields[1])


def ideal(s, b):
    """Return the significance of the best cut on the true likelihood ratio."""
    return s_over_root_total(s * norm.sf(CUTS - DISTANCE), b * norm.sf(CUTS)).max()


@pytest.fixture(scope="module")
def booster():
    return lightgbm.LGBMClassifier(n_estimators=40, num_leaves=4, **QUIET).fit(*FIT[:2])


@pytest.fixture(scope="module")
def spoiled():
    """A forest in which most trees learned noise, so that new weights must help."""
    X, y, _ = FIT
    model = RandomForestClassifier(3, max_depth=4, warm_start=True, random_state=0).fit(X, y)
    return model.set_params(n_estimators=10).fit(X, 1 * (X[:, 3] > 0))


def test_the_criteria():
    assert s_over_root_total(9, 16) == pytest.approx(1.8)
    assert ams(10, 90) == pytest.approx(math.sqrt(2 * (110 * math.log(1.1) - 10)))
    assert ams(1, 1e6) == pytest.approx(1e-3, rel=1e-4)


@pytest.mark.parametrize("criterion", [s_over_root_total, ams])
def test_scan_matches_brute_force_with_ties(criterion):
    X, y, w = FIT
    score = X[:, 0].round(1)
    events = Events(y == 1, w, (w @ y, w @ (1 - y)), criterion)
    values = [criterion(w @ (y * (score >= c)), w @ ((1 - y) * (score >= c))) for c in set(score)]
    cut, value = Scan(events, score).peak()
    assert value == pytest.approx(max(values))
    assert events.value(score > cut) == pytest.approx(value)
    assert events.take(np.arange(100)).expected.sum(axis=1) == pytest.approx(events.yields)


def test_a_cut_between_neighbouring_floats_separates_them():
    events = Events(np.arange(4) > 1, np.ones(4), (5.0, 5.0), s_over_root_total)
    low = np.nextafter(np.float32(1), np.float32(0))
    score = np.array([low, low, 1, 1], dtype=np.float32)
    assert (score > Scan(events, score).peak()[0]).tolist() == [False, False, True, True]


def test_luck_is_neither_chosen_nor_reported():
    """On noise every cut passes as much background as signal, but the best seems not to."""
    rng = np.random.default_rng(0)
    events = Events(np.arange(200) % 2 == 1, np.ones(200), (1.0, 1.0), lambda s, b: s - b)
    noise = rng.normal(size=(25, 200))
    assert np.mean([Scan(events, score).peak()[1] for score in noise]) > 0.06
    assert np.mean([events.value(cross_fit(events, score[None], 0)) for score in noise]) < 0.04
    good = noise[0] + 2 * events.is_signal
    assert choose(events, np.array([noise[1], good]))[0] == 1
    alike = good + 0.05 * noise[:9] * (np.arange(9) > 0)[:, None]
    assert choose(events, alike)[0] == 0


@pytest.mark.parametrize("cut", [0.0, 2.5])
def test_errors_are_those_of_resampling_the_events(cut):
    X, y, weight = sample(3, 4000)
    events, passes = Events(y == 1, weight, (300.0, 5000.0), ams), X[:, 0] > cut

    def value(signal, background):
        drawn = np.append(signal, background)
        return events.take(drawn).value(passes[drawn])

    classes = np.flatnonzero(y), np.flatnonzero(1 - y)
    found = bootstrap(classes, value, n_resamples=1000, method="percentile", rng=0)
    error = found.standard_error
    assert np.linalg.norm(events.influence(passes)) == pytest.approx(error, rel=0.12)
    assert events.interval(passes, 0) == pytest.approx(found.confidence_interval, abs=0.4 * error)


def test_a_lucky_hard_cut_seldom_makes_a_worse_model_win():
    is_signal, wins = np.arange(2000) % 2 == 1, 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        events = Events(is_signal, rng.lognormal(0, 0.8, 2000), (700.0, 4e5), ams)
        plain = rng.normal(size=2000) + 2 * is_signal
        scores = np.vstack([plain, plain + rng.normal(0, 0.5, (8, 2000))])
        wins += choose(events, scores)[0] > 0
    assert wins <= 4


@pytest.mark.parametrize(
    "method",
    ["convex", methods.Annealing(evaluations=2), methods.PatternSearch(evaluations=2)],
)
def test_the_joint_fit_mends_a_spoiled_forest(spoiled, method):
    before = pickle.dumps(spoiled)
    result = post_fit(spoiled, method=method)
    assert result.joint
    assert "joint fit" in str(result)
    assert result.interval[0] < on_new_events(result) < result.interval[1]
    assert result.interval[0] > result.scan_significance
    assert result.yields[0] == pytest.approx(FIT[2] @ FIT[1] + HELD[2] @ HELD[1])
    assert result.model.predict_proba(NEW[0]).sum(axis=1) == pytest.approx(1)
    assert pickle.dumps(spoiled) == before


def test_a_memorised_training_set_does_not_flatter():
    result = post_fit(RandomForestClassifier(30, random_state=0).fit(*FIT[:2]))
    assert result.interval[0] < on_new_events(result) < result.interval[1]


@pytest.mark.parametrize(
    "model",
    [
        AdaBoostClassifier(n_estimators=20),
        XGBClassifier(n_estimators=20, max_depth=2, n_jobs=1),
        RandomForestClassifier(20, max_depth=4, random_state=0),
        CatBoostClassifier(20, depth=3, thread_count=1, silent=True, allow_writing_files=False),
    ],
)
def test_a_small_model_comes_close_to_the_ideal(model):
    result = post_fit(model.fit(*FIT[:2]), max_trees=8, yields=(50, 500))
    assert type(result.model) is type(model)
    assert len(adapt(result.model).trees) == result.n_trees <= 8
    assert 0.85 * ideal(50, 500) < on_new_events(result) < 1.02 * ideal(50, 500)


@pytest.mark.parametrize(
    "limits",
    [
        {"max_depth": 1, "max_leaves": 20},
        {"max_features": 2, "max_leaves": 30},
        {"max_bytes": 9000},
    ],
)
def test_the_limits_of_prune(booster, limits):
    result = post_fit(booster, **limits)
    nodes = result.model.booster_.trees_to_dataframe()
    found = {
        "max_depth": nodes["node_depth"].max() - 1,
        "max_leaves": nodes["split_feature"].isna().sum(),
        "max_features": nodes["split_feature"].nunique(),
        "max_bytes": len(pickle.dumps(result.model)),
    }
    assert all(most / 2 < found[name] <= most for name, most in limits.items())
    assert on_new_events(result) > 0.9 * ideal(*result.yields)


@pytest.mark.parametrize("signal", [0, 1])
def test_a_small_model_is_spent_where_the_cut_is(signal):
    """The first column explains most labels, but only the second finds signal that is pure."""

    def draw(seed, n=3000):
        X = np.random.default_rng(seed).random((n, 3))
        pure = X[:, 1] > 0.88
        return X[:, :2], 1 * ((pure | (X[:, 2] < np.where(X[:, 0] > 0.5, 0.75, 0.2))) == signal)

    model = lightgbm.LGBMClassifier(n_estimators=30, num_leaves=4, learning_rate=0.3, **QUIET)
    options = {"validation": draw(1), "yields": (1000, 1e5), "signal": signal, "max_leaves": 2}
    result = maximize_significance(model.fit(*draw(0)), *draw(0), **options)
    X = draw(2)[0]
    assert result.method == "rebuilt"
    assert np.mean(result.select(X) == (X[:, 1] > 0.88)) > 0.99
    assert result.significance > 1.5 * result.scan_significance


def test_a_model_that_fits_noise_is_not_rebuilt_to_fit_it_more():
    def events(seed, n):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(n, 6))
        y = (rng.logistic(size=n) < X @ [4, 2, 1, 1, 0, 0] - 7).astype(int)
        return X, y, np.where(y, 1.0, 20.0)

    (X, y, weight), held, new = events(0, 9000), events(1, 3000), events(2, 100_000)
    model = lightgbm.LGBMClassifier(verbose=-1).fit(X, y)
    result = maximize_significance(
        model, X, y, sample_weight=weight, validation=held, max_leaves=200
    )
    judge = Events(new[1] == 1, new[2], result.yields, s_over_root_total)
    models = result.model, prune(model, X, y, max_leaves=200).model, model
    joint, pruned, original = (
        Scan(judge, m.predict_proba(new[0])[:, 1]).peak().significance for m in models
    )
    assert joint > max(original, 0.97 * pruned)


def test_new_leaves_mend_a_model_that_new_weights_cannot():
    X, y, _ = FIT
    one_tree = lightgbm.LGBMClassifier(n_estimators=1, num_leaves=12, learning_rate=1, **QUIET)
    result = post_fit(
        one_tree.fit(X, 1 * ((X[:, 0] > 0.6) ^ (X[:, 1] > 0.4) ^ (y & (X[:, 3] > 1))))
    )
    assert result.method == "leaves"
    assert on_new_events(result) > 1.04 * result.scan_significance


def test_the_smoothed_cut_beats_the_peak_and_spares_a_clear_one():
    is_signal, found = np.arange(1000) % 2 == 1, []
    events = Events(is_signal, np.ones(1000), (100.0, 1000.0), s_over_root_total)
    for seed in range(60):
        scan = Scan(events, np.random.default_rng(seed).normal(size=1000) + DISTANCE * is_signal)
        cuts = np.array([scan.peak().threshold, scan.smoothed().threshold])
        found.append(s_over_root_total(100 * norm.sf(cuts - DISTANCE), 1000 * norm.sf(cuts)))
    peak, smoothed = ideal(100, 1000) - np.mean(found, axis=0)
    assert smoothed < 0.6 * peak
    cliff = np.where(is_signal & (np.arange(1000) < 800), 2, 0) + np.random.default_rng(0).random(
        1000
    )
    assert np.mean((cliff > Scan(events, cliff).smoothed().threshold) == (cliff > 2)) > 0.99


def test_negative_weights_count_with_their_signs(booster):
    def with_decoys(X, y, w):
        """Add signal-like background twice, once with each sign."""
        decoys = np.vstack([X[y == 1][:30]] * 2)
        return np.vstack([X, decoys]), np.append(y, [0] * 60), np.append(w, np.repeat([1, -1], 30))

    X, y, w = with_decoys(*FIT)
    options = {"sample_weight": w, "validation": with_decoys(*HELD)}
    result, clean = maximize_significance(booster, X, y, **options), post_fit(booster)
    assert result.yields == pytest.approx(clean.yields)
    assert result.significance == pytest.approx(clean.scan_significance, rel=0.03)
    small = maximize_significance(booster, X, y, max_leaves=30, **options)
    assert on_new_events(small) > 0.93 * ideal(*small.yields)
    with pytest.raises(ValueError, match="search takes no negative"):
        maximize_significance(booster, X, y, method="annealing", **options)


def test_a_negligible_negative_weight_in_validation_changes_nothing(booster):
    X, y, weight = HELD
    results = [
        post_fit(booster, max_leaves=60, validation=(X, y, np.append(first, weight[1:])))
        for first in (1e-9, -1e-9)
    ]
    np.testing.assert_allclose(*(result.score(X) for result in results), atol=1e-6)


def test_background_that_cancels_is_not_taken_for_none():
    weight = np.array([1, 1, -1, -1, 1, 1, 1, 1.0])
    events = Events(np.arange(8) > 5, weight, (2.0, 2.0), s_over_root_total)
    assert events.value(~np.isin(np.arange(8), [4, 5])) == pytest.approx(2 / math.sqrt(2 + 2))


def test_a_dataset_stands_for_its_arrays(booster):
    fit, held = (lightgbm.Dataset(X, y, weight=w) for X, y, w in (FIT, HELD))
    packed = maximize_significance(booster, fit, validation=held, max_leaves=10)
    assert str(packed) == str(post_fit(booster, max_leaves=10))


def test_a_booster_cuts_on_its_raw_score_and_the_signal_may_come_first():
    X, y, w = FIT
    settings = {"objective": "binary", "num_leaves": 4, "num_threads": 1, "verbose": -1}
    booster = lightgbm.train(settings, lightgbm.Dataset(X, 1 - y), 20)
    validation = HELD[0], 1 - HELD[1], HELD[2]
    result = maximize_significance(
        booster, X, 1 - y, sample_weight=w, validation=validation, signal=0
    )
    assert result.score(X) == pytest.approx(-result.model.predict(X, raw_score=True))
    assert result.interval[0] < on_new_events(result) < result.interval[1]


def test_a_scalar_function_and_the_scale_of_weights(spoiled):
    named = post_fit(spoiled)
    own = post_fit(spoiled, criterion=lambda s, b: s / math.sqrt(s + b))
    assert (own.cut, own.significance) == pytest.approx((named.cut, named.significance))
    more = post_fit(spoiled, sample_weight=4 * FIT[2], validation=(*HELD[:2], 4 * HELD[2]))
    assert more.significance == pytest.approx(2 * named.significance)


def test_a_held_out_fraction_keeps_the_yields(spoiled):
    X, y, w = HELD
    y, w = pd.Series(y, index=np.arange(len(y))[::-1]), np.where(X[:, 3] > 1, 0, w)
    result = maximize_significance(spoiled, X.tolist(), y, sample_weight=w, validation=0.5)
    assert result.yields == pytest.approx((w @ y, w @ (1 - y)))
    assert result.interval[0] < on_new_events(result) < result.interval[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"validation": None}, "not trained on"),
        ({"validation": HELD[:2]}, "both or neither"),
        ({"validation": tuple(part[:12] for part in HELD)}, "at least 10"),
        ({"sample_weight": -FIT[2]}, "positive sum"),
        ({"sample_weight": FIT[2][1:]}, "inconsistent"),
        ({"criterion": "auc"}, "criterion"),
        ({"criterion": lambda s, b: s * np.nan}, "NaN"),
        ({"method": "kappa"}, "search"),
        ({"signal": "s"}, "does not know"),
        ({"yields": (1, 0)}, "yields"),
        ({"max_depth": 0}, "max_depth"),
        ({"max_bytes": 10}, "No model"),
    ],
)
def test_bad_input(spoiled, options, message):
    with pytest.raises(ValueError, match=message):
        post_fit(spoiled, **options)


def test_three_classes_are_refused():
    model = RandomForestClassifier(2).fit(FIT[0], np.arange(1200) % 3)
    with pytest.raises(ValueError, match="two classes"):
        post_fit(model)


@pytest.mark.parametrize("weight", [None, FIT[2]])
@pytest.mark.parametrize("model", [XGBClassifier(n_estimators=5), RandomForestClassifier(10)])
def test_the_cut_is_never_chosen_on_the_training_set(model, weight):
    model.fit(*FIT[:2], sample_weight=weight)
    for validation in (0.3, FIT, tuple(part[::2] for part in FIT)):
        with pytest.raises(ValueError, match="not trained on"):
            post_fit(model, validation=validation)


def test_labels_whose_index_is_out_of_order_are_refused(booster):
    y = pd.Series(HELD[1]).sample(frac=1, random_state=0)
    with pytest.raises(ValueError, match="index in another order"):
        post_fit(booster, validation=(pd.DataFrame(HELD[0]), y, HELD[2]))
