"""One query's sight of the cluster: one map, and one snapshot of each shard."""

import time
from collections.abc import Callable, Mapping
from typing import TypeVar

from common.messages.shard import Answer, Ask
from common.wire.calls import Call, wait
from master.cluster.members import Slave
from master.cluster.shardmap import ShardMap
from master.cluster.shards import Shards

T = TypeVar("T")

DEADLINE_SECONDS = 2.0
_HEDGE_SECONDS = 0.2  # After this, another copy is asked too.
_RESTARTS = 2


class _SnapshotLostError(Exception):
    """The copy that answered a query's first round cannot answer its second."""


def query(shards: Shards, work: Callable[["View"], T]) -> T:
    """Run a query, from the start again if a copy fails between its rounds."""
    deadline = time.monotonic() + DEADLINE_SECONDS
    shunned: set[Slave] = set()
    with shards.maps.pinned() as shard_map:
        for _ in range(_RESTARTS):
            try:
                return work(View(shards, shard_map, deadline, shunned, may_restart=True))
            except _SnapshotLostError:
                # What is left must be enough for the shards that are well.
                deadline = max(deadline, time.monotonic() + 2 * _HEDGE_SECONDS)
        return work(View(shards, shard_map, deadline, shunned, may_restart=False))


def able_copies(shards: Shards, shard_map: ShardMap, shard: str) -> list[Slave]:
    floor = shard_map.shards[shard].floor
    slaves = shards.members.slaves
    return [s for s in slaves if shard in s.copies and s.copies[shard].version >= floor]


class View:
    def __init__(
        self,
        shards: Shards,
        shard_map: ShardMap,
        deadline: float,
        shunned: set[Slave],
        may_restart: bool,
    ) -> None:
        self.partial = False
        self.shard_of = shard_map.shard_of
        self._shards, self._map, self._fresh = shards, shard_map, shards.fresh
        self._deadline, self._shunned, self._may_restart = deadline, shunned, may_restart
        self._answered: dict[str, tuple[Slave, int]] = {}
        self._missing: set[str] = set()

    def ask_all(self, body: bytes) -> dict[str, bytes]:
        return self.ask(dict.fromkeys(self._map.masks, body))

    def ask(self, bodies: Mapping[str, bytes]) -> dict[str, bytes]:
        started = time.monotonic()
        rounds, calls = [], []
        for shard, body in bodies.items():
            if shard in self._answered:
                slave, version = self._answered[shard]
                copies = [slave]
            else:
                copies, version = self._best_first(shard), -1
            ask = Ask(shard, self._map.masks[shard], body, version)
            if copies:
                rounds.append((ask, copies))
                calls.append(copies[0].queries.start(ask))
            else:
                self._give_up(ask)
        wait(calls, len(calls), _HEDGE_SECONDS)
        answers = {}
        for (ask, copies), call in zip(rounds, calls, strict=True):
            slave = copies[0]
            if call.error or not call.ended_at:
                if not (late := self._await(ask, copies, call, started)):
                    self._give_up(ask)
                    continue
                call, slave = late
            slave.took(call.ended_at - started)
            answer = call.reply
            answers[ask.shard] = answer.body
            self._answered[ask.shard] = (slave, answer.version)
            # A copy that is cut off from its database can be any way behind.
            self.partial |= answer.version < self._fresh.get(ask.shard, 0)
        return answers

    def _best_first(self, shard: str) -> list[Slave]:
        if shard in self._missing:
            return []
        copies = able_copies(self._shards, self._map, shard)
        if self._shunned:
            copies = [slave for slave in copies if slave not in self._shunned]
        if len(copies) > 1:
            fresh = self._fresh.get(shard, 0)
            copies.sort(
                key=lambda slave: (
                    slave.copies[shard].version < fresh or slave.cut_off,
                    slave.slowness * (1 + slave.queries.calls_in_flight),
                )
            )
            # One slow answer must not keep a copy out of work for ever.
            copies[-1].slowness *= 0.98
        return copies

    def _await(
        self, ask: Ask, copies: list[Slave], first: Call[Answer], started: float
    ) -> tuple[Call[Answer], Slave] | None:
        """Wait on for a copy that is slow, and try the others. Return the first to answer."""
        asked, others = {first: copies[0]}, copies[1:]
        # A late shard in one round must not leave the others no time for the next.
        deadline = max(self._deadline, started + 2 * _HEDGE_SECONDS)
        if ask.version >= 0 and self._may_restart and self._has_other_copies(ask.shard):
            deadline = started + 2 * _HEDGE_SECONDS
        hedge_at = started + _HEDGE_SECONDS
        while asked:
            wait(asked, 1, (min(hedge_at, deadline) if others else deadline) - time.monotonic())
            now = time.monotonic()
            for call, slave in list(asked.items()):
                if call.ended_at and not call.error:
                    return call, slave
                slave.took(now - started)
                if call.error:
                    del asked[call]
            if now >= deadline:
                break
            if others and (not asked or now >= hedge_at):
                asked[others[0].queries.start(ask)] = others[0]
                others, hedge_at = others[1:], now + _HEDGE_SECONDS
        return None

    def _has_other_copies(self, shard: str) -> bool:
        return len(set(able_copies(self._shards, self._map, shard)) - self._shunned) > 1

    def _give_up(self, ask: Ask) -> None:
        if ask.version >= 0 and self._may_restart:
            self._shunned.add(self._answered[ask.shard][0])
            raise _SnapshotLostError
        self.partial = True
        self._missing.add(ask.shard)
        self._answered.pop(ask.shard, None)
