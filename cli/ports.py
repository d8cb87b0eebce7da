"""Checking and choosing TCP ports."""

import errno
import random
import socket
from collections.abc import Collection

from common.errors import ConflictError, InvalidError

# Below the ranges from which systems give ports to outgoing connections, one of which could
# otherwise take a server's port while it starts or restarts.
_QUIET_PORTS = range(10_100, 32_000)


def check_port(bind: str, port: int) -> None:
    family = socket.AF_INET6 if ":" in bind else socket.AF_INET
    try:
        socket.create_server((bind, port), family=family).close()
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise ConflictError(
                f"Port {port} is in use. Stop what listens there, or choose another with --port."
            ) from error
        reason = (error.strerror or str(error)).partition(" (while")[0]
        raise InvalidError(
            f"Cannot listen on {bind} port {port} ({reason}). Check --bind and --port."
        ) from error


def free_port(taken: Collection[int] = ()) -> int:
    # Not the shared generator: two processes that were seeded alike would choose alike.
    for port in random.SystemRandom().sample(_QUIET_PORTS, 200):
        try:
            check_port("127.0.0.1", port)
        except ConflictError:
            continue
        if port not in taken:
            return port
    raise ConflictError("No loopback port is free. Stop some servers and try again.")
