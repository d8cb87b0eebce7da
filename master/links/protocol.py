"""What the master tells the link job."""

from msgspec import Struct


class AddLinks(Struct, array_like=True, tag=True):
    ids: list[int]
    links: list[bytes]


class AddAliases(Struct, array_like=True, tag=True):
    aliases: list[tuple[int, int]]


class AddVocabulary(Struct, array_like=True, tag=True):
    data: bytes


class Finish(Struct, array_like=True, tag=True):
    """Answered with the lexicon, and then one packed overlay for each slot mask."""

    masks: list[bytes]


Input = AddLinks | AddAliases | AddVocabulary | Finish
