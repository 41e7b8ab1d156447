"""The real data sets: Parquet files in the folder that CVXPRUNE_DATA names."""

import os
from pathlib import Path

import pandas as pd

FOLDER = Path(os.environ.get("CVXPRUNE_DATA", Path(__file__).parents[2] / "shared" / "data"))
BINARY = ["magic", "higgs_7k", "atlas_higgs_10k", "adult", "spambase", "phoneme", "eeg_eye_state"]
REGRESSION = ["california_housing", "elevators", "bike_sharing"]
# Nothing is tuned on these, which lie in the folder's `report`.
REPORT = ["htru2", "mammography", "credit_default", "bank_marketing", "electricity", "wall_robot"]
REPORT += ["diamonds", "abalone"]
NUMBERS = [*REGRESSION, "diamonds", "abalone"]


def load(name, seed=0, codes=False):
    """Return shuffled X and y; with `codes`, X is float32 with category codes and -1 for NaN."""
    folder = FOLDER / "report" if name in REPORT else FOLDER
    frame = pd.read_parquet(folder / f"{name}.parquet").sample(frac=1, random_state=seed)
    X, y = frame.drop(columns="target"), frame["target"]
    if codes:
        categories = {column: X[column].cat.codes for column in X.select_dtypes("category")}
        return X.assign(**categories).fillna(-1).to_numpy("float32"), y.to_numpy()
    return X, y


def split(*arrays):
    """Return the training (60%), validation (20%) and test (20%) parts of the arrays."""
    n = len(arrays[0])
    cuts = [0, int(0.6 * n), int(0.8 * n), n]
    return [tuple(array[cuts[i] : cuts[i + 1]] for array in arrays) for i in range(3)]
