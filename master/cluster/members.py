"""The slaves that are connected, and what each last said of its copies."""

import logging
import time
from dataclasses import dataclass, field
from typing import Any, TypeVar

from common.errors import UnavailableError
from common.messages import Request
from common.messages.shard import CopyState
from common.tasks import Event
from common.wire.calls import wait
from common.wire.handshake import Identity
from common.wire.peer import Peer

R = TypeVar("R")
log = logging.getLogger(__name__)

# Heartbeats notice a dead slave. This only ends a wait for one that is alive but stuck.
BULK_TIMEOUT_SECONDS = 1800.0
_CUT_OFF_SECONDS = 4.0


@dataclass(eq=False)
class Slave:
    name: str
    replica: bool
    queries: Peer
    bulk: Peer
    copies: dict[str, CopyState] = field(default_factory=dict)
    reaches: set[str] = field(default_factory=set)
    inspected: bool = False
    listing_since: float = 0.0  # When it was asked for its databases, if it has not told yet.
    slowness: float = 0.0  # A moving average of its answer times.

    @property
    def cut_off(self) -> bool:
        """Is its database server out of its reach? It can then still search, but not write."""
        return 0 < self.listing_since < time.monotonic() - _CUT_OFF_SECONDS

    def took(self, seconds: float) -> None:
        self.slowness += 0.2 * (seconds - self.slowness)

    def call(self, request: Request[R], timeout: float = BULK_TIMEOUT_SECONDS) -> R:
        call = self.bulk.start(request)
        wait((call,), 1, timeout)
        if not call.ended_at:
            # A write that we give up on must not land later. Closing ends the slave's lead.
            self.bulk.close(f"no answer within {timeout:g} s")
            wait((call,), 1, timeout)
        return call.get()

    def change(self, request: Request[CopyState]) -> CopyState:
        """Send a request that names a shard, and note the state that it leaves the copy in."""
        named: Any = request
        state = self.copies[named.shard] = self.call(request)
        return state


class Members:
    def __init__(self) -> None:
        self.slaves: list[Slave] = []
        self.changed = Event()
        self._halves: dict[bytes, Peer] = {}

    def serve(self, peer: Peer, who: Identity) -> None:
        """Keep one of a slave's two connections. The query connection arrives first."""
        peer.open({})
        if not who.bulk:
            self._halves[who.session] = peer
            peer.closed.wait()
            self._halves.pop(who.session, None)
            return
        queries = self._halves.pop(who.session, None)
        if queries is None:
            peer.close()
            return
        slave = Slave(who.name, who.role == "replica", queries, peer)
        queries.closed.rawlink(lambda _: peer.close(queries.why_closed))
        self.slaves.append(slave)
        self.changed.set()
        log.info("%s joined.", peer.name)
        peer.closed.wait()
        queries.close(peer.why_closed)
        self.slaves.remove(slave)
        self.changed.set()
        log.info("%s left: %s.", peer.name, peer.why_closed)

    def holders(self, shard: str) -> list[Slave]:
        return [slave for slave in self.slaves if shard in slave.copies]

    def writer(self, shard: str) -> Slave:
        for slave in self.holders(shard):
            if slave.copies[shard].writer and not slave.cut_off:
                return slave
        raise UnavailableError(f"No slave is writing {shard}. Start one that reaches its database.")

    def newest(self, shard: str) -> CopyState | None:
        states = (slave.copies[shard] for slave in self.holders(shard))
        return max(states, key=lambda state: (state.version, state.writer), default=None)
