"""The frame around a backup's pieces, whose content is the master's business.

    "SHOALBAK", version (u32)
    for each piece: length (u32), data, checksum
    end mark: 0xFFFFFFFF, checksum

Numbers are big-endian. Each checksum is the XXH3-64 of all the lengths and data so far, so a piece
that is missing, repeated or out of order shows too.
"""

import struct
from collections.abc import Iterable, Iterator
from pathlib import Path

from xxhash import xxh3_64

from cli.folder import replacing
from common.errors import ConflictError, InvalidError

MAGIC = b"SHOALBAK"
VERSION = 1
_NUMBER = struct.Struct(">I")
_END = _NUMBER.pack(0xFFFFFFFF)
_MAX_PIECE_BYTES = 1 << 28  # More than a frame on the wire can hold.


def write_backup(path: Path, pieces: Iterable[bytes]) -> None:
    if path.exists():
        if not path.is_file():
            raise InvalidError(f"{path} is not an ordinary file. Name one for the backup.")
        with path.open("rb") as old:
            if old.read(len(MAGIC)) not in (MAGIC, b""):
                raise ConflictError(f"{path} exists and is not a backup. Choose another name.")
    checksum = xxh3_64()
    with replacing(path) as file:

        def write(*parts: bytes) -> None:
            for part in parts:
                checksum.update(part)
                file.write(part)
            file.write(checksum.digest())

        file.write(MAGIC + _NUMBER.pack(VERSION))
        for piece in pieces:
            write(_NUMBER.pack(len(piece)), piece)
        write(_END)


def read_backup(path: Path) -> Iterator[bytes]:
    damaged = InvalidError(f"{path} is damaged or cut short. Copy it again, or use another backup.")
    checksum = xxh3_64()
    with path.open("rb") as file:

        def read(size: int) -> bytes:
            if size > _MAX_PIECE_BYTES or len(data := file.read(size)) < size:
                raise damaged
            return data

        if file.read(len(MAGIC)) != MAGIC:
            raise InvalidError(f"{path} is not a Shoal backup. For pages, use 'shoal import'.")
        if (version := _NUMBER.unpack(read(_NUMBER.size))[0]) != VERSION:
            raise InvalidError(
                f"{path} has backup format {version}, and this release reads {VERSION}. "
                "Upgrade Shoal."
            )
        while True:
            length = read(_NUMBER.size)
            piece = b"" if length == _END else read(_NUMBER.unpack(length)[0])
            checksum.update(length)
            checksum.update(piece)
            if read(checksum.digest_size) != checksum.digest():
                raise damaged
            if length == _END:
                break
            yield piece
        if file.read(1):
            raise damaged
