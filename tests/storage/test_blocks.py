"""Block-compressed bytes and packed fields, against plain slices."""

import random

import pytest

from common import blocks
from common.errors import InvalidError
from common.page import MAX_PART_BYTES, Fields, Section, pack_fields, unpack_fields


@pytest.mark.parametrize("size", [0, 1, 4095, 4096, 4097, 3 * 4096, 50_000])
def test_any_span_is_read_from_its_blocks_alone(size):
    chance = random.Random(size)
    data = bytes(chance.choices(b"abc \xe4", k=size))
    packed, fetched = blocks.compress(data), []
    assert blocks.decompress(packed, size) == data

    def fetch(count, at):
        fetched.append(at)
        return (b"before" + packed)[at : at + count]

    for _ in range(200 if size else 0):
        start, end = sorted(chance.sample(range(size + 1), 2))
        fetched.clear()
        assert blocks.read(memoryview(packed), fetch, 6, start, end) == data[start:end]
        assert len(fetched) == len({at // blocks.BLOCK_BYTES for at in range(start, end)})


def test_fields_come_back_whole_and_any_damage_is_noticed():
    fields = Fields("标题", "a\0b 𐐨\n" * 900, [Section(0, 3, 1, "top")], "zh", "pdf", 7, 8, 9)
    packed = pack_fields(fields)
    assert unpack_fields(packed) == fields
    for at in range(len(packed)):
        for damaged in (packed[:at], packed[:at] + bytes([packed[at] ^ 1]) + packed[at + 1 :]):
            with pytest.raises(InvalidError, match="damaged"):
                unpack_fields(damaged)


def test_text_past_the_limit_is_refused_unopened():
    with pytest.raises(InvalidError, match="over 64 MiB"):
        unpack_fields(blocks.compress(bytes(MAX_PART_BYTES + 2 * blocks.BLOCK_BYTES)))
