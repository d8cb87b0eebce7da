"""The master's database. Whoever holds its lock is the active master."""

import logging
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import IntEnum
from typing import TypeVar

import gevent

from common.codec import pack, unpack
from common.errors import UnavailableError
from common.sql import blobs
from common.sql.base import Connection, Server, Table
from common.sql.database import Database, Writer

T = TypeVar("T")
log = logging.getLogger(__name__)

TABLES = (
    Table(
        "urls",
        "source INT NOT NULL, id BIGINT NOT NULL, state TINYINT NOT NULL, held TINYINT NOT NULL, "
        "reason VARBINARY(24) NOT NULL, target BIGINT NOT NULL, next_at BIGINT NOT NULL, "
        "data BLOB NOT NULL",
        "source, id",
    ),
    Table("sources", "id INT NOT NULL, data MEDIUMBLOB NOT NULL", "id", small_rows=False),
    Table("standbys", "name VARBINARY(255) NOT NULL, seen_at BIGINT NOT NULL", "name"),
)
_STANDBY_POLL_SECONDS = 0.25
_STANDBY_SEEN_SECONDS = 10
_DEFER_SECONDS = 2.0


class Entry(IntEnum):
    """The catalog's single values."""

    SHARD_MAP = 1
    ANALYSIS = 2
    TUNING = 3
    SIGN_IN = 4
    QUERY_LOG = 5
    RESTORING = 6


class Catalog:
    def __init__(self, database: Database, writer: Writer) -> None:
        self.cluster = database.cluster()
        self.writer = writer
        self.reading = database.reading
        self.transaction = writer.transaction

    def get(self, entry: Entry, kind: type[T]) -> T | None:
        with self.reading() as sql:
            data = blobs.get(sql, entry, [0]).get(0)
        return None if data is None else unpack(data, kind)

    def put(self, entry: Entry, value: object) -> None:
        with self.transaction() as sql:
            blobs.replace(sql, entry, 0, pack(value))

    @contextmanager
    def settled(self) -> Iterator[Connection]:
        """Read after a failed write, once it has for certain either committed or not."""
        with self.transaction():
            pass
        with self.reading() as sql:
            yield sql

    def standbys(self) -> list[str]:
        with self.reading() as sql:
            since = int(time.time()) - _STANDBY_SEEN_SECONDS
            rows = sql.run("SELECT name FROM standbys WHERE seen_at > ? ORDER BY name", (since,))
        return [name.decode() for (name,) in rows]


def take_over(server: Server, name: str, patient: bool) -> Catalog:
    """Stand by until this process is the active master."""
    database = Database(server, "catalog")
    _create(database, patient)
    signed_at = 0.0
    while True:
        try:
            database.cluster()
            with suppress(UnavailableError):
                return _activate(database, Writer(database), name)
            if time.monotonic() - signed_at > _STANDBY_SEEN_SECONDS / 4:
                if not signed_at:
                    log.info("Standing by: another master holds the catalog.")
                _sign_in(database, name)
                signed_at = time.monotonic()
        except UnavailableError as error:
            log.warning("%s", error)
            _wait_for_server(database)
        gevent.sleep(_STANDBY_POLL_SECONDS)


def _create(database: Database, patient: bool) -> None:
    while True:
        try:
            return database.create(TABLES, secrets.randbits(62))
        except UnavailableError as error:
            if not patient:
                raise
            log.warning("Waiting. %s", error)
            gevent.sleep(_STANDBY_POLL_SECONDS)


def _activate(database: Database, writer: Writer, name: str) -> Catalog:
    try:
        with writer.transaction() as sql:
            stale = int(time.time()) - _STANDBY_SEEN_SECONDS
            sql.run("DELETE FROM standbys WHERE name = ? OR seen_at < ?", (_key(name), stale))
        return Catalog(database, writer)
    except UnavailableError:
        writer.close()
        raise


def _sign_in(database: Database, name: str) -> None:
    sql = database.server.connect(database.name)
    try:
        sql.run("REPLACE INTO standbys VALUES (?, ?)", (_key(name), int(time.time())))
    finally:
        sql.close()


def _wait_for_server(database: Database) -> None:
    while True:
        gevent.sleep(_STANDBY_POLL_SECONDS)
        with suppress(UnavailableError):
            database.cluster()
            break
    # A restart of the server frees the lock. Let the master that had it take it back.
    gevent.sleep(_DEFER_SECONDS)


def _key(name: str) -> bytes:
    return name[:60].encode()
