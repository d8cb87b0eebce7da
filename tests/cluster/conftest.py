import pytest

from tests.cluster.layout import Layout
from tests.cluster.library import Library


@pytest.fixture
def library(site):
    return Library(site, 300)


@pytest.fixture
def layout(tmp_path, mysql, redis_server):
    """One master on MySQL and Redis, not yet started."""
    with Layout(tmp_path, mysql.new_url(), redis_server.new_url()) as made:
        yield made
