"""Moves slots between shards, one step at a time.

Nothing records how far a move has come but the map. A step that is cut off leaves pages in
slots that their shard does not own, which no query sees, and which are purged.
"""

import logging
from itertools import groupby

from common.messages.api import MoveStatus
from common.messages.shard import Forget, Purge, PutOverlay, ReadOverlay, ReadPages, Store
from common.slots import SLOT_COUNT, id_range, slot_mask
from master.cluster.shardmap import Move
from master.cluster.shards import OVERLAY_PIECE_PAGES, Shards

log = logging.getLogger(__name__)

_PAGES_A_STEP = 1500  # Writes wait while a step runs.


class Mover:
    def __init__(self, shards: Shards) -> None:
        self._shards, self._maps = shards, shards.maps
        self._slots_done = 0

    @property
    def pending(self) -> bool:
        shards = self._maps.map.shards
        return bool(self._maps.map.moves) or any(
            shard.draining or self._stray_slots(name) for name, shard in shards.items()
        )

    def status(self) -> MoveStatus | None:
        if not (moves := self._maps.map.moves):
            return None
        left = sum(len(move.slots) for move in moves)
        return MoveStatus(moves[0].source, moves[0].target, self._slots_done, left)

    def advance(self) -> None:
        """Carry out one move, or else tidy up after the last."""
        if moves := self._maps.map.moves:
            self._move(moves[0])
            return
        self._slots_done = 0
        for name, shard in self._maps.map.shards.items():
            self._purge(name, self._stray_slots(name))
            if shard.draining and not shard.slots:
                self._retire(name)

    def _move(self, move: Move) -> None:
        source, target = move.source, move.target
        self._shards.writer(target)
        self._shards.writer(source)
        log.info("Moving %d slots from %s to %s.", len(move.slots), source, target)
        # Link analysis never runs during a move, so the overlay can go ahead of its pages.
        masks = list(map(slot_mask, self._shards.runs(source, move.slots, OVERLAY_PIECE_PAGES)))
        for place, mask in enumerate(masks):
            piece = self._shards.read(source, ReadOverlay(source, mask))
            replaces = slot_mask(move.slots) if place == len(masks) - 1 else None
            self._shards.change(target, PutOverlay(target, piece, place == 0, replaces))
        for slots in self._shards.runs(source, move.slots, _PAGES_A_STEP):
            self._step(Move(source, target, slots))

    def _step(self, move: Move) -> None:
        self._purge(move.target, move.slots)
        with self._shards.gate.holding():
            writer = self._shards.writer(move.target)
            # One writer for the whole step, so that its last word covers every page.
            state = writer.change(Store(move.target, []))
            for first, last in _id_ranges(move.slots):
                at: int | None = first
                while at is not None:
                    batch = self._shards.read(move.source, ReadPages(move.source, at, last))
                    state, at = writer.change(Store(move.target, batch.pages)), batch.resume_at
            self._shards.publish(move.target, state)
            self._maps.change(lambda old: old.moved(move, floor=state.version))
        self._slots_done += len(move.slots)

    def _stray_slots(self, shard: str) -> list[int]:
        counts, owners = self._shards.counts(shard), self._maps.map.owners
        if int(counts.sum()) == self._shards.pages_in(shard):
            return []
        return [slot for slot in range(SLOT_COUNT) if counts[slot] and owners[slot] != shard]

    def _purge(self, shard: str, slots: list[int]) -> None:
        self._maps.outlast_old_readers()
        while slots:
            self._shards.change(shard, Purge(shard, slot_mask(slots)))
            counts = self._shards.counts(shard)
            slots = [slot for slot in slots if counts[slot]]

    def _retire(self, shard: str) -> None:
        writer = self._shards.writer(shard)
        self._maps.change(lambda old: old.without(shard))
        self._maps.outlast_old_readers()
        writer.call(Forget(shard, destroy=True))
        log.info("%s is drained and gone.", shard)


def _id_ranges(slots: list[int]) -> list[tuple[int, int]]:
    runs = groupby(enumerate(sorted(slots)), lambda pair: pair[1] - pair[0])
    spans = ([slot for _, slot in run] for _, run in runs)
    return [(id_range(span[0])[0], id_range(span[-1])[1]) for span in spans]
