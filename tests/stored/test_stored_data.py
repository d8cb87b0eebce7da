"""What each release wrote opens whole in this version."""

import shutil

import pytest

from tests.stored.make import HERE, SECRET, TUNING
from tests.support.cluster import Cluster

VERSIONS = ["0.1.0"]


def check(cluster):
    status = cluster.wait_idle()
    (source,) = status["sources"]
    assert (status["pages"], source["pages"], source["has_credentials"]) == (3, 3, True)
    assert cluster.request("GET", "/api/search?q=tower", signed_in=False).status_code == 401
    assert cluster.get("/api/tuning").json() == TUNING

    def found(query):
        hits = cluster.search(query, correct=0)["hits"]
        return [hit["url"].removeprefix(source["seed"]) for hit in hits]

    assert (found("beacon"), found("船只"), found("barnacle")) == (["light"], ["zh"], [])
    assert "light" in found("handbook")  # Only by a link, through a redirect.
    (hit,) = cluster.search("paraffin")["hits"]
    assert hit["section"]["url"].endswith("/light#lamp")
    assert "A tower." in cluster.get(f"/api/pages/{hit['id']}").json()["text"]
    story = cluster.get("/api/why", url=f"{source['seed']}gone").json()
    assert story["visits"][0]["reason"] == "removed"


@pytest.mark.parametrize("version", VERSIONS)
def test_a_data_folder_opens(version, tmp_path):
    cluster = Cluster(tmp_path, env=SECRET)
    cluster.data.mkdir(0o700)
    shutil.unpack_archive(HERE / f"{version}.zip", cluster.data)
    with cluster:
        assert len(cluster.status()["shards"]) == 2
        check(cluster)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_backup_restores(version, start_cluster):
    cluster = start_cluster(1, "servers", env=SECRET)
    cluster.cli("restore", HERE / f"{version}.backup")
    check(cluster)
