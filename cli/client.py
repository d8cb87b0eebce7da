"""The HTTP API, as the commands use it."""

import functools
import http.client
import json
import os
import signal
import time
from collections.abc import Callable
from typing import Any, TypeVar
from urllib.parse import quote, urlencode, urlsplit

import click
import msgspec

from cli.folder import DataFolder
from cli.options import from_file, setting_option
from common.codec import pack, unpack
from common.errors import DeniedError, InvalidError, ShoalError, UnavailableError, error_for
from common.messages import Request
from common.messages.api import Status

T = TypeVar("T")
PATIENCE = 120.0  # Seconds for which a long job rides out a restart or a failover.


class Client:
    def __init__(self, url: str, token: str, timeout: float = 90.0) -> None:
        self.url, self.token, self._timeout = url.rstrip("/"), token, timeout
        try:
            parts = urlsplit(self.url)
            kinds = {"http": http.client.HTTPConnection, "https": http.client.HTTPSConnection}
            if not parts.hostname or parts.username is not None:
                raise ValueError
            self._connect = functools.partial(kinds[parts.scheme], parts.hostname, parts.port)
        except (KeyError, ValueError) as error:
            raise InvalidError("SHOAL_URL must look like http://127.0.0.1:8080.") from error
        self._prefix = parts.path

    @property
    def admin_link(self) -> str:
        # A browser does not send the fragment, so the token reaches no log.
        return f"{self.url}/admin/sign-in#{quote(self.token, safe='')}"

    def get(self, path: str, **query: object) -> bytes:
        return self._request("GET", f"{path}?{urlencode(query, errors='replace')}".rstrip("?"))

    def send(self, path: str, body: object, method: str = "POST") -> bytes:
        return self._request(method, path, json.dumps(body).encode(), "application/json")

    def status(self) -> Status:
        return self.decode(self.get("/api/status"), Status)

    def transfer(self, request: Request[T]) -> T:
        return patiently(lambda: self.transfer_once(request))

    def transfer_once(self, request: Request[T]) -> T:
        path = f"/api/transfer/{type(request).__name__}"
        reply = self._request("POST", path, pack(request), "application/msgpack")
        result: T = unpack(reply, request.reply_type)
        return result

    def decode(self, reply: bytes, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(reply, type=kind)
        except msgspec.DecodeError as error:
            raise ShoalError(
                f"{self.url} does not answer as this release of Shoal does ({error}). "
                "Check SHOAL_URL."
            ) from error

    def _request(self, method: str, path: str, body: bytes | None = None, kind: str = "") -> bytes:
        headers = {"Authorization": f"Bearer {self.token}".encode()} if self.token else {}
        if kind:
            headers["Content-Type"] = kind.encode()
        try:
            connection = self._connect(timeout=self._timeout)
            try:
                connection.request(method, self._prefix + path, body, headers)
                response = connection.getresponse()
                reply: bytes = response.read()
            finally:
                connection.close()
        except ValueError as error:  # Its message would show the header, token and all.
            raise InvalidError(
                "The server's certificate was not accepted. Name its CA in SSL_CERT_FILE."
                if isinstance(error, OSError)
                else "SHOAL_URL or SHOAL_TOKEN holds a character that HTTP forbids."
            ) from error
        except (OSError, http.client.HTTPException) as error:
            reason = getattr(error, "strerror", None) or error
            raise UnavailableError(
                f"Cannot reach Shoal at {self.url} ({reason}). "
                "Start it with 'shoal up', or check SHOAL_URL."
            ) from error
        if response.status >= 300:
            raise self._refusal(response, reply)
        return reply

    def _refusal(self, response: http.client.HTTPResponse, reply: bytes) -> ShoalError:
        try:
            message = str(json.loads(reply)["error"])
        except (ValueError, KeyError, TypeError):
            message = f"{self.url} answered {response.status} {response.reason}. Check SHOAL_URL."
        if response.status == DeniedError.status:
            message += " Set SHOAL_TOKEN to the admin token."
        # A proxy says 502 or 504 while the web node behind it restarts.
        return error_for(503 if response.status in (502, 504) else response.status, message)


def patiently(attempt: Callable[[], T]) -> T:
    """Repeat a request that is safe to repeat, while the cluster is out of reach."""
    deadline, pause = time.monotonic() + PATIENCE, 0.05
    while True:
        try:
            return attempt()
        except UnavailableError:
            if time.monotonic() > deadline:
                raise
        time.sleep(pause)
        pause = min(2 * pause, 2.0)


def find_cluster(data: str) -> Client:
    url = os.environ.get("SHOAL_URL", "").strip()
    token = os.environ.get("SHOAL_TOKEN", "").strip() or from_file("token")
    if url and token:
        return Client(url, token)
    folder = DataFolder(data)
    local_url, local_token = folder.address() or ("", "")
    if url and url.rstrip("/") != local_url:
        return Client(url, "")  # The folder's token is for the folder's cluster alone.
    if not local_url:
        raise UnavailableError(
            f"Shoal is not running on {folder.path}. Start it with 'shoal up', "
            "or name another cluster with --data or SHOAL_URL."
        )
    return Client(local_url, token or local_token)


def client_command(name: str = "") -> Callable[[Any], click.Command]:
    """Make a command of a function whose first argument is the `Client`."""

    def make(function: Callable[..., None]) -> click.Command:
        @functools.wraps(function)
        def run(data: str, **values: Any) -> None:
            # Being told to end is like Ctrl-C: half-written files go, and readings are closed.
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            function(find_cluster(data), **values)

        command = click.command(name or function.__name__)(run)
        text = "The data folder of the cluster to use, unless SHOAL_URL names one."
        command.params.append(setting_option("data", help=text, metavar="DIR"))
        return command

    return make
