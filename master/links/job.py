"""The link job: one analysis after another, until its standard input ends."""

import logging
import os
import signal
import sys
from contextlib import suppress
from functools import partial
from typing import Any

from common.codec import pack, unpack
from common.errors import InvalidError
from common.page import Links, unpack_part
from common.wire.frames import FrameReader, frame
from master.links.graph import Graph
from master.links.protocol import AddAliases, AddLinks, AddVocabulary, Input
from master.search import merge_vocabularies


def _analyse(frames: FrameReader) -> None:
    graph, vocabularies = Graph(), []
    aliases: dict[int, int] = {}
    any_input: Any = Input
    while True:
        message = unpack(frames.next(), any_input)
        if isinstance(message, AddLinks):
            for page_id, data in zip(message.ids, message.links, strict=True):
                graph.add(page_id, _links_in(data))
        elif isinstance(message, AddAliases):
            aliases.update(message.aliases)
        elif isinstance(message, AddVocabulary):
            vocabularies.append(message.data)
        else:
            break
    _send(merge_vocabularies(vocabularies))
    overlay = graph.analyse(aliases)
    for mask in message.masks:
        _send(pack(overlay.within(mask)))


def _links_in(data: bytes) -> Links:
    try:
        return unpack_part(data, Links)
    except InvalidError as error:
        # One damaged record must not stop every later analysis.
        logging.warning("Skipped a page's links. %s", error)
        return Links()


def _send(data: bytes) -> None:
    sys.stdout.buffer.write(frame(data))
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    # Ctrl-C reaches the whole process group. The master's end is this process's cue.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    reader = FrameReader(partial(os.read, 0))
    with suppress(EOFError):
        while True:
            _analyse(reader)
