"""Bulk transfers between the command line and the master.

The administrator posts each, packed, to `/api/transfer/NAME`, and a web node passes it on.
All can be repeated safely after `UnavailableError`.
"""

from typing import Any, Literal

from msgspec import Struct

from common.messages import Request
from common.messages.api import SourceStatus
from common.messages.crawl import Outcome
from common.page import Id, Page
from common.source import Rules

BATCH_BYTES = 4 << 20  # What a sender aims for; one page can be larger.


class Reading(Struct, array_like=True):
    source: int
    round: int


class BeginReading(Request[Reading]):
    """Start to read a folder or an imported file, as a new source or a known one."""

    kind: Literal["folder", "import"]
    seed: str
    rules: Rules


class Upload(Request[None]):
    """Send one at least every minute, even an empty one, or the reading counts as abandoned."""

    reading: Reading
    outcomes: list[Outcome]


class FinishReading(Request[SourceStatus]):
    reading: Reading
    complete: bool  # Only a folder that was listed to the end removes the files it no longer has.


class Batch(Struct, array_like=True):
    pages: list[Page]
    cursor: int | None  # Pass it back for the next batch. None after the last.


class Export(Request[Batch]):
    """Read every page, in the order of their ids."""

    cursor: Id = 0


class Piece(Struct, array_like=True):
    """Part of a backup. Its data is the master's business, and carries its own version."""

    data: bytes
    cursor: bytes | None


class Backup(Request[Piece]):
    """Writes wait from the first piece to the last, or until the caller stops asking."""

    cursor: bytes = b""


class Restore(Request[None]):
    """Give a backup's pieces back, in order, to a cluster that has no sources."""

    data: bytes


TRANSFERS: dict[str, type[Request[Any]]] = {
    kind.__name__: kind for kind in (BeginReading, Upload, FinishReading, Export, Backup, Restore)
}
