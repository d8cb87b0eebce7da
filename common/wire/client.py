"""Finding the active master, and staying connected to it."""

import logging
import os
import random
import ssl
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import urlsplit

import gevent
from gevent import socket

from common.errors import InvalidError, ShoalError, UnavailableError
from common.messages import Request
from common.settings import Settings
from common.tasks import Event, watched
from common.wire.handshake import TIMEOUT_SECONDS, Identity, Welcome, introduce
from common.wire.peer import Peer

R = TypeVar("R")
Address = tuple[str, int]
log = logging.getLogger(__name__)

_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 0.5
_QUIET_SECONDS = 5.0  # Nodes start in any order, so a short wait is not news.
_RIVAL_CHECK_SECONDS = 1.0


def node_name(settings: Settings) -> str:
    return settings.name or f"{socket.gethostname()}-{os.getpid()}"


@dataclass(frozen=True)
class Connection:
    peer: Peer  # Not yet opened.
    address: Address
    master: Welcome
    session: bytes


class Dialler:
    def __init__(self, settings: Settings, role: str) -> None:
        if not settings.secret:
            raise InvalidError("No cluster secret. Set SHOAL_SECRET to the master's.")
        self._secret = settings.secret
        self._role, self._name = role, node_name(settings)
        port = Settings.web_port if role == "web" else Settings.node_port
        self._addresses = [_address(text.strip(), port) for text in settings.masters.split(",")]
        self._tls = _trusting(settings.tls_ca) if settings.tls_ca else None
        self._ever_connected = False

    def connect(self) -> Connection:
        """Wait for an active master. Being turned away at the very start is an error."""
        pause, started = _FIRST_PAUSE, time.monotonic()
        while True:
            try:
                found = self._first_of(self._addresses)
            except ShoalError as error:
                if not self._ever_connected and not isinstance(error, UnavailableError):
                    raise
                if time.monotonic() - started > _QUIET_SECONDS:
                    log.warning("%s", error)
                gevent.sleep(pause * random.uniform(0.5, 1))
                pause = min(pause * 1.3, _LONGEST_PAUSE)
            else:
                self._ever_connected = True
                return found

    def stay(self, connection: Connection) -> None:
        """Return when the connection is lost, or when a newer master has taken over."""
        others = [address for address in self._addresses if address != connection.address]
        while not connection.peer.closed.wait(_RIVAL_CHECK_SECONDS if others else None):
            # A master that is cut off from its database cannot tell that it has been replaced.
            gevent.spawn(self._yield_to_newer, connection, others)
        log.info("Lost the master: %s.", connection.peer.why_closed)

    def dial(self, address: Address, session: bytes, bulk: bool = False) -> Connection:
        where = "{}:{}".format(*address)
        try:
            sock = socket.create_connection(address, TIMEOUT_SECONDS)
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._tls:
                sock = self._tls.wrap_socket(sock, server_hostname=address[0])
            who = Identity(self._role, self._name, session, bulk)
            peer, welcome = introduce(sock, self._secret, who)
        except ssl.SSLCertVerificationError as error:
            raise InvalidError(
                f"The master at {where} is not trusted: {error.verify_message}. "
                "Check SHOAL_TLS_CA and the names in its certificate."
            ) from error
        except OSError as error:
            raise UnavailableError(
                f"No master answers at {where} ({error}). Start it, or check SHOAL_MASTERS, "
                "and that both sides or neither use TLS."
            ) from error
        return Connection(peer, address, welcome, session)

    def _yield_to_newer(self, connection: Connection, others: Sequence[Address]) -> None:
        try:
            rival = self._first_of(others)
        except ShoalError:
            return
        rival.peer.close()
        if rival.master.epoch > connection.master.epoch:
            connection.peer.close("another master has taken over")

    def _first_of(self, addresses: Sequence[Address]) -> Connection:
        def attempt(address: Address) -> Connection | ShoalError:
            try:
                return self.dial(address, os.urandom(8))
            except ShoalError as error:
                return error

        # All at once, and not for long: a paused master accepts connections and says nothing.
        attempts = [gevent.spawn(attempt, address) for address in addresses]
        errors: list[ShoalError] = []
        patience = None if len(addresses) == 1 else _RIVAL_CHECK_SECONDS
        try:
            with gevent.iwait(attempts, patience) as finished:
                for done in finished:
                    if isinstance(result := done.get(), Connection):
                        return result
                    errors.append(result)
        finally:
            gevent.killall(attempts, block=False)
        errors.append(UnavailableError("No master answers. Start one, or check SHOAL_MASTERS."))
        raise min(errors, key=lambda error: error.status)


class MasterLink:
    """A web node's or a crawler's line to whichever master is active."""

    def __init__(self, settings: Settings, role: str) -> None:
        self._dialler = Dialler(settings, role)
        self._peer: Peer | None = None
        self._connected = Event()
        self._keeper = watched(self._keep)

    def call(self, request: Request[R], timeout: float = 10.0) -> R:
        if self._peer is None or self._peer.why_closed:
            self._connected.clear()
            self._connected.wait(min(timeout, TIMEOUT_SECONDS))
        if self._peer is None:
            raise UnavailableError("The master is out of reach. Try again shortly.")
        return self._peer.call(request, timeout)

    def close(self) -> None:
        self._keeper.kill()
        if self._peer:
            self._peer.close()

    def _keep(self) -> None:
        while True:
            connection = self._dialler.connect()
            connection.peer.open({})
            self._peer = connection.peer
            self._connected.set()
            self._dialler.stay(connection)
            self._peer = None


def _address(text: str, default_port: int) -> Address:
    try:
        parts = urlsplit("//" + text)
        if parts.hostname and not parts.path:
            return parts.hostname, parts.port or default_port
    except ValueError:
        pass
    raise InvalidError(f"{text!r} is not a master's address. Write HOST or HOST:PORT.")


def _trusting(ca_file: str) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise InvalidError(f"Cannot read SHOAL_TLS_CA, {ca_file}: {error}.") from error
