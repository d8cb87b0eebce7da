"""Folders, imports, exports and seed lists, through the real extraction processes."""

import configparser
import gzip
import json
import os
import subprocess
import sys
import zlib

import psutil
import pytest

from common.errors import InvalidError
from common.page import unpack_links
from common.source import Rules
from common.urls import id_text, url_id
from crawler.archives import ImportReader, read_seed_list, write_export
from crawler.folder import FolderReader
from tests.crawler.support import fields_of, outcomes_of, pdf
from tests.support.waiting import wait_for

BASE = "https://a.test/"
RECORDS = [(BASE + "1", "Résumé", "部署数据库 one"), (BASE + "2", "Two", "second\u2028half")]
RAW = "".join(f"{title}\x03{text}\x03{url}\n" for url, title, text in RECORDS)
JSONL = "".join(
    json.dumps({"url": url, "title": title, "text": text}, ensure_ascii=False) + "\n"
    for url, title, text in RECORDS
)
CLEAN = {BASE + "1": ("Résumé", "部署数据库 one"), BASE + "2": ("Two", "second half")}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def contents(outcomes):
    pages = {url: fields_of(outcome) for url, outcome in outcomes.items() if outcome.page}
    return {url: (f.title, " ".join(f.text.split())) for url, f in pages.items()}


def test_a_folder_is_read_without_its_hidden_files_or_ways_out(tmp_path):
    docs = tmp_path / "docs"
    write(tmp_path, {"secret.txt": "secret", "outside/b.txt": "secret"})
    write(docs, {"a.HTML": "<p>a", "中 #1%.txt": "b", ".env.txt": "x", ".git/c.txt": "x"})
    write(docs, {"old/d.md": "d", "e.png": "", "f.pdf": "broken", "~$g.docx": "", ".html": "h"})
    for name, target in {
        "out.txt": "../secret.txt", "out": "../outside", "in.txt": "a.HTML", "loop": ".",
        "hidden.txt": ".env.txt", "dangling.txt": "gone.txt",
    }.items():  # fmt: skip
        (docs / name).symlink_to(target)
    os.mkfifo(docs / "pipe.txt")
    reader = FolderReader(docs, Rules(base_url=BASE, exclude=["old/*"]))
    outcomes = outcomes_of(reader)
    assert {url.removeprefix(BASE): outcome.reason for url, outcome in outcomes.items()} == {
        **dict.fromkeys(["a.HTML", "%E4%B8%AD%20%231%25.txt", "in.txt", ".html"], "indexed"),
        **dict.fromkeys(["out.txt", "out", "loop", "hidden.txt"], "out-of-scope"),
        **dict.fromkeys(["f.pdf", "dangling.txt"], "unreadable"),
        **dict.fromkeys(["e.png", "pipe.txt"], "unsupported"),
        "old/d.md": "excluded",
    }
    assert (reader.total, reader.complete, len(reader.problems)) == (len(outcomes), True, 2)
    assert str(tmp_path) not in repr(outcomes)


def test_links_between_files_name_their_pages(tmp_path):
    links = '<a href="中 (1).html">One</a> or <a href="/guide/">Guide</a>'
    write(tmp_path, {"a.html": links, "中 (1).html": "1", "guide/index.html": "g"})
    first, *others = outcomes_of(FolderReader(tmp_path, Rules())).values()
    targets = memoryview(unpack_links(first.page.links).targets).cast("q")
    assert list(targets) == [other.page.id for other in others]


def test_a_folder_that_cannot_be_listed_to_the_end_is_not_complete(tmp_path):
    write(tmp_path, {"a.txt": "a"})
    # Even root cannot open a path that is too long.
    (folder := tmp_path.joinpath(*"d" * 20)).mkdir(parents=True)
    for step in [folder, *folder.parents][:20]:  # From the inside, while the path is short.
        step.rename(step.with_name("d" * 250))
    reader = FolderReader(tmp_path, Rules())
    assert len(outcomes_of(reader)) == 1
    assert not reader.complete and "was not listed" in reader.problems[0]


def test_a_page_that_breaks_its_parser_fails_alone(tmp_path):
    greedy = "".join(f"<p><font size={number}>x" for number in range(6000))
    write(tmp_path, {"a.html": "a", "b.html": greedy, "c.html": "<meta", "d.html": "d"})
    with open(tmp_path / "e.txt", "wb") as huge:
        huge.truncate(1 << 30)
    outcomes = outcomes_of(FolderReader(tmp_path, Rules())).values()
    reasons = [outcome.reason for outcome in outcomes]
    assert reasons == ["indexed", "unreadable", "unreadable", "indexed", "too-large"]


def test_a_busy_parser_dies_with_its_parent(tmp_path):
    write(tmp_path, {"slow.html": "<div>" * 5_000_000})  # It would be given 40 seconds.
    script = (
        "import sys, pathlib, common.source, crawler.folder as f;"
        "list(f.FolderReader(pathlib.Path(sys.argv[1]), common.source.Rules()).batches())"
    )
    parent = psutil.Popen([sys.executable, "-c", script, tmp_path], stderr=subprocess.DEVNULL)
    try:
        (child,) = wait_for(parent.children, "the parser to start")
        wait_for(lambda: child.memory_info().rss > 100e6, "the parse to begin")
    finally:
        parent.kill()
        parent.wait()

    def has_ended():
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert wait_for(has_ended, "the parser to end", 10)


@pytest.mark.parametrize(
    ("name", "text"), [("a.txt", RAW), ("a.JSONL", JSONL)], ids=["raw", "jsonl"]
)
def test_import_files_read_alike_in_their_everyday_spellings(tmp_path, name, text):
    spaced = "\n \n" + text.replace("\n", "\r\n\r\n").rstrip()
    spellings = {
        name: text,
        "bom-" + name: spaced.encode("utf-8-sig"),
        "wide-" + name: spaced.encode("utf-16"),
        "gbk-" + name: text.encode("gb18030"),
        name + ".gz": gzip.compress(text.encode()),
    }
    for each in spellings.items():
        reader = ImportReader(write(tmp_path, dict([each])))
        assert contents(outcomes_of(reader)) == CLEAN
        assert (reader.problems, reader.complete) == ([], True)


def test_a_bad_record_is_reported_with_its_line_and_the_rest_goes_in(tmp_path):
    bad = ["{", "[]", '{"url": "javascript:x", "text": ""}', '{"url": "http://a/"}', "\udcff"]
    text = "\n".join([*bad, "", JSONL, *["?"] * 500])
    reader = ImportReader(write(tmp_path, {"a.jsonl": text.encode(errors="surrogateescape")}))
    assert contents(outcomes_of(reader)) == CLEAN
    assert [line[:6] for line in reader.problems[:5]] == [f"Line {n}" for n in range(1, 6)]
    assert (len(reader.problems), reader.problems[-1]) == (41, "And 465 more.")


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    write(folder, {"docs/a b.html": "<title>A</title><p>x<p>y", "docs/b.pdf": pdf("Paper")})
    local = outcomes_of(FolderReader(folder / "docs", Rules()))
    public = outcomes_of(FolderReader(folder / "docs", Rules(base_url=BASE)))
    return local | public | outcomes_of(ImportReader(write(folder, {"a.txt": RAW})))


@pytest.mark.parametrize(
    ("name", "format"),
    [("a.txt", "raw"), ("a.jsonl.gz", "jsonl"), ("a.warc", "warc"), ("a.warc.gz", "warc")],
)
def test_an_export_imports_to_the_same_pages(tmp_path, pages, name, format):
    assert write_export(tmp_path / name, format, (o.page for o in pages.values())) == 6
    assert (tmp_path / name).stat().st_mode & 0o077 == 0
    reader = ImportReader(tmp_path / name)
    assert contents(outcomes_of(reader)) == contents(pages)
    assert (reader.problems, reader.complete) == ([], True)


@pytest.mark.parametrize("name", ["a.warc", "a.warc.gz"])
def test_an_archive_that_is_cut_short_says_so_and_gives_its_whole_pages(tmp_path, pages, name):
    write_export(path := tmp_path / name, "warc", (outcome.page for outcome in pages.values()))
    path.write_bytes(path.read_bytes()[:-14])
    reader = ImportReader(path)
    assert contents(outcomes_of(reader)).items() < contents(pages).items()
    assert len(contents(outcomes_of(ImportReader(path)))) == 5 and reader.problems


def test_the_repository_export_maps_ids_to_urls(tmp_path, pages):
    write_export(tmp_path / "out", "repository", (outcome.page for outcome in pages.values()))
    table = configparser.RawConfigParser()
    table.read(tmp_path / "out/docid.pair")
    assert dict(table["maptable"]) == {id_text(url_id(url)): url for url in pages}
    stored = (tmp_path / "out" / id_text(url_id(BASE + "b.pdf"))).read_bytes()
    assert zlib.decompress(stored) == pdf("Paper")
    with pytest.raises(InvalidError, match="empty folder"):
        write_export(tmp_path / "out", "repository", [])


def test_a_failed_export_leaves_the_old_file(tmp_path, pages):
    def failing():
        yield pages[BASE + "1"].page
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_export(write(tmp_path, {"a.txt": "old"}), "raw", failing())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_a_seed_list_is_read_as_people_keep_it(tmp_path, encoding):
    text = 'URL\r\n# ours\r\n\r\n http://a/#/x \r\n"b.test/文档",,\r\nhttp://a/#/x # again'
    path = write(tmp_path, {"seeds.txt": text.encode(encoding)})
    assert read_seed_list(path) == ["http://a/#/x", "b.test/文档"]


def test_files_that_cannot_be_used_are_explained(tmp_path):
    with pytest.raises(InvalidError, match="does not show its format"):
        ImportReader(write(tmp_path, {"a.csv": ""}))
    with pytest.raises(InvalidError, match="Line 2 is not utf-8"):
        read_seed_list(write(tmp_path, {"a.txt": "a/文档\nb/".encode() + b"\xff"}))
    with pytest.raises(InvalidError, match="lists no seeds"):
        read_seed_list(write(tmp_path, {"a.txt": "# none\n"}))
