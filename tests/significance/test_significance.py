import math
import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from xgboost import XGBClassifier

from cvxprune import maximize_significance, methods
from cvxprune.significance import ams, s_over_root_total
from cvxprune.significance.choice import choose, cross_fit
from cvxprune.significance.events import Events
from cvxprune_adapters import adapt


def sample(seed, n=1200):
    """Return events of which the signal is rare by weight."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) % 2
    X = rng.normal(size=(n, 4)) + y[:, None] * [1.2, 0.8, 0.5, 0]
    return X, y, rng.uniform(0.5, 1.5, n) * np.where(y, 0.2, 1.0)


FIT, HELD, NEW = sample(0), sample(1), sample(2, 20_000)


def post_fit(model, **options):
    options = {"sample_weight": FIT[2], "validation": HELD} | options
    return maximize_significance(model, *FIT[:2], **options)


def on_new_events(result):
    X, y, w = NEW
    passes = result.select(X)
    s, b = (np.average(passes[y == k], weights=w[y == k]) for k in (1, 0))
    return s_over_root_total(s * result.yields[0], b * result.yields[1])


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
    cut, value = events.scan(score)
    assert value == pytest.approx(max(values))
    assert events.value(score > cut) == pytest.approx(value)
    assert events.take(np.arange(100)).expected.sum(axis=1) == pytest.approx(events.yields)


def test_a_cut_between_neighbouring_floats_separates_them():
    events = Events(np.arange(4) > 1, np.ones(4), (5.0, 5.0), s_over_root_total)
    low = np.nextafter(np.float32(1), np.float32(0))
    score = np.array([low, low, 1, 1], dtype=np.float32)
    assert (score > events.scan(score)[0]).tolist() == [False, False, True, True]


def test_luck_is_neither_chosen_nor_reported():
    """On noise every cut passes as much background as signal, but the best seems not to."""
    rng = np.random.default_rng(0)
    events = Events(np.arange(200) % 2 == 1, np.ones(200), (1.0, 1.0), lambda s, b: s - b)
    noise = rng.normal(size=(25, 200))
    assert np.mean([events.scan(score)[1] for score in noise]) > 0.06
    assert np.mean([events.value(cross_fit(events, score[None], 0)) for score in noise]) < 0.04
    good = noise[0] + 2 * events.is_signal
    assert choose(events, np.array([noise[1], good]), 0)[0] == 1
    alike = good + 0.05 * noise[:9] * (np.arange(9) > 0)[:, None]
    assert choose(events, alike, 0)[0] == 0


def test_a_lucky_hard_cut_seldom_makes_a_worse_model_win():
    is_signal, wins = np.arange(2000) % 2 == 1, 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        events = Events(is_signal, rng.lognormal(0, 0.8, 2000), (700.0, 4e5), ams)
        plain = rng.normal(size=2000) + 2 * is_signal
        scores = np.vstack([plain, plain + rng.normal(0, 0.5, (8, 2000))])
        wins += choose(events, scores, 0)[0] > 0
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
        lightgbm.LGBMClassifier(n_estimators=20, num_leaves=4, n_jobs=1, verbose=-1),
    ],
)
def test_the_cut_is_the_best_on_the_native_score_within_the_limits(model):
    result = post_fit(model.fit(*FIT[:2]), criterion="ams", max_trees=5, yields=(50, 2000))
    assert type(result.model) is type(model)
    assert len(adapt(result.model).trees) == result.n_trees <= 5
    X, y, w = HELD
    score = result.model.predict_proba(X)[:, 1]

    def value(passes):
        s, b = (np.average(passes[y == k], weights=w[y == k]) for k in (1, 0))
        return ams(50 * s, max(2000 * b, 2000 * w[y == 0].min() / w[y == 0].sum()))

    assert value(score > result.cut) == pytest.approx(max(value(score >= c) for c in set(score)))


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
        ({"sample_weight": -FIT[2]}, "negative"),
        ({"sample_weight": FIT[2][1:]}, "inconsistent"),
        ({"criterion": "auc"}, "criterion"),
        ({"criterion": lambda s, b: s * np.nan}, "NaN"),
        ({"method": "kappa"}, "search"),
        ({"signal": "s"}, "does not know"),
        ({"yields": (1, 0)}, "yields"),
    ],
)
def test_bad_input(spoiled, options, message):
    with pytest.raises(ValueError, match=message):
        post_fit(spoiled, **options)


def test_three_classes_are_refused():
    model = RandomForestClassifier(2).fit(FIT[0], np.arange(1200) % 3)
    with pytest.raises(ValueError, match="two classes"):
        post_fit(model)
