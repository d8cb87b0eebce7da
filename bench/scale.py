"""How costs grow: with the number of pages, and with the number of shards."""

import http.client
import itertools
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from bench.support.generated import passages, write_site
from bench.support.load import load
from bench.support.measure import duration, percentile, print_table, pss, timed
from bench.support.nginx import Nginx
from bench.support.queries import fresh_queries, search_path
from bench.support.stack import shoal_stack
from bench.width import start_to_answer

_PROBE_PAUSE = 0.02  # Light enough to leave the crawl at full speed.
_FAN_OUT_PAGES = 5000
_WATCHED = ("master", "master between analyses", "crawler", "links")


def run(session):
    texts = passages(session.sites)
    session.stop_clusters()
    columns = {}
    for count in session.pages:
        folder = session.folder()
        write_site(folder / "site", count, texts)
        paths = [search_path(query) for query in fresh_queries(texts[:count], 5000)]
        with Nginx(folder / "nginx", folder / "site") as server, shoal_stack(folder) as cluster:
            columns[f"{count:,} pages"] = _measure(session, cluster, server, count, paths)
        shutil.rmtree(folder)
    rows = [(work, *(c[work] for c in columns.values())) for work in next(iter(columns.values()))]
    print_table("Scale: a generated site, crawled from nginx into 2 shards", ("", *columns), rows)


def _measure(session, cluster, server, count, paths):
    with ThreadPoolExecutor(1) as pool:
        watching = pool.submit(_watch_crawl, cluster, server.url + "index.html", count)
        probes = _probe(cluster, paths, watching.done)
    seen = watching.result()
    # The later half of the crawl, when the index is nearly the size that it has when idle.
    busy = [took for at, took in probes if seen["half"] < at < seen["crawled"]] or [float("nan")]
    until = time.monotonic() + 2 * session.seconds
    idle = [took for _, took in _probe(cluster, paths, lambda: time.monotonic() > until)]
    figures = {
        "Seed to searchable": duration(seen["idle"] - seen["start"]),
        "Time a page": f"{(seen['idle'] - seen['start']) / count * 1e6:,.0f} µs",
        "Of the whole, last merges and link analysis": duration(seen["idle"] - seen["crawled"]),
        **{f"Peak PSS, {part}": f"{seen[part]:,.0f} MB" for part in _WATCHED},
        "PSS of the slaves when idle": f"{pss(*cluster.pids()['slave']):,.0f} MB",
        "Peak Redis memory a URL": f"{seen['redis'] / count:.0f} B",
        "Query p50, p99 when idle": _latency(idle),
        "Query p50, p99 during the crawl": _latency(busy),
        "Ratio of the two p99s": f"{percentile(busy, 0.99) / percentile(idle, 0.99):.1f}x",
        "Searches with snippets": f"{load(cluster.url, paths, session.seconds).rate:,.0f}/s",
    }
    cluster.stop()
    return figures | {
        "Restart to the first answer": duration(start_to_answer(cluster)),
        "Adding a shard": duration(timed(cluster.cli, "shard", "add", "--wait", timeout=7200)),
    }


def _latency(times):
    return ", ".join(duration(percentile(times, share)) for share in (0.5, 0.99))


def _watch_crawl(cluster, seed, count):
    """Crawl, and return when each stage ended and the most memory that each part used."""
    (master,), (crawler,) = (cluster.pids()[role] for role in ("master", "crawler"))
    redis = cluster.redis_server.connect()
    empty = redis.info("memory")["used_memory"]
    seen, analysing = {"start": time.monotonic()}, False
    assert cluster.post("/api/sources", {"url": seed}).ok
    while "idle" not in seen:
        time.sleep(min(1, max(0.1, count / 200_000)))
        status, own = cluster.status(), pss(master, children=False)
        stages = {
            "half": status["pages"] >= count / 2,
            "crawled": status["pages"] >= count or status["idle"],
            "idle": status["idle"],
        }
        seen = {stage: time.monotonic() for stage, over in stages.items() if over} | seen
        memory = {"master": own, "links": pss(master) - own, "crawler": pss(crawler)}
        memory["master between analyses"] = 0 if status["analysing"] or analysing else own
        analysing = status["analysing"]
        memory["redis"] = redis.info("memory")["used_memory"] - empty
        seen |= {part: max(used, seen.get(part, 0)) for part, used in memory.items()}
    assert status["pages"] >= 0.999 * count, status
    return seen


def _probe(cluster, paths, is_over):
    """Search one query at a time, and return when each began and how long it took."""
    connection, probes = http.client.HTTPConnection("127.0.0.1", cluster.port), []
    for path in itertools.cycle(paths):
        if is_over():
            break
        started = time.monotonic()
        connection.request("GET", path)
        response = connection.getresponse()
        assert response.read() and response.status == 200, response.status
        probes.append((started, time.monotonic() - started))
        time.sleep(_PROBE_PAUSE)
    connection.close()
    return probes


def fan_out(session):
    texts, site, rows = passages(session.sites), session.folder(), []
    session.stop_clusters()
    write_site(site, _FAN_OUT_PAGES, texts)
    paths = [search_path(query) for query in fresh_queries(texts[:_FAN_OUT_PAGES], 5000)]
    for shards in session.shards:
        with shoal_stack(session.folder(), shards) as cluster:
            cluster.cli("seed", site, "--wait")
            cluster.wait_status(_each_has_a_slave)
            load(cluster.url, paths, 1)
            master = psutil.Process(cluster.pids()["master"][0])
            before = sum(master.cpu_times()[:2])
            each = 1 / load(cluster.url, paths, session.seconds).requests
            each *= sum(master.cpu_times()[:2]) - before
        rows.append((shards, f"{each * 1e6:,.0f} µs", f"{1 / each:,.0f}/s"))
    columns = ("Shards", "Master's CPU a query", "So one master can serve")
    print_table("The master's cost by shard count, with snippets", columns, rows)


def _each_has_a_slave(status):
    serving = {copy["node"] for shard in status["shards"] for copy in shard["copies"]}
    return len(serving) == len(status["shards"])
