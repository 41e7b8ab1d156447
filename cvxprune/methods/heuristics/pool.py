"""The learners' outputs on the rows, for judging many mixes of them at once."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from sklearn.utils import gen_batches

from cvxprune.candidate import Candidate
from cvxprune.data.rows import Rows
from cvxprune.methods.base import Task
from cvxprune.methods.heuristics.subsets import Subsets
from cvxprune.threads import no_false_alarms
from cvxprune_adapters.tree import Array

Criterion = Callable[[Array, Array, Array], float]

_MOST_OUTPUTS = 2**26  # of learners on rows; beyond this, rows are sampled
_CACHED = 2**16  # scores that are judged at a time


class Pool:
    """Judges mixes of the learners. A mix holds a factor, zero or more, for each one's weight.

    Only a mix's proportions matter. An average or a vote keeps the original's sum of weights.
    A few boosted trees add up to too little, so their sum gets the slope and intercept that bring
    it closest to the original's score.

    Attributes
    ----------
    subsets : Subsets
    rng : numpy.random.Generator
    spread : ndarray of shape (n_learners,)
        How much each learner varies the score.
    n_scores : int
        The scores that judging one mix computes.
    """

    def __init__(self, task: Task, criterion: Criterion | None, max_rows: int) -> None:
        ensemble, scoring = task.ensemble, task.scoring
        self.ensemble, self.criterion = ensemble, criterion
        self.subsets, self.rng = Subsets(task), np.random.default_rng(task.seed)
        self.boosted = ensemble.kind == "boosted"
        outputs = np.arange(ensemble.n_outputs)[:, None]
        first, stop = np.array([(t.output, t.outputs.stop) for t in ensemble.trees]).T
        self.feeds = (first <= outputs) & (outputs < stop)
        self.line = np.cumsum(self.feeds, axis=1) - 1  # of a learner, in an output's table

        rows = self._sample(task.rows, min(max_rows, _MOST_OUTPUTS // self.feeds.sum()))
        self.weight, self.share = rows.weight, rows.weight / rows.weight.sum()
        self._tabulate(rows)
        self.base = (rows.margin + ensemble.offsets + self.means.sum(axis=1)).T
        if rows.labels is not None:
            self.target, self.loss, own = rows.labels.T, scoring.loss, scoring.own
        elif scoring.votes:
            assert ensemble.classes is not None
            self.target = scoring.code(ensemble.classes[ensemble.winners(rows.original)]).T
            self.loss, own = scoring.loss, scoring.own
        else:
            self.target, own = scoring.soft(rows.original).T, scoring.fit
            self.loss = lambda target, score: own.value(target, scoring.scale * score)
        if criterion is None and own.name == "squared" and scoring.scale == 1:
            self._compress()
        self.n_scores = self.base.size
        self.dtype = self.tables[0].dtype
        self.batch = max(_CACHED // self.n_scores, 1)
        self.base, self.share = self.base.astype(self.dtype), self.share.astype(self.dtype)
        self.targets = np.tile(self.target.astype(self.dtype), self.batch)
        self.original = self.sums(np.ones((1, len(ensemble.trees))))[:, 0] * self.share

    def __call__(self, mixes: Array) -> Array:
        """Return the criterion, to be minimised, for each row of `mixes`."""
        return self.judge(self.sums(mixes), mixes @ self.ensemble.weights)

    def sums(self, mixes: Array) -> Array:
        """Return the (n_outputs, n_mixes, n_rows) sums of the learners, before any scaling."""
        sums = np.empty((len(self.tables), len(mixes), len(self.share)), self.dtype)
        for out, table, feeds in zip(sums, self.tables, self.feeds, strict=True):
            factors = mixes[:, feeds].astype(self.dtype)
            used = factors.any(axis=0)
            lines = used if used.mean() < 0.3 else slice(None)
            np.matmul(factors[:, lines], table[lines], out=out)
        return sums

    @no_false_alarms
    def judge(self, sums: Array, totals: Array) -> Array:
        """Return the criterion of mixes, given their `sums` and their total weights."""
        values = np.empty(len(totals))
        for start in range(0, len(totals), self.batch):
            part = slice(start, start + self.batch)
            scores = sums[:, part] * self._scale(sums[:, part], totals[part])[:, None]
            scores += self.base[:, None]
            values[part] = self._values(scores)
        return np.where((totals > 0) & ~np.isnan(values), values, np.inf)

    def with_each(self, mix: Array, learners: Array) -> Array:
        """Return the criterion of a mix with each of these learners added to it in turn."""
        weights, held = self.ensemble.weights, self.sums(mix[None])
        values = []
        for part in gen_batches(len(learners), self.batch):
            added = learners[part]
            sums = held.repeat(len(added), axis=1)
            for out, table, feeds, line in zip(
                sums, self.tables, self.feeds[:, added], self.line[:, added], strict=True
            ):
                out[slice(None) if feeds.all() else feeds] += table[line[feeds]]
            values.append(self.judge(sums, mix @ weights + weights[added]))
        return np.concatenate(values)

    def varying(self, mix: Array, free: Array) -> Callable[[Array], float]:
        """Return the criterion as a function of the factors of the `free` learners alone."""
        weights, rest = self.ensemble.weights, mix * (1 - self.subsets.mix(free))
        held, total = self.sums(rest[None]), rest @ weights
        each = self.sums(1.0 * (free[:, None] == np.arange(len(mix))))

        def value(factors: Array) -> float:
            sums = held + factors[None].astype(self.dtype) @ each
            return self.judge(sums, total + factors[None] @ weights[free])[0]

        return value

    def candidate(self, mix: Array, method: str) -> Candidate:
        """Return the model that this mix was judged as."""
        ensemble = self.ensemble
        total = mix[None] @ ensemble.weights
        if self.boosted:
            mix = mix * self._scale(self.sums(mix[None]), total)
        else:
            mix = mix * ensemble.weights.sum() / total
        offsets = ensemble.offsets + self.means @ (1 - mix)
        return Candidate.reweighted(ensemble, mix * ensemble.weights, method, offsets)

    def _scale(self, sums: Array, totals: Array) -> Array:
        if self.boosted:
            top = (sums @ self.original[:, :, None]).sum(axis=0)[:, 0]
            bottom = np.square(sums).sum(axis=0) @ self.share
        else:
            top, bottom = self.ensemble.weights.sum(), totals
        valid = (top > 0) & (bottom > 0)
        return np.divide(top, bottom, out=np.ones(len(totals), self.dtype), where=valid)

    def _values(self, scores: Array) -> Array:
        if self.criterion is None:
            flat = scores.reshape(len(scores), -1)
            losses = self.loss(self.targets[:, : flat.shape[1]].T, flat.T)
            return losses.reshape(scores.shape[1:]) @ self.share
        target, each = self.target.T, scores.transpose(1, 2, 0).astype(float)
        if len(scores) == 1:
            target, each = target[:, 0], each[:, :, 0]
        return np.array([float(self.criterion(target, score, self.weight)) for score in each])

    def _sample(self, rows: Rows, most: int) -> Rows:
        """Return at most this many rows of positive weight, with the total weight of all."""
        which = np.flatnonzero(rows.weight)
        if len(which) > most:
            which = np.sort(self.rng.choice(which, most, replace=False))
        sample = rows.take(which)
        sample.weight = sample.weight * (rows.weight.sum() / sample.weight.sum())
        return sample

    def _tabulate(self, rows: Rows) -> None:
        """Make each output's table of the weighted learners that feed it, one to a line."""
        ensemble = self.ensemble
        self.tables = [np.empty((n, len(rows)), np.float32) for n in self.feeds.sum(axis=1)]
        self.means, variance = np.zeros(self.feeds.shape), np.zeros(len(ensemble.trees))
        for part in gen_batches(len(variance), max(64 // ensemble.n_outputs, 1)):
            H = rows.matrix(np.arange(part.start, part.stop)).transpose(1, 2, 0)
            H = H * ensemble.weights[part, None]
            means = H @ self.share
            variance[part] = np.square(H - means[:, :, None]).sum(axis=0) @ self.share
            if self.boosted and ensemble.contract.intercept:
                self.means[:, part] = means
            H -= self.means[:, part, None]
            for k, feeds in enumerate(self.feeds[:, part]):
                self.tables[k][self.line[k, part][feeds]] = H[k, feeds]
        self.spread = np.sqrt(variance)

    def _compress(self) -> None:
        """Replace the rows by about one for each learner that give the same squared errors."""
        n = max(map(len, self.tables)) + 1
        if 2 * n > len(self.share):
            return
        root, residuals = np.sqrt(self.share * n), self.target - self.base
        self.base, self.target = np.zeros((2, len(self.tables), n))
        self.share = np.full(n, 1 / n)
        for k, (table, residual) in enumerate(zip(self.tables, residuals, strict=True)):
            R = np.linalg.qr((np.vstack([table, residual]) * root).T, mode="r")
            lines = np.pad(np.transpose(R), [(0, 0), (0, n - len(R))])
            self.tables[k], self.target[k] = np.ascontiguousarray(lines[:-1]), lines[-1]
