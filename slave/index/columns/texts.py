"""A segment's packed texts, from which snippets are read.

They are a quarter of an index, and a query reads ten small blocks of them. So a large segment
keeps them in a file, where the system can cache as much as it has room for.
"""

import logging
import mmap
import os
import tempfile
import weakref
from functools import partial
from pathlib import Path

import numpy as np

from common import blocks
from slave.index.columns.ragged import Ragged

log = logging.getLogger(__name__)

LEAST_FILE_BYTES = 2 << 20


class Texts:
    def __init__(self, rows: Ragged) -> None:
        self.rows = rows
        starts, ends = rows.offsets[:-1], rows.offsets[:-1].copy()
        present = np.diff(rows.offsets) > 0
        # A table ends where its first entry says that the first block starts.
        entries = starts[present, None] + blocks.TABLE_START + np.arange(4)
        ends[present] += rows.data[entries].view("<u4")[:, 0]
        halves = Ragged(np.append(np.column_stack([starts, ends]), len(rows.data)), rows.data)
        self.tables = halves.take(2 * np.arange(len(starts)))  # Always in memory.
        view = rows.data.data
        self.fetch: blocks.Fetch = lambda size, at: view[at : at + size]

    def move_to_file(self, folder: Path) -> None:
        """The file has no name, so it goes with this object, or with the process."""
        if len(self.rows.data) < LEAST_FILE_BYTES:
            return
        try:
            with tempfile.TemporaryFile(dir=folder) as file:
                file.write(self.rows.data.data)
                file.flush()
                # Only a merge reads through the map.
                mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
                descriptor = os.dup(file.fileno())
        except OSError as error:
            log.warning("Text stays in memory, since %s takes no file: %s", folder, error.strerror)
            return
        weakref.finalize(self, os.close, descriptor)
        self.rows = Ragged(self.rows.offsets, np.frombuffer(mapped, np.uint8))
        self.fetch = partial(os.pread, descriptor)
