"""The server as clients of every kind meet it, over plain sockets."""

import http.client
import json
import socket

import psutil
import pytest

from cli.ports import free_port
from tests.support.cluster import run_shoal
from tests.support.waiting import wait_for


def connect(api):
    return socket.create_connection(("127.0.0.1", api.port), timeout=30)


def exchange(api, data):
    with connect(api) as client:
        client.sendall(data)
        return read_reply(client)


def read_reply(client):
    reply = http.client.HTTPResponse(client)
    reply.begin()
    return reply.status, json.loads(reply.read())


def admin_head(api, line, *headers):
    lines = [line, "Host: localhost", f"Authorization: Bearer {api.token}", *headers, "", ""]
    return "\r\n".join(lines).encode()


def test_a_chinese_query_need_not_be_escaped(cluster):
    status, found = exchange(cluster, admin_head(cluster, "GET /api/search?q=备份 HTTP/1.1"))
    assert (status, found["hits"][0]["title"]) == (200, "备份指南")


def test_pipelined_requests_are_answered_in_order(cluster):
    with connect(cluster) as client:
        client.sendall(
            b"HEAD /api/search?q=first HTTP/1.1\r\n\r\nGET /api/search?q=second HTTP/1.1\r\n\r\n"
            b"GET /api/search?q=third HTTP/1.0\r\n\r\n"
        )
        replies = client.makefile("rb").read()
    assert replies.count(b"HTTP/1.1 200 OK") == 3
    assert b"first" not in replies
    assert 0 < replies.index(b"second") < replies.index(b"third")


@pytest.mark.parametrize(
    ("headers", "body"),
    [
        (["Transfer-Encoding: chunked"], b'5\r\n{"req\r\ne\r\nuired": false}\r\n0\r\n\r\n'),
        (["Connection: Upgrade", "Upgrade: h2c", "Content-Length: 19"], b'{"required": false}'),
        (["Content-Length: 22"], b'\xef\xbb\xbf{"required": false}'),
    ],
)
def test_bodies_are_read_however_clients_send_them(cluster, headers, body):
    head = admin_head(cluster, "PUT /api/sign-in HTTP/1.1", *headers)
    assert exchange(cluster, head + body) == (200, {"required": False})


def test_a_client_that_asks_first_is_told_to_go_on(cluster):
    headers = "Expect: 100-continue", "Content-Length: 19"
    with connect(cluster) as client:
        client.sendall(admin_head(cluster, "PUT /api/sign-in HTTP/1.1", *headers))
        assert client.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        client.sendall(b'{"required": false}')
        assert read_reply(client)[0] == 200


@pytest.mark.parametrize(
    ("data", "status"),
    [
        (b"\x16\x03\x01 hello\r\n\r\n", 400),
        (b"GET / HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n", 400),
        (b"GET /?q=" + b"a" * 100_000 + b" HTTP/1.1\r\n\r\n", 431),
        (b"POST /api/transfer/Restore HTTP/1.1\r\nContent-Length: 100000000\r\n\r\n", 401),
    ],
    ids=["not HTTP", "two lengths", "long head", "body not waited for"],
)
def test_bad_requests_get_a_reason(cluster, data, status):
    answered, body = exchange(cluster, data)
    assert (answered, list(body)) == (status, ["error"])


@pytest.mark.parametrize(("path", "size"), [("sources", 9 << 20), ("transfer/Restore", 129 << 20)])
def test_an_oversized_body_is_refused_unread(cluster, path, size):
    head = admin_head(cluster, f"POST /api/{path} HTTP/1.1", f"Content-Length: {size}")
    status, reply = exchange(cluster, head)
    assert status == 413
    assert f"over {(size >> 10) - 1024:,} KiB" in reply["error"]


@pytest.mark.parametrize(("size", "status"), [(32 << 10, 200), ((32 << 10) + 1, 431)])
def test_a_head_may_reach_its_limit_and_no_more(cluster, size, status):
    head = b"GET /healthz HTTP/1.1\r\nX-Padding: ".ljust(size - 4, b"a") + b"\r\n\r\n"
    assert exchange(cluster, head)[0] == status


def test_an_oversized_chunked_body_is_refused_not_cut_short(cluster):
    pieces = iter([b'{"required": false}', b" " * (9 << 20)])
    assert cluster.request("PUT", "/api/sign-in", data=pieces).status_code == 413


def test_slow_clients_are_dropped_while_others_are_served(cluster):
    silent, dripping, bodiless = clients = [connect(cluster) for _ in range(3)]
    dripping.sendall(b"GET / HTTP/1.1\r\nX-Slow: ")
    bodiless.sendall(
        b"POST /sign-in HTTP/1.1\r\nContent-Type: application/x-www-form-urlencoded\r\n"
        b"Content-Length: 5000\r\n\r\n"
    )
    assert cluster.search("harbour")["hits"]

    def cut_off(client):
        try:
            client.sendall(b"a")
        except OSError:
            return True

    wait_for(lambda: all([cut_off(dripping), cut_off(bodiless)]), timeout=30, interval=0.2)
    assert silent.recv(1) == b""
    for client in clients:
        client.close()


def test_workers_share_their_figures_and_end_with_their_parent(web_node):
    node = web_node(workers=3)
    workers = psutil.Process(node.process.pid).children()
    assert len(workers) == 2
    for _ in range(30):
        node.search("harbour")
    metrics = node.get("/metrics").text
    assert 'shoal_http_requests_total{route="search",status="2xx"} 30.0' in metrics
    node.process.kill()
    wait_for(lambda: all(not w.is_running() or w.status() == "zombie" for w in workers))


def test_a_port_in_use_is_one_line(cluster, tmp_path):
    arguments = "web", "--port", cluster.port, "--data", tmp_path
    env = {"SHOAL_SECRET": "s" * 32, "SHOAL_TOKEN": "t" * 32}
    failed = run_shoal(*arguments, env=env, check=False)
    (line,) = failed.stderr.splitlines()
    assert failed.returncode
    assert "in use" in line
    assert "--port" in line


def test_the_admin_token_cannot_serve_as_the_read_key(tmp_path):
    env = {"SHOAL_TOKEN": "t" * 32, "SHOAL_READ_KEY": "t" * 32, "SHOAL_PORT": free_port()}
    failed = run_shoal("web", "--data", tmp_path, env=env, check=False, timeout=60)
    assert "SHOAL_READ_KEY is the admin token" in failed.stderr
