"""Train new copies of scikit-learn's estimators."""

from __future__ import annotations

from typing import Any

from sklearn.base import clone

from cvxprune_adapters.adapter import Adapter
from cvxprune_adapters.boosters import inherits
from cvxprune_adapters.errors import NoRecipeError
from cvxprune_adapters.training import training

QUIET = {"verbose": False, "warm_start": False, "oob_score": False, "memory": None}
_SILENT = {"logging_level": "Silent", "silent": True}


class EstimatorAdapter(Adapter):
    """The base of the adapters whose model is regrown by cloning it."""

    def final_size(self) -> dict[str, Any]:
        """Return the parameters that make a copy grow just as far as the model did."""
        return {"n_estimators": len(self.model.estimators_)}

    def regrow(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        base_margin: Any = None,
        *,
        seed: int,
        n_threads: int | None = None,
        groups: Any = None,
    ) -> Any:
        if base_margin is not None:
            raise NoRecipeError(f"{type(self.model).__name__} is not trained with a base margin")
        with training():
            # A model may take its columns in any order, unless LightGBM has rewritten their names.
            names = list(getattr(self.model, "feature_names_in_", ()))
            if hasattr(X, "iloc") and names and set(names) <= set(X.columns):
                X = X[names]
            model = quiet_clone(self.model, seed, n_threads).set_params(**self.final_size())
            return model.fit(
                X, y, **{} if sample_weight is None else {"sample_weight": sample_weight}
            )


def quiet_clone(estimator: Any, seed: int, n_threads: int | None) -> Any:
    """Return a seeded, unfitted copy of which no part prints, caches or calls back."""
    new = clone(estimator)
    if new is estimator:  # frozen
        return new
    changes: dict[str, Any] = {}
    for key, value in {"": new, **new.get_params()}.items():
        name = key.rpartition("__")[2]
        if name in QUIET and value and value != -1:  # -1 is as quiet as LightGBM gets
            changes[key] = QUIET[name]
        elif name == "random_state" and value is None:
            changes[key] = seed
        elif name == "n_jobs" and n_threads is not None:
            changes[key] = n_threads
        elif hasattr(type(value), "set_callbacks"):  # clones share their original's
            value.set_callbacks()
    new.set_params(**changes)
    for value in new.get_params().values():  # these two print by default, and CatBoost writes
        if inherits(value, "lightgbm", "LGBMModel"):
            value.set_params(verbose=-1)
        elif inherits(value, "catboost", "CatBoost"):
            given = value.get_params()  # it takes only one of three ways to ask for silence
            silent = {key: _SILENT[key] for key in _SILENT if key in given} or {"verbose": False}
            threads = {} if n_threads is None else {"thread_count": n_threads}
            value.set_params(allow_writing_files=False, **silent, **threads)
    return new
