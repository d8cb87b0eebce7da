"""Seeded faults during crawls, merges and moves end as an undisturbed run does.

SHOAL_TEST_FAULTS sets their number, and SHOAL_TEST_SEED their order.
"""

import os
import random
import signal
import time
from collections import Counter
from contextlib import suppress

import pytest
import requests
from redis import Redis

from tests.cluster.layout import Layout
from tests.cluster.library import Library, exported_urls, results
from tests.support.servers import MySql
from tests.support.waiting import wait_for

FAULTS = int(os.environ.get("SHOAL_TEST_FAULTS", 14))
SEED = int(os.environ.get("SHOAL_TEST_SEED", 1))
ROLES = ("master", "slave", "replica", "crawler", "web")
KINDS = [(action, role) for action in ("kill", "pause", "cut") for role in ROLES]
KINDS += [("restart", "mysql"), ("flush", "redis")]


class Havoc:
    def __init__(self, layout, library, mysql, redis):
        self.layout, self.library, self.mysql, self.redis = layout, library, mysql, redis
        self.chance = random.Random(SEED)
        self.done, self.during = Counter(), Counter()

    def run(self):
        kinds = []
        while len(kinds) < FAULTS:
            kinds += self.chance.sample(KINDS, len(KINDS))
        for action, role in kinds[:FAULTS]:
            status = self.keep_busy()
            self.during.update(crawl=status["sources"][0]["queued"] > 0, move=bool(status["move"]))
            self.strike(action, role, status)
            self.done[action] += 1

    def keep_busy(self):
        """Start the next crawl, or change the shards, just before the next fault."""
        status = self.layout.wait_status(lambda s: s["shards"])
        if not status["sources"][0]["queued"]:
            self.library.edition += 1
            wait_for(lambda: self.order("/api/recrawl"), "the recrawl to be accepted")
        time.sleep(self.chance.uniform(0, 0.5))
        if not status["move"] and self.chance.random() < 0.5:
            names = [shard["name"] for shard in status["shards"] if shard["state"] != "draining"]
            grow = len(names) < 2 or (len(names) < 4 and self.chance.random() < 0.5)
            self.order("/api/shards" if grow else f"/api/shards/{self.chance.choice(names)}/drain")
            time.sleep(self.chance.uniform(0, 0.4))
        return self.layout.wait_status(lambda s: s["shards"])

    def order(self, path):
        with suppress(requests.RequestException):
            return self.layout.post(path).ok

    def strike(self, action, role, status):
        if action == "flush":
            with Redis.from_url(self.redis) as store:
                store.flushdb()
            return
        if action == "restart":
            self.mysql.kill()
            self.mysql.start()
            return
        names = [name for name in self.layout.nodes if name.startswith(role)]
        name = status["nodes"][0]["name"] if role == "master" else self.chance.choice(names)
        node = self.layout.nodes[name]
        # Some pass unnoticed, and some outlast every heartbeat and lock.
        seconds = self.chance.choice([0.5, 2, 4.5])
        if action == "kill":
            node.kill()
            time.sleep(seconds / 3)
            node.start()
        elif action == "pause":
            node.signal(signal.SIGSTOP)
            time.sleep(seconds)
            node.signal(signal.SIGCONT)
        else:
            node.network.clear()
            time.sleep(seconds)
            node.network.set()


@pytest.mark.timeout(200 + 10 * FAULTS)
def test_faults_leave_the_pages_and_results_of_an_undisturbed_run(
    tmp_path, redis_server, site, start_cluster
):
    library, store = Library(site, 500, growth=20), redis_server.new_url()
    with (
        MySql(tmp_path / "mysql") as mysql,
        Layout(tmp_path, mysql.url, store, masters=2, relayed=True) as layout,
    ):
        layout.start(slaves=2, replicas=1, crawlers=2, SHOAL_SHARDS=2, SHOAL_GROW="0")
        layout.post("/api/sources", {"url": site.url, "rate": 150}).raise_for_status()
        havoc = Havoc(layout, library, mysql, store)
        havoc.run()
        status = layout.wait_status(lambda s: s["idle"] and len(s["nodes"]) == len(layout.nodes))
        print(f"{dict(havoc.done)}, during {dict(havoc.during)}; {library.edition} recrawls")
        assert havoc.during["crawl"] > FAULTS / 2
        assert all(node.running for node in layout.nodes.values())
        assert "Traceback" not in layout.logs()

        assert exported_urls(layout, tmp_path) == sorted(library.urls)
        assert status["pages"] == status["sources"][0]["pages"] == len(library.urls)
        calm = start_cluster()
        calm.cli("seed", site.url, "--wait")
        assert results(layout) == results(calm)
