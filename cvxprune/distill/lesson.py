"""What a small model learns from: the original's outputs, blended with the labels."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from cvxprune.data.rows import Rows
from cvxprune.data.scoring import Scoring
from cvxprune.selection.evidence import Evidence
from cvxprune_adapters.tree import Array

T = TypeVar("T")

ROWS_PER_LEAF = 20
GROWTH = (4, 16)  # a lesson's rows for each real one, at least and at most
ROWS = (6_000, 40_000)  # synthetic rows bring a lesson at least and at most this far
HELD_OUT_ROWS = 5_000
BLENDS = (0.0, 0.25, 0.5, 1.0)
RIDGES = (0.5, 2.0, 8.0, 32.0, 128.0, 512.0, 2048.0)


class Setting(NamedTuple):
    """The labels' share in the targets of real rows, and the ridge, counted in average rows."""

    blend: float = 0.0
    ridge: float = 8.0


class Lesson:
    """Real, synthetic and held-out rows in one block; the held-out ones have no weight.

    Scores are (n_rows, n_outputs). Weights are scaled so that a real row counts about once.
    The more leaves the largest model will have, the more synthetic rows are drawn.
    """

    def __init__(self, evidence: Evidence, scoring: Scoring, n_leaves: int = 0) -> None:
        self.scoring, real, mixer = scoring, evidence.fit, evidence.mixer
        taught = [real]
        if mixer is not None:
            wanted = np.clip(ROWS_PER_LEAF * n_leaves, *np.multiply(GROWTH, len(real)))
            count = int(np.clip(wanted, *ROWS)) - len(real)
            doubt = scoring.doubt(mixer.rows.original)
            taught.append(mixer.draw(max(count, len(real) // 3), doubt)[0])
        self.labelled = scoring.fits_labels and bool(evidence.held_out) and real.labels is not None
        held = [_thinned(evidence.unseen, HELD_OUT_ROWS // 2)]
        if self.labelled and evidence.held_out:
            held.append(_thinned(evidence.held_out, HELD_OUT_ROWS))
        self.held_out = slice(n_taught := sum(map(len, taught)), None)
        # Shuffled, so that the first rows are a fair sample of all.
        shuffled = np.random.default_rng(0).permutation(n_taught)
        order = np.append(shuffled, n_taught + np.arange(sum(map(len, held))))
        self.rows = Rows.join(taught + held).take(order)
        self._held_weight = np.concatenate([rows.weight / rows.weight.sum() for rows in held])
        self._synthetic = len(held[0])
        weights = [rows.weight / rows.weight.sum() * len(real) for rows in taught]
        self.weight = np.concatenate([*weights, 0 * self._held_weight])[order, None]
        self._soft = scoring.soft(self.rows.original)
        self._labels = self._soft.copy()
        if self.labelled:
            self._labels[np.argsort(shuffled)[: len(real)]] = real.labels
            self._labels[-len(held[1]) :] = held[1].labels
        self._held_target = self._labels[self.held_out]
        self.row_curvature = self.curvature(self.rows.original).sum() / self.weight.sum()
        self.row_curvature = max(self.row_curvature / self._soft.shape[1], 1e-12)
        own = self.rows.original - self.rows.margin
        self.centre = np.average(own, axis=0, weights=self.weight[:, 0])
        self.negligible = 1e-10 * float(np.sum(self.curvature(own) * (own - self.centre) ** 2))
        share = self.weight[:, 0] / self.weight.sum() + 1e-3 / len(self.rows)
        self.cover = share * real.ensemble.trees[0].cover[0]

    def __len__(self) -> int:
        return len(self.rows)

    def target(self, blend: float) -> Array:
        """Return the original's outputs, moved this far toward the labels where there are any."""
        return self._soft + blend * (self._labels - self._soft)

    def loss(self, target: Array, score: Array) -> float:
        """Return the weighted loss."""
        return float(self.weight[:, 0] @ self.scoring.fit.value(target, self.scoring.scale * score))

    def gradient(self, target: Array, score: Array) -> Array:
        """Return the derivative of `loss` in each score."""
        scale = self.scoring.scale
        return scale * self.weight * self.scoring.fit.gradient(target, scale * score)

    def curvature(self, score: Array) -> Array:
        """Return the expected second derivative of `loss` in each score."""
        scale = self.scoring.scale
        return scale**2 * self.weight * self.scoring.fit.curvature(self._soft, scale * score)

    def tune(
        self, fit: Callable[[Setting], tuple[Array, T]], start: Setting, trust: float
    ) -> tuple[Setting, T]:
        """Walk from a setting to better ones, as long as the held-out loss falls.

        `fit` returns the held-out rows' score under a setting, and the fit itself. That loss is
        the one on held-out labels, with the share `trust`, and else the distance from the original.
        """
        weight = trust * self._held_weight
        weight[: self._synthetic] = self._held_weight[: self._synthetic] * (1.001 - trust)
        tried: dict[Setting, tuple[float, T]] = {}

        def held_out_loss(setting: Setting) -> float:
            if setting not in tried:
                score, result = fit(setting)
                losses = self.scoring.fit.value(self._held_target, self.scoring.scale * score)
                tried[setting] = float(weight @ losses), result
            return tried[setting][0]

        best = start
        for field, values in [("blend", BLENDS), ("ridge", RIDGES)]:
            if field == "blend" and not (self.labelled and trust > 0.05):
                continue
            at = values.index(getattr(best, field))
            for onward in (values[at + 1 :], values[:at][::-1]):
                before = best
                for value in onward:
                    step = best._replace(**{field: value})
                    if held_out_loss(best) <= held_out_loss(step):
                        break
                    best = step
                if best != before:
                    break
        return best, tried[best][1]


def _thinned(rows: Rows, most: int) -> Rows:
    return rows.take(np.arange(0, len(rows), -(-len(rows) // most)))
