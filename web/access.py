"""Who is asking: a bearer token, or a signed cookie that any web node can check."""

import hashlib
import hmac
import secrets
from dataclasses import dataclass
from wsgiref.types import WSGIEnvironment

from itsdangerous import BadData, TimestampSigner
from werkzeug.http import parse_cookie

from common.errors import ShoalError
from common.secret import derive
from common.settings import Settings
from web.limits import Limits

SESSION_SECONDS = 14 * 24 * 3600


@dataclass(frozen=True, slots=True)
class Caller:
    signed_in: bool = False
    admin: bool = False
    csrf: str = ""  # What a form must repeat. Empty for a token, which no other site can send.


STRANGER = Caller()
READER = Caller(signed_in=True)
ADMIN = Caller(signed_in=True, admin=True)


class Access:
    def __init__(self, settings: Settings, limits: Limits) -> None:
        if settings.read_key and settings.read_key.strip() == settings.token.strip():
            raise ShoalError("SHOAL_READ_KEY is the admin token. Give readers a key of their own.")
        self._limits = limits
        keys = ((settings.token, ADMIN), (settings.read_key, READER))
        self._keys = [(key.strip().encode(), caller) for key, caller in keys if key.strip()]
        # Changing a key ends every session.
        parts = settings.token.encode(), settings.read_key.encode()
        self._signer = TimestampSigner(
            derive(settings.secret, "session", *parts), digest_method=hashlib.sha256
        )
        # Browsers share cookies between the ports of a host, so each cluster has its own name.
        self.cookie = "shoal-" + derive(settings.secret, "cookie name", *parts).hex()[:10]

    def identify(self, environ: WSGIEnvironment) -> Caller:
        scheme, _, key = environ.get("HTTP_AUTHORIZATION", "").partition(" ")
        if scheme.lower() == "bearer":
            return self.check_key(key.encode("latin-1"), environ["REMOTE_ADDR"])
        if self.cookie not in environ.get("HTTP_COOKIE", ""):
            return STRANGER
        try:
            session = parse_cookie(environ).get(self.cookie, "")
            role, csrf = self._signer.unsign(session, SESSION_SECONDS).decode().split(":")
        except BadData:
            return STRANGER
        return Caller(signed_in=True, admin=role == "admin", csrf=csrf)

    def check_key(self, key: bytes, address: str) -> Caller:
        self._limits.allow_guess(address)
        for known, caller in self._keys:
            if hmac.compare_digest(key.strip(), known):
                return caller
        self._limits.count_wrong_guess(address, key)
        return STRANGER

    def new_session(self, caller: Caller) -> str:
        role = "admin" if caller.admin else "reader"
        return self._signer.sign(f"{role}:{secrets.token_urlsafe(16)}").decode()
