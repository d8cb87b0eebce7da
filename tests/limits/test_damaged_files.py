"""Seeded damage to the files that people hand to Shoal. `SHOAL_TEST_ROUNDS` runs more of it."""

import gzip
import json
import os
import random
from contextlib import suppress

import pytest

from common.errors import InvalidError
from crawler.archives import ImportReader, read_seed_list

ROUNDS = int(os.environ.get("SHOAL_TEST_ROUNDS", "150"))
URLS = [f"https://a.test/{number}" for number in range(6)]
TEXT = "部署 the harbour"
SPLINTERS = [
    *(b"\0", b"\x03", b"\r\n", b"\n", b"\xff\xfe", b"\xef\xbb\xbf", b"\x1f\x8b", b'"', b"\\ud800"),
    *(b"-", b":", b" ", b"9" * 30, b"[" * 2000, b"Transfer-Encoding: chunked\r\n"),
    b"Content-Encoding: gzip\r\n",
]


def warc_record(url, kind, block):
    head = f"WARC/1.0\r\nWARC-Type: {kind}\r\nWARC-Target-URI: {url}\r\n"
    return f"{head}Content-Length: {len(block.encode())}\r\n\r\n{block}\r\n\r\n"


BLOCKS = [
    ("response", f"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n<p>{TEXT}"),
    ("response", "HTTP/1.1 301 Moved\r\nLocation: /0\r\n\r\n"),
    ("conversion", TEXT),
]
RECORDS = {
    "txt": [f"Title\x03{TEXT}\x03{url}\n" for url in URLS],
    "jsonl": [json.dumps({"url": url, "text": TEXT}, ensure_ascii=False) + "\n" for url in URLS],
    "warc": [warc_record(url, *block) for url, block in zip(URLS, BLOCKS * 2, strict=True)],
}


def damaged(data, seed):
    chance, data = random.Random(seed), bytearray(data)
    for _ in range(chance.randint(1, 3)):
        start = chance.randrange(len(data) + 1)
        end = start + chance.choice([0, 0, 1, 1, 8, 60, len(data)])
        data[start:end] = chance.choice([b"", chance.randbytes(1), chance.choice(SPLINTERS)])
    return bytes(data)


def read(path, data):
    """Return the URLs that go on to the parsers, which take too long to start for each file."""
    path.write_bytes(data)
    reader = ImportReader(path)
    urls = [(item[0] if isinstance(item, tuple) else item).url for item in reader._items()]
    assert reader.complete or reader.problems
    return urls, reader.problems


@pytest.mark.parametrize("ending", RECORDS)
def test_damage_to_an_import_costs_no_record_before_it(tmp_path, ending):
    path = tmp_path / f"pages.{ending}"
    sound, rest = ("".join(part).encode() for part in (RECORDS[ending][:3], RECORDS[ending][3:]))
    assert read(path, sound + rest) == (URLS, [])
    for seed in range(ROUNDS):
        assert read(path, sound + damaged(rest, seed))[0][:3] == URLS[:3], seed
        read(path, damaged(sound, seed))


@pytest.mark.parametrize("ending", RECORDS)
def test_a_damaged_gzip_file_is_whole_or_reported(tmp_path, ending):
    packed = gzip.compress("".join(RECORDS[ending]).encode(), mtime=0)
    for seed in range(ROUNDS):
        urls, problems = read(
            tmp_path / f"pages.{ending}.gz", packed[:12] + damaged(packed[12:], seed)
        )
        assert urls == URLS or problems, seed


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "gb18030"])
def test_a_damaged_seed_list_gives_seeds_or_one_message(tmp_path, encoding):
    path, text = tmp_path / "seeds.txt", "\n".join(["网址", *URLS, "# 文档", "./手册"])
    for seed in range(ROUNDS):
        path.write_bytes(damaged(text.encode(encoding), seed))
        with suppress(InvalidError):
            seeds = read_seed_list(path)
            assert seeds, seed
            assert all(each and "\n" not in each for each in seeds), seed
