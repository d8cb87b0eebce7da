"""What the command line keeps in the data folder: secrets, and the address that clients use."""

import contextlib
import fcntl
import json
import os
import secrets
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from common.errors import InvalidError


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Write a private file that appears whole or not at all."""
    try:
        descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    except OSError as error:
        raise InvalidError(f"Cannot write {path}: {error.strerror}. Name another place.") from error
    try:
        with open(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)


def try_lock(file: IO[bytes], kind: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def local_url(bind: str, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(bind, bind)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class DataFolder:
    def __init__(self, path: str) -> None:
        self.path = Path(path).expanduser().absolute()
        self._address = self.path / "address.json"

    def create(self) -> None:
        try:
            self.path.mkdir(0o700, parents=True, exist_ok=True)
            if not any(self.path.iterdir()) and self.path.stat().st_uid == os.getuid():
                self.path.chmod(0o700)  # Made for us a moment ago, perhaps under a loose umask.
            tempfile.TemporaryFile(dir=self.path).close()
        except OSError as error:
            reason = "it is a file" if isinstance(error, FileExistsError) else error.strerror
            raise InvalidError(
                f"Cannot use {self.path} as the data folder ({reason}). Name another with --data."
            ) from error

    def secret(self, name: str) -> str:
        """Return a generated secret. Roles that start at once on one folder get the same."""
        with open(os.open(self.path / name, os.O_RDWR | os.O_CREAT, 0o600), "r+") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if not (value := file.read().strip()):
                value = secrets.token_hex(24)
                print(value, file=file, flush=True)
                os.fsync(file)
        return value

    @contextlib.contextmanager
    def published(self, url: str, token: str) -> Iterator[None]:
        """Tell clients where the API is, for as long as this process lives.

        The lock marks the address as current: after a crash, another cluster may have the port.
        """
        if self.address():  # Another web node on this folder serves as well as this one.
            yield
            return
        with replacing(self._address) as file:
            file.write(json.dumps({"url": url, "token": token}).encode())
        with self._address.open("rb") as held:
            fcntl.flock(held, fcntl.LOCK_EX)
            yield

    def address(self) -> tuple[str, str] | None:
        """Return the URL and the token of the cluster that runs on this folder, if one does."""
        try:
            with self._address.open("rb") as file:
                if try_lock(file, fcntl.LOCK_SH):
                    return None
                found = json.load(file)
        except (FileNotFoundError, NotADirectoryError):
            return None
        return found["url"], found["token"]
