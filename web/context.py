"""What the routes of one web node share, and how they find it."""

import hmac
from functools import cached_property
from typing import TypeVar

from flask import current_app, request
from gevent.lock import Semaphore

from common.errors import DeniedError
from common.messages import Request
from common.settings import Settings
from common.wire.client import MasterLink
from web.access import Access, Caller
from web.errors import ForbiddenError
from web.limits import Limits
from web.metrics import Figures
from web.stored.renderer import Renderer

R = TypeVar("R")
MAX_ADMIN_BYTES = 8 << 20
MAX_OPEN_PAGES = 8  # Each can be tens of megabytes, and anyone may ask for it.
CALLER = "shoal.caller"  # The key under which the gate leaves the caller in the environ.


class Context:
    def __init__(self, settings: Settings, limits: Limits, figures: Figures) -> None:
        self.settings = settings
        self.limits = limits
        self.figures = figures
        self.access = Access(settings, limits)
        self.renderer = Renderer()
        self.open_pages = Semaphore(MAX_OPEN_PAGES)

    def connect(self) -> None:
        """Each worker process needs a link of its own."""
        self.link = MasterLink(self.settings, "web")

    @cached_property
    def bulk_link(self) -> MasterLink:
        """For whole pages and transfers, which must not queue ahead of queries."""
        return MasterLink(self.settings, "web")

    def close(self) -> None:
        self.renderer.close()
        for link in vars(self).values():
            if isinstance(link, MasterLink):
                link.close()


def context() -> Context:
    found: Context = current_app.extensions["shoal"]
    return found


def caller() -> Caller:
    found: Caller = request.environ[CALLER]
    return found


def ask(message: Request[R], timeout: float = 10.0) -> R:
    return context().link.call(message, timeout)


def require_admin() -> None:
    who = caller()
    if not who.signed_in:
        raise DeniedError("The admin token (Authorization: Bearer TOKEN) is missing or wrong.")
    if not who.admin:
        raise ForbiddenError("The read-only key cannot do this. Use the admin token.")
    request.max_content_length = MAX_ADMIN_BYTES
    require_own_form()


def require_own_form() -> None:
    """Refuse a change that another site made a signed-in browser ask for."""
    expected = caller().csrf
    if expected and request.method not in ("GET", "HEAD"):
        given = request.form.get("csrf", "")
        if not hmac.compare_digest(given.encode(), expected.encode()):
            raise ForbiddenError("This form is out of date, or is another site's. Load it again.")
