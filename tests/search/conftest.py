import pytest

from common.page import Fields
from tests.search.local import LocalCluster, docs_of


@pytest.fixture
def index():
    """Index pages on three shards. Each is named by its path, and is a text or `Fields`."""

    def build(pages=None, **named):
        fields = {
            f"http://site.test/{name}": Fields("", page) if isinstance(page, str) else page
            for name, page in (pages or named).items()
        }
        return LocalCluster.of(docs_of(fields.items()), shards=3)

    return build
