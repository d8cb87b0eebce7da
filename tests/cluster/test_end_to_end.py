"""A crawl through the whole cluster, on both kinds of storage."""

import contextlib
import os
import signal
from collections import Counter

import psutil
import pytest
import redis

from common.urls import url_id
from tests.cluster.library import Library, exported_urls, results
from tests.support.site import Reply, page
from tests.support.waiting import wait_for


def test_hits_and_scores_do_not_depend_on_shards_or_storage(start_cluster, library):
    answers = []
    for shards, storage in ((1, "embedded"), (3, "servers")):
        library.site.requests.clear()
        cluster = start_cluster(shards, storage)
        cluster.cli("seed", library.site.url, "--wait")
        status = cluster.status()
        assert status["pages"] == len(library.urls)
        assert [shard["pages"] > 0 for shard in status["shards"]] == [True] * shards
        assert set(Counter(library.site.paths).values()) == {1}
        answers.append(results(cluster))
        cluster.stop()
    assert answers[0] == answers[1]
    for hit in (hit for hits in answers[0].values() for hit in hits):
        assert sum(hit["explain"].values()) == pytest.approx(hit["score"], abs=1e-3)


def test_a_page_is_found_by_the_words_of_a_link_from_another_shard(start_cluster, site):
    def in_first_shard(path):
        return url_id(site.origin + path) < 2**62

    target = next(p for n in range(99) if in_first_shard(p := f"/t{n}") != in_first_shard("/"))
    site.routes = {
        "/": page("Home", "Welcome", {"/old": "quokka handbook"}),
        "/old": Reply(status=301, headers={"Location": target}),
        target: page("Marsupials", "Small and friendly"),
    }
    cluster = start_cluster(2)
    cluster.cli("seed", site.url, "--wait")
    assert [shard["pages"] for shard in cluster.status()["shards"]] == [1, 1]
    hits = {hit["url"]: hit for hit in cluster.search("quokka", explain=1)["hits"]}
    assert hits[site.origin + target]["explain"]["anchors"] > 0
    assert hits[site.origin + target]["explain"]["keywords"] == 0


@pytest.mark.parametrize("storage", ["embedded", "servers"])
def test_kill_9_in_mid_crawl_loses_nothing_and_the_crawl_finishes(
    start_cluster, site, storage, tmp_path
):
    library = Library(site, 1200)
    cluster = start_cluster(2, storage)
    cluster.post("/api/sources", {"url": site.url, "rate": 300}).raise_for_status()
    before = cluster.wait_status(lambda status: status["sources"][0]["pages"] > 200)
    processes = cluster.processes()
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            os.kill(process.pid, signal.SIGKILL)
    cluster.kill()
    asked_before = len(site.paths)
    assert asked_before < len(library.urls)

    cluster.start()
    assert cluster.status()["pages"] >= before["sources"][0]["pages"]
    assert cluster.wait_idle()["pages"] == len(library.urls)
    assert exported_urls(cluster, tmp_path) == sorted(library.urls)
    asked_again = {site.origin + path for path in site.paths[asked_before:]} & library.urls
    assert len(asked_again) <= len(library.urls) - 200

    expected = results(cluster)
    cluster.stop()
    site.requests.clear()
    cluster.start()
    assert results(cluster) == expected
    cluster.wait_idle()
    assert not site.paths


def test_a_flushed_redis_is_rebuilt_from_sql(start_cluster, site):
    library = Library(site, 600)
    cluster = start_cluster(1, "servers")
    cluster.post("/api/sources", {"url": site.url, "rate": 300}).raise_for_status()
    with redis.Redis.from_url(cluster.redis) as store:
        for pages in (20, 200):
            cluster.wait_status(lambda status, pages=pages: status["pages"] > pages)
            wait_for(store.dbsize)
            store.flushdb()
        assert cluster.wait_idle()["pages"] == len(library.urls)
        assert store.dbsize() == 0
    assert set(Counter(site.paths).values()) == {1}
