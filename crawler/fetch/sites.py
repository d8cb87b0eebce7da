"""What a crawler keeps from one lease to the next: connections, sessions and robots.txt."""

import time
from dataclasses import dataclass, field

from gevent.lock import Semaphore

from common.errors import InvalidError
from common.secret import unseal
from common.source import Source
from common.urls import origin_of
from crawler.fetch.client import CONNECTIONS, Client
from crawler.fetch.failures import FetchError
from crawler.fetch.robots import Copy, Robots
from crawler.fetch.session import Session

_MAX_HOSTS = 2000
_IDLE_SECONDS = 30.0


@dataclass
class Host:
    """One origin, as one source sees it. Its leases share this."""

    robots: Copy = field(default_factory=Copy)
    reading_robots: Semaphore = field(default_factory=Semaphore)
    turns: Semaphore = field(default_factory=lambda: Semaphore(CONNECTIONS))


class Sites:
    def __init__(self, secret: str) -> None:
        self._secret = secret
        self._clients: dict[int, tuple[float, Source, Client]] = {}
        # Unlike a client, a session outlasts idle times and rounds: its old cookie is spent.
        self._sessions: dict[int, tuple[bytes, Session]] = {}
        self._hosts: dict[tuple[int, str, str], Host] = {}  # The least recently used first.

    def client(self, source: Source) -> Client:
        _, known, client = self._clients.get(source.id, (0.0, None, None))
        if client is None or known != source:
            client = Client(source, self._session(source))
        self._clients[source.id] = time.monotonic(), source, client
        return client

    def _session(self, source: Source) -> Session:
        sealed, session = self._sessions.pop(source.id, (b"", None))
        if session is None or sealed != source.sealed:
            try:
                session = Session(source.seed, unseal(self._secret, source.sealed))
            except InvalidError as error:
                raise FetchError("sign-in", str(error)) from error
        if source.sealed:
            self._sessions[source.id] = source.sealed, session
        return session

    def host(self, source: Source, origin: str) -> Host:
        key = source.id, source.seed, origin
        host = self._hosts[key] = self._hosts.pop(key) if key in self._hosts else Host()
        if len(self._hosts) > _MAX_HOSTS:
            del self._hosts[next(iter(self._hosts))]
        return host

    def robots(self, client: Client, url: str) -> tuple[Robots, bool]:
        """Return the rules for a URL, and whether it took a request. Raises FetchError."""
        host = self.host(client.source, origin_of(url))
        with host.reading_robots:
            if is_stale := not host.robots.is_fresh(client):
                host.robots.refresh(client, url)
        return host.robots.robots, is_stale

    def allows(self, client: Client, url: str) -> bool:
        return self.robots(client, url)[0].allows(url)

    def forget_idle(self) -> None:
        """Let go of the clients that no lease has asked for lately, and so of their sockets."""
        oldest = time.monotonic() - _IDLE_SECONDS
        self._clients = {key: held for key, held in self._clients.items() if held[0] > oldest}
