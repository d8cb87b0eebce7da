"""The master's ports: the secret, bad frames, and TLS."""

import random
import socket
import time

import gevent.socket
import pytest

from cli.ports import free_port
from common.errors import InvalidError, UnavailableError
from common.messages.api import GetHealth
from common.messages.crawl import TakeLease
from common.tasks import Event
from common.wire.frames import MAX_FRAME_BYTES, frame
from common.wire.handshake import Identity, introduce
from tests.cluster.layout import Layout
from tests.support.certificates import certificate
from tests.support.cluster import run_shoal
from tests.support.servers import QUICK_MYSQL, MySql, Redis
from tests.support.site import page


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    with Layout(tmp_path_factory.mktemp("wire"), relayed=True) as layout:
        yield layout.start()


def as_web_node(layout):
    sock = gevent.socket.create_connection(("127.0.0.1", layout.master_ports[0][0]))
    peer, _ = introduce(sock.dup(), layout.secret, Identity("web", "test", b""))
    peer.open({})
    return peer, sock


@pytest.mark.parametrize(("role", "port"), [("web", 0), ("crawler", 1)])
def test_both_ports_need_the_secret(plain, role, port):
    env = {"SHOAL_MASTERS": f"127.0.0.1:{plain.master_ports[0][port]}", "SHOAL_SECRET": "x" * 32}
    env |= {"SHOAL_PORT": free_port(), "SHOAL_DATA": plain.folder / "stranger"}
    done = run_shoal(role, env=env, check=False, timeout=30)
    assert done.returncode != 0
    assert "Wrong cluster secret" in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr
    assert plain.healthy()


def test_the_wrong_port_is_named(plain):
    env = {"SHOAL_MASTERS": f"127.0.0.1:{plain.master_ports[0][0]}", "SHOAL_SECRET": plain.secret}
    done = run_shoal("crawler", env=env | {"SHOAL_DATA": plain.folder / "data"}, check=False)
    assert "not the master's port for a crawler" in done.stderr


def test_a_stranger_is_dropped_whatever_it_sends(plain):
    for junk in (b"GET / HTTP/1.1\r\n\r\n", b"\0\0\0\3\xc1\xc1\xc1", frame({"identity": 1})):
        with socket.create_connection(("127.0.0.1", plain.master_ports[0][1]), 10) as sock:
            sock.sendall(junk)
            assert b"not a Shoal node" in sock.makefile("rb").read()
    assert plain.healthy()


@pytest.mark.parametrize(
    ("data", "cause"),
    [((MAX_FRAME_BYTES + 1).to_bytes(4), "over the limit"), (b"\0\0\0\2\x93\x01", "Malformed")],
)
def test_a_bad_frame_ends_only_its_connection(plain, data, cause):
    peer, sock = as_web_node(plain)
    sock.sendall(data)
    assert peer.closed.wait(10)
    with pytest.raises(UnavailableError):
        peer.call(GetHealth())
    assert cause in plain.nodes["master-1"].log()
    assert plain.healthy()


def test_mangled_requests_get_errors_and_harm_nothing(plain):
    peer, sock = as_web_node(plain)
    with pytest.raises(InvalidError, match="takes no 'TakeLease'"):
        peer.call(TakeLease())
    chance = random.Random(2)
    values = [None, -1, 2**63, 0.5, "", "x", "%\0", b"", b"\x93\x01", [], [[]], {}, {"a": 1}, True]
    names = ["Search", "Suggest", "ReadPage", "GetRelated", "MarkText", "AddSite", "Pause", "Why"]
    names += ["Recrawl", "Remove", "ListVisits", "DrainShard", "Upload", "Export", "Restore"]
    for number in range(10**6, 10**6 + 3000):
        payload = chance.choices(values, k=chance.randrange(5))
        sock.sendall(frame((number, chance.choice(names), payload)))
    assert peer.call(GetHealth(), 60).ready
    peer.close()
    assert "Traceback" not in plain.logs()


def test_no_secret_crosses_the_wire_or_reaches_a_log(plain, site):
    for relay in plain.relays:
        relay.seen = bytearray()
    plain.nodes["crawler-1"].stop()
    plain.nodes["crawler-1"].start()
    site.routes["/"] = page("Inside", "A walrus")
    plain.cli("seed", site.url, "--header", "X-Key: hunter2hunter2", "--wait")
    assert site.requests[-1].headers["X-Key"] == "hunter2hunter2"
    seen = b"".join(relay.seen for relay in plain.relays) + plain.logs().encode()
    assert site.url.encode() in seen
    for secret in (plain.secret, plain.token, "hunter2"):
        assert secret.encode() not in seen


def test_an_event_wakes_every_waiter_of_a_process_that_was_paused():
    event = Event()

    def wait():
        while not event.wait(0.02):
            pass

    gevent.spawn_later(0.01, event.set)
    waiters = [gevent.spawn(wait) for _ in range(3)]
    gevent.sleep(0.001)
    time.sleep(0.05)  # Blocks the hub, so that the timers and the event come due together.
    assert len(gevent.joinall(waiters, 5)) == 3


def test_a_cluster_runs_with_tls_everywhere_and_checks_certificates(tmp_path, site):
    (cert, key), (other, _) = certificate(tmp_path, "ours"), certificate(tmp_path, "other")
    tls_port = free_port()
    redis_tls = ["--tls-port", tls_port, "--tls-cert-file", cert, "--tls-key-file", key]
    (tmp_path / "redis").mkdir()
    with (
        MySql(
            tmp_path / "mysql", [*QUICK_MYSQL, f"--ssl-cert={cert}", f"--ssl-key={key}"]
        ) as mysql,
        Redis(tmp_path / "redis", [*redis_tls, "--tls-auth-clients", "no"]),
    ):
        mysql.query("SET GLOBAL require_secure_transport = ON")
        db, store = (
            f"{mysql.url}?ssl_ca={cert}",
            f"rediss://127.0.0.1:{tls_port}?ssl_ca_certs={cert}",
        )
        env = {"SHOAL_TLS_CERT": cert, "SHOAL_TLS_KEY": key, "SHOAL_TLS_CA": cert}
        with Layout(tmp_path, db, store, env=env) as layout:
            site.routes["/"] = page("Inside", "A walrus")
            layout.start().cli("seed", site.url, "--wait")
            assert layout.search("walrus")["total"] == 1
            for name, change, cause in (
                ("crawler-1", {"SHOAL_TLS_CA": other}, "not trusted"),
                ("master-1", {"SHOAL_DB": f"{mysql.url}?ssl_ca={other}"}, "certificate"),
                ("master-1", {"SHOAL_REDIS": store.replace(str(cert), str(other))}, "certificate"),
            ):
                node = layout.nodes[name]
                change |= {"SHOAL_PATIENT": "0"}
                done = run_shoal(node.role, env=node.env | change, check=False, timeout=30)
                assert done.returncode != 0 and cause in done.stderr
