"""The tutorials' data: MAGIC gamma-ray telescope events (Bock and Savicky)."""

import os
from pathlib import Path

import pandas as pd
from sklearn.datasets import fetch_openml

QUICK = "CVXPRUNE_QUICK" in os.environ  # run at a reduced size


def magic():
    """Return shuffled X and y (1 = gamma), from the folder CVXPRUNE_DATA or else from OpenML."""
    if folder := os.environ.get("CVXPRUNE_DATA"):
        frame = pd.read_parquet(Path(folder) / "magic.parquet")
    else:
        found = fetch_openml("MagicTelescope", version=1)
        # The rows are sorted by class, so the row number that may come first must not be learnt.
        frame = found.data.iloc[:, -10:].assign(target=(found.target == "g").astype(int))
    frame = frame.sample(frac=1, random_state=0)[: 1500 if QUICK else None]
    return frame.drop(columns="target").to_numpy(float), frame["target"].to_numpy()


def split(X, y):
    """Return training (60%), validation (20%) and test (20%) rows, each as (X, y)."""
    first, second = int(0.6 * len(y)), int(0.8 * len(y))
    return [
        (X[part], y[part]) for part in (slice(first), slice(first, second), slice(second, None))
    ]
