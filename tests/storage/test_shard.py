"""A shard's writer and a replica against a dictionary, with commits that fail on purpose."""

import gc
import random
import tempfile
import zlib
from pathlib import Path

import gevent
import numpy as np
import pytest

from common.codec import pack, unpack
from common.errors import InvalidError, UnavailableError
from common.messages.search import Vocabulary
from common.messages.shard import PutOverlay, ReadPages
from common.overlay import Overlay
from common.page import Fields, Links, Page, pack_fields, pack_links
from common.slots import ALL_SLOTS, slot_mask, slot_of
from common.sql.database import Database
from common.urls import url_id
from slave import repository
from slave.copy import Copy
from slave.reads import read_pages
from slave.repository import Blob
from slave.writer import ShardWriter
from tests.search.local import LocalCluster


def made_page(number, word, body=b"<p>"):
    url, fields = f"http://a/{number}", pack_fields(Fields("same", word))
    digest, links = zlib.crc32(word.encode()), pack_links(Links())
    return Page(url_id(url), url, digest, 1, {}, len(body), zlib.compress(body), fields, links)


def loaded(server, folder=None):
    copy = Copy(Database(server, "shard_1"), folder or Path(tempfile.gettempdir()))
    copy.catch_up()
    return copy


@pytest.fixture
def shard(server):
    Database(server, "shard_1").create(repository.TABLES, cluster=1)
    copy = loaded(server)
    writer = ShardWriter(copy, master_epoch=1)
    yield copy, writer
    writer.lock.close()


def words_in(copy):
    return set(unpack(copy.snapshot.vocabulary(ALL_SLOTS), Vocabulary).words.split()) - {"same"}


def pages_in(copy):
    pages, at = {}, 0
    while at is not None:
        batch = read_pages(copy.database, ReadPages("shard_1", at, 2**63 - 1))
        pages, at = pages | {page.id: page for page in batch.pages}, batch.resume_at
    return pages


def finish_merging(writer):
    writer.merge(settle=True)
    while writer.merging:
        gevent.sleep(0.005)


def until_done(change, *arguments):
    for _ in range(100):
        try:
            return change(*arguments)
        except UnavailableError:
            gevent.sleep(0.005)
    return change(*arguments)


def test_random_changes_with_failing_commits_match_a_dictionary(server, shard, monkeypatch):
    (copy, writer), replica = shard, loaded(server)
    chance, model, failures = random.Random(5), {}, []
    kind = type(server.connect("shard_1"))
    real_commit = kind.commit

    def commit(connection):
        # Half of the failures come after the commit has taken effect.
        fate = chance.random() if connection is writer.lock._sql else 1
        if fate > 0.08:
            real_commit(connection)
        if fate < 0.16:
            failures.append(fate)
            raise UnavailableError("The connection broke.")

    monkeypatch.setattr(kind, "commit", commit)
    for step in range(120):
        numbers, action = chance.sample(range(80), chance.randint(1, 8)), chance.random()
        words = ["w" + "".join(chance.choices("bcdfghjk", k=9)) for _ in numbers]
        pages = list(map(made_page, numbers, words))
        if action < 0.7:
            until_done(writer.store, pages)
            model |= {page.id: (page, word) for page, word in zip(pages, words, strict=True)}
        elif action < 0.9:
            until_done(writer.delete, [page.id for page in pages])
            model = {key: kept for key, kept in model.items() if key not in {p.id for p in pages}}
        else:
            slots = set(range(start := chance.randrange(900), start + 100))
            until_done(writer.purge, slot_mask(slots))
            model = {key: kept for key, kept in model.items() if slot_of(key) not in slots}
        assert words_in(copy) == {word for _, word in model.values()}
        if step % 7 == 0:
            replica.catch_up()
            assert words_in(replica) == words_in(copy)
    monkeypatch.undo()
    finish_merging(writer)
    assert len(failures) > 10
    assert len(copy.parts) < 10
    for reader in (copy, loaded(server)):
        assert words_in(reader) == {word for _, word in model.values()}
        assert pages_in(reader) == {key: page for key, (page, _) in model.items()}
        assert reader.counts().sum() == len(model)


def test_an_unchanged_page_writes_nothing(shard):
    copy, writer = shard
    writer.store([made_page(1, "alpha")])
    version = copy.version
    writer.store([made_page(1, "alpha")])
    writer.delete([made_page(2, "never").id])
    assert copy.version == version


def test_a_scrub_takes_a_deleted_page_out_of_the_stored_segments(server, shard):
    _, writer = shard
    writer.store([made_page(number, "word") for number in range(50)])
    writer.delete([made_page(7, "").id])
    finish_merging(writer)
    assert [len(part.segment.ids) for part in loaded(server).parts.values()] == [50]
    writer.scrub()
    assert [len(part.segment.ids) for part in loaded(server).parts.values()] == [49]


def test_a_page_larger_than_a_packet_is_kept_whole(shard):
    copy, writer = shard
    pages = [made_page(n, "big", random.Random(n).randbytes(n * 9_000_000)) for n in (0, 1, 2)]
    writer.store(pages)
    assert pages_in(copy) == {page.id: page for page in pages}


def test_a_page_that_cannot_be_opened_is_refused_before_anything_is_stored(shard):
    copy, writer = shard
    bad = made_page(2, "beta")
    bad.fields = b"junk"
    with pytest.raises(InvalidError, match="damaged"):
        writer.store([made_page(1, "alpha"), bad])
    assert pages_in(copy) == {}


def test_a_damaged_segment_is_rebuilt_from_the_repository(server, shard, caplog):
    _, writer = shard
    writer.store([made_page(1, "alpha"), made_page(2, "beta"), made_page(3, "gamma")])
    writer.delete([made_page(2, "").id])
    finish_merging(writer)
    with writer.lock.transaction() as sql:
        ((data,),) = sql.run("SELECT data FROM chunks WHERE kind = ?", (int(Blob.SEGMENT),))
        damaged = data[:-20] + bytes([data[-20] ^ 1]) + data[-19:]
        sql.run("UPDATE chunks SET data = ? WHERE kind = ?", (damaged, int(Blob.SEGMENT)))
    writer.lock.close()

    copy = loaded(server)
    assert words_in(copy) == {"alpha", "gamma"}
    assert "Rebuilding segment" in caplog.text
    repairer = until_done(ShardWriter, copy, 1)
    finish_merging(repairer)
    repairer.lock.close()
    caplog.clear()
    assert words_in(loaded(server)) == {"alpha", "gamma"}
    assert "Rebuilding" not in caplog.text


def long_pages(count):
    """Together, enough text for a file. Each page ends with a word of its own."""
    chance = random.Random(6)
    texts = (chance.randbytes(150_000).hex(" ", 4) + f" last{n}x" for n in range(count))
    return list(map(made_page, range(count), texts))


def snippet_of(copy, word):
    (hit,) = LocalCluster([copy.snapshot]).search(word).hits
    return hit.snippet


def open_files(folder):
    links = (link.resolve() for link in Path("/proc/self/fd").iterdir())
    return [link for link in links if link.parent == folder.resolve()]


def test_text_in_files_gives_snippets_and_merges_and_its_files_go_with_it(server, shard, tmp_path):
    shard[1].lock.close()
    (folder := tmp_path / "texts").mkdir()
    copy = loaded(server, folder)
    writer, pages = until_done(ShardWriter, copy, 1), long_pages(32)
    writer.store(pages[:16])
    writer.store(pages[16:])
    before = len(open_files(folder))
    finish_merging(writer)
    writer.lock.close()
    gc.collect()
    assert (len(open_files(folder)), list(folder.iterdir())) == (before // 2, []) and before
    for reader in (copy, loaded(server, folder), loaded(server, folder / "takes no file")):
        assert all(snippet_of(reader, f"last{n}x").endswith(f" last{n}x") for n in range(32))


def test_a_page_whose_text_is_damaged_is_reported_and_harms_no_other(server, shard, caplog):
    _, writer = shard
    writer.store([made_page(1, "alpha one"), made_page(2, "beta two")])
    with writer.lock.transaction() as sql:
        where = (made_page(1, "alpha one").fields, int(Blob.FIELDS))
        sql.run("UPDATE chunks SET data = ? WHERE data = ? AND kind = ?", (b"junk" * 9, *where))
        sql.run("DELETE FROM chunks WHERE kind = ?", (int(Blob.MEMBERS),))  # Only a rebuild's.
    copy = loaded(server)
    assert (snippet_of(copy, "alpha"), snippet_of(copy, "beta")) == ("", "beta two")
    assert "damaged text" in caplog.text
    assert [page.url for page in pages_in(copy).values()] == ["http://a/2"]


def test_an_overlay_replaces_only_its_slots_and_its_loss_is_reported(server, shard):
    def overlay(*ids):
        return pack(Overlay(np.array(ids).tobytes(), np.ones(len(ids), "<f4").tobytes()))

    copy, writer = shard
    writer.put_overlay(PutOverlay("shard_1", overlay(1), first=True))
    writer.put_overlay(PutOverlay("shard_1", overlay(2**62), first=False, replaces=ALL_SLOTS))
    writer.put_overlay(PutOverlay("shard_1", overlay(2), first=True, replaces=slot_mask([0])))
    assert sorted(np.frombuffer(loaded(server).overlay.ids, "<i8")) == [2, 2**62]
    assert not copy.overlay_lost
    with writer.lock.transaction() as sql:
        sql.run("UPDATE chunks SET data = ? WHERE kind = ?", (b"junk", int(Blob.OVERLAY)))
    assert loaded(server).overlay_lost
