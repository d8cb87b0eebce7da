"""Calls in flight, and waiting for them.

The hub switches straight to the greenlet that waits, once, when its replies are in. gevent's own
results and timeouts would cost a query more than its search does.
"""

import time
from collections.abc import Collection
from typing import Any, Generic, TypeVar

from gevent import get_hub, getcurrent

from common.errors import ShoalError

R = TypeVar("R")


class _Waiter:
    __slots__ = ("greenlet", "left")

    def __init__(self, left: int) -> None:
        self.greenlet, self.left = getcurrent(), left


class Call(Generic[R]):
    """One greenlet at a time may wait for it."""

    __slots__ = ("ended_at", "error", "reply", "reply_type", "waiter")
    reply: R

    def __init__(self, reply_type: type[R]) -> None:
        self.reply_type = reply_type
        self.ended_at = 0.0  # By the monotonic clock, once it has a reply or an error.
        self.error: ShoalError | None = None
        self.waiter: _Waiter | None = None

    def end(self, reply: Any, error: ShoalError | None = None) -> None:
        """Only the hub may call this while a greenlet waits."""
        self.reply, self.error, self.ended_at = reply, error, time.monotonic()
        if waiter := self.waiter:
            waiter.left -= 1
            if error or not waiter.left:
                waiter.greenlet.switch()

    def get(self) -> R:
        if self.error:
            raise self.error
        return self.reply


def wait(calls: Collection[Call[Any]], count: int, timeout: float) -> None:
    """Return when `count` of the calls have their replies, when one fails, or in time."""
    waiter = _Waiter(count)
    for call in calls:
        if call.error:
            return
        waiter.left -= call.ended_at > 0
    if waiter.left <= 0:
        return
    hub = get_hub()
    # After a pause, replies that came meanwhile must be read before the timer is.
    timer = hub.loop.timer(max(timeout, 0.0), priority=-1)
    try:
        for call in calls:
            call.waiter = waiter
        timer.start(waiter.greenlet.switch, update=True)
        hub.switch()
    finally:
        timer.close()
        for call in calls:
            call.waiter = None
