"""A shard's database: its pages, their forward records, and the segments that index them.

Every stored version of a page has a record number, which only grows, so that the large rows
are appended in order however the ids are scattered.
"""

import logging
from collections.abc import Mapping, Sequence
from enum import IntEnum

from msgspec.structs import replace

from common import blocks
from common.codec import pack, unpack
from common.errors import InvalidError
from common.page import Page
from common.sql import blobs
from common.sql.base import Connection, Table

log = logging.getLogger(__name__)

TABLES = (
    Table(
        "pages",
        "id BIGINT NOT NULL, record BIGINT NOT NULL, digest BIGINT NOT NULL, size INT NOT NULL",
        "id",
    ),
    # A segment's id is the version of the commit that published it.
    Table("segments", "id BIGINT NOT NULL", "id"),
    # Records that a segment still holds, but that are no longer a page's current one.
    Table("deletes", "record BIGINT NOT NULL, version BIGINT NOT NULL", "record"),
)


class Blob(IntEnum):
    PAGE = 1  # By record; without its links and fields.
    LINKS = 2  # By record; apart, so that link analysis reads no bodies.
    SEGMENT = 3
    MEMBERS = 4  # A segment's records, from which it is rebuilt if it cannot be read.
    OVERLAY = 5
    FIELDS = 6  # By record; apart, since they are loaded with the segments, for snippets.


def current(sql: Connection, ids: Sequence[int]) -> dict[int, tuple[int, int]]:
    """Return the record and the digest of each page that exists."""
    rows = sql.run_in("SELECT id, record, digest FROM pages WHERE id IN ({})", ids)
    return {page_id: (record, digest) for page_id, record, digest in rows}


def between(sql: Connection, first: int, last: int, limit: int) -> Sequence[tuple[int, ...]]:
    """Return the id, record and size of the first pages in a range of ids."""
    select = "SELECT id, record, size FROM pages WHERE id BETWEEN ? AND ? ORDER BY id LIMIT ?"
    return sql.run(select, (first, last, limit))


def add(sql: Connection, pages: Mapping[int, Page]) -> None:
    rows = [(page.id, record, page.digest, page.size) for record, page in pages.items()]
    sql.run_many("INSERT INTO pages VALUES (?, ?, ?, ?)", rows)
    bare = {record: pack(replace(page, fields=b"", links=b"")) for record, page in pages.items()}
    blobs.put(sql, Blob.PAGE, bare)
    blobs.put(sql, Blob.FIELDS, {record: page.fields for record, page in pages.items()})
    blobs.put(sql, Blob.LINKS, {record: page.links for record, page in pages.items()})


def remove(sql: Connection, records: Mapping[int, int], version: int) -> None:
    """Delete pages, given as id and record."""
    dead = list(records.values())
    sql.run_in("DELETE FROM pages WHERE id IN ({})", list(records))
    for kind in (Blob.PAGE, Blob.FIELDS, Blob.LINKS):
        blobs.delete(sql, kind, dead)
    sql.run_many("INSERT INTO deletes VALUES (?, ?)", [(record, version) for record in dead])


def read(sql: Connection, records: Sequence[int]) -> dict[int, Page]:
    """Return the pages whose records still exist."""
    fields, links = read_fields(sql, records), blobs.get(sql, Blob.LINKS, records)
    pages = {}
    for record, data in blobs.get(sql, Blob.PAGE, records).items():
        try:
            page = unpack(data, Page)
        except InvalidError as error:
            log.error("Skipped the damaged record %d. Restore a backup. %s", record, error)
            continue
        if record not in fields:
            log.error("Skipped record %d, which has lost its text. Restore a backup.", record)
        else:
            pages[record] = replace(page, fields=fields[record], links=links.get(record, b""))
    return pages


def read_fields(sql: Connection, records: Sequence[int]) -> dict[int, bytes]:
    """Return the packed fields of the records that still exist, and are sound."""
    found = blobs.get(sql, Blob.FIELDS, records)
    for record in [record for record, data in found.items() if not blocks.is_sound(data)]:
        log.error("Skipped the damaged text of record %d. Restore a backup.", record)
        del found[record]
    return found
