"""Each test here runs on the embedded storage and on the servers."""

import pytest

from common.sql import open_server


@pytest.fixture(params=["sqlite", "mysql"])
def server(request, tmp_path):
    url = request.getfixturevalue("mysql").new_url() if request.param == "mysql" else ""
    return open_server(url, tmp_path)
