"""Seeded synthetic problems, with so many test rows that a rise in loss is known closely."""

from dataclasses import dataclass

import catboost
import lightgbm
import numpy as np
import xgboost
from sklearn import ensemble, metrics
from sklearn.tree import DecisionTreeClassifier

import cvxprune

TEST_ROWS = 50_000
HISTOGRAM = ("XGBoost", "LightGBM", "HistGradientBoosting", "CatBoost")
FORESTS = ("RandomForest", "ExtraTrees", "Bagging")
FAMILIES = (*HISTOGRAM, *FORESTS, "GradientBoosting", "AdaBoost")
CLASSES = ("noisy classes", "separable classes", "a rare class", "four classes")
TARGETS = (*CLASSES, "noisy numbers", "accurate numbers")
EVIDENCE = ("folds", "folds", "folds", "folds and validation", "validation", "neither", "no labels")


@dataclass(frozen=True)
class Scenario:
    """A model family, a kind of data, and the evidence that `prune` is given."""

    seed: int
    family: str
    target: str
    evidence: str
    n_rows: int
    n_features: int
    grouped: bool

    @classmethod
    def draw(cls, seed):
        rng = np.random.default_rng([seed, 0])
        family, evidence = FAMILIES[seed % len(FAMILIES)], EVIDENCE[seed % len(EVIDENCE)]
        if evidence == "no labels" and family == "AdaBoost":  # its error rate has no lower bound
            evidence = "neither"
        numbers = family != "AdaBoost" and evidence != "no labels"
        target = str(rng.choice(TARGETS if numbers else CLASSES))
        while True:  # many rows and many features at once would only cost time
            n_rows, n_features = np.exp(rng.uniform(*np.log([[100, 5], [20_000, 600]]))).astype(int)
            if n_rows * n_features <= (1e6 if family in HISTOGRAM else 1.5e5):
                break
        return cls(seed, family, target, evidence, int(n_rows), int(n_features), rng.random() < 0.2)

    def rows(self, count, part):
        """Return X, y and groups. A group's rows are alike, and share a part of their noise."""
        law, rng = (np.random.default_rng([self.seed, k]) for k in (1, 2 + part))
        width = self.n_features
        groups = np.arange(count) // (8 if self.grouped and part < 2 else 1)

        def draw(*shape):
            shared = rng.standard_normal((groups[-1] + 1, *shape), dtype=np.float32)[groups]
            own = rng.standard_normal((count, *shape), dtype=np.float32) if self.grouped else shared
            return (shared + own) / (2**0.5 if self.grouped else 2)

        X = draw(width)
        # From a few strong features to all of them weak.
        strength = np.arange(1, width + 1, dtype=np.float32) ** -law.choice([0.0, 0.7, 1.5, 3.0])
        signal = X @ (strength * law.choice([-1, 1], width)).astype(np.float32)
        signal /= np.linalg.norm(strength)
        curved, stepped, paired = law.uniform(0, 1, 3)
        signal += curved * np.sin(2 * X[:, 1]) + stepped * np.sign(X[:, 2]) / 2
        signal += paired * X[:, 0] * np.sign(X[:, 3])
        signal /= np.sqrt(1 + curved**2 / 2 + stepped**2 / 4 + paired**2)
        noise = {"separable classes": 0, "accurate numbers": 0.1}.get(
            self.target, law.uniform(0.4, 2)
        )
        y = (signal + noise * draw()) / np.hypot(1, noise)
        cuts = {"a rare class": [1.9 if self.n_rows > 1000 else 1.4], "four classes": [-0.8, 0, 1]}
        if self.target in CLASSES:
            y = np.digitize(y, cuts.get(self.target, [0]))
        return X, y, groups if self.grouped else None

    def model(self):
        """Return an unfitted model: stock, but for the number of trees of the slowest."""
        kind = "Classifier" if self.target in CLASSES else "Regressor"
        if self.family == "XGBoost":
            return getattr(xgboost, f"XGB{kind}")()
        if self.family == "LightGBM":
            return getattr(lightgbm, f"LGBM{kind}")(verbose=-1)
        if self.family == "CatBoost":
            quiet = {"verbose": 0, "allow_writing_files": False, "border_count": 32}
            return getattr(catboost, f"CatBoost{kind}")(100, learning_rate=0.1, **quiet)
        if self.family == "AdaBoost":
            member = DecisionTreeClassifier(max_depth=2, max_features="sqrt")
            return ensemble.AdaBoostClassifier(member, n_estimators=100, random_state=self.seed)
        model = getattr(ensemble, self.family + kind)(random_state=self.seed)
        sampled = self.family in ("RandomForest", "ExtraTrees", "GradientBoosting")
        return model.set_params(max_features="sqrt") if sampled else model

    def loss(self, model, X, y):
        """Return the loss that the tolerance speaks of, by scikit-learn's own functions."""
        if self.target not in CLASSES:
            return metrics.mean_squared_error(y, model.predict(X))
        if self.family == "AdaBoost":
            return metrics.zero_one_loss(y, model.predict(X))
        measure = metrics.brier_score_loss if self.family in FORESTS else metrics.log_loss
        return measure(y, model.predict_proba(X).astype(float).clip(0, 1))

    def run(self):
        """Prune with the default tolerance; return how many times smaller, and the test rise."""
        X, y, groups = self.rows(self.n_rows, 0)
        model = self.model().fit(X, y)
        options = {"groups": groups, "cv": "auto" if "folds" in self.evidence else None}
        if "validation" in self.evidence:
            X_held, y_held, groups_held = self.rows(self.n_rows // 2, 1)
            options["validation"] = X_held, y_held, None, None, groups_held
        result = cvxprune.prune(model, X, None if self.evidence == "no labels" else y, **options)
        if result.method == "original":
            return 1.0, 0.0
        test = self.rows(TEST_ROWS, 2)[:2]
        rise = self.loss(result.model, *test) / self.loss(model, *test) - 1
        return result.summary["before"]["leaves"] / result.n_leaves, rise
