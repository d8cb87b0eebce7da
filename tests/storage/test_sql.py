import random
import time

import pytest

from common.errors import ConflictError, DeniedError, InvalidError, NotFoundError, UnavailableError
from common.sql import blobs, open_server
from common.sql.base import Table
from common.sql.database import Database, FencedError, Writer, read_counters, write_counters

NAMES = Table("names", "name VARBINARY(20) NOT NULL", "name")


@pytest.fixture
def database(server):
    made = Database(server, "shard_1")
    made.create([NAMES], cluster=7)
    yield made
    made.close()


@pytest.fixture
def writer(database):
    made = Writer(database, master_epoch=1)
    yield made
    made.close()


def test_values_of_any_size_come_back_whole(database, writer):
    chance, chunk = random.Random(1), blobs.CHUNK_BYTES
    sizes = [0, 1, 70_000, chunk - 1, chunk, chunk + 1, 9 * chunk, 20 * chunk + 5]
    values = {2**62 + key: chance.randbytes(size) for key, size in enumerate(sizes)}
    with writer.transaction() as sql:
        blobs.put(sql, 1, values)
        blobs.put(sql, 2, {2**62: b"another kind"})
    with database.reading() as sql:
        assert blobs.get(sql, 1, [*values, 5]) == values
    with writer.transaction() as sql:
        blobs.delete(sql, 1, list(values))
        assert sql.run("SELECT COUNT(*) FROM chunks")[0][0] == 1


def test_no_collation_confuses_two_names(database, writer):
    names = [text.encode() for text in ("/a", "/A", "/a ", "é", "e", "😀", "1", "1.0", "?%s'\\")]
    with writer.transaction() as sql:
        sql.run_many("INSERT INTO names VALUES (?)", [(name,) for name in names])
    with database.reading() as sql:
        for name in names:
            assert list(sql.run("SELECT name FROM names WHERE name = ?", (name,))) == [(name,)]


def test_a_failed_transaction_leaves_nothing(database, writer):
    with pytest.raises(UnavailableError), writer.transaction() as sql:
        write_counters(sql, pages=1)
        sql.run_many("INSERT INTO names VALUES (?)", [(b"twice",), (b"twice",)])
    with writer.transaction() as sql:
        assert "pages" not in read_counters(sql)
        assert not sql.run("SELECT name FROM names")


def test_a_reader_sees_one_instant_and_then_the_next(database, writer):
    with database.reading() as reader:
        before = read_counters(reader)
        with writer.transaction() as sql:
            write_counters(sql, pages=1)
        assert read_counters(reader) == before
    with database.reading() as reader:
        assert read_counters(reader)["pages"] == 1


def test_there_is_one_writer_at_a_time(database, writer):
    with pytest.raises(UnavailableError, match="Another process is writing"):
        Writer(database, master_epoch=1)


def test_a_writer_that_lost_its_lock_for_a_while_is_fenced(database, writer):
    with pytest.raises(ZeroDivisionError), writer.transaction():
        raise ZeroDivisionError  # Any failure closes the connection, and the lock goes with it.
    eventually(lambda: Writer(database, master_epoch=1)).close()
    with pytest.raises(FencedError):
        eventually(lambda: writer.transaction().__enter__())
    assert writer.ended.is_set()


def test_an_old_master_cannot_appoint_a_writer(database):
    Writer(database, master_epoch=5).close()
    with pytest.raises(FencedError, match="newer master"):
        eventually(lambda: Writer(database, master_epoch=4))


def eventually(action):
    """MySQL frees a closed connection's lock a moment later."""
    for _ in range(200):
        try:
            return action()
        except FencedError:
            raise
        except UnavailableError:
            time.sleep(0.01)
    return action()


@pytest.mark.parametrize(("schema", "cure"), [(99, "Upgrade"), (1, "Export")])
def test_an_unknown_schema_is_refused_and_left_alone(database, writer, schema, cure):
    with writer.transaction() as sql:
        write_counters(sql, schema=schema)
    database.create([NAMES], cluster=8)
    with pytest.raises(ConflictError, match=f"schema {schema}.*{cure}"):
        database.cluster()


def test_databases_are_listed_and_dropped(server, database):
    assert (server.names(), database.cluster()) == ({"shard_1"}, 7)
    database.close()
    server.drop("shard_1")
    assert server.names() == set()
    with pytest.raises(NotFoundError, match="missing"):
        database.cluster()


@pytest.mark.parametrize(
    "url",
    [
        "postgres://u:hunter2@h/x",
        "mysql://u:hunter2@h",
        "mysql://u:hunter2@h:port/x",
        "mysql://u:hunter2@h/a`b",
    ],
)
def test_a_bad_url_is_named_without_its_password(url, tmp_path):
    with pytest.raises(InvalidError, match="mysql://user:password@host:port/NAME") as raised:
        open_server(url, tmp_path)
    assert "hunter2" not in str(raised.value)


def test_a_wrong_password_is_named_and_not_repeated(mysql, tmp_path):
    with pytest.raises(DeniedError, match="password") as raised:
        open_server(mysql.url.replace(mysql.password, "hunter2"), tmp_path).names()
    assert "hunter2" not in str(raised.value)
