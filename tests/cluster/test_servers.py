"""MySQL, Redis and the disk, when they are late, fail over or fill up."""

import os
import shutil
import subprocess
from contextlib import ExitStack, suppress

import pytest

from cli.ports import free_port
from tests.cluster.layout import Layout
from tests.cluster.library import Library, exported_urls
from tests.support.cluster import Cluster
from tests.support.needs import need
from tests.support.process import Process
from tests.support.servers import MySql, Redis
from tests.support.waiting import wait_for


def test_nodes_start_in_any_order_even_before_their_servers(tmp_path, library):
    (tmp_path / "redis").mkdir()
    mysql, redis = MySql(tmp_path / "mysql"), Redis(tmp_path / "redis")
    with Layout(tmp_path, mysql.url, redis.url) as layout:
        for role in ("crawler", "slave", "web", "master"):
            node = layout.add(role)
        node.wait_until(lambda: "Cannot use MySQL" in node.log(), "the master to wait")
        with mysql:
            wait_for(layout.healthy, timeout=120)
            layout.post("/api/sources", {"url": library.site.url}).raise_for_status()
            layout.wait_status(lambda status: "Cannot use Redis" in status["problem"])
            with redis:
                assert layout.wait_idle()["pages"] == len(library.urls)


def test_a_crawl_rides_out_a_sentinel_failover_that_loses_writes(tmp_path, site):
    library = Library(site, 600)
    with ExitStack() as stack:
        for name in ("first", "second"):
            (tmp_path / name).mkdir()
        first = stack.enter_context(Redis(tmp_path / "first", ["--repl-diskless-sync-delay", 0]))
        second = stack.enter_context(
            Redis(tmp_path / "second", ["--replicaof", "127.0.0.1", first.port])
        )
        wait_for(lambda: second.connect().info()["master_link_status"] == "up")
        port = free_port()
        (tmp_path / "sentinel.conf").write_text(
            f"bind 127.0.0.1\nport {port}\nsentinel monitor shoal 127.0.0.1 {first.port} 1\n"
            "sentinel down-after-milliseconds shoal 1000\nsentinel failover-timeout shoal 3000\n"
        )
        command = [need("redis-server"), tmp_path / "sentinel.conf", "--sentinel"]
        sentinel = stack.enter_context(Process(command, tmp_path / "sentinel.log", cwd=tmp_path))
        sentinel.wait_until(lambda: "+slave" in sentinel.log(), "Sentinel to find the replica")
        url = f"redis+sentinel://127.0.0.1:{free_port()},127.0.0.1:{port}/shoal"
        layout = stack.enter_context(Layout(tmp_path, redis=url)).start()

        layout.post("/api/sources", {"url": site.url, "rate": 150}).raise_for_status()
        layout.wait_status(lambda status: status["pages"] > 50)
        # What a replica that lagged would lack: the newest entries of every queue.
        with first.connect() as client:
            for key in client.keys("*:queue:*"):
                client.ltrim(key, 0, 5)
        first.kill()
        assert layout.wait_idle()["pages"] == len(library.urls)
        assert second.connect().info()["role"] == "master"
        assert exported_urls(layout, tmp_path) == sorted(library.urls)


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", disk]
    need(os.geteuid() == 0 and not subprocess.run(command).returncode, "the right to mount")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_is_named_and_loses_nothing(small_disk, tmp_path, site):
    library = Library(site, 600)
    cluster = Cluster(small_disk, 2)
    cluster.log_path = tmp_path / "up.log"
    with cluster:
        cluster.post("/api/sources", {"url": site.url, "rate": 150}).raise_for_status()
        cluster.wait_status(lambda status: status["pages"] > 50)
        with (small_disk / "filler").open("wb", buffering=0) as filler, suppress(OSError):
            while filler.write(bytes(4096)):
                pass
        assert shutil.disk_usage(small_disk).free == 0
        cluster.wait_status(lambda status: "free space" in status["problem"])
        assert cluster.search("chapter")["hits"]
        (small_disk / "filler").unlink()
        assert cluster.wait_idle()["pages"] == len(library.urls)
        assert exported_urls(cluster, tmp_path) == sorted(library.urls)
        assert not cluster.status()["problem"]
    assert "Traceback" not in cluster.log()
