"""From what someone typed to a site's seed."""

import re
import socket
from typing import NamedTuple
from urllib.parse import unquote

from ada_url import URL

from common.addresses import lookup, reach_of
from common.errors import InvalidError
from common.scope import MAX_URL_CHARS
from common.source import Reach
from common.urls import host_and_port, normalise

_EXAMPLE = "such as https://example.com/docs/"
# `localhost:8000` and `user:password@host` have a colon, but no scheme.
_SCHEME = re.compile(r"https?:|[a-z][a-z0-9+.-]*:/|(?:mailto|javascript|data|about):", re.I)
_PROBE_SECONDS = 3.0


class Seed(NamedTuple):
    url: str
    reach: Reach
    auth: str  # user:password, if the URL had them.


def resolve_seed(text: str, proxied: bool = False) -> Seed:
    """Check a site's seed and look its host up. Behind a proxy, the name need not resolve here."""
    text = text.strip()
    has_scheme = bool(_SCHEME.match(text))
    if not has_scheme and text.startswith(("/", ".", "~", "\\")):
        raise InvalidError("That seed is a path, not a URL. Add a folder with `shoal seed FOLDER`.")
    whole = text if has_scheme else "http://" + text
    url = normalise(whole)
    # The text may hold a password, so no message repeats it.
    if url is None or not url.startswith("http"):
        raise InvalidError(f"The seed is not an http or https URL. Give one {_EXAMPLE}.")
    if len(url) > MAX_URL_CHARS:
        raise InvalidError(f"The seed is over {MAX_URL_CHARS} characters. Give a shorter URL.")
    host, port = host_and_port(url)
    try:
        addresses = lookup(host)
    except OSError as error:
        if not proxied:
            raise InvalidError(
                f"The host {host} was not found. Check its spelling, and this machine's DNS."
            ) from error
        addresses = []
    reach = _reach(host, addresses)
    if not has_scheme and (port in (443, 8443) or (port == 80 and _offers_https(addresses))):
        url = normalise("https" + url.removeprefix("http")) or url
    parsed = URL(whole)
    has_auth = parsed.username or parsed.password
    return Seed(url, reach, unquote(f"{parsed.username}:{parsed.password}") if has_auth else "")


def _reach(host: str, addresses: list[str]) -> Reach:
    reaches = {reach_of(address) for address in addresses}
    if reaches == {None}:
        raise InvalidError(
            f"{host} is a link-local or reserved address, which Shoal never fetches from. "
            "Use the server's ordinary address, or 127.0.0.1 for this machine."
        )
    if "private" in reaches:
        return "private"
    return "loopback" if "loopback" in reaches else "public"


def _offers_https(addresses: list[str]) -> bool:
    usable = [address for address in addresses if reach_of(address)]
    if not usable:
        return True  # Only a proxy can reach it, and https is the safe guess.
    if reach_of(usable[0]) == "loopback":
        return False  # Loopback is allowed on the seeded port alone.
    try:
        socket.create_connection((usable[0], 443), _PROBE_SECONDS).close()
    except OSError:
        return False
    return True
