"""Reading a shard's repository in batches, for exports, moves and link analysis."""

from itertools import accumulate

from common.messages.shard import LinkBatch, PageBatch, ReadLinks, ReadPages
from common.messages.transfer import BATCH_BYTES
from common.slots import SLOT_COUNT, id_range, slot_of, slots_in
from common.sql import blobs
from common.sql.database import Database
from slave import repository
from slave.repository import Blob

_PAGES_AT_ONCE = 1000
_LINKS_AT_ONCE = 400  # Fewer, since these are read during a crawl, between queries.


def read_pages(database: Database, request: ReadPages) -> PageBatch:
    with database.reading() as sql:
        rows = repository.between(sql, request.first, request.last, _PAGES_AT_ONCE + 1)
        fitting = sum(total < BATCH_BYTES for total in accumulate(size for _, _, size in rows))
        records = [record for _, record, _ in rows[: min(fitting + 1, _PAGES_AT_ONCE)]]
        pages = repository.read(sql, records)
    resume_at = rows[len(records)][0] if len(records) < len(rows) else None
    return PageBatch([pages[at] for at in records if at in pages], resume_at)


def read_links(database: Database, request: ReadLinks) -> LinkBatch:
    slots = set(slots_in(request.slots))
    with database.reading() as sql:
        last_id = id_range(SLOT_COUNT - 1)[1]
        rows = repository.between(sql, request.cursor, last_id, _LINKS_AT_ONCE + 1)
        ids = {at: page for page, at, _ in rows[:_LINKS_AT_ONCE] if slot_of(page) in slots}
        links = blobs.get(sql, Blob.LINKS, list(ids))
    cursor = rows[-1][0] if len(rows) > _LINKS_AT_ONCE else None
    return LinkBatch([ids[record] for record in links], list(links.values()), cursor)
