"""MySQL and MariaDB: the databases of a cluster are those whose names start with its own."""

import functools
import re
import ssl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, cast
from urllib.parse import parse_qsl, unquote, urlsplit

import pymysql

from common.errors import DeniedError, InvalidError, NotFoundError, UnavailableError
from common.sql.base import ROWS_AT_ONCE, Connection, Params, Row, Server, Table

# A paused process keeps its connection, and so its lock, until the server gives up on it.
LOCK_TIMEOUT_SECONDS = 3
_UNKNOWN_DATABASE = 1049
_ACCESS_DENIED = (1044, 1045, 1698)
_FORM = "Write mysql://user:password@host:port/NAME, with an optional ?ssl_ca=FILE."


@functools.cache
def _unverified_tls() -> ssl.SSLContext:
    """As PyMySQL's own without `ssl_ca`: it encrypts where the server can, and checks nothing."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


class _Client(pymysql.Connection):  # type: ignore[misc]
    """Even to check none, PyMySQL would read the system's certificates: 30 ms a connection."""

    def _create_ssl_ctx(self, options: dict[str, Any]) -> ssl.SSLContext:
        if options:
            return cast(ssl.SSLContext, super()._create_ssl_ctx(options))
        return _unverified_tls()


class MySqlConnection(Connection):
    for_update = " FOR UPDATE"

    def __init__(self, options: dict[str, Any], database: str | None) -> None:
        self._where = f"{options['host']}:{options['port']}"
        self._database = database
        with self._faults():
            self._db = _Client(database=database, **options)

    def run(self, sql: str, params: Params = ()) -> Sequence[Row]:
        with self._faults():
            cursor = self._db.cursor()
            cursor.execute(sql.replace("?", "%s"), params or None)
            rows: Sequence[Row] = cursor.fetchall()
            return rows

    def run_many(self, sql: str, rows: Sequence[Params]) -> None:
        with self._faults():
            for start in range(0, len(rows), ROWS_AT_ONCE):
                own = rows[start : start + ROWS_AT_ONCE]
                self._db.cursor().executemany(sql.replace("?", "%s"), own)

    def create(self, table: Table) -> None:
        self.run(table.definition + " ENGINE=InnoDB")

    def begin(self, *, write: bool) -> None:
        self.run("BEGIN" if write else "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")

    def commit(self) -> None:
        self.run("COMMIT")

    def try_lock(self) -> bool:
        timeouts = ("wait_timeout", "net_read_timeout", "net_write_timeout")
        self.run("SET " + ", ".join(f"{name} = {LOCK_TIMEOUT_SECONDS}" for name in timeouts))
        # Lock names are server-wide, so the database's own name serves.
        return bool(self.run("SELECT GET_LOCK(DATABASE(), 0)")[0][0])

    def close(self) -> None:
        with suppress(pymysql.Error, OSError):
            self._db.close()

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except (pymysql.Error, OSError) as error:
            code, text = error.args[0], str(error.args[-1]) or "the connection is closed"
            if code == _UNKNOWN_DATABASE:
                raise NotFoundError(
                    f"The database {self._database} is missing at {self._where}. "
                    "Check SHOAL_DB, or restore a backup."
                ) from error
            if code in _ACCESS_DENIED:
                raise DeniedError(
                    f"MySQL at {self._where} refused us: {text}. Check the user and password in "
                    "SHOAL_DB, and that the user may create databases whose names start with NAME."
                ) from error
            raise UnavailableError(
                f"Cannot use MySQL at {self._where}: {text}. Check SHOAL_DB, and that it is up."
            ) from error


class MySqlServer(Server):
    def __init__(self, url: str) -> None:
        # No error repeats the URL, which holds a password.
        try:
            parts = urlsplit(url)
            port = parts.port or 3306
        except ValueError:
            raise InvalidError(f"The database URL has a bad host or port. {_FORM}") from None
        query = dict(parse_qsl(parts.query))
        if parts.scheme != "mysql" or not parts.hostname or query.keys() - {"ssl_ca"}:
            raise InvalidError(f"The database URL is not understood. {_FORM}")
        if not re.fullmatch(r"/[\w-]{1,48}", parts.path, re.ASCII):
            raise InvalidError(f"NAME must be 1 to 48 letters, digits, _ or -. {_FORM}")
        self._spare: MySqlConnection | None = None
        self._prefix = parts.path[1:] + "_"
        self._options: dict[str, Any] = {
            "host": parts.hostname,
            "port": port,
            "user": unquote(parts.username or ""),
            "password": unquote(parts.password or "").encode(),
            "autocommit": True,
            "binary_prefix": True,
            "connect_timeout": 5,
            "read_timeout": 60,
            "write_timeout": 60,
            # A consistent snapshot needs it, whatever the server's default is.
            "init_command": "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ",
        }
        if "ssl_ca" in query:
            self._options |= query | {"ssl_verify_cert": True, "ssl_verify_identity": True}

    def connect(self, name: str, *, create: bool = False) -> Connection:
        if create:
            self._run(f"CREATE DATABASE IF NOT EXISTS `{self._prefix}{name}`")
        return MySqlConnection(self._options, self._prefix + name)

    def names(self) -> set[str]:
        found = (name for (name,) in self._run("SHOW DATABASES"))
        return {name.removeprefix(self._prefix) for name in found if name.startswith(self._prefix)}

    def drop(self, name: str) -> None:
        self._run(f"DROP DATABASE IF EXISTS `{self._prefix}{name}`")

    def _run(self, sql: str) -> Sequence[Row]:
        # Kept between calls, since the databases are listed several times a second.
        spare, self._spare = self._spare, None
        connection = spare or MySqlConnection(self._options, None)
        try:
            rows = connection.run(sql)
        except UnavailableError:
            connection.close()
            if spare:  # It may only have timed out, or seen the server restart.
                return self._run(sql)
            raise
        self._spare = connection
        return rows
