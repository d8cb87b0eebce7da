"""Fixtures for every test folder."""

import os
import tempfile
from pathlib import Path

import pytest

from cli.kernels import kernel_cache
from tests.support.cluster import Cluster
from tests.support.servers import MySql, Redis
from tests.support.site import Site

# Tests and the clusters that they start compile each kernel once between them.
os.environ["NUMBA_CACHE_DIR"] = str(kernel_cache(Path(tempfile.gettempdir(), "shoal-tests")))

_clusters = []


@pytest.fixture(scope="session")
def mysql(tmp_path_factory):
    with MySql(tmp_path_factory.mktemp("mysql")) as server:
        yield server


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
def site():
    with Site() as served:
        yield served


@pytest.fixture(scope="session")
def start_cluster(request, tmp_path_factory):
    """Start a `Cluster`. It stops with the test, or the module fixture, that started it."""

    def start(shards=1, storage="embedded", **options):
        if storage == "servers":
            options["db"] = request.getfixturevalue("mysql").new_url()
            options["redis"] = request.getfixturevalue("redis_server").new_url()
        _clusters.append(Cluster(tmp_path_factory.mktemp("cluster"), shards, **options))
        return _clusters[-1].start()

    return start


@pytest.fixture(scope="module", autouse=True)
def _module_clusters():
    kept = len(_clusters)
    yield
    _stop_clusters(kept)


@pytest.fixture(autouse=True)
def _test_clusters():
    kept = len(_clusters)  # Fixtures of a wider scope have been set up by now.
    yield
    _stop_clusters(kept)


def _stop_clusters(kept):
    while len(_clusters) > kept:
        _clusters.pop().stop()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.failed:
        logs = (cluster for cluster in _clusters if cluster.log_path.exists())
        report.sections += [(f"Log of {cluster.url}", cluster.log()[-6000:]) for cluster in logs]
    return report
