"""The catalog's table of URLs: one row for each source that knows one."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum

import gevent
import msgpack
from msgspec import Struct
from msgspec.structs import astuple

from common.source import MAX_REDIRECTS
from common.sql.base import Connection, Params
from common.sql.base import Row as SqlRow
from common.tasks import sharing_the_hub
from master.catalog import Catalog

BATCH_ROWS = 2000
_COLUMNS = "id, state, held, reason, target, next_at, data"


class State(IntEnum):
    DONE = 0
    QUEUED = 1
    WAITING = 2  # For the level above it to be done, where depth is limited.
    DOOMED = 3  # Done, and its page goes when the round ends.


class Row(Struct, array_like=True, gc=False):
    """A stored format. The first six fields are columns; add others at the end."""

    id: int
    state: int = State.QUEUED
    held: int = 0  # 1 if the source has a page here.
    reason: str = "queued"
    target: int = 0  # The id that it redirects to.
    next_at: int = 0
    url: str = ""
    depth: int = 0
    parent: int = 0
    sitemap: bool = False
    turned_down: bool = False  # Known only from links that were not to be followed.
    parent_gist: int = 0
    streak: int = 0  # How many links in a row, leading here, found no new words.
    round: int = 0
    tries: int = 0
    fetched_at: int = 0
    failing_since: int = 0
    status: int = 0
    detail: str = ""
    target_url: str = ""
    digest: int = 0
    interval: int = 0
    etag: str = ""
    modified: str = ""
    validated: str = ""  # The reason that still holds if the server says 304.

    @property
    def kind(self) -> tuple[int, int, str]:
        return self.state, self.held, self.reason


Tally = Counter[tuple[int, int, str]]


def find(sql: Connection, source: int, ids: Sequence[int]) -> dict[int, Row]:
    select = f"SELECT {_COLUMNS} FROM urls WHERE source = ? AND id IN ({{}})"
    return {row[0]: _parsed(row) for row in sql.run_in(select, ids, (source,))}


def save(sql: Connection, source: int, rows: Iterable[Row]) -> None:
    values = []
    for row in sharing_the_hub(sorted(rows, key=lambda row: row.id)):
        key, state, held, reason, target, next_at, *rest = astuple(row)
        data = msgpack.packb(rest)
        values.append((source, key, int(state), held, reason.encode(), target, next_at, data))
    sql.run_many("REPLACE INTO urls VALUES (?, ?, ?, ?, ?, ?, ?, ?)", values)


def batch(
    sql: Connection, source: int, after: int = -1, where: str = "1 = 1", params: Params = ()
) -> list[Row]:
    select = f"SELECT {_COLUMNS} FROM urls WHERE source = ? AND id > ? AND {where} ORDER BY id"
    return [
        _parsed(row) for row in sql.run(f"{select} LIMIT {BATCH_ROWS}", (source, after, *params))
    ]


def scan(
    catalog: Catalog, source: int, where: str = "1 = 1", params: Params = ()
) -> Iterator[list[Row]]:
    """Read a source's rows in batches, with no transaction open in between."""
    after = -1
    while True:
        with catalog.reading() as sql:
            rows = batch(sql, source, after, where, params)
        if rows:
            yield rows
        if len(rows) < BATCH_ROWS:
            return
        after = rows[-1].id
        gevent.sleep(0)


def tally(sql: Connection, source: int) -> Tally:
    kinds = "state, held, reason"
    rows = sql.run(
        f"SELECT {kinds}, COUNT(*) FROM urls WHERE source = ? GROUP BY {kinds}", (source,)
    )
    return Counter({(state, held, reason.decode()): n for state, held, reason, n in rows})


def held_by(sql: Connection, sources: Sequence[int], ids: Sequence[int]) -> list[SqlRow]:
    """Return the source and the id of each row among these that holds a page."""
    listed = ",".join(map(str, sources))
    select = f"SELECT source, id FROM urls WHERE source IN ({listed}) AND held = 1 AND id IN ({{}})"
    return sql.run_in(select, ids) if sources else []


def redirect_ends(sql: Connection, source: int, rows: Iterable[Row]) -> dict[int, Row]:
    """Return, by each row's id, the last known row on its way through redirects."""
    ends = {row.id: row for row in rows}
    for _ in range(MAX_REDIRECTS):
        found = find(sql, source, list({end.target for end in ends.values() if end.target}))
        ends = {key: found.get(end.target, end) for key, end in ends.items()}
    return ends


def next_due(sql: Connection, source: int) -> int:
    select = "SELECT MIN(next_at) FROM urls WHERE source = ? AND state = ? AND next_at > 0"
    return sql.run(select, (source, int(State.DONE)))[0][0] or 0


def erase(sql: Connection, source: int, ids: Sequence[int]) -> None:
    sql.run_in("DELETE FROM urls WHERE source = ? AND id IN ({})", ids, (source,))


def aliases(catalog: Catalog, sources: Iterable[int]) -> Iterator[list[tuple[int, int]]]:
    for source in sources:
        for rows in scan(catalog, source, "target <> 0"):
            yield [(row.id, row.target) for row in rows]


def _parsed(columns: SqlRow) -> Row:
    key, state, held, reason, target, next_at, data = columns
    return Row(key, state, held, reason.decode(), target, next_at, *msgpack.unpackb(data))
