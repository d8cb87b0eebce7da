"""SQL access, alike on MySQL and SQLite.

`base` is the narrow interface that `mysql` and `sqlite` fill, `database` adds versioned schemas
and the fenced single writer, and `blobs` stores large values. Statements use `?` for
parameters, and all text is stored as bytes, so no collation can confuse two values.
"""

from pathlib import Path

from common.sql.base import Server


def open_server(url: str, data: Path) -> Server:
    """Return the MySQL server at this URL or, with no URL, SQLite in the data folder."""
    if url:
        from common.sql.mysql import MySqlServer

        return MySqlServer(url)
    from common.sql.sqlite import SqliteServer

    return SqliteServer(data)
