"""SQLite: a database is a file in the data folder."""

import fcntl
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import gevent

from common.errors import NotFoundError, UnavailableError
from common.sql.base import Connection, Params, Row, Server, Table
from common.tasks import offload

_STEPS_BETWEEN_YIELDS = 100_000


class SqliteConnection(Connection):
    """Statements run on the hub, because in a thread each row would wait for the GIL.

    Long ones yield as they go, and whatever waits for the disk or a lock is offloaded.
    """

    for_update = ""  # BEGIN IMMEDIATE has locked the whole file.

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock: BinaryIO | None = None
        with self._faults():
            self._db = sqlite3.connect(path, 5.0, isolation_level=None, check_same_thread=False)
            self._db.execute("PRAGMA page_size = 16384")
            self._db.execute("PRAGMA synchronous = FULL")
            self._db.execute("PRAGMA journal_size_limit = 33554432")
            # Debian's build would zero every page that a merge frees.
            self._db.execute("PRAGMA secure_delete = FAST")
        self._in_thread("PRAGMA journal_mode = WAL")

    def run(self, sql: str, params: Params = ()) -> Sequence[Row]:
        with self._faults():
            return self._db.execute(sql, params).fetchall()

    def run_many(self, sql: str, rows: Sequence[Params]) -> None:
        with self._faults():
            self._db.executemany(sql, rows)
        gevent.sleep(0)

    def create(self, table: Table) -> None:
        self._in_thread(table.definition + (" WITHOUT ROWID" if table.small_rows else ""))

    def begin(self, *, write: bool) -> None:
        if write:
            self._in_thread("BEGIN IMMEDIATE")
        else:
            self.run("BEGIN")

    def commit(self) -> None:
        if self._lock:
            self._in_thread("COMMIT")
        else:
            self.run("COMMIT")

    def try_lock(self) -> bool:
        with self._faults():
            lock = self._path.with_suffix(".lock").open("wb")
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                lock.close()
                return False
        self._lock = lock
        return True

    def close(self) -> None:
        self._db.close()
        if self._lock:
            self._lock.close()

    def _in_thread(self, sql: str) -> None:
        with self._faults():
            self._db.set_progress_handler(None, 0)
            offload(lambda: self._db.execute(sql).close())
            self._db.set_progress_handler(gevent.sleep, _STEPS_BETWEEN_YIELDS)

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, OSError) as error:
            raise UnavailableError(
                f"Cannot use {self._path}: {error}. Check the disk's free space and permissions."
            ) from error


class SqliteServer(Server):
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def connect(self, name: str, *, create: bool = False) -> Connection:
        path = self._folder / f"{name}.sqlite"
        if create:
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
        elif not path.exists():
            raise NotFoundError(f"{path} is missing. Put it back, or restore a backup.")
        return SqliteConnection(path)

    def names(self) -> set[str]:
        return {path.stem for path in self._folder.glob("*.sqlite")}

    def drop(self, name: str) -> None:
        for path in self._folder.glob(f"{name}.*"):
            path.unlink(missing_ok=True)
