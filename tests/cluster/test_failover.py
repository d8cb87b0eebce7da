"""Replicas, a standby master, and servers that restart."""

import signal

import pytest

from tests.cluster.layout import Layout
from tests.cluster.library import Library, SteadyQueries, exported_urls, results
from tests.cluster.relay import Relay
from tests.support.servers import MySql
from tests.support.site import Site
from tests.support.waiting import wait_for


def whole(layout):
    def condition(status):
        roles = [
            sorted((c["node"][:5], c["writer"], c["lag"]) for c in s["copies"])
            for s in status["shards"]
        ]
        covered = roles == [[("repli", False, 0), ("slave", True, 0)]] * 2
        return status["idle"] and covered and len(status["nodes"]) == len(layout.nodes)

    return layout.wait_status(condition)


@pytest.fixture(scope="module")
def spare(tmp_path_factory, redis_server):
    """Two shards with a replica each, and two masters, on a MySQL that may be restarted."""
    folder = tmp_path_factory.mktemp("failover")
    with (
        MySql(folder / "mysql") as server,
        Site() as site,
        Layout(folder, server.url, redis_server.new_url(), masters=2) as layout,
    ):
        layout.server, layout.library = server, Library(site, 300, growth=150)
        layout.start(slaves=2, replicas=2, SHOAL_SHARDS=2).cli("seed", site.url, "--wait")
        yield layout


def ask_some(queries):
    asked = queries.asked
    wait_for(lambda: queries.asked > asked + 20)


def test_losing_any_one_slave_fails_no_query(spare):
    whole(spare)
    faults = {"slave-1": signal.SIGKILL, "slave-2": signal.SIGSTOP}
    faults |= {"replica-1": signal.SIGSTOP, "replica-2": signal.SIGKILL}
    with SteadyQueries(spare, results(spare)) as queries:
        for name, fault in faults.items():
            ask_some(queries)
            node = spare.nodes[name]
            node.signal(fault)
            # Idle means that each shard has a writer: where one died, its replica.
            spare.wait_status(lambda s: s["idle"] and len(s["nodes"]) < len(spare.nodes))
            ask_some(queries)
            node.signal(signal.SIGCONT)
            if fault == signal.SIGKILL:
                node.kill()
                node.start()
            whole(spare)
    assert queries.faults == []


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_the_standby_takes_over_and_the_old_master_stands_down(spare, fault):
    whole(spare)
    expected, (active,), (standby,) = results(spare), spare.named("master"), spare.named("standby")
    active.signal(fault)
    spare.wait_status(lambda status: status["nodes"][0]["name"] == standby.name and status["idle"])
    assert results(spare) == expected
    if fault == signal.SIGKILL:
        active.kill()
        active.start()
    else:
        active.signal(signal.SIGCONT)
    whole(spare)
    assert spare.named("standby") == [active]


def test_search_goes_on_and_writes_wait_while_mysql_restarts(spare):
    whole(spare)
    with SteadyQueries(spare, results(spare)) as queries:
        spare.server.stop()
        spare.wait_status(lambda status: "MySQL" in status["problem"])
        assert spare.post("/api/recrawl").status_code == 503
        ask_some(queries)
        spare.server.start()
        wait_for(lambda: spare.post("/api/recrawl").ok)
        whole(spare)
    assert queries.faults == []


def test_a_replica_takes_over_from_a_slave_that_lost_only_its_database(tmp_path, mysql, library):
    with Layout(tmp_path, mysql.new_url()) as layout:
        relay = Relay(mysql.port)
        layout.relays.append(relay)
        for role in ("master", "web", "crawler"):
            layout.add(role)
        layout.add("slave", SHOAL_DB=layout.db.replace(f":{mysql.port}/", f":{relay.port}/"))
        layout.add("slave", SHOAL_REPLICA="1")
        layout.wait_status(lambda status: status["idle"] and writers(status) == ["slave-1"])
        relay.passing.clear()
        layout.wait_status(lambda status: writers(status) == ["replica-1"])
        layout.cli("seed", library.site.url, "--wait")
        expected = results(layout)
        relay.passing.set()
        layout.wait_status(lambda status: status["idle"] and writers(status) == ["slave-1"])
        assert results(layout) == expected


def writers(status):
    return [
        copy["node"] for shard in status["shards"] for copy in shard["copies"] if copy["writer"]
    ]


def test_restarting_every_node_during_a_crawl_changes_nothing(spare, start_cluster, tmp_path):
    whole(spare)
    library = spare.library
    library.edition = 3
    spare.post("/api/sources", {"url": library.site.url, "rate": 60}).raise_for_status()
    for node in spare.nodes.values():
        node.stop()
        node.start()
        spare.wait_status(lambda s, name=node.name: name in [n["name"] for n in s["nodes"]])
        if node.name == "master-2":
            assert not spare.status()["idle"]
    whole(spare)
    calm = start_cluster()
    calm.cli("seed", library.site.url, "--wait")
    assert exported_urls(spare, tmp_path) == sorted(library.urls)
    assert results(spare) == results(calm)
