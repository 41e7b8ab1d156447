"""Real data for the tests that need it."""

import pytest

from benchmarks import data


def load(name, **options):
    if not (data.FOLDER / f"{name}.parquet").exists():
        pytest.skip(f"needs {name}.parquet in the folder that CVXPRUNE_DATA names")
    return data.load(name, **options)
