"""Reading an imported file, in the format that its name gives."""

import gzip
import zlib
from collections.abc import Iterator
from io import BufferedReader, FileIO
from pathlib import Path
from typing import Any

from common.errors import InvalidError
from common.messages.crawl import Outcome
from common.source import Rules, Source
from crawler.archives.lines import SAMPLE_BYTES
from crawler.archives.records import read_jsonl, read_raw
from crawler.archives.warc import read_warc
from crawler.pool.stream import Item, outcome_batches
from crawler.problems import Problems

_READERS = {
    ".txt": read_raw,
    ".jsonl": read_jsonl,
    ".ndjson": read_jsonl,
    ".warc": read_warc,
    ".wet": read_warc,
}


class ImportReader:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.total: int | None = None  # A stream does not say.
        self.complete = False  # Was the file read to its end?
        self.problems = Problems()
        if not path.is_file():
            raise InvalidError(f"{path} is not a file. Check its name.")
        suffix = Path(path.name.lower().removesuffix(".gz")).suffix
        if suffix not in _READERS:
            raise InvalidError(
                f"The name {path.name} does not show its format. "
                "End it in .txt (raw), .jsonl or .warc, with .gz if it is compressed."
            )
        self._read = _READERS[suffix]

    def batches(self) -> Iterator[list[Outcome]]:
        source = Source(0, "import", "", Rules())
        for batch in outcome_batches(source, self._items()):
            self.problems.note_failures(batch)
            yield batch

    def _items(self) -> Iterator[Item]:
        try:
            with BufferedReader(FileIO(self._path), SAMPLE_BYTES) as file:
                # Browsers unpack downloads and keep the name, so the bytes decide.
                is_packed = file.peek(2).startswith(b"\x1f\x8b")
                stream: Any = gzip.GzipFile(fileobj=file) if is_packed else file
                yield from self._read(stream, self.problems)
            self.complete = True
        except (OSError, EOFError, zlib.error) as error:
            cause = getattr(error, "strerror", None) or error
            self.problems.note(f"{self._path.name} was not read to its end: {cause}.")
