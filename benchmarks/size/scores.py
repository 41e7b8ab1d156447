"""Native models on test rows, and curves of their loss against their size."""

import pickle

import numpy as np
from sklearn import metrics

import cvxprune


def loss(measure, model, X, y):
    """Return a model's loss by scikit-learn's own functions."""
    predicted = getattr(model, "predict_proba", model.predict)(X).astype(float)
    if measure == "squared error":
        return metrics.mean_squared_error(y, predicted)
    predicted = np.c_[1 - predicted, predicted] if predicted.ndim == 1 else predicted
    predicted = predicted.clip(0, 1) / predicted.clip(0, 1).sum(axis=1, keepdims=True)
    if measure == "1 - AUC":
        return 1 - metrics.roc_auc_score(y, predicted[:, 1])
    return (metrics.brier_score_loss if measure == "Brier" else metrics.log_loss)(y, predicted)


def point(unit, measure, model, test):
    """Save and load a native model, and return its size and test loss."""
    model = pickle.loads(pickle.dumps(model))
    ensemble = cvxprune.adapt(model)
    return ensemble.size(ensemble.trees)[unit == "leaves"], loss(measure, model, *test)


class Curve:
    """Test loss against size, linear in the logarithm of the size between the points."""

    def __init__(self, points):
        self.sizes, self.losses = np.transpose(sorted(points))

    def at(self, size):
        return np.interp(np.log(size), np.log(self.sizes), self.losses)

    def size_for(self, loss):
        """Return where the curve first gets down to this loss; infinity if it never does."""
        reached = np.flatnonzero(self.losses <= loss)
        if not len(reached):
            return np.inf
        span = slice(max(reached[0] - 1, 0), reached[0] + 1)
        return np.exp(np.interp(-loss, -self.losses[span], np.log(self.sizes[span])))
