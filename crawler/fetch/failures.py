"""Why a fetch failed, in terms that `shoal why` can show."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPException

from urllib3 import exceptions


class FetchError(Exception):
    def __init__(self, reason: str, detail: str, status: int = 0, pause: float = 0.0) -> None:
        super().__init__(detail)
        self.reason = reason  # A key of REASONS.
        self.detail, self.status = detail, status
        self.pause = pause  # Seconds for which the host asked to be left alone.


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except (exceptions.HTTPError, HTTPException, OSError, ValueError) as error:
        raise _explain(error) from error


def _explain(error: Exception) -> FetchError:
    """Name the cause in our own words: a library's may quote a header or the proxy's password."""
    causes: list[BaseException] = [error]
    while len(causes) < 9 and (cause := causes[-1].__cause__ or causes[-1].__context__):
        causes.append(cause)
    who = "The proxy" if isinstance(error, exceptions.ProxyError) else "The server"
    for cause in causes:
        if isinstance(cause, ssl.SSLCertVerificationError):
            advice = "If a private CA signed it, seed the site with --ca."
            return FetchError("tls", f"{cause.verify_message.rstrip('.').capitalize()}. {advice}")
        if isinstance(cause, ssl.SSLError) and cause.reason == "WRONG_VERSION_NUMBER":
            return FetchError("tls", f"{who} does not speak TLS on this port. Try http://.")
        if isinstance(cause, ssl.SSLError) and "HANDSHAKE" in (cause.reason or ""):
            return FetchError("tls", f"{who} refused the handshake ({cause.reason}).")
        if isinstance(cause, OSError) and str(cause).startswith("Tunnel connection failed"):
            return FetchError("unreachable", f"The proxy refused: {str(cause)[26:100]}.")
        if isinstance(cause, OSError) and cause.strerror:
            return FetchError("unreachable", f"{who} failed: {cause.strerror}.")
        if isinstance(cause, TimeoutError):
            return FetchError("unreachable", f"{who} did not accept the connection in time.")
    if isinstance(error, exceptions.DecodeError):
        return FetchError("unreadable", "Its compressed body is damaged.")
    if isinstance(error, ValueError):
        return FetchError("http-error", "The source's headers, cookies or proxy are malformed.")
    return FetchError("unreachable", f"{who} broke off, or did not answer in HTTP.")
