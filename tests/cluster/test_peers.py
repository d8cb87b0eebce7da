"""Two peers in one process, over a real socket: frames, calls and the waits for them."""

import random
import ssl

import gevent
import gevent.ssl
import pytest
from gevent import socket

from common.codec import decode
from common.errors import NotFoundError, UnavailableError
from common.messages import Request
from common.wire.calls import wait
from common.wire.frames import FrameSplitter, frame
from common.wire.peer import Peer
from tests.support.certificates import certificate


class Echo(Request[bytes]):
    data: bytes
    seconds: float = 0


def echo(request):
    if request.seconds:
        gevent.sleep(request.seconds)
    if request.data == b"missing":
        raise NotFoundError("There is none.")
    return request.data


def under_tls(ours, theirs, folder):
    cert, key = certificate(folder, "peer")
    server, client = map(gevent.ssl.SSLContext, (ssl.PROTOCOL_TLS_SERVER, ssl.PROTOCOL_TLS_CLIENT))
    server.load_cert_chain(cert, key)
    client.load_verify_locations(cert)
    accepted = gevent.spawn(server.wrap_socket, theirs, server_side=True)
    return client.wrap_socket(ours, server_hostname="127.0.0.1"), accepted.get()


@pytest.fixture(params=["plain", "TLS"])
def peers(request, tmp_path):
    ends = socket.socketpair()
    if request.param == "TLS":
        ends = under_tls(*ends, tmp_path)
    both = [Peer("a peer", end) for end in ends]
    for peer in both:
        peer.open({Echo: echo})
    yield both
    for peer in both:
        peer.close()


def test_frames_come_out_the_same_however_the_stream_is_cut():
    chance = random.Random(1)
    for _ in range(300):
        values = [chance.randbytes(chance.choice([0, 1, 3, 40, 300])) for _ in range(8)]
        stream, splitter, found = b"".join(map(frame, values)), FrameSplitter(), []
        while stream:
            size = chance.choice([1, 2, 3, 5, 50, 999])
            found, stream = found + splitter.feed(stream[:size]), stream[size:]
        assert [decode(body, bytes) for body in found] == values


def test_calls_of_any_size_cross_in_both_directions_at_once(peers):
    chance = random.Random(2)
    sizes = [0, 10, 1000, 16_380, 70_000, 3_000_000]
    requests = [
        Echo(chance.randbytes(chance.choice(sizes)), chance.choice([0, 0.01])) for _ in range(80)
    ]
    callers = [gevent.spawn(chance.choice(peers).call, request, 60) for request in requests]
    assert [caller.get() for caller in callers] == [request.data for request in requests]
    assert [peer.calls_in_flight for peer in peers] == [0, 0]


def test_a_wait_ends_with_enough_replies_with_a_failure_or_in_time(peers):
    never, first, second = (peers[0].start(Echo(b"x", seconds)) for seconds in (600, 0, 0.05))
    wait([never, first, second], 2, 60)
    assert (first.get(), second.get(), never.ended_at) == (b"x", b"x", 0)
    failing = peers[0].start(Echo(b"missing"))
    wait([never, failing], 2, 600)
    with pytest.raises(NotFoundError, match="There is none"):
        failing.get()
    with pytest.raises(UnavailableError, match="did not answer"):
        peers[0].call(Echo(b"late", 0.2), 0.01)
    assert peers[0].call(Echo(b"own", 0.4)) == b"own"  # The late reply wakes nobody.


@pytest.mark.parametrize("side", [0, 1])
def test_closing_either_end_fails_every_call(peers, side):
    callers = [
        gevent.spawn(pytest.raises, UnavailableError, peers[0].call, Echo(bytes(size), 600), 600)
        for size in (1, 1, 9_000_000)
    ]
    gevent.sleep(0)
    peers[side].close()
    assert all("Lost a peer" in str(caller.get(timeout=30).value) for caller in callers)
