"""Everything else that users touch, on a small site and a large one."""

import random
import statistics
from urllib.parse import urlencode

from bench.support.measure import duration, print_table, timed
from bench.support.queries import search_path
from bench.support.stack import shoal_stack
from tests.support.cluster import Cluster, run_shoal

_WORDS = ("function", "memory", "thread", "string", "value", "server", "file", "table", "文件")
_MISSPELT = ("functoin", "memroy", "thraed", "strnig", "vlaue", "sevrer", "tabel")
_ADMIN = ("/admin/", "/admin/cluster", "/admin/tuning", "/admin/queries")


def run(session):
    columns = {}
    for corpus in (session.small, session.large):
        crawled = corpus()
        title = f"{crawled.name}, {crawled.pages:,} pages"
        if title not in columns:
            columns[title] = _requests(crawled) | _commands(crawled) | _transfers(session, crawled)
    rows = [(work, *(duration(c[work]) for c in columns.values())) for work in columns[title]]
    print_table("Requests (medians) and commands", ("Work", *columns), rows)

    session.stop_clusters()
    folder, rows = session.folder(), []
    empty = Cluster(folder, env={"NUMBA_CACHE_DIR": folder / "kernels"})
    for name in ("First start, which compiles the kernels", "Warm start"):
        rows.append((name, duration(start_to_answer(empty))))
        empty.stop()
    print_table("`shoal up` on an empty folder, to the first answer", ("Start", "Time"), rows)


def start_to_answer(cluster):
    return timed(cluster.start) + timed(cluster.search, "memory")


def _requests(crawled):
    cluster = crawled.cluster
    hits = [hit for word in _WORDS for hit in cluster.search(word)["hits"]]
    hits = random.sample(hits, min(20, len(hits)))
    paths = {
        "Search page": [f"/?{urlencode({'q': word})}" for word in _WORDS],
        "Suggestions": [f"/api/suggest?{urlencode({'q': word[:3]})}" for word in _WORDS],
        "Spelling": [search_path(word) for word in _MISSPELT],
        "Filters with counts": [search_path(f"{word} filetype:html", facets=1) for word in _WORDS],
        "Hits 991 to 1,000": [search_path(word, offset=990) for word in _WORDS],
        "Stored copy": [f"/copy/{hit['id']}?q=function" for hit in hits],
        "Why": [f"/api/why?{urlencode({'url': hit['url']})}" for hit in hits],
        "Status": ["/api/status"] * 5,
    } | {f"`{path}`": [path] * 5 for path in _ADMIN}

    def fetch(path):
        response = cluster.request("GET", path, allow_redirects=False)
        assert response.status_code == 200, (path, response.status_code)

    return {work: statistics.median(timed(fetch, p) for p in each) for work, each in paths.items()}


def _commands(crawled):
    cluster = crawled.cluster
    times = {
        "`shoal --help`": statistics.median(timed(run_shoal, "--help") for _ in range(5)),
        "`shoal search`": statistics.median(timed(cluster.cli, "search", w) for w in _WORDS[:5]),
        "Recrawl, nothing changed": timed(cluster.cli, "recrawl", "--wait", timeout=3600),
    }
    cluster.stop()
    return times | {"Warm start to the first answer": start_to_answer(cluster)}


def _transfers(session, crawled):
    folder = session.folder()
    pages, backup = folder / "pages.jsonl", folder / "shoal.backup"
    times = {
        "Export as JSON lines": timed(crawled.cluster.cli, "export", pages, timeout=3600),
        "Backup": timed(crawled.cluster.cli, "backup", backup, timeout=3600),
    }
    session.stop_clusters()
    for work, command in (
        ("Import", ("import", pages, "--wait")),
        ("Restore", ("restore", backup)),
    ):
        with shoal_stack(session.folder()) as empty:
            times[work] = timed(empty.cli, *command, timeout=3600)
            assert empty.status()["pages"] == crawled.pages
    return times
