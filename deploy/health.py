"""A container's health check.

With no argument, /healthz must answer 200. With a port, the container must hold a connection to
that port: the nodes close theirs when the other end stops answering.
"""

import os
import sys
from pathlib import Path

_ESTABLISHED = "01"


def is_connected(port: int) -> bool:
    tables = [path.read_text() for path in Path("/proc/net").glob("tcp*")]
    rows = [line.split() for table in tables for line in table.splitlines()]
    return any(row[2].endswith(f":{port:04X}") and row[3] == _ESTABLISHED for row in rows)


def is_serving() -> bool:
    from http.client import HTTPConnection

    connection = HTTPConnection("127.0.0.1", int(os.environ.get("SHOAL_PORT", 8080)), timeout=5)
    connection.request("GET", "/healthz")
    return connection.getresponse().status == 200


if __name__ == "__main__":
    sys.exit(not (is_connected(int(sys.argv[1])) if sys.argv[1:] else is_serving()))
