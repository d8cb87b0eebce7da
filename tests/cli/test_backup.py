"""Backup and restore, and the file between them."""

import random
import stat

import pytest

from cli.backup_file import read_backup, write_backup
from common.errors import InvalidError, ShoalError
from tests.cli.failures import error_line
from tests.support.corpus import answers, linked_pages, write_pages


def test_a_backup_moves_between_shard_counts_and_kinds_of_storage(start_cluster, site, tmp_path):
    site.routes |= {f"/{name}": html for name, html in linked_pages(60).items()}
    first, file = start_cluster(shards=1), tmp_path / "shoal.backup"
    first.cli("seed", site.url + "index.html", write_pages(tmp_path / "docs", 9), "--wait")
    first.cli("sign-in", "on")
    expected, sources = answers(first), first.status()["sources"]
    first.cli("backup", file)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert "sources" in error_line(first.cli("restore", file, check=False))
    first.stop()
    site.requests.clear()

    for shards, storage in ((3, "servers"), (2, "embedded")):
        cluster = start_cluster(shards=shards, storage=storage)
        (tmp_path / "short").write_bytes(file.read_bytes()[:-1])
        assert "cut short" in error_line(cluster.cli("restore", tmp_path / "short", check=False))
        assert (cluster.status()["pages"], cluster.status()["sources"]) == (0, [])

        assert "69 pages of 2 sources" in cluster.cli("restore", file).stdout
        assert answers(cluster) == expected
        assert cluster.status()["sources"] == sources
        assert cluster.request("GET", "/api/search?q=tide", signed_in=False).status_code == 401
        cluster.cli("backup", file)
        cluster.stop()
    assert site.requests == []


def test_any_damage_to_the_file_is_noticed(tmp_path):
    chance, file = random.Random(1), tmp_path / "backup"
    pieces = [chance.randbytes(size) for size in (20, 0, 20, 7)]
    write_backup(file, pieces)
    assert list(read_backup(file)) == pieces
    whole = file.read_bytes()
    damaged = [whole[:at] for at in range(len(whole))]
    damaged += [whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :] for at in range(len(whole))]
    damaged += [whole + b"\0", whole[:12] + whole[44:]]  # The second lacks exactly one piece.
    for data in damaged:
        file.write_bytes(data)
        with pytest.raises(InvalidError):
            list(read_backup(file))


def test_a_backup_that_fails_leaves_the_last_one(tmp_path):
    def failing():
        yield b"new"
        raise ShoalError("The cluster went away.")

    write_backup(tmp_path / "backup", [b"old"])
    with pytest.raises(ShoalError):
        write_backup(tmp_path / "backup", failing())
    assert [list(read_backup(file)) for file in tmp_path.iterdir()] == [[b"old"]]


def test_a_backup_replaces_nothing_but_a_backup(tmp_path):
    (tmp_path / "thesis.txt").write_text("Years of work")
    with pytest.raises(ShoalError, match="not a backup"):
        write_backup(tmp_path / "thesis.txt", [b"piece"])
    assert (tmp_path / "thesis.txt").read_text() == "Years of work"
