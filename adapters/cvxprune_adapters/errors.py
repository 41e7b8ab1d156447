"""What can go wrong in reading, writing and regrowing a model."""

from __future__ import annotations

# What to do with a class that is made of trees, or wraps them, but is not read.
_NEAREST = {
    "IsolationForest": "Its score is no prediction of labels. Fit a regressor to its "
    "score_samples and prune that, or fit it again with fewer n_estimators.",
    "OneVsOneClassifier": "OneVsRestClassifier can be pruned.",
    "OutputCodeClassifier": "OneVsRestClassifier can be pruned.",
    "ClassifierChain": "MultiOutputClassifier can be pruned.",
    "RegressorChain": "MultiOutputRegressor can be pruned.",
    "RandomTreesEmbedding": "Its leaves are its output. Fit it again with fewer n_estimators.",
    **dict.fromkeys(
        ["DecisionTreeClassifier", "DecisionTreeRegressor"], "One tree shrinks by its ccp_alpha."
    ),
    **dict.fromkeys(["PrunedClassifier", "PrunedRegressor"], "Its native model is estimator_."),
    **dict.fromkeys(
        ["RFE", "RFECV", "SelfTrainingClassifier", "RANSACRegressor"],
        "Prune its estimator_, on the rows and columns that this passes to it.",
    ),
}


class UnsupportedModelError(TypeError, ValueError):
    """The model's class, or one of its settings, is not one that can be pruned."""


class NoAdapterError(UnsupportedModelError):
    """No adapter reads the model's class."""

    @classmethod
    def of(cls, model: object) -> NoAdapterError:
        """Return the error for a model, with the nearest thing that works."""
        name = type(model).__name__
        advice = _NEAREST.get(
            name,
            "cvxprune reads scikit-learn's forests, Bagging, AdaBoostClassifier and gradient "
            "boosting; XGBoost, LightGBM and CatBoost; pipelines, searches, calibration, "
            "thresholds, voting, stacking and the like around these; and lists of fitted "
            "estimators. For another class, register an adapter.",
        )
        return cls(f"{name} is not supported. {advice}")


class NoRecipeError(ValueError):
    """A model cannot be trained again. The message is a clause that says why."""


class MismatchError(ValueError):
    """The native library scores a model differently from its description."""
