"""Opening a connection: each side proves that it has the cluster secret, without sending it."""

import hmac
import os
from collections.abc import Collection
from contextlib import suppress
from typing import TypeVar

from gevent import socket
from msgspec import Struct

from common.codec import decode, encode
from common.errors import DeniedError, InvalidError, ShoalError, error_for
from common.secret import derive
from common.wire.frames import frame, read_frame
from common.wire.peer import Peer

T = TypeVar("T")
WIRE_VERSION = 2
TIMEOUT_SECONDS = 3.0
# A stranger must not make us buffer much.
_MAX_BYTES = 4096


class Identity(Struct, frozen=True):
    role: str
    name: str
    session: bytes  # Shared by the two connections of a slave.
    bulk: bool = False


class _Challenge(Struct):
    version: int
    nonce: bytes


class _Hello(Struct):
    identity: Identity
    nonce: bytes
    proof: bytes


class Welcome(Struct):
    cluster: int = 0
    epoch: int = 0  # The master's. Of two masters, the higher is the active one.
    proof: bytes = b""
    status: int = 0  # With a message, if the node is turned away.
    message: str = ""


def admit(
    sock: socket.socket, secret: str, roles: Collection[str], cluster: int, epoch: int
) -> tuple[Peer, Identity]:
    """The master's half."""
    nonce = os.urandom(16)
    sock.sendall(frame(_Challenge(WIRE_VERSION, nonce)))
    try:
        hello = _read(sock, _Hello)
        who = hello.identity
        if not hmac.compare_digest(hello.proof, derive(secret, "node", nonce, encode(who))):
            raise DeniedError("Wrong cluster secret. Give every node the master's SHOAL_SECRET.")
        if who.role not in roles:
            raise InvalidError(f"This is not the master's port for a {who.role}. Use its other.")
    except ShoalError as error:
        with suppress(OSError):
            sock.sendall(frame(Welcome(status=error.status, message=str(error))))
            # Closing with input unread would reset the connection before the reason was read.
            sock.shutdown(socket.SHUT_WR)
            sock.recv(_MAX_BYTES)
        raise
    sock.sendall(frame(Welcome(cluster, epoch, derive(secret, "master", hello.nonce))))
    return Peer(f"{who.role} {who.name}", sock), who


def introduce(sock: socket.socket, secret: str, who: Identity) -> tuple[Peer, Welcome]:
    """The half of the node that dials."""
    challenge = _read(sock, _Challenge)
    if challenge.version != WIRE_VERSION:
        raise InvalidError(
            f"The master speaks protocol {challenge.version}, and this node {WIRE_VERSION}. "
            "Run the same release on every node."
        )
    nonce = os.urandom(16)
    sock.sendall(frame(_Hello(who, nonce, derive(secret, "node", challenge.nonce, encode(who)))))
    welcome = _read(sock, Welcome)
    if welcome.status:
        raise error_for(welcome.status, welcome.message)
    if not hmac.compare_digest(welcome.proof, derive(secret, "master", nonce)):
        raise DeniedError("That master does not have the cluster secret. Check SHOAL_MASTERS.")
    return Peer("the master", sock), welcome


def _read(sock: socket.socket, kind: type[T]) -> T:
    try:
        return decode(read_frame(sock.recv, _MAX_BYTES), kind)
    except InvalidError as error:
        raise InvalidError(
            f"{error} The other side is not a Shoal node: check the port, and that both or "
            "neither use TLS."
        ) from error
