"""What Shoal needs of a database server. Every fault of the server is an `UnavailableError`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

Row = tuple[Any, ...]
Params = Sequence[int | bytes]
# A client takes about a millisecond over this many, and no query is answered meanwhile.
ROWS_AT_ONCE = 128


@dataclass(frozen=True)
class Table:
    name: str
    columns: str
    key: str
    small_rows: bool = True

    @property
    def definition(self) -> str:
        return f"CREATE TABLE IF NOT EXISTS {self.name} ({self.columns}, PRIMARY KEY ({self.key}))"


class Connection(ABC):
    for_update: str  # What makes a SELECT lock its rows until the transaction ends.

    @abstractmethod
    def run(self, sql: str, params: Params = ()) -> Sequence[Row]: ...

    @abstractmethod
    def run_many(self, sql: str, rows: Sequence[Params]) -> None: ...

    @abstractmethod
    def create(self, table: Table) -> None: ...

    @abstractmethod
    def begin(self, *, write: bool) -> None:
        """Start a transaction. All reads of a read-only one see the same instant."""

    @abstractmethod
    def commit(self) -> None:
        """Return once the transaction is durable."""

    @abstractmethod
    def try_lock(self) -> bool:
        """Take the database's writer lock, which lasts as long as this connection."""

    @abstractmethod
    def close(self) -> None:
        """Roll back and let go. Never raises."""

    def run_in(self, sql: str, values: Sequence[int], params: Params = ()) -> list[Row]:
        """Run a statement for a list of values of any length, which stands at its `{}`."""
        rows: list[Row] = []
        for start in range(0, len(values), ROWS_AT_ONCE):
            listed = ",".join([f"{value:d}" for value in values[start : start + ROWS_AT_ONCE]])
            rows += self.run(sql.format(listed), params)
        return rows


class Server(ABC):
    @abstractmethod
    def connect(self, name: str, *, create: bool = False) -> Connection:
        """Open a database. Raises `NotFoundError` if it is not there."""

    @abstractmethod
    def names(self) -> set[str]:
        """List this cluster's databases."""

    @abstractmethod
    def drop(self, name: str) -> None: ...
