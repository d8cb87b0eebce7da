"""The lines of a text file, however it was saved."""

from collections.abc import Iterator
from io import BufferedReader, TextIOWrapper

from w3lib.encoding import read_bom

from common.page import MAX_BODY_BYTES
from crawler.problems import Problems


def read_lines(stream: BufferedReader, problems: Problems) -> Iterator[tuple[int, str]]:
    """Yield each line that is not blank, with its number. Text is UTF-8 unless a BOM says not."""
    encoding = read_bom(stream.peek(4))[0] or "utf-8"
    text = TextIOWrapper(stream, encoding, errors="surrogateescape")
    number = 0
    try:
        while line := text.readline(MAX_BODY_BYTES):
            number += 1
            if len(line) == MAX_BODY_BYTES:
                problems.note(f"Line {number} is over {MAX_BODY_BYTES >> 20} MiB. Split the page.")
                while line and not line.endswith("\n"):
                    line = text.readline(MAX_BODY_BYTES)
            elif not _is_text(line):
                problems.note(f"Line {number} is not UTF-8. Save the file as UTF-8.")
            # Joined files have a BOM in the middle, and old DOS tools end theirs with Ctrl-Z.
            elif line := line.strip("\ufeff\x1a").strip():
                yield number, line
    except UnicodeDecodeError as error:
        raise OSError(f"after line {number} it is not valid {encoding}") from error


def _is_text(line: str) -> bool:
    try:
        line.encode()
    except UnicodeEncodeError:
        return False
    return "\0" not in line[:2]  # UTF-16 without a BOM.
