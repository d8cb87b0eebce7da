"""WARC files, as wget and Common Crawl write them."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from io import BufferedIOBase, BufferedReader, BytesIO
from types import SimpleNamespace
from typing import Any

from warcio.archiveiterator import WARCIterator
from warcio.exceptions import ArchiveLoadFailed
from warcio.statusandheaders import StatusAndHeaders, StatusAndHeadersParserException
from warcio.warcwriter import WARCWriter

from common.messages.crawl import Outcome
from common.page import MAX_BODY_BYTES, Page, inflate
from common.urls import normalise
from crawler.archives.records import page_url, text_job
from crawler.extract.formats import format_of
from crawler.pool.jobs import KEPT_HEADERS, TITLE_HEADER, Job, kept_headers
from crawler.pool.stream import Item
from crawler.problems import Problems


def read_warc(stream: BufferedReader, problems: Problems) -> Iterator[Item]:
    def read(size: int) -> bytes:
        try:
            # A full `read` that meets the broken end of a gzip file drops the good bytes before it.
            return stream.read1(size)
        except EOFError as error:  # warcio would take it for the proper end.
            raise OSError(str(error)) from error

    number, pieces = 0, SimpleNamespace(read=read)
    try:
        for number, record in enumerate(WARCIterator(pieces), 1):
            try:
                if item := _item(record):
                    yield item
            except ValueError as error:
                problems.note(f"Record {number}: {error}.")
    except (ArchiveLoadFailed, StatusAndHeadersParserException, AttributeError) as error:
        raise OSError(f"record {number + 1} is not a WARC record") from error


def _item(record: Any) -> Item | None:
    target = (record.rec_headers.get_header("WARC-Target-URI") or "").strip("<>")
    # Archives also hold requests, DNS answers and the logs of the program that wrote them.
    is_page = record.rec_type in ("response", "resource", "conversion")
    if not is_page or not target.lower().startswith(("http:", "https:", "file:")):
        return None
    url = page_url(target)
    if url.endswith("/robots.txt"):
        return None
    if (http := record.http_headers) is None:
        given = record.rec_headers.headers
    elif (status := http.get_statuscode()) == "200":
        given = http.headers
    elif status in ("301", "308") and (to := normalise(http.get_header("Location", ""), url)):
        return Outcome(url, "moved", status=int(status), target=to) if to != url else None
    else:
        return None
    headers = kept_headers(given, (*KEPT_HEADERS, TITLE_HEADER))
    if format_of(url, headers.get("content-type", "")) is None:
        return Outcome(url, "unsupported")
    body = record.content_stream().read(MAX_BODY_BYTES + 1)
    if len(body) > MAX_BODY_BYTES:
        return Outcome(url, "too-large", f"It is over {MAX_BODY_BYTES >> 20} MiB.")
    record.raw_stream.read(MAX_BODY_BYTES)
    if record.raw_stream.limit:
        raise ValueError(f"the file ends in the middle of {url}")
    if record.rec_type == "conversion":  # Common Crawl's plain text, whose first line is the title.
        text = body.decode(errors="replace")
        return text_job(url, text.partition("\n")[0], text)
    return Job(url, headers, body), len(body)


def write_warc(file: BufferedIOBase, pages: Iterable[Page], is_packed: bool) -> None:
    # Each record is packed on its own, so that other tools can seek to it.
    writer = WARCWriter(file, gzip=is_packed)
    writer.write_record(writer.create_warcinfo_record("", {"software": "Shoal"}))
    for page in pages:
        body = inflate(page.body)
        moment = datetime.fromtimestamp(page.fetched_at, UTC)
        dated = {"WARC-Date": moment.strftime("%Y-%m-%dT%H:%M:%SZ")}
        headers = [*page.headers.items(), ("content-length", str(len(body)))]
        if page.url.startswith("http"):
            kind, more = (
                "response",
                {"http_headers": StatusAndHeaders("200 OK", headers, "HTTP/1.1")},
            )
        else:
            kind, more = "resource", {"warc_content_type": page.headers.get("content-type", "")}
            if TITLE_HEADER in page.headers:
                dated[TITLE_HEADER] = page.headers[TITLE_HEADER]
        writer.write_record(
            writer.create_warc_record(
                page.url, kind, BytesIO(body), len(body), warc_headers_dict=dated, **more
            )
        )
