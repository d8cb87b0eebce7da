"""A database with a versioned schema, any number of readers, and one fenced writer."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from gevent.lock import RLock

from common.errors import ConflictError, NotFoundError, ShoalError, UnavailableError
from common.sql.base import Connection, Server, Table
from common.sql.blobs import CHUNKS
from common.tasks import Event, watched

log = logging.getLogger(__name__)

# 2: the first release.
SCHEMA_VERSION = 2
_COUNTERS = Table("counters", "name VARBINARY(32) NOT NULL, number BIGINT NOT NULL", "name")
_PING_SECONDS = 0.5
_IDLE_CONNECTIONS = 6


class FencedError(UnavailableError):
    """Another process is, or has since been, the writer."""


def read_counters(sql: Connection, suffix: str = "") -> dict[str, int]:
    rows = sql.run("SELECT name, number FROM counters" + suffix)
    return {name.decode(): number for name, number in rows}


def write_counters(sql: Connection, **numbers: int) -> None:
    rows = [(name.encode(), number) for name, number in numbers.items()]
    sql.run_many("REPLACE INTO counters VALUES (?, ?)", rows)


class Database:
    def __init__(self, server: Server, name: str) -> None:
        self.server, self.name = server, name
        self._idle: list[Connection] = []

    def create(self, tables: Sequence[Table], cluster: int) -> None:
        """Make whatever is not there yet. Any step can be repeated, since DDL commits."""
        with closing(self.server.connect(self.name, create=True)) as sql:
            sql.create(_COUNTERS)
            if "schema" in read_counters(sql):
                return
            for table in (CHUNKS, *tables):
                sql.create(table)
            # A plain INSERT: of two processes that create at once, the second must fail.
            sql.run(
                "INSERT INTO counters VALUES (?, ?), (?, ?), (?, 0)",
                (b"schema", SCHEMA_VERSION, b"cluster", cluster, b"writer"),
            )

    def cluster(self) -> int:
        """Check that this release can read the database, and say which cluster it belongs to."""
        with self.reading() as sql:
            counters = read_counters(sql)
        if "schema" not in counters:
            raise NotFoundError(f"The database {self.name} is empty. Restore it from a backup.")
        if counters["schema"] > SCHEMA_VERSION:
            raise ConflictError(
                f"The database {self.name} has schema {counters['schema']}, and this release "
                f"reads up to {SCHEMA_VERSION}. Upgrade Shoal."
            )
        if counters["schema"] < SCHEMA_VERSION:
            raise ConflictError(
                f"The database {self.name} has schema {counters['schema']}, from before the first "
                "release. Export its pages with the Shoal that wrote it, and import them afresh."
            )
        return counters["cluster"]

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Read one instant of the database."""
        sql = self._begin()
        try:
            yield sql
            sql.commit()
        except BaseException:
            sql.close()
            raise
        if len(self._idle) < _IDLE_CONNECTIONS:
            self._idle.append(sql)
        else:
            sql.close()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _begin(self) -> Connection:
        while True:
            reused = bool(self._idle)
            sql = self._idle.pop() if reused else self.server.connect(self.name)
            try:
                sql.begin(write=False)
            except UnavailableError:
                sql.close()
                # An idle connection may have timed out, or have seen the server restart.
                if not reused:
                    raise
            else:
                return sql


class Writer:
    """Holds the database's lock, and writes through the connection that holds it.

    The lock settles who writes. The epoch, which each new writer raises and each transaction
    checks, stops one that lost the lock for a while from carrying on as if it had not.
    """

    def __init__(self, database: Database, master_epoch: int = 0) -> None:
        """Become the writer, or raise `UnavailableError`."""
        self.problem = ""
        self.ended = Event()
        self._database = database
        self._turn = RLock()
        self._sql: Connection | None = None
        self._master_epoch = master_epoch
        with self._connected() as sql:
            sql.begin(write=True)
            counters = read_counters(sql, sql.for_update)
            if counters.get("master", 0) > master_epoch:
                raise FencedError(f"A newer master has taken {database.name} over.")
            self.epoch = counters["writer"] + 1
            write_counters(sql, writer=self.epoch, master=master_epoch)
            sql.commit()
        watched(self._keep_lock)

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """Commit all or nothing. After an error, the caller cannot know which."""
        with self._connected() as sql:
            sql.begin(write=True)
            self._check(read_counters(sql, sql.for_update))
            yield sql
            sql.commit()

    def close(self) -> None:
        self.ended.set()
        with self._turn:
            self._disconnect()

    def _check(self, counters: dict[str, int]) -> None:
        if (counters.get("writer"), counters.get("master")) != (self.epoch, self._master_epoch):
            raise FencedError(f"Another process has taken {self._database.name} over.")

    @contextmanager
    def _connected(self) -> Iterator[Connection]:
        with self._turn:
            if self.ended.is_set():
                raise FencedError(f"This process no longer writes {self._database.name}.")
            try:
                if self._sql is None:
                    self._sql = self._database.server.connect(self._database.name)
                    if not self._sql.try_lock():
                        raise UnavailableError(f"Another process is writing {self._database.name}.")
                yield self._sql
            except BaseException as error:
                self._disconnect()
                if isinstance(error, FencedError):
                    self.ended.set()
                raise

    def _disconnect(self) -> None:
        if self._sql:
            self._sql.close()
            self._sql = None

    def _keep_lock(self) -> None:
        while not self.ended.wait(_PING_SECONDS):
            try:
                with self._connected() as sql:
                    self._check(read_counters(sql))
                self.problem = ""
            except ShoalError as error:
                if self.ended.is_set():
                    return
                self.problem = str(error)
                log.warning("Writes wait. %s", error)
                self._end_if_replaced()

    def _end_if_replaced(self) -> None:
        # The lock being taken proves nothing: our own broken connection may still hold it.
        try:
            with self._database.reading() as sql:
                self._check(read_counters(sql))
        except FencedError:
            self.ended.set()
        except ShoalError:
            return
