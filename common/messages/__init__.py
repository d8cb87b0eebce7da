"""Everything that one node can ask of another, each with the type of its reply.

`api` goes from web nodes to the master, `transfer` from the command line through a web node
to the master, `crawl` from crawlers to the master, and `shard` from the master to slaves.
`common.wire` carries them.
"""

from typing import Any, ClassVar, Generic, TypeVar, get_args

from msgspec import Struct

R = TypeVar("R")


class Request(Struct, Generic[R], array_like=True):
    """A message that is answered with an `R`, or with an error."""

    reply_type: ClassVar[Any]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for base in cls.__dict__.get("__orig_bases__", ()):
            (cls.reply_type,) = get_args(base)
