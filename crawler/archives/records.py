"""The formats with one page a line: `raw` and `jsonl`."""

import json
from collections.abc import Callable, Iterator
from io import BufferedReader
from urllib.parse import quote

from common.page import MAX_BODY_BYTES, Page, unpack_fields
from common.scope import MAX_URL_CHARS
from common.urls import normalise
from crawler.archives.lines import read_lines
from crawler.pool.jobs import TITLE_HEADER, Job
from crawler.pool.stream import Item
from crawler.problems import Problems

SEPARATOR = "\x03"


def read_raw(stream: BufferedReader, problems: Problems) -> Iterator[Item]:
    return _read(stream, problems, _parse_raw)


def read_jsonl(stream: BufferedReader, problems: Problems) -> Iterator[Item]:
    return _read(stream, problems, _parse_json)


def raw_line(page: Page) -> bytes:
    fields = unpack_fields(page.fields)
    parts = (fields.title, fields.text, page.url)
    flat = (part.replace(SEPARATOR, " ").replace("\n", " ") for part in parts)
    return SEPARATOR.join(flat).encode() + b"\n"


def jsonl_line(page: Page) -> bytes:
    fields = unpack_fields(page.fields)
    record = {"url": page.url, "title": fields.title, "text": fields.text}
    return json.dumps(record, ensure_ascii=False).encode() + b"\n"


def page_url(text: str) -> str:
    url = normalise(text.strip())
    if url is None or len(url) > MAX_URL_CHARS:
        raise ValueError(f"{text[:80]!r} is not a full URL, such as https://example.com/page")
    return url


def text_job(url: str, title: str, text: str) -> Item:
    # JSON can spell half of a surrogate pair, which UTF-8 cannot.
    body = text.encode(errors="replace")
    if len(body) > MAX_BODY_BYTES:
        raise ValueError(f"its text is over {MAX_BODY_BYTES >> 20} MiB")
    headers = {
        "content-type": "text/plain; charset=utf-8",
        TITLE_HEADER: quote(title.strip()[:500], errors="replace"),
    }
    return Job(page_url(url), headers, body), len(body)


def _read(
    stream: BufferedReader, problems: Problems, parse: Callable[[str], Item]
) -> Iterator[Item]:
    for number, line in read_lines(stream, problems):
        try:
            yield parse(line)
        except ValueError as error:
            problems.note(f"Line {number}: {error}.")


def _parse_raw(line: str) -> Item:
    parts = line.removesuffix(SEPARATOR).split(SEPARATOR)
    if len(parts) != 3:
        raise ValueError(
            f"it needs 3 fields (title, content, URL) parted by byte 0x03, and has {len(parts)}"
        )
    title, text, url = parts
    return text_job(url, title, text)


def _parse_json(line: str) -> Item:
    shape = 'write one {"url", "title", "text"} object a line'
    try:
        record = json.loads(line.removesuffix(","), strict=False)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not JSON; {shape}") from error
    if not isinstance(record, dict):
        raise ValueError(f"it is not an object; {shape}")
    values = {key.strip().lower(): value for key, value in record.items()}
    if values.get("title") is None:
        values["title"] = ""
    for key in ("url", "title", "text"):
        if type(values.get(key)) not in (str, int, float):
            raise ValueError(f'"{key}" is missing, or is not text; {shape}')
    return text_job(str(values["url"]), str(values["title"]), str(values["text"]))
