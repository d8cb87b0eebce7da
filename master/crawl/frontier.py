"""For each source, the ids that it has seen, and a queue of them for each origin.

A frontier may be lost at any time. It then raises `UnavailableError`, and is rebuilt from SQL.
"""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from typing import Protocol

NO_QUEUE = ""  # In place of an origin, for ids that are only to be remembered.


class Frontier(Protocol):
    def reset(self, source: int) -> None:
        """Start empty."""

    def drop(self, source: int) -> None:
        """Free what the source holds."""

    def add(self, source: int, ids: Mapping[str, Sequence[int]]) -> set[int]:
        """Queue the ids that are new, by origin, in one step. Return them."""

    def requeue(self, source: int, origin: str, ids: Sequence[int]) -> None:
        """Queue ids although they have been seen."""

    def take(self, source: int, origin: str, count: int) -> list[int]:
        """Take the oldest from a queue."""


class MemoryFrontier:
    def __init__(self) -> None:
        self._seen: dict[int, set[int]] = {}
        self._queues: dict[int, defaultdict[str, deque[int]]] = {}

    def reset(self, source: int) -> None:
        self._seen[source], self._queues[source] = set(), defaultdict(deque)

    def drop(self, source: int) -> None:
        self._seen.pop(source, None)
        self._queues.pop(source, None)

    def add(self, source: int, ids: Mapping[str, Sequence[int]]) -> set[int]:
        seen, added = self._seen[source], set()
        for origin, group in ids.items():
            new = [key for key in dict.fromkeys(group) if key not in seen]
            seen.update(new)
            added.update(new)
            if new and origin != NO_QUEUE:
                self.requeue(source, origin, new)
        return added

    def requeue(self, source: int, origin: str, ids: Sequence[int]) -> None:
        self._queues[source][origin].extend(ids)

    def take(self, source: int, origin: str, count: int) -> list[int]:
        queue = self._queues[source][origin]
        taken = [queue.popleft() for _ in range(min(count, len(queue)))]
        if not queue:
            del self._queues[source][origin]
        return taken
