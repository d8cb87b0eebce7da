"""The link job: one analysis after another, for as long as the master wants them."""

from contextlib import suppress
from typing import Any

from common.children import Channel, join_parent
from common.codec import pack
from common.errors import InvalidError
from common.page import Links, unpack_links
from master.links.graph import Graph
from master.links.protocol import AddAliases, AddLinks, AddVocabulary, Input
from master.search import merge_vocabularies


def _analyse(channel: Channel) -> None:
    graph, vocabularies = Graph(), []
    aliases: dict[int, int] = {}
    any_input: Any = Input
    while True:
        message = channel.receive(any_input)
        if isinstance(message, AddLinks):
            for page_id, data in zip(message.ids, message.links, strict=True):
                graph.add(page_id, _links_in(data))
        elif isinstance(message, AddAliases):
            aliases.update(message.aliases)
        elif isinstance(message, AddVocabulary):
            vocabularies.append(message.data)
        else:
            break
    channel.send(merge_vocabularies(vocabularies))
    overlay = graph.analyse(aliases)
    for mask in message.masks:
        channel.send(pack(overlay.within(mask)))


def _links_in(data: bytes) -> Links:
    try:
        return unpack_links(data)
    except InvalidError:
        return Links()  # One damaged record must not stop every later analysis.


if __name__ == "__main__":
    parent = join_parent(background=True)
    with suppress(OSError):
        parent.send("")
        while True:
            _analyse(parent)
