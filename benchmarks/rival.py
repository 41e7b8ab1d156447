"""XGBoost trained again under a limit, with its settings tuned by Optuna on the validation rows."""

import pickle
from itertools import count
from time import process_time

import numpy as np
import optuna
import xgboost

MOST_ROUNDS, PATIENCE = 400, 15


def settings(trial, depth):
    """Return a shape, a rate, regularisation and sampling."""
    return {
        "grow_policy": "lossguide",
        "max_depth": trial.suggest_int("max_depth", 1, depth),
        "max_leaves": trial.suggest_int("max_leaves", 2, 2**depth, log=True),
        "learning_rate": trial.suggest_float("learning_rate", 0.04, 1.5, log=True),
        "reg_lambda": trial.suggest_float("reg_lambda", 0.01, 300, log=True),
        "min_child_weight": trial.suggest_float("min_child_weight", 0.01, 100, log=True),
        "subsample": trial.suggest_float("subsample", 0.5, 1),
        "colsample_bynode": trial.suggest_float("colsample_bynode", 0.3, 1),
    }


class Rival:
    """The search for one model's task, on its most important features if they are limited."""

    def __init__(self, model, train, validation, limits):
        booster, self.limits = model.get_booster(), limits
        gains = booster.get_score(importance_type="total_gain")
        order = np.argsort([-gains.get(f"f{i}", 0) for i in range(model.n_features_in_)])
        self.columns = np.sort(order[: limits.get("max_features")])
        # The rows are binned once for the whole search, as a careful user would have it.
        self.train = xgboost.QuantileDMatrix(train[0][:, self.columns], train[1])
        self.held = xgboost.DMatrix(validation[0][:, self.columns], validation[1])
        self.base, outputs = {"objective": model.objective, "nthread": 1}, 1
        if model.objective == "multi:softprob":
            self.base["num_class"] = outputs = model.n_classes_
        self.rounds = limits.get("max_trees", MOST_ROUNDS * outputs) // outputs
        self.wrapper_bytes = len(pickle.dumps(model)) - len(pickle.dumps(booster))
        self.loss, self.best = np.inf, None

    def search(self, trials, seconds, start=None):
        """Try at least so many settings, for at least so long, and return the best."""
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
        depth, end = self.limits.get("max_depth", 8), process_time() + seconds
        usual = {"max_depth": min(depth, 4), "max_leaves": 2 ** min(depth, 4), "learning_rate": 0.3}
        usual |= dict.fromkeys(["reg_lambda", "min_child_weight", "subsample"], 1.0)
        study.enqueue_trial(start or usual | {"colsample_bynode": 1.0})
        for done in count():
            if done >= trials and process_time() > end:
                return study.best_params
            study.optimize(lambda trial: self._train(settings(trial, depth)), 1)

    def predict(self, X):
        """Return the best model's predictions, with a column for each class."""
        found = self.best.inplace_predict(X[:, self.columns]).astype(float)
        return np.c_[1 - found, found] if self.base["objective"] == "binary:logistic" else found

    def _train(self, parameters):
        """Boost while the limits allow and the validation loss falls; return its least value."""
        booster, losses = xgboost.Booster(self.base | parameters, [self.train, self.held]), []
        room = self.limits.get("max_bytes", np.inf) - self.wrapper_bytes
        for done in range(self.rounds):
            booster.update(self.train, done)
            if room < np.inf and len(pickle.dumps(booster)) > room:
                break
            losses.append(float(booster.eval(self.held).rpartition(":")[2]))
            if done - np.argmin(losses) >= PATIENCE:
                break
        if (least := min(losses, default=np.inf)) < self.loss:
            self.loss, self.best = least, booster[: int(np.argmin(losses)) + 1]
        return least
