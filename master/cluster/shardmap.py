"""Which shard owns which slots, and how they should be shared out."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import gevent
from gevent.lock import Semaphore
from msgspec import Struct
from msgspec.structs import replace

from common.errors import ConflictError, InvalidError, NotFoundError, ShoalError
from common.slots import SLOT_COUNT, SLOT_SHIFT, slot_mask
from master.catalog import Catalog, Entry

MAX_SHARDS = 256


class Shard(Struct, frozen=True):
    slots: tuple[int, ...] = ()
    created: bool = False  # Once it is, an empty database means loss, not a new shard.
    draining: bool = False
    floor: int = 0  # A copy older than this version lacks pages that were moved in.


class Move(NamedTuple):
    source: str
    target: str
    slots: list[int]


class ShardMap(Struct, frozen=True, dict=True):
    """A stored format. A query uses one map from start to end."""

    shards: dict[str, Shard]
    epoch: int = 1
    last_number: int = 0  # Names are never used twice.
    spares: int = 0  # Slaves whose shard was drained, and that must not be given a new one.

    @classmethod
    def new(cls, count: int) -> "ShardMap":
        if not 1 <= count <= MAX_SHARDS:
            raise InvalidError(f"A cluster has 1 to {MAX_SHARDS} shards, not {count}.")
        cuts = [SLOT_COUNT * number // count for number in range(count + 1)]
        shards = {f"shard_{n + 1}": Shard(tuple(range(cuts[n], cuts[n + 1]))) for n in range(count)}
        return cls(shards, last_number=count)

    @cached_property
    def masks(self) -> dict[str, bytes]:
        """The shards that own anything, each with its slots."""
        return {name: slot_mask(shard.slots) for name, shard in self.shards.items() if shard.slots}

    @cached_property
    def owners(self) -> dict[int, str]:
        return {slot: name for name, shard in self.shards.items() for slot in shard.slots}

    def shard_of(self, page_id: int) -> str:
        return self.owners[page_id >> SLOT_SHIFT]

    def with_shard(self, name: str, **changes: object) -> "ShardMap":
        return replace(self, shards=self.shards | {name: replace(self.shards[name], **changes)})

    def grown(self) -> "ShardMap":
        if len(self.shards) >= MAX_SHARDS:
            raise ConflictError(f"A cluster has at most {MAX_SHARDS} shards.")
        number = self.last_number + 1
        shards = self.shards | {f"shard_{number}": Shard()}
        return replace(self, shards=shards, last_number=number, spares=max(0, self.spares - 1))

    def draining(self, name: str) -> "ShardMap":
        if name not in self.shards:
            raise NotFoundError(
                f"No shard is named {name!r}. Choose from {', '.join(self.shards)}."
            )
        if all(shard.draining for other, shard in self.shards.items() if other != name):
            raise ConflictError(f"{name} is the last shard. Add another before you drain it.")
        return self.with_shard(name, draining=True)

    def without(self, name: str) -> "ShardMap":
        shards = {other: shard for other, shard in self.shards.items() if other != name}
        return replace(self, shards=shards, spares=self.spares + 1)

    def moved(self, move: Move, floor: int) -> "ShardMap":
        left = tuple(sorted(set(self.shards[move.source].slots) - set(move.slots)))
        gained = tuple(sorted({*self.shards[move.target].slots, *move.slots}))
        emptied = self.with_shard(move.source, slots=left)
        return emptied.with_shard(move.target, slots=gained, floor=floor)

    @cached_property
    def moves(self) -> Sequence[Move]:
        """The fewest moves that leave every staying shard with an even share."""
        staying = [name for name, shard in self.shards.items() if not shard.draining]
        # The odd slots go to those who have the most already, so that they need not move.
        staying.sort(key=lambda name: -len(self.shards[name].slots))
        share, odd = divmod(SLOT_COUNT, len(staying))
        wanted = {name: share + (place < odd) for place, name in enumerate(staying)}
        surplus = {name: list(s.slots[wanted.get(name, 0) :]) for name, s in self.shards.items()}
        moves = []
        for target in staying:
            needed = wanted[target] - len(self.shards[target].slots)
            for source, slots in surplus.items():
                if needed > 0 and slots:
                    moves.append(Move(source, target, slots[:needed]))
                    surplus[source] = slots[needed:]
                    needed -= len(moves[-1].slots)
        return moves


class _Pin:
    def __init__(self, shard_map: ShardMap) -> None:
        self._map = shard_map
        self.readers = 0

    def __enter__(self) -> ShardMap:
        self.readers += 1
        return self._map

    def __exit__(self, *_: object) -> None:
        self.readers -= 1


class MapKeeper:
    """The current map, which changes in the catalog first."""

    def __init__(self, catalog: Catalog, shards_if_new: int) -> None:
        self._catalog = catalog
        self._changing = Semaphore()
        stored = catalog.get(Entry.SHARD_MAP, ShardMap)
        self.map = stored or ShardMap.new(shards_if_new)
        self._pins = [_Pin(self.map)]  # The maps that are in use, and last the current one.
        if stored is None:
            catalog.put(Entry.SHARD_MAP, self.map)

    def change(self, how: Callable[[ShardMap], ShardMap]) -> ShardMap:
        with self._changing:
            changed = replace(how(self.map), epoch=self.map.epoch + 1)
            with self._catalog.transaction():
                pass  # While the catalog is plainly down, the caller hears of it at once.
            # From here a failure may hide a commit. Routing a page by a map that the catalog
            # has replaced would lose it, so there is no going back.
            while True:
                try:
                    self._catalog.put(Entry.SHARD_MAP, changed)
                    break
                except ShoalError:
                    gevent.sleep(0.25)
            self.map = changed
            self._pins = [*(pin for pin in self._pins if pin.readers), _Pin(changed)]
            return changed

    def pinned(self) -> _Pin:
        """Read by one map. The pages that it points to are not purged meanwhile."""
        return self._pins[-1]

    def outlast_old_readers(self) -> None:
        older = self._pins[:-1]
        while any(pin.readers for pin in older):
            gevent.sleep(0.01)
