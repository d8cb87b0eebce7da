"""Placement: a page id falls into a slot, and a slot belongs to one shard."""

from collections.abc import Iterable

# Part of the stored format. The slot is the id's top bits, so a slot is a range of ids.
SLOT_COUNT = 1024
SLOT_SHIFT = 53


def slot_of(page_id: int) -> int:
    return page_id >> SLOT_SHIFT


def id_range(slot: int) -> tuple[int, int]:
    """Return the first and the last id of a slot."""
    return slot << SLOT_SHIFT, ((slot + 1) << SLOT_SHIFT) - 1


def slot_mask(slots: Iterable[int]) -> bytes:
    """Return a set of slots as it travels: bit `s % 8` of byte `s // 8` stands for slot `s`."""
    return sum(1 << slot for slot in set(slots)).to_bytes(SLOT_COUNT // 8, "little")


def slots_in(mask: bytes) -> list[int]:
    bits = int.from_bytes(mask, "little")
    return [slot for slot in range(SLOT_COUNT) if bits >> slot & 1]


ALL_SLOTS = slot_mask(range(SLOT_COUNT))
