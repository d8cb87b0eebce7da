"""Writing pages out. An export appears whole or not at all."""

import gzip
import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from common.errors import InvalidError
from common.page import Page
from common.urls import id_text
from crawler.archives.records import jsonl_line, raw_line
from crawler.archives.warc import write_warc

FORMATS = ("raw", "jsonl", "warc", "repository")
_MAP_NAME = "docid.pair"


def write_export(path: Path, format: str, pages: Iterable[Page]) -> int:
    """Write the pages, compressed if the name ends in `.gz`, and return their number."""
    if format not in FORMATS:
        raise InvalidError(f"There is no format {format!r}. Choose from {', '.join(FORMATS)}.")
    count = 0

    def counted() -> Iterator[Page]:
        nonlocal count
        for page in pages:
            count += 1
            yield page

    try:
        path = path.resolve()
        _check_target(path, format)
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".shoal-export-", dir=path.parent) as scratch:
            draft = Path(scratch, path.name)
            if format == "repository":
                _write_repository(draft, counted())
            else:
                _write_file(draft, format, counted())
            # Its pages may come from behind a sign-in.
            draft.chmod(0o700 if draft.is_dir() else 0o600)
            os.replace(draft, path)
    except OSError as error:
        raise InvalidError(
            f"{path} could not be written: {error.strerror or error}. Choose another place."
        ) from error
    return count


def _check_target(path: Path, format: str) -> None:
    if not path.exists():
        return
    if format != "repository" and not path.is_file():
        raise InvalidError(f"{path} is not an ordinary file. Name a file for the {format} export.")
    if format == "repository" and (not path.is_dir() or any(path.iterdir())):
        raise InvalidError(f"{path} is in use. Name a new or empty folder for the repository.")


def _write_file(path: Path, format: str, pages: Iterator[Page]) -> None:
    is_packed = path.suffix.lower() == ".gz"
    if format == "warc":
        with open(path, "wb") as archive:
            write_warc(archive, pages, is_packed)
        return
    with gzip.open(path, "wb", compresslevel=4) if is_packed else open(path, "wb") as file:
        file.writelines(map(raw_line if format == "raw" else jsonl_line, pages))


def _write_repository(folder: Path, pages: Iterator[Page]) -> None:
    folder.mkdir()
    with open(folder / _MAP_NAME, "w", encoding="utf-8") as table:
        table.write("[maptable]\n")
        for page in pages:
            name = id_text(page.id)
            (folder / name).write_bytes(page.body)
            table.write(f"{name} = {page.url}\n")
