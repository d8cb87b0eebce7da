"""Scope, the web's rules, freshness and files, through a real cluster."""

import gzip
import itertools
import subprocess
import threading
import time

from tests.crawler import support
from tests.crawler.support import crawl, found, recrawl, redirect, typed, visit
from tests.support.needs import need
from tests.support.site import Reply, Site, page
from tests.support.waiting import wait_for


def reasons(cluster, site, *paths):
    return [visit(cluster, site.origin + path)["reason"] for path in paths]


def test_a_crawl_keeps_to_its_folder_and_says_why(cluster, site):
    links = ["a", "old/b", "../blog", "logo.png", "data", "gone", "denied"]
    site.routes = {
        "/docs": redirect("/docs/", 301),
        "/docs/": page("Docs", links=links),
        "/docs/a": page("A", links=["deep"]),
        "/docs/data": typed(b"{}", "application/json"),
        "/docs/denied": 403,
    }
    seed = f"127.0.0.1:{site.port}/docs"
    cluster.cli("seed", seed, "--exclude", "old/*", "--max-depth", "1", "--wait")
    paths = ["/docs", "/blog", *(f"/docs/{name}" for name in ["deep", *links] if ".." not in name)]
    assert reasons(cluster, site, *paths) == [
        "moved", "out-of-scope", "too-deep", "indexed", "excluded", "unsupported", "unsupported",
        "not-found", "http-error",
    ]  # fmt: skip
    assert not {"/blog", "/docs/deep", "/docs/old/b", "/docs/logo.png"} & set(site.paths)
    assert visit(cluster, site.url + "docs/deep")["linked_from"] == site.url + "docs/a"


def test_a_seed_outside_the_includes_is_read_for_its_links_alone(cluster, site):
    site.routes = {"/": page("Home", "zebu", ["api/a", "b"]), "*": page("Page", "zebu")}
    crawl(cluster, site.url, include=["api/*"])
    assert found(cluster, "zebu", site) == ["/api/a"]


def test_pages_are_obeyed_on_what_to_index_and_follow(cluster, site):
    site.routes = {
        "/": '<frameset><frame src="menu"></frameset>',
        "/menu": page("Menu", links=["meta", "header", "closed", "refresh", "based"])
        + '<a rel="nofollow" href="hinted">x</a>',
        "/meta": '<meta name="ROBOTS" content="NOINDEX">' + page("", "kudu", ["behind"]),
        "/header": typed(page("", "kudu"), "text/html", **{"X-Robots-Tag": "shoal: noindex"}),
        "/closed": '<meta name="shoal" content="nofollow">' + page("Closed", links=["shut"]),
        "/refresh": '<meta http-equiv="refresh" content="0; url=landing"><p>kudu',
        "/based": '<base href="/v2/">' + page("Based", links=["leaf"]),
        **{path: page(path, "kudu " + path) for path in ("/behind", "/landing", "/v2/leaf")},
    }
    crawl(cluster, site.url)
    assert found(cluster, "kudu", site) == ["/behind", "/landing", "/v2/leaf"]
    assert reasons(cluster, site, "/meta", "/header", "/refresh", "/hinted", "/shut") == [
        "noindex", "noindex", "moved", "nofollow", "nofollow",
    ]  # fmt: skip
    assert not {"/hinted", "/shut"} & set(site.paths)


def test_sitemap_indexes_are_followed_and_endless_ones_end(cluster, site):
    numbers = itertools.count()

    def index(*names):
        entries = "".join(f"<sitemap><loc>{site.url}{name}</loc></sitemap>" for name in names)
        return f"<sitemapindex>{entries}</sitemapindex>"

    site.routes = {
        "/": page("Home"),
        "/sitemap.xml": redirect("/index.xml", 301),
        "/index.xml": index("pages.gz", "endless"),
        "/pages.gz": gzip.compress(f"<urlset><loc>{site.url}lone</loc></urlset>".encode()),
        "/endless": lambda _: index(f"endless?{next(numbers)}"),
        "/lone": page("Lone", "serval"),
    }
    crawl(cluster, site.url)
    assert found(cluster, "serval", site) == ["/lone"]
    assert len(site.paths) < 50


def test_robots_txt_is_followed_through_redirects_and_forbids_all_while_it_fails(cluster, site):
    answers = iter([500])
    site.routes = {
        "/robots.txt": lambda _: next(answers, redirect("/rules")),
        "/rules": "User-agent: mozilla\nDisallow: /\n\nUser-agent: Shoal\nDisallow: /*.bak$",
        "*": page("Home", links=["a.bak", "a.bake"]),
    }
    crawl(cluster, site.url)
    assert site.paths[:4] == ["/robots.txt", "/robots.txt", "/rules", "/"]
    assert reasons(cluster, site, "/a.bak", "/a.bake") == ["robots", "indexed"]


def test_crawl_delay_and_retry_after_are_waited_out(cluster, site):
    moments = []

    def answer(request):
        moments.append(time.monotonic())
        if len(moments) == 2:
            return Reply(status=429, headers={"Retry-After": "1"})
        return page(request.path, links=["/a", "/b"])

    rules = f"User-agent: *\nCrawl-delay: 0.3\nSitemap: {site.url}map"
    site.routes = {"/robots.txt": rules, "*": answer}
    assert crawl(cluster, site.url)["pages"] == 3
    gaps = [later - earlier for earlier, later in itertools.pairwise(moments)]
    # Half of the delay, since a busy machine can hold up the request that opens a gap.
    assert min(gaps) > 0.15 and gaps[1] >= 1


def test_a_stalled_host_holds_up_no_other(cluster, site):
    released = threading.Event()
    links = [str(number) for number in range(500)]
    routes = {"/": page("Slow", links=links), "/robots.txt": 404}
    with Site(routes | {"*": lambda _: released.wait(60) and 404}) as slow:
        cluster.post("/api/sources", {"url": slow.url})
        wait_for(lambda: len(slow.paths) > 5, "the slow site to fill its connections")
        site.routes = {"/": page("Quick", links=["a"]), "/a": page("A", "caracal")}
        cluster.post("/api/sources", {"url": site.url})
        wait_for(lambda: found(cluster, "caracal", site), "the quick site to be searchable")
        assert len(slow.paths) == 8  # robots.txt, the seed, and six that still wait.
        released.set()
        cluster.wait_idle()


def test_the_guard_keeps_a_loopback_source_on_its_own_port(cluster, site):
    with Site({"*": page("Other")}) as other:
        site.routes = {
            "/robots.txt": redirect(other.url + "robots.txt"),
            "/sitemap.xml": f"<urlset><loc>{other.url}listed</loc></urlset>",
            "/": page("Home", links=[other.url, f"http://localhost:{other.port}/", "away"]),
            "/away": redirect(other.url + "landing"),
        }
        assert crawl(cluster, site.url, scope="web")["outcomes"]["address"] == 4
        assert other.paths == []


def test_recrawling_an_unchanged_site_transfers_no_bodies(cluster, site):
    texts = {"/": page("Home", links=["a", "hidden", "data"]), "/a": page("A", "gerenuk")}
    texts |= {"/hidden": "<meta name=robots content=noindex>", "/robots.txt": "User-agent: *"}
    texts["/sitemap.xml"] = f"<urlset><loc>{site.url}a</loc></urlset>"
    texts["/data"] = "{}"
    modified, sent = "Mon, 01 Jan 2024 00:00:00 GMT", []

    def answer(request):
        tag = f'"{len(texts[request.path])}"'
        given = request.headers["If-None-Match"], request.headers["If-Modified-Since"]
        if given == (tag, modified):
            return 304
        sent.append(request.path)
        kind = "application/json" if request.path == "/data" else "text/html"
        return typed(texts[request.path], kind, ETag=tag, **{"Last-Modified": modified})

    site.routes = {"*": answer}
    first = crawl(cluster, site.url)
    sent.clear()
    segments = support.segments(cluster)
    assert recrawl(cluster, site.url)["outcomes"] == first["outcomes"]
    assert (sent, len(site.paths)) == ([], 12)
    assert support.segments(cluster) == segments
    texts["/a"] = page("A", "dik-dik now")
    recrawl(cluster, site.url)
    assert (sent, found(cluster, "gerenuk"), found(cluster, "dik", site)) == (["/a"], [], ["/a"])
    assert support.segments(cluster) != segments


def test_documents_are_searchable_and_a_pdf_opens_at_its_page(cluster, site):
    files = {"a.pdf": support.pdf("Cover", "Pangolin scales"), "b.md": b"# Notes\nnumbat"}
    files |= {"c.docx": support.docx(), "d.pptx": support.pptx(), "e.xlsx": support.xlsx()}
    site.routes = {f"/{name}": typed(b, "application/octet-stream") for name, b in files.items()}
    site.routes["/"] = page("Files", links=list(files))
    crawl(cluster, site.url)
    words = ["pangolin", "numbat", "报销", "winches", "turbines"]
    assert [found(cluster, word, site) for word in words] == [[f"/{name}"] for name in files]
    (hit,) = cluster.search("pangolin")["hits"]
    assert hit["section"] == {"title": "Page 2", "url": site.url + "a.pdf#page=2"}


def test_seeding_a_folder_again_picks_up_changes_and_deletions(cluster, tmp_path):
    for name in "abc":
        (tmp_path / f"{name}.txt").write_text(f"saiga {name * 3}")
    command = ("seed", tmp_path, "--base-url", "https://files.test/", "--wait")
    cluster.cli(*command)
    (tmp_path / "a.txt").unlink()
    (tmp_path / "b.txt").write_text("markhor")
    cluster.cli(*command)
    assert found(cluster, "saiga") == ["https://files.test/c.txt"]
    assert found(cluster, "markhor") == ["https://files.test/b.txt"]
    assert visit(cluster, "https://files.test/a.txt")["reason"] == "deleted"


def test_a_warc_from_wget_imports_and_exports_keep_it_searchable(start_cluster, site, tmp_path):
    site.routes = {
        "/": page("Home", "takin 部署", ["zipped", "chunked", "missing", "old"]),
        "/zipped": Reply(gzip.compress(b"<p>takin zip"), headers={"Content-Encoding": "gzip"}),
        "/chunked": lambda _: Reply(
            iter([b"3\r\ntak\r\n2\r\nin\r\n0\r\n\r\n"]), headers={"Transfer-Encoding": "chunked"}
        ),
        "/old": redirect("/", 301),
    }
    wget = [need("wget"), "-rq", "--no-proxy", "--warc-file=site", site.url]
    subprocess.run(wget, cwd=tmp_path, check=False)  # It fails on the missing page.
    cluster, held = start_cluster(), "site.warc.gz"
    for name, format in [("a.warc", "warc"), ("b.jsonl.gz", "jsonl"), ("c.txt", "raw")]:
        cluster.cli("import", tmp_path / held, "--wait")
        assert found(cluster, "takin", site) == ["/", "/chunked", "/zipped"]
        cluster.cli("export", tmp_path / name, "--format", format)
        assert cluster.post("/api/remove", {"target": held}).ok
        assert cluster.wait_idle()["pages"] == 0
        held = name
    cluster.cli("import", tmp_path / held, "--wait")
    assert (len(found(cluster, "takin")), found(cluster, "部署", site)) == (3, ["/"])
