"""Have pages rendered in a child process, since a small page can take a parser minutes."""

import os
import sys
from contextlib import suppress

import gevent
from gevent.lock import Semaphore
from gevent.subprocess import PIPE, Popen

from common.codec import pack, unpack
from common.errors import UnavailableError
from common.page import Page
from web.stored.copy import Copy, read_frame, write_frame

RENDER_SECONDS = 4
IDLE_SECONDS = 120  # Then the child ends, and gives its memory back.


class Renderer:
    def __init__(self) -> None:
        self._turn = Semaphore()
        self._child: Popen | None = None
        self._retirement = gevent.Greenlet()

    def render(self, page: Page) -> Copy:
        """Return the page's own markup if it can be had within limits, or else its text."""
        with self._turn:
            self._retirement.kill(block=False)
            copy = self._try(page, text_only=False) or self._try(page, text_only=True)
            self._retirement = gevent.spawn_later(IDLE_SECONDS, self.close)
        if copy is None:
            raise UnavailableError("This page took too long to show. Try again.")
        return copy

    def _try(self, page: Page, text_only: bool) -> Copy | None:
        if self._child is None:
            command = [sys.executable, "-P", "-m", "web.stored.render"]
            # The child reads untrusted markup, so it is given none of our secrets.
            variables = {k: v for k, v in os.environ.items() if not k.startswith("SHOAL_")}
            self._child = Popen(command, stdin=PIPE, stdout=PIPE, env=variables)
        child = self._child
        with gevent.Timeout(RENDER_SECONDS, False), suppress(OSError, EOFError):
            write_frame(child.stdin, pack((page, text_only)))
            return unpack(read_frame(child.stdout), Copy)
        self.close()
        return None

    def close(self) -> None:
        child, self._child = self._child, None
        if child is not None:
            with suppress(OSError), child:
                child.kill()
