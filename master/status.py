"""The state of the cluster, as the API tells it. Read from memory: it never waits."""

from typing import Any

from common.messages import api
from master.cluster.view import able_copies
from master.parts import Master


def health(master: Master) -> api.Health:
    shard_map = master.maps.map
    absent = [name for name in shard_map.masks if not able_copies(master.shards, shard_map, name)]
    problems = (
        master.steward.problems.get(name, f"No slave serves {name} yet.") for name in absent
    )
    return api.Health(
        ready=not absent,
        problem=" ".join(problems),
        sign_in_required=master.searching.sign_in_required,
        empty=not master.sources.crawls,
    )


def status(master: Master) -> api.Status:
    shards = [_shard(master, name) for name in master.maps.map.shards]
    states = [state for s in master.members.slaves for state in s.copies.values()]
    written = all(any(copy.writer for copy in shard.copies) for shard in shards)
    settled = written and not any(state.merging for state in states)
    working = master.crawling or master.mover.pending or master.analyst.running
    return api.Status(
        pages=sum(shard.pages for shard in shards),
        idle=settled and not working and not master.analyst.pending,
        shards=shards,
        sources=[crawl.status() for crawl in master.sources.crawls.values()],
        nodes=_nodes(master),
        move=master.mover.status(),
        analysing=master.analyst.running,
        sign_in_required=master.searching.sign_in_required,
        problem=_problem(master),
        searches=master.searching.searches,
        partial_searches=master.searching.partial_searches,
    )


def _shard(master: Master, name: str) -> api.ShardStatus:
    shard_map, newest = master.maps.map, master.members.newest(name)
    shard = shard_map.shards[name]
    state: Any = "ready"
    if not able_copies(master.shards, shard_map, name):
        state = "loading" if master.steward.loading(name) or not shard.created else "missing"
    elif shard.draining:
        state = "draining"
    elif any(move.target == name for move in shard_map.moves):
        state = "filling"
    copies = [
        api.CopyStatus(
            slave.name, copy.writer and not slave.cut_off, (newest or copy).version - copy.version
        )
        for slave in master.members.holders(name)
        for copy in [slave.copies[name]]
    ]
    return api.ShardStatus(
        name=name,
        pages=master.shards.pages_in(name),
        state=state,
        slots=len(shard.slots),
        segments=newest.segments if newest else 0,
        copies=copies,
        problem=(newest.problem if newest else "") or master.steward.problems.get(name, ""),
    )


def _nodes(master: Master) -> list[api.NodeStatus]:
    nodes: list[tuple[Any, str]] = [("master", master.name)]
    nodes += [("standby", name) for name in master.standbys]
    nodes += sorted(("replica" if s.replica else "slave", s.name) for s in master.members.slaves)
    nodes += sorted(set(master.clients.values()))
    return [api.NodeStatus(name, role) for role, name in nodes]


def _problem(master: Master) -> str:
    waiting = any(crawl.origins and crawl.busy for crawl in master.sources.crawls.values())
    no_crawler = waiting and all(role != "crawler" for role, _ in master.clients.values())
    return (
        master.catalog.writer.problem
        or master.rounds.problem
        or master.dispatcher.problem
        or master.restorer.problem
        or ("URLs are waiting, but no crawler is connected. Start one." if no_crawler else "")
    )
