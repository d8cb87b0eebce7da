"""Values of any size, in rows small enough for every server's packet limit."""

from collections.abc import Mapping, Sequence

from common.sql.base import Connection, Table

CHUNK_BYTES = 1 << 20
CHUNKS = Table(
    "chunks",
    "kind TINYINT NOT NULL, id BIGINT NOT NULL, part INT NOT NULL, data MEDIUMBLOB NOT NULL",
    "kind, id, part",
    small_rows=False,
)
_PARTS_AT_ONCE = 8
_BYTES_AT_ONCE = 256 << 10  # Escaping them holds the hub.


def put(sql: Connection, kind: int, values: Mapping[int, bytes]) -> None:
    """Store values under ids that hold none."""
    rows: list[tuple[int, int, int, bytes]] = []
    waiting = 0
    for key, value in values.items():
        for part, start in enumerate(range(0, len(value) or 1, CHUNK_BYTES)):
            rows.append((kind, key, part, value[start : start + CHUNK_BYTES]))
            waiting += len(rows[-1][3])
            if waiting >= _BYTES_AT_ONCE:
                sql.run_many("INSERT INTO chunks VALUES (?, ?, ?, ?)", rows)
                rows, waiting = [], 0
    sql.run_many("INSERT INTO chunks VALUES (?, ?, ?, ?)", rows)


def get(sql: Connection, kind: int, ids: Sequence[int]) -> dict[int, bytes]:
    """Return the values that exist. Call it in a transaction: a large one takes many reads."""
    select = "SELECT id, data FROM chunks WHERE kind = ? AND id IN ({}) AND part BETWEEN ? AND ?"
    parts: dict[int, list[bytes]] = {}
    first, last = 0, 0
    while ids:
        for key, data in sql.run_in(select + " ORDER BY id, part", ids, (kind, first, last)):
            parts.setdefault(key, []).append(data)
        full = (last + 1) * CHUNK_BYTES
        ids = [key for key in ids if sum(map(len, parts.get(key, ()))) == full]
        first, last = last + 1, last + _PARTS_AT_ONCE
    return {key: b"".join(chunks) for key, chunks in parts.items()}


def delete(sql: Connection, kind: int, ids: Sequence[int]) -> None:
    sql.run_in("DELETE FROM chunks WHERE kind = ? AND id IN ({})", ids, (kind,))


def replace(sql: Connection, kind: int, key: int, value: bytes) -> None:
    delete(sql, kind, [key])
    put(sql, kind, {key: value})
