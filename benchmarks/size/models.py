"""The original models, trained once for each data set and seed."""

from pathlib import Path

import lightgbm
import numpy as np
import xgboost
from joblib import Memory
from sklearn import ensemble

from benchmarks.data import NUMBERS, load, split

FOLDER = Path(__file__).parents[1] / ".cache" / "size"
ours, theirs = (Memory(FOLDER / side, verbose=0).cache for side in ("ours", "rival"))


def parts(name, seed):
    """Return the training, validation and test rows."""
    return split(*load(name, seed, codes=True))


def objective(name):
    """Return LightGBM's parameters for a set's task."""
    if name in NUMBERS:
        return {"objective": "regression"}
    classes = len(np.unique(load(name)[1]))
    return (
        {"objective": "binary"} if classes == 2 else {"objective": "softmax", "num_class": classes}
    )


@theirs
def original(family, name, seed):
    """Return the fitted model of this family."""
    train, validation, _ = parts(name, seed)
    kind = "Regressor" if name in NUMBERS else "Classifier"
    if family == "LightGBM":
        model = getattr(lightgbm, f"LGBM{kind}")(n_estimators=1500, learning_rate=0.03, verbose=-1)
        stop = lightgbm.early_stopping(50, verbose=False)
        return model.fit(*train, eval_set=[validation], callbacks=[stop])
    if family == "XGBoost":
        start = {"base_score": 0.5} if objective(name)["objective"] == "binary" else {}
        model = getattr(xgboost, f"XGB{kind}")(n_estimators=100, learning_rate=0.1, **start)
        return model.fit(*train)
    features = 1 / 3 if name in NUMBERS else "sqrt"
    forest = getattr(ensemble, f"RandomForest{kind}")
    return forest(max_leaf_nodes=256, max_features=features, random_state=seed).fit(*train)
