"""Clients that ask for too much at once, or read too little, leave room for the others."""

import contextlib
import socket
import threading

from cli.ports import free_port
from tests.support.cluster import Api
from tests.support.waiting import wait_for


def connect(api):
    return socket.create_connection(("127.0.0.1", api.port), timeout=30)


def test_an_endless_pipeline_starves_nobody(web_node):
    node = web_node()
    flowing = threading.Event()

    def ask():
        with contextlib.suppress(OSError):
            for _ in range(3000):
                client.sendall(b"GET /api/search?limit=x HTTP/1.1\r\n\r\n" * 1000)

    def read():
        with contextlib.suppress(OSError):
            while client.recv(1 << 20):
                flowing.set()

    with connect(node) as client:
        asking = threading.Thread(target=ask)
        asking.start()
        threading.Thread(target=read).start()
        assert flowing.wait(30)
        try:
            assert node.search("harbour")["hits"]
            assert asking.is_alive()
        finally:
            client.shutdown(socket.SHUT_RDWR)


def test_many_pipelined_offers_of_http2_are_all_declined(cluster):
    offer = b"GET /api/search?limit=x HTTP/1.1\r\nConnection: upgrade\r\nUpgrade: h2c\r\n\r\n"
    with connect(cluster) as client:
        client.sendall(offer * 300 + offer.replace(b"HTTP/1.1", b"HTTP/1.0"))
        assert client.makefile("rb").read().count(b"Bad `limit`") == 301


def test_idle_connections_make_way_when_there_is_no_room(cluster):
    node = cluster.node("web", env={"SHOAL_PORT": (port := free_port())})
    node.command = ["sh", "-c", 'ulimit -n 84; exec "$@"', "sh", *node.command]
    api = Api(f"http://127.0.0.1:{port}", cluster.token)
    api.port = port
    with node, contextlib.ExitStack() as clients:
        node.wait_until(api.healthy, "the web node")
        for _ in range(25):
            clients.enter_context(connect(api)).sendall(b"GET /healthz HTTP/1.1\r\n\r\n")
        assert api.request("GET", "/healthz", timeout=30).ok


def test_large_replies_that_nobody_reads_are_bounded(start_cluster, tmp_path):
    cluster = start_cluster()
    (tmp_path / "large.html").write_text("<p>Ballast<!--" + " " * (30 << 20) + "-->")
    cluster.cli("seed", tmp_path, "--wait")
    path = f"/copy/{cluster.search('ballast')['hits'][0]['id']}/original"
    with contextlib.ExitStack() as clients:
        answers = []
        for _ in range(11):
            client = clients.enter_context(connect(cluster))
            client.sendall(f"GET {path} HTTP/1.1\r\n\r\n".encode())
            answers.append(client.recv(12)[-3:])
        assert answers == [b"200"] * 9 + [b"503"] * 2
        assert cluster.search("ballast")["hits"]
    wait_for(lambda: len(cluster.get(path).content) > 30 << 20)
