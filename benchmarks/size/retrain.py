"""The rival to beat: LightGBM trained again at a small size, tuned on the validation rows."""

from time import process_time

import lightgbm
import numpy as np
import optuna
from sklearn.metrics import log_loss, mean_squared_error

LEAF_SETTINGS = [(n, rate) for n in (2, 4, 8, 15, 30, 60) for rate in (0.1, 0.2, 0.4, 0.7, 1.0)]
TREE_RATES = (0.05, 0.1, 0.2, 0.35, 0.5, 0.8)
FEWEST_TRIALS = 20


def settings_for_leaves(total):
    """Return (trees, parameters) for each way to spend this many leaves."""
    return [
        (total // n, {"num_leaves": n, "learning_rate": rate, "lambda_l2": 2})
        for n, rate in LEAF_SETTINGS
        if n <= total
    ]


def settings_for_trees(count):
    """Return (trees, parameters) for this many trees of the original's shape."""
    return [(count, {"num_leaves": 31, "learning_rate": rate}) for rate in TREE_RATES]


def search(train, validation, objective, sizes, settings):
    """Return the booster with the least validation loss at each size.

    The rows are binned once for the whole search, as a careful user would have it.
    """
    base = {"verbose": -1, "seed": 0, "feature_pre_filter": False, **objective}
    rows = lightgbm.Dataset(*train, params=base).construct()
    X, y = validation
    loss = mean_squared_error if objective["objective"] == "regression" else log_loss
    best = []
    for size in sizes:
        boosters = [lightgbm.train(base | extra, rows, trees) for trees, extra in settings(size)]
        best.append(boosters[np.argmin([loss(y, booster.predict(X)) for booster in boosters])])
    return best


def tuned(train, validation, objective, rounds, most_leaves, seconds):
    """Return the booster of so many rounds that Optuna finds best in this CPU time."""
    base = {"verbose": -1, "seed": 0, "feature_pre_filter": False, "bagging_freq": 1, **objective}
    rows, (X, y) = lightgbm.Dataset(*train, params=base).construct(), validation
    loss = mean_squared_error if objective["objective"] == "regression" else log_loss

    def fit(trial):
        settings = {
            "num_leaves": trial.suggest_int("num_leaves", 2, most_leaves, log=True),
            "learning_rate": trial.suggest_float("learning_rate", 0.02, 1, log=True),
            "lambda_l2": trial.suggest_float("lambda_l2", 0.01, 100, log=True),
            "min_data_in_leaf": trial.suggest_int("min_data_in_leaf", 2, 200, log=True),
            "feature_fraction": trial.suggest_float("feature_fraction", 0.4, 1),
            "bagging_fraction": trial.suggest_float("bagging_fraction", 0.5, 1),
        }
        return lightgbm.train(base | settings, rows, rounds)

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
    stock = {
        "lambda_l2": 0.01,
        "min_data_in_leaf": 20,
        "feature_fraction": 1,
        "bagging_fraction": 1,
    }
    for rate in TREE_RATES:  # so that it is never worse than the plain search
        study.enqueue_trial(stock | {"num_leaves": most_leaves, "learning_rate": rate})
    end = process_time() + seconds
    while process_time() < end or len(study.trials) < FEWEST_TRIALS:
        study.optimize(lambda trial: loss(y, fit(trial).predict(X)), n_trials=1)
    return fit(study.best_trial)
