"""What `shoal up` remembers about a data folder, and its claim on it."""

import time
from typing import IO

import msgspec

from cli.folder import DataFolder, replacing, try_lock
from common.errors import ConflictError, InvalidError


class Record(msgspec.Struct, frozen=True):
    """A stored format."""

    database: str  # The NAME of the MySQL URL, or "" for embedded storage.
    shards: int  # The last known count, so that all slaves can start at once.

    def save(self, folder: DataFolder) -> None:
        with replacing(folder.path / "up.json") as file:
            file.write(msgspec.json.encode(self))


def claim(folder: DataFolder) -> IO[bytes]:
    """Lock the folder until the returned file is closed."""
    lock = (folder.path / "up.lock").open("ab")
    deadline = time.monotonic() + 1  # The processes of one that was just killed need a moment.
    while not try_lock(lock):
        if time.monotonic() > deadline:
            lock.close()
            raise ConflictError(
                f"Another 'shoal up' is running on {folder.path}. Use 'shoal seed' to add to it, "
                "or give this one its own --data and --port."
            )
        time.sleep(0.02)
    return lock


def database_name(db: str) -> str:
    return db.partition("?")[0].rpartition("/")[2]  # A URL that is wrong is refused later.


def recall(folder: DataFolder, db: str) -> Record | None:
    """Return the folder's record. Other storage would look like an index that has been lost."""
    path = folder.path / "up.json"
    try:
        record = msgspec.json.decode(path.read_bytes(), type=Record)
    except FileNotFoundError:
        return None
    except msgspec.DecodeError as error:
        raise InvalidError(f"{path} is damaged ({error}). Delete it and start again.") from error
    if record.database != database_name(db):
        kind, cure = "embedded storage", "Leave out --db"
        if record.database:
            kind, cure = "MySQL", f"Pass --db mysql://.../{record.database}"
        raise ConflictError(
            f"{folder.path} was made with {kind}. {cure}, or use another --data; "
            "'shoal backup' and 'shoal restore' carry pages from one storage to another."
        )
    return record
