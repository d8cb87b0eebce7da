"""Only a clear signal removes a page, and nothing outlives the operator's removal."""

import pytest

from common.codec import pack, unpack
from common.messages.crawl import Outcome
from common.messages.transfer import BeginReading, FinishReading, Upload
from common.source import Rules
from tests.support.corpus import write_pages
from tests.support.site import Reply, page


@pytest.fixture(scope="module")
def running(start_cluster):
    return start_cluster(2)


@pytest.fixture
def cluster(running):
    yield running
    for source in running.status()["sources"]:
        running.post("/api/remove", {"target": source["seed"]}).raise_for_status()
    assert running.wait_idle()["pages"] == 0


def crawl(cluster, site, **rules):
    cluster.post("/api/sources", {"url": site.url, **rules}).raise_for_status()
    return cluster.wait_idle()


def hub(count):
    routes = {f"/{n}": page(f"Page {n}", f"word{n}") for n in range(count)}
    return routes | {"/": page("Home", "start", list(routes))}


def transfer(cluster, request):
    reply = cluster.request("POST", f"/api/transfer/{type(request).__name__}", data=pack(request))
    assert reply.ok, reply.text
    return unpack(reply.content, request.reply_type)


def test_an_interrupted_read_does_not_carry_out_the_removals_of_an_empty_mount(cluster, tmp_path):
    folder = write_pages(tmp_path / "mount", 30)
    cluster.cli("seed", folder, "--base-url", "http://docs.test/", "--wait")
    begin = BeginReading("folder", str(folder), Rules(base_url="http://docs.test/"))
    assert transfer(cluster, FinishReading(transfer(cluster, begin), complete=True)).state == "held"

    reading = transfer(cluster, begin)
    seen = [Outcome(f"http://docs.test/p{number}.html", "unreadable") for number in range(1, 20)]
    transfer(cluster, Upload(reading, seen))
    transfer(cluster, FinishReading(reading, complete=False))
    assert cluster.wait_idle()["pages"] == 30


def test_a_site_that_sends_every_page_to_one_waits_for_the_operator(cluster, site):
    site.routes = hub(30)
    crawl(cluster, site)
    site.routes = {"/": site.routes["/"], "/robots.txt": 404}
    site.routes["*"] = Reply(status=301, headers={"Location": "/"})
    status = crawl(cluster, site)
    assert (status["pages"], status["sources"][0]["state"]) == (31, "held")
    cluster.cli("recrawl", "--confirm", "--wait")
    assert cluster.status()["pages"] == 1


def test_a_site_that_moves_each_page_to_a_new_address_needs_no_word(cluster, site):
    site.routes = hub(30)
    crawl(cluster, site)
    for n in range(30):
        site.routes[f"/new/{n}"] = site.routes[f"/{n}"]
        site.routes[f"/{n}"] = Reply(status=301, headers={"Location": f"/new/{n}"})
    assert crawl(cluster, site)["pages"] == 31
    assert [hit["url"] for hit in cluster.search("word7")["hits"]] == [f"{site.url}new/7"]


def test_a_redirect_to_a_huge_url_costs_only_that_page(cluster, site):
    site.routes = hub(3) | {"/1": Reply(status=302, headers={"Location": "/" + "x" * 20_000})}
    assert crawl(cluster, site)["pages"] == 3


def test_a_page_that_two_sources_hold_stays_until_both_are_removed(cluster, site):
    site.routes = hub(2)
    crawl(cluster, site)
    cluster.cli("seed", f"{site.url}1", "--wait")
    cluster.cli("remove", site.url)
    assert cluster.wait_idle()["pages"] == 1
    assert cluster.search("word1")["total"] == 1


def test_signed_in_text_does_not_outlive_its_source_in_a_shared_page(cluster, site):
    def shared(request):
        if request.headers.get("Cookie"):
            return page("Team", "salaries")
        unchanged = request.headers.get("If-None-Match")
        return (
            Reply(status=304) if unchanged else Reply(page("Team", "welcome"), 200, {"ETag": '"a"'})
        )

    site.routes = {"/": page("Home", "start", ["/team"]), "/team": shared}
    crawl(cluster, site)
    cluster.cli("seed", f"{site.url}team", "--cookie", "session=1", "--wait")
    assert cluster.search("salaries")["total"] == 1
    cluster.cli("remove", f"{site.url}team")
    assert cluster.wait_idle()["pages"] == 2
    assert cluster.search("salaries", correct=0)["total"] == 0
    assert cluster.search("welcome")["total"] == 1


def test_seeding_again_with_one_secret_keeps_the_others(cluster, site):
    site.routes = hub(1)
    crawl(cluster, site, auth="me:word")
    (source,) = crawl(cluster, site, cookies="theme=dark")["sources"]
    assert source["has_credentials"]
    assert site.requests[-1].headers["Cookie"] == "theme=dark"
    assert site.requests[-1].headers["Authorization"].startswith("Basic ")


def test_a_page_limit_turns_the_rest_down_without_fetching_it(cluster, site):
    site.routes = hub(5000)
    status = crawl(cluster, site, max_pages=10)
    assert status["pages"] == 10
    assert status["sources"][0]["outcomes"]["page-limit"] >= 4991
    assert len(site.paths) < 15
