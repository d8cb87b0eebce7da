"""Telling the system's scheduler that queries come before crawling and indexing."""

import ctypes
import os
import platform
import struct
import sys

# Niceness. A thread that indexes must outrank the rest: its hub may be waiting for the GIL.
INDEXING, FETCHING, PARSING = 5, 10, 15

_SLICE_NANOSECONDS = 200_000
_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}  # Python has no call for it.
_NOT_INHERITED = 1


def give_way(niceness: int) -> None:
    """Lower the priority of this process, or on Linux, of this thread and of what it starts."""
    os.nice(max(0, niceness - os.nice(0)))


def wake_promptly() -> None:
    """Ask for short turns. From Linux 6.12, such a thread gets a core as soon as it wakes."""
    call = _SCHED_SETATTR.get(platform.machine())
    if sys.platform == "linux" and call and os.sched_getscheduler(0) == os.SCHED_OTHER:
        wish = (os.SCHED_OTHER, _NOT_INHERITED, os.nice(0), 0, _SLICE_NANOSECONDS, 0, 0)
        ctypes.CDLL(None).syscall(call, 0, struct.pack("IIQiIQQQ", 48, *wish), 0)
