"""A source's credentials as request headers, kept up to date as the site renews its cookies."""

import base64
import re
import time

from common.source import Secrets
from common.urls import origin_of
from crawler.signals import http_date

_HEADER_NAME = re.compile(r"^\s*cookie\s*:", re.I)  # A browser's tools copy it with the value.


class Session:
    """Holds only the cookies that the operator gave.

    A full jar would let one link, such as a switch of language, change every later page.
    """

    def __init__(self, seed: str, secrets: Secrets) -> None:
        self.proxy = secrets.proxy
        self._seed_path = seed[len(origin_of(seed)) :]
        given = {name.strip().lower(): value for name, value in secrets.headers.items()}
        typed = _HEADER_NAME.sub("", secrets.cookies)
        cookies = _as_sent(f"{typed};{given.pop('cookie', '')}").split(";")
        self._cookies = {_name(pair): pair.strip(" ") for pair in cookies if pair.strip(" ")}
        self._headers = {"authorization": basic(secrets.auth)} if secrets.auth else {}
        self._headers |= {name: _as_sent(value) for name, value in given.items()}
        self.has_credentials = bool(self._headers or self._cookies)

    def sign(self, headers: dict[str, str]) -> dict[str, str]:
        """Return a request's headers with the credentials added."""
        own = (pair for pair in headers.get("cookie", "").split("; ") if pair)
        cookies = {_name(pair): pair for pair in own} | self._cookies
        cookie = {"cookie": "; ".join(cookies.values())} if cookies else {}
        return headers | self._headers | cookie

    def renew(self, set_cookies: list[str]) -> None:
        for line in set_cookies:
            pair, *rest = " ".join(line.splitlines()).split(";")
            if _name(pair) not in self._cookies:
                continue
            traits = {_name(trait).lower(): trait.partition("=")[2].strip() for trait in rest}
            # Another application on the host may use the same name under a path of its own.
            is_ours = self._seed_path.startswith(traits.get("path", "").rstrip("/"))
            if is_ours and not _has_expired(traits):
                self._cookies[_name(pair)] = pair.strip(" ")


def basic(pair: str) -> str:
    return "Basic " + base64.b64encode(pair.encode()).decode()


def _has_expired(traits: dict[str, str]) -> bool:
    if "max-age" in traits:
        return not traits["max-age"].lstrip("0").isdecimal()
    return "expires" in traits and http_date(traits["expires"]) < time.time()


def _name(pair: str) -> str:
    return pair.partition("=")[0].strip()


def _as_sent(value: str) -> str:
    return value.strip().encode().decode("latin-1")
