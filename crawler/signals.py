"""Reading what a site says about its pages: robots directives, dates, and calls to sign in."""

import re
from email.utils import mktime_tz, parsedate_tz
from urllib.parse import unquote

from common.urls import origin_of
from crawler.agent import TOKEN

SIGN_OUT_TEXT = re.compile(r"\W*(?:(?:log|sign)[ -]?(?:out|off)|退出(?:登录)?|注销|登出)\W*", re.I)
_SIGN_IN_URL = re.compile(
    r"//(?:login|sso|auth|accounts)\.|[/_=:-](?:(?:user)?(?:log|sign)[-_]?(?:in|on)|sso|saml2?"
    r"|auth|authorize|authenticate|sessions?/new)(?:\.\w+)?(?:/?$|/?[?&;])",
    re.I,
)
# These take a value after a colon. Any other name before one is a crawler's.
_VALUED = ("unavailable_after", "max-snippet", "max-image-preview", "max-video-preview")


def robots_directives(header: str, metas: list[str]) -> set[str]:
    """Return the directives that address us. Repeated X-Robots-Tag headers are parted by `;`."""
    words = re.findall(r"[\w:-]+", re.sub(r":\s+", ":", " ".join(metas).lower()))
    for line in header.lower().split(";"):
        is_ours = True
        for part in line.split(","):
            name, colon, rest = (piece.strip() for piece in part.partition(":"))
            if name in _VALUED or (colon and " " in name):  # The second is the tail of a date.
                continue
            if colon:
                is_ours = name in (TOKEN, "*", "robots")
            if is_ours and ":" not in rest:
                words += (rest if colon else name).split()
    return {*words, "noindex", "nofollow"} if "none" in words else set(words)


def leads_to_sign_in(url: str, target: str, is_permanent: bool, has_credentials: bool) -> bool:
    """Does a redirect from `url` to `target` turn the visitor away to a sign-in form?"""
    if not _SIGN_IN_URL.search(target) or _SIGN_IN_URL.search(url):
        return False
    # A public manual may well move a page to `/auth/`, but it would not pass the way back on.
    way_back = unquote(url[len(origin_of(url)) :]) in unquote(target.partition("?")[2])
    return has_credentials or way_back or not is_permanent


def http_date(text: str) -> int:
    """Return Unix seconds, or 0 if the text is not a date."""
    try:
        parts = parsedate_tz(text)
        return max(0, mktime_tz(parts)) if parts else 0
    except (ValueError, OverflowError):
        return 0
