"""The supervisor: starting, restarting, following the shards, and leaving nothing behind."""

import json
import os
import signal
import socket
import stat

import psutil
import pytest

from cli.ports import free_port
from tests.cli.failures import error_line
from tests.support.cluster import SHOAL, Cluster, run_shoal
from tests.support.corpus import answers, linked_pages, write_pages
from tests.support.waiting import wait_for


def living(processes):
    def alive(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(alive, processes))


@pytest.fixture(scope="module")
def cluster(start_cluster, tmp_path_factory):
    folder = write_pages(tmp_path_factory.mktemp("pages"), 40)
    cluster = start_cluster(shards=2, arguments=[folder, "--base-url", "https://docs.test/"])
    cluster.wait_until(lambda: "40 pages" in cluster.log(), "the seed's report")
    return cluster


def test_it_prints_both_links_and_reads_its_seed(cluster):
    assert f"{cluster.url}/\n" in cluster.log()
    assert f"{cluster.url}/admin/sign-in#{cluster.token}\n" in cluster.log()
    assert cluster.search("leaf7")["hits"][0]["url"] == "https://docs.test/p7.html"


def test_secrets_stay_out_of_arguments_and_in_private_files(cluster):
    secret = (cluster.data / "secret").read_text().strip()
    arguments = str([psutil.Process(pid).cmdline() for p in cluster.pids().values() for pid in p])
    assert secret not in arguments + cluster.log() and cluster.token not in arguments
    assert "SHOAL_TOKEN" not in psutil.Process(cluster.pids()["crawler"][0]).environ()
    names = (".", "secret", "address.json", "shard_1.sqlite")
    modes = [stat.S_IMODE((cluster.data / name).stat().st_mode) for name in names]
    assert modes == [0o700, 0o600, 0o600, 0o600]


def test_every_port_is_on_loopback(cluster):
    ours = {process.pid for process in cluster.processes()}
    sockets = [c for c in psutil.net_connections() if c.pid in ours]
    listening = [c.laddr.ip for c in sockets if c.status == psutil.CONN_LISTEN]
    assert len(listening) >= 3 and set(listening) == {"127.0.0.1"}


def test_roles_that_die_are_started_again(cluster):
    before, expected = cluster.pids(), answers(cluster)
    killed = {pids[0] for pids in before.values()}
    for pid in killed:
        os.kill(pid, signal.SIGKILL)

    def replaced():
        now = [pid for pids in cluster.pids().values() for pid in pids]
        return len(now) == 5 and not killed & set(now)

    cluster.wait_until(lambda: replaced() and cluster.healthy(), "new processes")
    assert before["slave"][1] in cluster.pids()["slave"]
    cluster.wait_idle()
    assert answers(cluster) == expected


def test_the_slaves_follow_the_shards(cluster):
    def one_each(count):
        def spread(status):
            copies = [[copy["node"] for copy in shard["copies"]] for shard in status["shards"]]
            return len({nodes[0] for nodes in copies if len(nodes) == 1}) == len(copies) == count

        cluster.wait_status(spread)
        cluster.wait_until(lambda: len(cluster.pids()["slave"]) == count, f"{count} slaves")

    expected = answers(cluster)
    assert "shard_3" in cluster.cli("shard", "add", "--wait").stdout
    assert all(shard["pages"] for shard in cluster.status()["shards"])
    one_each(3)
    cluster.cli("shard", "drain", "shard_1", "--wait")
    assert "shard_1" not in cluster.cli("shard", "list").stdout
    one_each(2)
    assert answers(cluster) == expected


def test_a_folder_takes_one_supervisor_at_a_time(cluster):
    done = run_shoal("up", "--data", cluster.data, "--port", free_port(), check=False)
    assert "Another 'shoal up' is running" in error_line(done)
    assert cluster.healthy()


def test_a_second_cluster_runs_beside_it_with_a_token_of_its_own(cluster, site, tmp_path):
    site.routes |= {f"/{name}": html for name, html in linked_pages(9).items()}
    with Cluster(tmp_path, env={"SHOAL_TOKEN": ""}, arguments=[site.url + "index.html"]) as other:
        other.wait_until(lambda: "9 pages" in other.log(), "the seed's report")
        token = (other.data / "token").read_text().strip()
        assert len(token) >= 32 and f"#{token}" in other.log()
        for each, pages in ((cluster, 40), (other, 9)):
            status = run_shoal("status", "--json", env={"SHOAL_DATA": each.data})
            assert json.loads(status.stdout)["pages"] == pages
        run_shoal("--data", other.data, "recrawl")  # This needs the token, found in the folder.


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_it_and_a_new_start_finds_the_pages(cluster, number):
    expected, processes, logged = answers(cluster), cluster.processes(), len(cluster.log())
    os.kill(cluster.pids()["slave"][0], signal.SIGSTOP)
    cluster.signal(number)
    code = cluster.popen.wait(30)
    if number == signal.SIGKILL:
        wait_for(lambda: not living(processes), lambda: f"{living(processes)} to end", 10)
    else:
        assert (code, living(processes)) == (0, [])
        assert "Traceback" not in cluster.log()[logged:]
    assert "not running" in error_line(run_shoal("status", "--data", cluster.data, check=False))

    cluster.command = [*SHOAL, "up", "--data", cluster.data, "--port", cluster.port]
    cluster.start().wait_idle()
    assert len(cluster.pids()["slave"]) == 2
    assert answers(cluster) == expected


def test_a_folder_is_not_opened_with_other_storage(cluster):
    cluster.stop()
    db = f"mysql://shoal:hunter2@127.0.0.1:{free_port()}/shoal"
    done = run_shoal("up", "--data", cluster.data, "--db", db, check=False)
    assert "made with embedded storage" in error_line(done)


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        line = error_line(run_shoal("up", "--data", tmp_path, "--port", port, check=False))
    assert f"Port {port} is in use" in line and "--port" in line


@pytest.mark.parametrize(
    ("option", "url", "named"),
    [
        ("--db", "mysql://shoal:hunter2@127.0.0.1:{port}/shoal", "127.0.0.1:{port}"),
        ("--db", "postgres://shoal:hunter2@127.0.0.1:{port}/shoal", "mysql://"),
        ("--redis", "redis://:hunter2@127.0.0.1:{port}", "Redis"),
    ],
)
def test_storage_that_cannot_be_used_stops_the_start(tmp_path, option, url, named):
    port = free_port()
    arguments = ("--data", tmp_path, "--port", free_port([port]), "--shards", 2)
    done = run_shoal("up", *arguments, option, url.format(port=port), check=False)
    assert named.format(port=port) in error_line(done)
    assert "hunter2" not in done.stdout + done.stderr
    assert not (tmp_path / "up.json").exists()  # The typing error does not bind the folder.


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["./no-such-folder"], "There is no folder"),
        (["--shards", "0"], "--shards"),
        (["--exclude", "*.pdf"], "applies to a SEED"),
        ([".", "--rate", "0"], "--rate"),
        (["--data", "/dev/null"], "data folder"),
    ],
)
def test_wrong_arguments_start_nothing(tmp_path, arguments, named):
    assert named in error_line(run_shoal("up", *arguments, check=False, cwd=tmp_path))
    assert not list(tmp_path.iterdir())
