"""The time for a whole frontier, beside the retraining search over the same sizes."""

from time import perf_counter

import numpy as np

import cvxprune
from benchmarks.data import REPORT
from benchmarks.pages import table
from benchmarks.size import retrain
from benchmarks.size.curves import LEAVES, TREES, outputs
from benchmarks.size.models import objective, original, ours, parts

TIMED = [("XGBoost", "leaves", 360), ("XGBoost", "leaves", 1440), ("LightGBM", "trees", 50)]


@ours
def seconds(family, unit, limit, name):
    """Return our time and the rival's, one straight after the other."""
    model, (train, validation, _) = original(family, name, 0), parts(name, 0)
    sizes = [n // outputs(name) for n in (LEAVES if unit == "leaves" else TREES) if n <= limit]
    settings, task = getattr(retrain, f"settings_for_{unit}"), objective(name)
    start = perf_counter()
    cvxprune.prune(model, *train, validation=validation, **{f"max_{unit}": limit})
    middle = perf_counter()
    retrain.search(train, validation, task, sizes, settings)
    return middle - start, perf_counter() - middle


def timing_table():
    for _, unit, _ in TIMED[1:]:  # the kernels are loaded at their first use
        cvxprune.prune(
            original("XGBoost", "abalone", 0), *parts("abalone", 0)[0], **{f"max_{unit}": 9}
        )
    times = np.array([[seconds(*timed, name) for timed in TIMED] for name in REPORT])
    rows = [["set", *(f"to {limit:,} {unit}" for _, unit, limit in TIMED)]]
    for name, pairs in zip(REPORT, times, strict=True):
        rows.append([name, *(f"{a:.1f} s / {b:.1f} s = {a / b:.2f}" for a, b in pairs)])
    medians = np.median(times[..., 0] / times[..., 1], axis=0)
    return table([*rows, ["**median**", *(f"{ratio:.2f}" for ratio in medians)]])
