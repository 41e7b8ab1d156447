"""Binary classifiers that decide at a threshold of their own."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.utils.validation import check_is_fitted

from cvxprune_adapters.ensemble import Ensemble
from cvxprune_adapters.errors import UnsupportedModelError
from cvxprune_adapters.scikit_learn.stand_ins import stand_in, swapped
from cvxprune_adapters.scikit_learn.wrappers import WrapperAdapter


class ThresholdAdapter(WrapperAdapter):
    """The threshold stays as it is, in a copy that is regrown too."""

    @classmethod
    def accepts(cls, model: Any) -> bool:
        return isinstance(model, FixedThresholdClassifier | TunedThresholdClassifierCV)

    def unwrap(self, model: Any) -> Any:
        if isinstance(model, TunedThresholdClassifierCV):
            check_is_fitted(model)
        return getattr(model, "estimator_", model.estimator)  # a fixed one needs no fit of its own

    def wrap(self, inner: Any) -> Any:
        if self._cuts_raw_score and not hasattr(inner, "decision_function"):
            raise UnsupportedModelError(
                f"The threshold is on decision_function, which {type(inner).__name__} lacks."
            )
        return swapped(self.model, [self.unwrap(self.model)], [inner])

    def read(self) -> Ensemble:
        ensemble, model = super().read(), self.model
        if ensemble.classes is None or len(ensemble.classes) != 2:
            raise UnsupportedModelError(f"A {type(model).__name__} needs two classes.")
        if isinstance(model, TunedThresholdClassifierCV):
            cut, positive = model.best_threshold_, model._curve_scorer._get_pos_label()
        else:
            cut, positive = model.threshold, model.pos_label
        first = positive is not None and positive == ensemble.classes[0]
        if isinstance(cut, str):
            cut = 0.5
        elif self._cuts_raw_score:
            reader, score = stand_in(ensemble, slice(1)), np.array([[-cut if first else cut]])
            score = score / reader.decision_function(np.ones((1, 1)))
            cut = reader.predict_proba(score)[0, 1 - first]
        # A row that lies on the threshold goes to the positive class, whichever that is.
        cut = np.nextafter(1.0 - cut, 1) if first else cut
        return replace(ensemble, threshold=float(np.clip(cut, 0, 1)))

    def regrow(self, *rows: Any, **options: Any) -> Any:
        return self.wrap(super().regrow(*rows, **options))

    @property
    def _cuts_raw_score(self) -> bool:
        method, inner = self.model.response_method, self.inner.model
        return method == "decision_function" or not hasattr(inner, "predict_proba")
