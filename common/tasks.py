"""Background greenlets that never die unnoticed, and a way off the hub for long work."""

import ctypes
import functools
import gc
import logging
import os
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ParamSpec, TypeVar

import gevent
import gevent.event
from gevent.threadpool import ThreadPool
from greenlet import greenlet

from common.errors import ShoalError
from common.priority import INDEXING, give_way

P = ParamSpec("P")
T = TypeVar("T")
log = logging.getLogger(__name__)

_TRIM_SECONDS = 5.0
_MALLOC_OPTIONS = {
    -8: 1,  # M_ARENA_MAX: only the main arena can be trimmed to its top.
    -3: 4 << 20,  # M_MMAP_THRESHOLD: NumPy asks for huge pages from here, which refill any holes.
    -1: 64 << 20,  # M_TRIM_THRESHOLD: between trims, a batch uses the memory of the one before.
}
_TURN_SECONDS = 0.001
_MAX_RESTING = 64
_resting: list[greenlet] = []


class Event(gevent.event.Event):  # type: ignore[misc]
    """An event whose waiters cannot be lost.

    gevent's own makes a greenlet that arrives just after `set` queue behind the earlier waiters.
    If the last of those times out first, as happens after a pause, nothing ever wakes it.
    """

    def wait(self, timeout: float | None = None) -> bool:
        return bool(self.is_set() or super().wait(timeout))


def watched(work: Callable[P, object], *args: P.args, **kwargs: P.kwargs) -> gevent.Greenlet:
    """Start a greenlet that the node cannot do without: if it fails, the process ends."""

    def run() -> None:
        try:
            work(*args, **kwargs)
        except ShoalError as error:
            log.error("%s", error)
            os._exit(1)
        except Exception:
            # A node that limps is worse than one that its supervisor starts afresh.
            log.exception("Stopping, because a background task failed.")
            os._exit(70)

    return gevent.spawn(run)


def sharing_the_hub(items: Iterable[T]) -> Iterator[T]:
    """Yield the items, and let waiting queries in after each millisecond of work on them."""
    due = time.perf_counter() + _TURN_SECONDS
    for item in items:
        yield item
        if time.perf_counter() > due:
            gevent.sleep(1e-9)  # Unlike a sleep of 0, this lets the hub read its sockets.
            due = time.perf_counter() + _TURN_SECONDS


def run_at_once(work: Callable[..., None], *args: object) -> None:
    """From the hub: run `work` in a greenlet until it ends or first waits.

    Greenlets are used again, since CPython maps and unmaps memory for each new one.
    """
    (_resting.pop() if _resting else greenlet(_take_work)).switch([work, *args])


def _take_work(job: list[Any]) -> None:
    hub, own = gevent.get_hub(), gevent.getcurrent()
    while True:
        try:
            job[0](*job[1:])
        finally:
            job.clear()  # Or a resting greenlet would keep a large message alive.
        if len(_resting) >= _MAX_RESTING:
            return
        _resting.append(own)
        job = hub.switch()


def until_stopped() -> None:
    """Block until the process is asked to stop, and keep its memory tidy meanwhile."""
    # What start-up has made stays for good. Walking it would stall a query now and then.
    gc.freeze()
    gc.set_threshold(20_000)  # A batch of pages makes thousands of objects, and no cycles.
    stop = Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        gevent.signal_handler(number, stop.set)
    # glibc keeps what a crawl's batches and merges have freed: twice the index's own size.
    trim = getattr(libc := ctypes.CDLL(None), "malloc_trim", None)
    for option in _MALLOC_OPTIONS.items() if trim else ():
        libc.mallopt(*option)
    while not stop.wait(_TRIM_SECONDS):
        if trim:
            offload(trim, 0)


@functools.cache
def _pool(niceness: int) -> ThreadPool:
    # Not the hub's own pool, where name lookups would queue behind kernels.
    return ThreadPool(max(4, os.cpu_count() or 1))


def offload(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Run work that mostly releases the GIL in a thread, while the hub goes on serving."""
    return _in_thread(0, functools.partial(work, *args, **kwargs))


def offload_indexing(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """As `offload`, for work that should give way to queries."""
    niceness = INDEXING if sys.platform == "linux" else 0  # Elsewhere, threads share theirs.
    return _in_thread(niceness, functools.partial(work, *args, **kwargs))


def _in_thread(niceness: int, work: Callable[[], T]) -> T:
    def run() -> tuple[T] | Exception:
        # The pool would print an exception as well as raise it.
        try:
            if niceness:
                give_way(niceness)
            return (work(),)
        except Exception as error:
            return error

    result: tuple[T] | Exception = _pool(niceness).spawn(run).get()
    if isinstance(result, Exception):
        raise result
    return result[0]
