"""Faults that users of other crawlers have reported, each against a real cluster."""

import itertools
import secrets
import time
import zlib
from datetime import date, timedelta

import pytest

from tests.crawler.support import crawl, found, recrawl, redirect, typed, visit
from tests.support.site import Reply, page


def test_text_is_intact_whatever_the_page_says_of_its_encoding(cluster, site):
    site.routes = {
        "/": page("Home", links=["gbk", "meta", "wrong", "xhtml", "headless"]),
        "/gbk": typed("<p>镕铸".encode("gbk"), "text/html; charset=gb2312"),
        "/meta": "<meta charset=utf-8><p>部署".encode(),
        "/wrong": typed("<p>naïve 备份".encode(), "text/html; charset=utf-88"),
        "/xhtml": typed(
            b'<?xml version="1.0"?><html><head><script src="x"/></head><body>okapi</body></html>',
            "application/xhtml+xml",
        ),
        "/headless": "<h2>Ports</h2><p>Open <b>fire</b>wall</p>",
    }
    crawl(cluster, site.url)
    for query, snippet in [
        ("镕铸", "镕铸"),
        ("部署", "部署"),
        ("备份", "naïve 备份"),
        ("okapi", "okapi"),
    ]:
        assert [hit["snippet"] for hit in cluster.search(query)["hits"]] == [snippet]
    assert found(cluster, '"Ports Open firewall"', site) == ["/headless"]


def test_links_are_followed_once_and_bad_ones_are_skipped(cluster, site):
    links = ["/wiki/中", "/wiki/%E4%B8%AD", "http://[your-host]/", "/ok", "/faq#top", "/50%"]
    site.routes = {"/": page("Home", links=links)}
    site.routes |= {path: page(path) for path in ("/wiki/%E4%B8%AD", "/ok", "/faq", "/50%25")}
    assert crawl(cluster, site.url)["pages"] == 5
    assert sorted(site.paths) == sorted([*site.routes, "/robots.txt", "/sitemap.xml"])


def calendar(request):
    day = date(2020, 1, 1) + timedelta(int(request.path.partition("=")[2] or 0))
    number = (day - date(2020, 1, 1)).days
    return page("Events", f"Nothing on {day:%A %d %B %Y}", [f"?day={number + n}" for n in (1, -1)])


@pytest.mark.parametrize(
    "route",
    [
        lambda request: page("More", request.path, ["more/"]),
        calendar,
        lambda request: page("Shop", "Wares", [f"/s/{secrets.token_hex(12)}/{n}" for n in "ab"]),
        lambda request: page("Shop", "Wares", [f"/{n}?visit={secrets.token_hex(4)}" for n in "ab"]),
    ],
    ids=["deeper", "calendar", "session in the path", "session in the query"],
)
def test_an_endless_site_ends_and_reports_the_trap(cluster, site, route):
    site.routes = {"*": route}
    assert crawl(cluster, site.url)["outcomes"]["trap"] > 0
    assert len(site.paths) < 1000


def test_well_known_session_ids_never_make_new_pages(cluster, site):
    tokens = itertools.count()
    site.routes = {"*": lambda _: page("Shop", links=[f"/a?PHPSESSID={next(tokens)}"])}
    assert crawl(cluster, site.url)["pages"] == 2


def test_a_server_that_first_hands_out_a_session_is_crawled(cluster, site):
    def with_cookie(request):
        if request.headers["Cookie"] == "s=1":
            return page("Cookie")
        return Reply(status=302, headers={"Location": "/b", "Set-Cookie": "s=1; Path=/"})

    site.routes = {"/": redirect("/;jsessionid=A1"), "/;jsessionid=A1": page("Home", links="b")}
    site.routes["/b"] = with_cookie
    assert crawl(cluster, site.url)["pages"] == 2


def test_a_body_that_is_cut_short_or_empty_replaces_no_page(cluster, site):
    site.routes = {"/": page("Home", "vicuna", "a"), "/a": page("A", "vicuna too")}
    crawl(cluster, site.url)
    site.routes = {"/": "", "/a": lambda _: Reply(iter([b"<p>"]), headers={"Content-Length": "9"})}
    recrawl(cluster, site.url)
    assert found(cluster, "vicuna", site) == ["/", "/a"]
    assert visit(cluster, site.url + "a")["reason"] == "unreachable"


def test_robots_rules_hold_behind_a_bom_and_the_longest_wins(cluster, site):
    rules = "\ufeffUser-agent: *\r\nDisallow: /hr/\r\nDisallow: /d/\r\nAllow: /d/pub/\r\n"
    site.routes = {
        "/robots.txt": typed(rules, "text/plain"),
        "/": page("Home", links=["/hr/pay", "/d/x", "/d/pub/a"]),
        "/d/pub/a": page("Public"),
    }
    crawl(cluster, site.url)
    assert sorted(site.paths) == ["/", "/d/pub/a", "/robots.txt", "/sitemap.xml"]
    assert visit(cluster, site.url + "hr/pay")["reason"] == "robots"


def test_a_sitemap_named_gz_may_hold_plain_xml(cluster, site):
    site.routes = {
        "/robots.txt": f"Sitemap: {site.url}map.xml.gz",
        "/map.xml.gz": typed(
            f"<urlset><url><loc>{site.url}lone</loc></url></urlset>", "application/gzip"
        ),
        "/": page("Home"),
        "/lone": page("Lone", "quagga"),
    }
    crawl(cluster, site.url)
    assert found(cluster, "quagga", site) == ["/lone"]


def test_an_outage_deletes_nothing_and_a_410_deletes_one_page(cluster, site):
    healthy = {"/": page("Home", "ibex", ["a", "b"]), "/a": page("A", "ibex")}
    site.routes = healthy = healthy | {"/b": page("B", "ibex")}
    crawl(cluster, site.url)
    for outage in ({"*": 503}, {"/robots.txt": 404, "*": 503}):
        site.routes = outage
        assert "503" in recrawl(cluster, site.url)["problem"]
        assert found(cluster, "ibex", site) == ["/", "/a", "/b"]
    site.routes = healthy | {"/b": 410}
    assert recrawl(cluster, site.url)["problem"] == ""
    assert found(cluster, "ibex", site) == ["/", "/a"]
    site.stop()
    assert recrawl(cluster, site.url)["outcomes"]["unreachable"] >= 2
    assert found(cluster, "ibex", site) == ["/", "/a"]


def test_a_word_in_the_shared_menu_finds_only_the_page_that_explains_it(cluster, site):
    names = ["Quotas", *(f"Topic{letter}" for letter in "abcdefghi")]
    menu = "".join(f'<li><a href="/{name}">{name}</a>' for name in names)
    site.routes = {f"/{n}": f"<ul>{menu}</ul><h1>{n}</h1><p>All about {n}." for n in names}
    assert crawl(cluster, site.url + "Topica")["pages"] == 10
    assert found(cluster, "quotas", site) == ["/Quotas"]


def test_a_page_without_a_title_takes_its_heading_or_its_name(cluster, site):
    site.routes = {"/": '<h2>Notes</h2><p>tapir <a href="a%20b.html">x</a>', "*": "<p>tapir"}
    crawl(cluster, site.url)
    assert {hit["title"] for hit in cluster.search("tapir")["hits"]} == {"Notes", "a b.html"}


def test_why_says_that_a_script_shell_needs_javascript(cluster, site):
    site.routes = {"/": '<title>App</title><div id="root"></div><script src="/app.js"></script>'}
    done = cluster.cli("seed", site.url, "--wait", check=False)
    assert done.returncode and "JavaScript" in done.stderr
    assert "needs JavaScript" in cluster.cli("why", site.url).stdout


def test_pages_that_would_never_end_fail_with_a_reason_and_the_crawl_goes_on(cluster, site):
    def gigabyte():
        packer = zlib.compressobj(1, wbits=31)
        for _ in range(1024):
            yield packer.compress(bytes(1 << 20))

    def drip():
        for _ in range(120):
            time.sleep(1)
            yield b"x"

    site.routes = {
        "/": page("Home", links=["nested", "bomb", "drip", "loop", "fine"]),
        "/nested": "<div>" * 100_000 + "deep",
        "/bomb": lambda _: Reply(gigabyte(), headers={"Content-Encoding": "gzip"}),
        "/drip": lambda _: Reply(drip()),
        "/loop": redirect("/loop"),
        "/fine": page("Fine", "dugong"),
    }
    crawl(cluster, site.url)
    reasons = [visit(cluster, site.url + p)["reason"] for p in ("nested", "bomb", "drip", "loop")]
    assert reasons == ["unreadable", "too-large", "too-slow", "http-error"]
    assert found(cluster, "dugong", site) == ["/fine"]
