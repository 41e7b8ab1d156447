"""Fixtures that several folders of tests share."""

import os

import pytest


def pytest_configure():
    # Parallel test processes inherit this; with threads of their own they would only wait.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def _cluster():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        # On a busy machine, a worker that a test has killed may be slow to come back.
        pytest.importorskip("dask").config.set({"distributed.deploy.lost-worker-timeout": "10m"}),
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def client(_cluster):
    """A client of two worker processes on loopback, which is Dask's default during the test."""
    with _cluster.as_current():
        yield _cluster
