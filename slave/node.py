"""The slave process: it connects to the master, and serves the shards that it is given."""

import logging
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gevent

from common.codec import pack
from common.errors import ConflictError, InvalidError, ShoalError, UnavailableError
from common.messages import shard as messages
from common.priority import wake_promptly
from common.settings import Settings
from common.sql import open_server
from common.sql.base import Server
from common.sql.database import Database
from common.tasks import offload_indexing, until_stopped, watched
from common.wire.client import Connection, Dialler
from common.wire.handshake import Welcome
from common.wire.peer import Handlers
from slave import reads, repository
from slave.copy import Copy
from slave.index import forget_words, warm_up
from slave.writer import ShardWriter

log = logging.getLogger(__name__)

_FOLLOW_SECONDS = 0.25
_IDLE_SECONDS = 5.0


class Shards:
    """The copies in this process. They outlast a master, so that the next can serve at once."""

    def __init__(self, server: Server, folder: Path) -> None:
        self.server, self._folder = server, folder
        self.cluster = 0
        self.copies: dict[str, Copy] = {}
        self.problems: dict[str, str] = {}

    def __getitem__(self, name: str) -> Copy:
        if name not in self.copies:
            raise UnavailableError(f"This slave does not serve {name}.")
        return self.copies[name]

    def follow(self, name: str, create: bool) -> None:
        if name in self.copies:
            self.copies[name].catch_up()
            return
        database = Database(self.server, _checked(name))
        if create:
            database.create(repository.TABLES, self.cluster)
        if database.cluster() != self.cluster:
            raise ConflictError(f"The database {name} belongs to another cluster. Check SHOAL_DB.")
        copy = Copy(database, self._folder)
        copy.catch_up()
        if self.copies.setdefault(name, copy) is copy:
            watched(self._keep_current, name, copy)
            log.info("Serving %s: %d pages.", name, copy.counts().sum())

    def _keep_current(self, name: str, copy: Copy) -> None:
        while self.copies.get(name) is copy:
            try:
                copy.catch_up()
                self.problems.pop(name, None)
            except ShoalError as error:
                self.problems[name] = str(error)
            copy.release_old_snapshots()
            gevent.sleep(_FOLLOW_SECONDS)
        copy.database.close()


class Session:
    """The time spent under one master. The right to write ends with it."""

    def __init__(self, shards: Shards, master: Welcome) -> None:
        if shards.cluster != master.cluster:
            shards.copies.clear()
            shards.cluster = master.cluster
        self._shards = shards
        self._epoch = master.epoch
        self._writers: dict[str, ShardWriter] = {}
        self._over = False

    def bulk_handlers(self) -> Handlers:
        shards, writer = self._shards, self._writer
        changes: Handlers = {
            messages.Follow: lambda m: shards.follow(m.shard, m.create),
            messages.Lead: lambda m: self._lead(m.shard),
            messages.Resign: lambda m: self._resign(m.shard),
            messages.Store: lambda m: writer(m.shard).store(m.pages),
            messages.Delete: lambda m: writer(m.shard).delete(m.ids),
            messages.Purge: lambda m: writer(m.shard).purge(m.slots),
            messages.PutOverlay: lambda m: writer(m.shard).put_overlay(m),
            messages.Scrub: lambda m: writer(m.shard).scrub(),
            messages.Settle: lambda m: writer(m.shard).merge(settle=True),
        }
        return {kind: self._then_state(change) for kind, change in changes.items()} | {
            messages.Inspect: lambda _: {name: self._state(name) for name in shards.copies},
            messages.ListShards: lambda _: shards.server.names(),
            messages.Forget: self._forget,
            messages.ReadPages: lambda m: reads.read_pages(shards[m.shard].database, m),
            messages.ReadLinks: lambda m: reads.read_links(shards[m.shard].database, m),
            messages.ReadVocabulary: lambda m: offload_indexing(
                shards[m.shard].snapshot.vocabulary, m.slots
            ),
            messages.ReadOverlay: lambda m: pack(
                offload_indexing(shards[m.shard].overlay.within, m.slots)
            ),
            messages.LinkingTo: lambda m: shards[m.shard].overlay.linking_to(m.id),
        }

    def end(self) -> None:
        self._over = True
        for name in list(self._writers):
            # Not awaited: a writer that is stuck on its database must not keep us from searching.
            gevent.spawn(self._resign, name)

    def _then_state(self, change: Callable[[Any], None]) -> Callable[[Any], messages.CopyState]:
        def handle(request: Any) -> messages.CopyState:
            change(request)
            return self._state(request.shard)

        return handle

    def _state(self, name: str) -> messages.CopyState:
        copy, writer = self._shards[name], self._writers.get(name)
        return messages.CopyState(
            version=copy.version,
            content=copy.content,
            counts=copy.counts().astype("<i4").tobytes(),
            segments=len(copy.parts),
            writer=writer is not None and not writer.lock.ended.is_set(),
            merging=writer is not None and writer.merging,
            overlay_lost=copy.overlay_lost,
            problem=self._shards.problems.get(name, ""),
        )

    def _writer(self, name: str) -> ShardWriter:
        if name not in self._writers:
            raise UnavailableError(f"This slave is not the writer of {name}.")
        return self._writers[name]

    def _lead(self, name: str) -> None:
        self._resign(name)
        copy = self._shards[name]
        writer = self._writers[name] = ShardWriter(copy, self._epoch)
        try:
            if self._over:
                raise UnavailableError("The master that asked is gone.")
            copy.catch_up()
        except ShoalError:
            self._resign(name)
            raise
        writer.merge(settle=False)

    def _resign(self, name: str) -> None:
        if writer := self._writers.pop(name, None):
            writer.lock.close()

    def _forget(self, request: messages.Forget) -> None:
        self._resign(request.shard)
        if copy := self._shards.copies.pop(request.shard, None):
            log.info("No longer serving %s.", request.shard)
            copy.database.close()
        if request.destroy:
            self._shards.server.drop(_checked(request.shard))


def _checked(name: str) -> str:
    if not re.fullmatch(r"shard_[0-9]+", name):
        raise InvalidError(f"{name!r} is not a shard's name.")
    return name


def run(settings: Settings) -> None:
    shards = Shards(open_server(settings.db, Path(settings.data)), Path(settings.data))
    dialler = Dialler(settings, "replica" if settings.replica else "slave")
    # Numba would load it to look for BLAS, which no kernel uses: 20 MB, and a slower start.
    sys.modules["scipy.linalg"] = None  # type: ignore[assignment]
    warm_up()
    # A query gives up the GIL a dozen times, and must not wait long for a thread that indexes.
    sys.setswitchinterval(0.0001)
    wake_promptly()
    watched(_serve, shards, dialler)
    watched(_tidy_when_idle, shards)
    until_stopped()


def _tidy_when_idle(shards: Shards) -> None:
    versions: list[int] = []
    while True:
        gevent.sleep(_IDLE_SECONDS)
        before, versions = versions, [copy.version for copy in shards.copies.values()]
        if versions == before:
            forget_words()


def _serve(shards: Shards, dialler: Dialler) -> None:
    while True:
        queries = dialler.connect()
        try:
            bulk = dialler.dial(queries.address, queries.session, bulk=True)
        except ShoalError:
            queries.peer.close()
            continue
        _run_session(shards, dialler, queries, bulk)


def _run_session(shards: Shards, dialler: Dialler, queries: Connection, bulk: Connection) -> None:
    session = Session(shards, queries.master)
    queries.peer.open({messages.Ask: lambda ask: shards[ask.shard].answer(ask)})
    bulk.peer.open(session.bulk_handlers())
    bulk.peer.closed.rawlink(lambda _: queries.peer.close(bulk.peer.why_closed))
    dialler.stay(queries)
    bulk.peer.close()
    session.end()
