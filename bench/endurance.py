"""Shoal over time and under faults: a long run, and how soon it recovers from a lost node."""

import itertools
import signal
import time

import requests

from bench.support.measure import duration, print_table, pss
from bench.support.stack import shoal_stack
from tests.cluster.layout import Layout
from tests.cluster.library import QUERIES, Library
from tests.support.servers import MySql, Redis
from tests.support.site import Site
from tests.support.waiting import wait_for

_SAMPLES = 6
_FAULTS = {"killed": signal.SIGKILL, "paused": signal.SIGSTOP}


def soak(session):
    """Recrawl a site of which an eighth changes each time, and search it all the while."""
    session.stop_clusters()
    rows, queries, rounds = [], itertools.cycle(QUERIES), 0
    with Site() as site, shoal_stack(session.folder()) as cluster:
        library = Library(site, 2000)
        library.is_withdrawn = lambda _: False
        cluster.cli("seed", site.url, "--wait")
        started = time.monotonic()
        for sample in range(1, _SAMPLES + 1):
            while time.monotonic() - started < session.minutes * 60 * sample / _SAMPLES:
                library.edition = rounds = rounds + 1
                site.requests.clear()
                cluster.post("/api/recrawl").raise_for_status()
                for asked in itertools.count():
                    assert cluster.search(next(queries))["hits"]
                    time.sleep(0.05)
                    if asked >= 100 and cluster.status()["idle"]:
                        break
            rows.append((duration(time.monotonic() - started), rounds, *_footprint(cluster)))
    columns = ("After", "Recrawls", "Master", "Slaves", "Crawler", "Web", "Descriptors")
    print_table("A long run", (*columns, "MySQL connections", "MySQL's files"), rows)


def _footprint(cluster):
    pids = cluster.pids()
    memory = [pss(*pids[role], children=False) for role in ("master", "slave", "crawler", "web")]
    files = sum(f.stat().st_size for f in (cluster.mysql.folder / "data").glob("shoal_*/*"))
    nodes = [p for p in cluster.processes() if any(p.pid in own for own in pids.values())]
    return (
        *(f"{megabytes:,.0f} MB" for megabytes in memory),
        sum(process.num_fds() for process in nodes),
        len(cluster.mysql.query("SHOW PROCESSLIST")),
        f"{files / 1e6:,.0f} MB",
    )


def failover(session):
    """Time how long answers fail or are partial, with two slaves and two masters."""
    crawled, folder, rows = session.small(), session.folder(), []
    session.stop_clusters()
    with (
        MySql(folder / "mysql") as mysql,
        Redis(folder) as redis,
        Layout(folder, mysql.url, redis.url, masters=2) as layout,
    ):
        layout.start(slaves=2, SHOAL_SHARDS=2).cli("seed", crawled.seed, "--wait")
        for role, (word, fault) in itertools.product(("slave", "master"), _FAULTS.items()):
            times = [_outage(layout, role, fault) for _ in range(3)]
            rows.append((f"A {role} is {word}", duration(max(times))))
    print_table(f"Until answers are whole again: {crawled.name}", ("Fault", "Worst of 3"), rows)


def _outage(layout, role, fault):
    def settled(status):
        writers = {c["node"] for s in status["shards"] for c in s["copies"]}
        return status["idle"] and len(status["nodes"]) == len(layout.nodes) and len(writers) == 2

    def whole():
        try:
            answer = layout.request("GET", "/api/search?q=the", timeout=0.25)
        except requests.RequestException:
            return False
        return answer.ok and not answer.json()["partial"]

    layout.wait_status(settled)
    time.sleep(1)  # The last handover's spare copy goes.
    node, started = layout.named(role)[0], time.monotonic()
    node.signal(fault)
    wait_for(whole, "a whole answer", interval=0.02)
    took = time.monotonic() - started
    node.kill()
    node.start()
    return took
