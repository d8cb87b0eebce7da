"""Keeps every shard served: watches the slaves, and carries out the placement plan."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from weakref import WeakKeyDictionary

import gevent
from msgspec.structs import replace

from common.errors import ShoalError
from common.messages.shard import Follow, Forget, Inspect, Lead, ListShards, Resign
from common.tasks import watched
from master.cluster.members import Members, Slave
from master.cluster.placement import Node, Step, homes, plan
from master.cluster.shardmap import MapKeeper, ShardMap

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.25
_LIST_SECONDS = 2.0
# A slave that is restarting or reconnecting would only have to take its shard back.
_ADOPT_AFTER_SECONDS = 1.5
_SPARE_GONE_SECONDS = 60.0


class Steward:
    def __init__(self, members: Members, maps: MapKeeper, grow: bool) -> None:
        self.problems: dict[str, str] = {}
        self._members, self._maps, self._grow = members, maps, grow
        self._busy: set[tuple[object, str]] = set()
        self._loading: set[tuple[Slave, str]] = set()
        self._served_at: dict[str, float] = {}
        self._spares_seen_at = time.monotonic()
        self._watched: set[Slave] = set()
        self._listed_at: WeakKeyDictionary[Slave, float] = WeakKeyDictionary()

    def loading(self, shard: str) -> bool:
        return any(shard == name for _, name in self._loading)

    def run(self) -> None:
        while True:
            self._members.changed.wait(_TICK_SECONDS)
            self._members.changed.clear()
            for slave in set(self._members.slaves) - self._watched:
                self._watched.add(slave)
                watched(self._watch, slave)
            self._place()

    def _watch(self, slave: Slave) -> None:
        while not slave.bulk.closed.is_set():
            with suppress(ShoalError):
                slave.copies = slave.call(Inspect())
                self._start(slave, "list", partial(self._list, slave))
            slave.bulk.closed.wait(_TICK_SECONDS)
        self._watched.remove(slave)

    def _list(self, slave: Slave) -> None:
        now = time.monotonic()
        if now - self._listed_at.get(slave, -_LIST_SECONDS) < _LIST_SECONDS:
            return
        slave.listing_since = slave.listing_since or now
        try:
            slave.reaches = slave.call(ListShards())
        except ShoalError as error:
            if not slave.bulk.why_closed:
                log.warning("%s reaches no shard. %s", slave.bulk.name, error)
        else:
            slave.inspected, slave.listing_since, self._listed_at[slave] = True, 0.0, now
            self._members.changed.set()

    def _place(self) -> None:
        shards, now = self._maps.map.shards, time.monotonic()
        to_create = {name for name, shard in shards.items() if not shard.created}
        slaves = {}
        for slave in self._members.slaves:
            if slave.inspected and not slave.cut_off:
                holds = slave.copies.keys() | {s for who, s in self._loading if who is slave}
                writes = {name for name, state in slave.copies.items() if state.writer}
                # Only one slave may create a shard, or two servers could each get one.
                new = set() if slave.replica else {n for n in to_create if not self.loading(n)}
                reaches = (slave.reaches - to_create) | new | holds
                slaves[Node(slave.replica, holds, writes, reaches)] = slave
        nodes = list(slaves)
        self._served_at = {
            name: now
            if not nodes or any(name in node.holds for node in nodes)
            else self._served_at.get(name, now)
            for name in shards
        }
        overdue = {name for name, at in self._served_at.items() if now - at > _ADOPT_AFTER_SECONDS}
        steps = plan(nodes, shards, overdue)
        for step in steps:
            self._begin(step, slaves[step.node])
        spare = sum(not node.replica for node in nodes) - len(shards)
        if steps or self._loading or len(homes(nodes, shards)) < len(shards):
            self._spares_seen_at = now
        elif self._grow:
            self._use_spare_slaves(spare, now)

    def _begin(self, step: Step, slave: Slave) -> None:
        if step.action == "follow":
            if (slave, step.shard) not in self._busy:
                self._loading.add((slave, step.shard))
                self._start(slave, step.shard, partial(self._follow, slave, step.shard))
        elif not self.loading(step.shard):
            self._start(None, step.shard, partial(self._carry_out, step, slave))
        elif step.action == "lead":
            # Writes need not wait for a slow load, when another slave has a copy.
            for holder in [s for s in self._members.holders(step.shard) if not s.cut_off][:1]:
                self._start(None, step.shard, partial(self._carry_out, step, holder))

    def _start(self, owner: object, subject: str, work: Callable[[], object]) -> None:
        """Do work in the background, unless the last on the same subject is still going."""

        def run() -> None:
            try:
                work()
            except ShoalError as error:
                if subject in self._maps.map.shards:
                    self.problems[subject] = str(error)
                log.warning("%s waits. %s", subject, error)
                gevent.sleep(_TICK_SECONDS)
            finally:
                self._busy.remove((owner, subject))

        if (owner, subject) not in self._busy:
            self._busy.add((owner, subject))
            watched(run)

    def _follow(self, slave: Slave, shard: str) -> None:
        try:
            known = self._maps.map.shards.get(shard)
            slave.change(Follow(shard, create=known is not None and not known.created))
            slave.reaches.add(shard)
        finally:
            self._loading.remove((slave, shard))
        self._members.changed.set()

    def _carry_out(self, step: Step, slave: Slave) -> None:
        shard = step.shard
        if step.action == "forget":
            slave.copies.pop(shard, None)
            slave.call(Forget(shard))
        elif step.action == "resign":
            slave.change(Resign(shard))
        elif shard in self._maps.map.shards:
            if not self._maps.map.shards[shard].created:
                self._maps.change(lambda old: old.with_shard(shard, created=True))
                self._listed_at.clear()
            slave.change(Lead(shard))
            self.problems.pop(shard, None)
        self._members.changed.set()

    def _use_spare_slaves(self, spare: int, now: float) -> None:
        expected = self._maps.map.spares
        if spare >= expected:
            self._spares_seen_at = now
        if spare > expected:
            self._start(None, "A new shard", self._add_shard)
        elif now - self._spares_seen_at > _SPARE_GONE_SECONDS:
            # The drained slave was taken away, so the next one to join is new.
            forget = partial(self._maps.change, lambda old: replace(old, spares=spare))
            self._start(None, "A new shard", forget)

    def _add_shard(self) -> None:
        # A slave that has just been replaced may still seem alive. Only answers count.
        slaves = [slave for slave in self._members.slaves if slave.inspected and not slave.replica]
        for slave in slaves:
            slave.call(Inspect())

        def grow(old: ShardMap) -> ShardMap:
            enough = len(slaves) > len(old.shards) + old.spares
            return replace(old.grown(), spares=old.spares) if enough else old

        self._maps.change(grow)
        self._members.changed.set()
