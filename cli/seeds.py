"""From a seed as it was typed to a folder, or to a source that the cluster knows."""

import os
from urllib.parse import unquote

from common.errors import InvalidError
from common.messages.api import SourceStatus, Status


def _path(text: str) -> str:
    return os.path.abspath(
        unquote(text[7:]) if text[:8] == "file:///" else os.path.expanduser(text)
    )


def as_folder(seed: str) -> str | None:
    """Return the absolute path if the seed is a folder, and None if it may be a URL."""
    path = _path(seed)
    if not seed.strip():
        raise InvalidError("A seed is empty. Give a URL or a folder.")
    if os.path.isdir(path):
        if os.fsencode(path).decode(errors="replace") != path:
            raise InvalidError(f"The name of {path} is not UTF-8. Rename it, or link to it.")
        return path
    if os.path.exists(path):
        raise InvalidError(
            f"{seed} is a file. Seed its folder, or use 'shoal import' for an archive, "
            "or 'shoal seed --from-file' for a list of seeds."
        )
    if seed.startswith(("/", ".", "~", "file:")):
        raise InvalidError(f"There is no folder {path}. Check the path.")
    return None


class Known:
    """The cluster's sources, found by any spelling of their seeds."""

    def __init__(self, status: Status) -> None:
        self._sources: dict[tuple[str, str], SourceStatus] = {
            (source.kind, source.seed): source for source in status.sources
        }

    def find(self, text: str) -> SourceStatus | None:
        from common.urls import normalise

        if not (text := text.encode(errors="replace").decode()):
            return None
        urls = [text] if "://" in text else [f"https://{text}", f"http://{text}"]
        spellings = [
            ("folder", _path(text)),
            ("import", os.path.basename(text) if os.path.isfile(text) else text),
            *(("site", normalise(url) or "") for url in urls),
        ]
        return next((self._sources[key] for key in spellings if key in self._sources), None)
