"""Narsky and Porter's three problems, as cases of the general one."""

from __future__ import annotations

from typing import Any

import cvxpy as cp
import numpy as np

from cvxprune.convex import formulations
from cvxprune.convex.general import Problem
from cvxprune.convex.literal import Terms


class PenalizedMSE(Problem):
    """Problem (1): minimise ``Σ w_n (y_n - H[n] @ α)² + penalty * Σ α``.

    The options are `Problem`'s.
    """

    def __init__(self, H: Any, y: Any, sample_weight: Any = None, **options: Any) -> None:
        super().__init__(H, y, sample_weight, loss="squared", **options)

    def _formulate(self, terms: Terms) -> cp.Problem:
        _, H, y, w, alpha, penalty, budget, cost, b = terms
        if budget is not None or self.n_outputs > 1:
            return super()._formulate(terms)
        return formulations.penalized_mse(H, y[:, 0], w, alpha, penalty, cost, b[:, 0])


class ConstrainedMSE(PenalizedMSE):
    """Problem (2): minimise ``Σ w_n (y_n - H[n] @ α)²`` with ``Σ α <= budget``.

    The options are `Problem`'s.
    """

    form = "budget"

    def _formulate(self, terms: Terms) -> cp.Problem:
        _, H, y, w, alpha, _, budget, cost, b = terms
        if budget is None or self.n_outputs > 1:
            return super()._formulate(terms)
        return formulations.constrained_mse(H, y[:, 0], w, alpha, budget, cost, b[:, 0])


class ConstrainedExponential(Problem):
    """Problem (3): minimise ``Σ w_n exp(-y_n H[n] @ α)`` with ``Σ α <= budget``.

    The options are `Problem`'s.
    """

    form = "budget"

    def __init__(self, H: Any, y: Any, sample_weight: Any = None, **options: Any) -> None:
        super().__init__(H, y, sample_weight, loss="exponential", **options)

    def _formulate(self, terms: Terms) -> cp.Problem:
        _, H, chance, w, alpha, _, budget, cost, b = terms
        if budget is None or self.n_outputs > 1 or not np.isin(chance, (0, 1)).all():
            return super()._formulate(terms)
        y = 2 * chance[:, 0] - 1
        return formulations.constrained_exponential(H, y, w, alpha, budget, cost, b[:, 0])
