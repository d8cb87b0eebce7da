"""Reading a folder of documents."""

import os
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from common.errors import InvalidError
from common.messages.crawl import Outcome
from common.scope import Scope
from common.source import Rules, Source
from common.urls import folder_url
from crawler.extract.formats import format_named
from crawler.pool.jobs import Job
from crawler.pool.stream import Item, outcome_batches
from crawler.problems import Problems


def _is_hidden(name: bytes) -> bool:
    # `~$` marks the lock file of an open Office document. A bare `.html` is a page: generators
    # write one for a title that ends in a slash, such as `operator/`.
    return name.startswith((b".", b"~$")) and name != b".html"


class FolderReader:
    """Lists a folder at once, and reads its files as `batches` is consumed."""

    def __init__(self, path: Path, rules: Rules) -> None:
        root = path.resolve()
        if not root.is_dir():
            raise InvalidError(f"{path} is not a folder. Name the folder that holds the files.")
        self.problems = Problems()
        self.complete = False  # Was every folder listed, and the last batch handed over?
        self._root = os.fsencode(root)
        # Not the resolved path: a link such as `current` keeps its name when it is moved on.
        seed = os.fsencode(os.path.abspath(path)).decode(errors="replace")
        self._source = Source(0, "folder", seed, rules)
        self._patterns = Scope(self._source).patterns
        self._is_listed = True
        self._wanted = 0
        self._items = list(self._walk(folder_url(seed, rules.base_url)))
        self.total: int | None = len(self._items)

    def batches(self) -> Iterator[list[Outcome]]:
        for batch in outcome_batches(self._source, self._items):
            self.problems.note_failures(batch)
            yield batch
        self.complete = self._is_listed

    def _walk(self, root_url: str) -> Iterator[Item]:
        folders = [(self._root, root_url, 0)]
        while folders:
            folder, url, depth = folders.pop()
            try:
                with os.scandir(folder) as listing:
                    entries = sorted(listing, key=lambda entry: entry.name)
            except OSError as error:
                self._is_listed = False
                self.problems.note(f"{os.fsdecode(folder)} was not listed: {error.strerror}.")
                continue
            for entry in entries:
                if _is_hidden(entry.name):
                    continue
                # What `normalise` leaves unescaped, so that links and files agree on a name.
                name = url + quote(entry.name, safe="!$&'()*+,;=:@")
                if entry.is_dir(follow_symlinks=False):
                    folders.append((entry.path, name + "/", depth + 1))
                else:
                    yield self._item(entry, name, depth)

    def _item(self, entry: os.DirEntry[bytes], url: str, depth: int) -> Item:
        rules = self._source.rules
        if not self._patterns.admit(url):
            return Outcome(url, "excluded")
        if entry.is_symlink() and not self._is_inside(os.path.realpath(entry.path)):
            detail = "It is a link to a hidden file, or out of the folder."
            return Outcome(url, "out-of-scope", detail)
        try:
            if entry.is_dir():
                return Outcome(url, "out-of-scope", "It links to a folder, which is read by name.")
            kind = format_named(url)
            if kind is None:
                return Outcome(url, "unsupported")
            size = entry.stat().st_size
            if not entry.is_file():
                return Outcome(url, "unsupported", "It is not an ordinary file.")
        except OSError as error:
            return Outcome(url, "unreadable", f"{error.strerror}.")
        if rules.max_depth is not None and depth > rules.max_depth:
            return Outcome(url, "too-deep")
        if self._wanted == rules.max_pages:
            return Outcome(url, "page-limit")
        self._wanted += 1
        return Job(url, {"content-type": kind.media_types[0]}, path=entry.path), size

    def _is_inside(self, path: bytes) -> bool:
        # `..` counts as hidden too.
        parts = os.path.relpath(path, self._root).split(b"/")
        return not any(map(_is_hidden, parts))
