"""Have pages rendered in a child process, since a small page can take a parser minutes."""

from contextlib import suppress

from common.children import Children
from common.errors import UnavailableError
from common.page import Page
from web.stored.copy import Copy

RENDER_SECONDS = 4
IDLE_SECONDS = 120  # Then the child ends, and gives its memory back.


class Renderer(Children):
    def __init__(self) -> None:
        super().__init__("web.stored.render", 1, IDLE_SECONDS)

    def render(self, page: Page) -> Copy:
        """Return the page's own markup if it can be had within limits, or else its text."""
        for text_only in (False, True):
            with suppress(OSError), self.lend() as child:
                child.channel.send((page, text_only))
                return child.channel.receive(Copy, RENDER_SECONDS)
        raise UnavailableError("This page took too long to show. Try again.")
