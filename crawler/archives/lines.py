"""The lines of a text file, however it was saved."""

from collections.abc import Iterator
from io import BufferedReader, TextIOWrapper
from typing import Any

from w3lib.encoding import html_to_unicode, read_bom

from common.page import MAX_BODY_BYTES
from crawler.problems import Problems

SAMPLE_BYTES = 1 << 16  # Files are opened with a buffer of this size, to tell their encoding from.
_WHOLE_FILE_BYTES = 4096
_PARTS_OF_CHARACTERS = bytes(range(0x30, 0x100))


def read_lines(stream: "BufferedReader[Any]", problems: Problems) -> Iterator[tuple[int, str]]:
    """Yield each line that is not blank, with its number."""
    encoding = _encoding(stream.peek(SAMPLE_BYTES))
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
                problems.note(f"Line {number} is not {encoding} text. Save the file as UTF-8.")
            # Joined files have a BOM in the middle, and old DOS tools end theirs with Ctrl-Z.
            elif line := line.strip("\ufeff\x1a").strip():
                yield number, line
    except UnicodeDecodeError as error:
        raise OSError(f"after line {number} it is not valid {encoding}") from error


def _encoding(sample: bytes) -> str:
    if len(sample) >= _WHOLE_FILE_BYTES:
        sample = sample.rstrip(_PARTS_OF_CHARACTERS)
    lines = [line for line in sample.splitlines() if not line.isascii()]
    sound = sum(_is_text(line.decode(errors="surrogateescape")) for line in lines)
    # One damaged record must fail alone, not turn a UTF-8 file into another encoding.
    if 2 * sound >= len(lines) and read_bom(sample)[0] is None:
        return "utf-8"
    name, _ = html_to_unicode(None, sample.replace(b"<", b" "))  # A `<meta>` here is only text.
    return "gb18030" if name == "gbk" else name  # Python's GBK lacks the later characters.


def _is_text(line: str) -> bool:
    try:
        line.encode()
    except UnicodeEncodeError:
        return False
    return "\0" not in line[:2]  # UTF-16 without a BOM.
