"""Adding, draining and losing shards and slaves, under steady queries."""

import signal

from tests.cluster.library import SteadyQueries, exported_urls, results
from tests.support.servers import MySql
from tests.support.waiting import wait_for


def settled(layout, shards):
    def condition(status):
        writers = {c["node"] for s in status["shards"] for c in s["copies"] if c["writer"]}
        return status["idle"] and len(status["shards"]) == len(writers) == shards

    return layout.wait_status(condition)


def test_going_from_1_to_3_to_2_shards_changes_no_answer(layout, library, mysql, tmp_path):
    layout.start().cli("seed", library.site.url, "--wait")
    expected = results(layout)
    with MySql(tmp_path / "own") as own_server, SteadyQueries(layout, expected) as queries:
        layout.add("slave")
        layout.add("slave", SHOAL_DB=own_server.url)
        status = settled(layout, 3)
        assert sorted(shard["slots"] for shard in status["shards"]) == [341, 341, 342]
        assert sum(shard["pages"] for shard in status["shards"]) == len(library.urls)
        assert own_server.query("SHOW DATABASES LIKE 'shoal_shard%%'")

        layout.cli("shard", "drain", "shard_1", "--wait")
        assert [shard["slots"] for shard in settled(layout, 2)["shards"]] == [512, 512]
        assert results(layout) == expected
        assert exported_urls(layout, tmp_path) == sorted(library.urls)
        assert not mysql.query("SHOW DATABASES LIKE %s", layout.db.rpartition("/")[2] + "_shard_1")

        # Neither the drained slave nor a restart of it brings a shard back.
        layout.nodes["slave-1"].stop()
        layout.nodes["slave-1"].start()
        layout.wait_status(lambda status: len(status["nodes"]) == len(layout.nodes))
        asked = queries.asked
        wait_for(lambda: queries.asked > asked + 100)
        assert len(layout.status()["shards"]) == 2
    assert queries.faults == []


def test_a_lost_slave_makes_answers_partial_until_a_survivor_adopts_its_shard(layout, library):
    layout.start(slaves=2).cli("seed", library.site.url, "--wait")
    settled(layout, 2)
    expected = results(layout)
    for name, fault in (("slave-1", signal.SIGKILL), ("slave-2", signal.SIGSTOP)):
        node = layout.nodes[name]
        node.signal(fault)
        answer = layout.search("chapter")
        assert answer["partial"] and answer["hits"]
        wait_for(lambda: not layout.search("chapter")["partial"], "the survivor to adopt")
        assert results(layout) == expected
        layout.wait_idle()  # The survivor writes, too: the paused slave's lock has run out.
        if fault == signal.SIGSTOP:
            node.signal(signal.SIGCONT)
        else:
            node.kill()
            node.start()
        settled(layout, 2)
        assert results(layout) == expected


def test_a_known_shard_whose_database_is_gone_counts_as_missing(layout, library, mysql):
    layout.start(slaves=2, SHOAL_SHARDS=2).cli("seed", library.site.url, "--wait")
    slaves = [layout.nodes["slave-1"], layout.nodes["slave-2"]]
    for slave in slaves:
        slave.stop()
    database = layout.db.rpartition("/")[2] + "_shard_2"
    mysql.query(f"DROP DATABASE {database}")
    mysql.query(f"CREATE DATABASE {database}")
    for slave in slaves:
        slave.start()
    status = layout.wait_status(
        lambda s: s["shards"][0]["state"] == "ready" and "shard_2" in s["shards"][1]["problem"]
    )
    assert len(status["shards"]) == 2
    assert layout.search("chapter")["partial"]
    assert not layout.healthy()
    assert not mysql.query(f"SHOW TABLES FROM {database}")
