import pytest


@pytest.fixture(scope="module")
def cluster(start_cluster):
    """One cluster for a module. Each test's site has its own port, and so is its own source."""
    return start_cluster()
