"""Who should serve which shard. Plain data in, a plan out."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple


@dataclass(frozen=True, eq=False)
class Node:
    replica: bool
    holds: Collection[str]  # Loaded, or being loaded.
    writes: Collection[str]
    reaches: Collection[str]


class Step(NamedTuple):
    action: Literal["follow", "lead", "resign", "forget"]
    node: Node
    shard: str


def homes(nodes: Sequence[Node], shards: Collection[str]) -> dict[str, Node]:
    """Pair shards with slaves of their own, leaving as many as possible where they are."""
    paired: dict[str, Node] = {}
    free = []
    slaves = [node for node in nodes if not node.replica]
    for node in sorted(slaves, key=lambda node: (len(node.holds), not node.writes)):
        held = [shard for shard in shards if shard in node.holds and shard not in paired]
        if held:
            paired[max(held, key=lambda shard: shard in node.writes)] = node
        else:
            free.append(node)
    for node in sorted(free, key=lambda node: len(node.reaches)):
        open_shards = [shard for shard in shards if shard in node.reaches and shard not in paired]
        if open_shards:
            paired[min(open_shards, key=lambda shard: sum(shard in n.holds for n in nodes))] = node
    return paired


def plan(nodes: Sequence[Node], shards: Collection[str], overdue: Collection[str]) -> list[Step]:
    """Return the next step for each shard that needs one.

    A shard with no copy waits for a slave of its own, until it is `overdue`.
    """
    home = homes(nodes, shards)
    followed = _replica_homes(nodes, shards)
    load = Counter({node: len(node.holds) for node in nodes})
    steps = [Step("forget", n, shard) for n in nodes for shard in n.holds if shard not in shards]
    for shard in shards:
        holders = [node for node in nodes if shard in node.holds]
        writer = next((node for node in holders if shard in node.writes), None)
        wanted = [node for node in nodes if node is home.get(shard) or followed.get(node) == shard]
        able = [node for node in nodes if shard in node.reaches]
        if not holders and not wanted and able and shard in overdue:
            wanted = [min(able, key=lambda node: (node.replica, load[node]))]
            load[wanted[0]] += 1
        steps += [Step("follow", node, shard) for node in wanted if node not in holders]
        if not holders:
            continue
        best = min(holders, key=lambda n: (n is not home.get(shard), n is not writer, n.replica))
        if writer is None:
            steps.append(Step("lead", best, shard))
        elif writer is not best:
            steps.append(Step("resign", writer, shard))
        else:
            extra = [node for node in holders if node is not writer and node not in wanted]
            steps += [Step("forget", node, shard) for node in extra]
    return steps


def _replica_homes(nodes: Sequence[Node], shards: Collection[str]) -> dict[Node, str]:
    """Spread the replicas evenly over the shards, moving as few as possible."""
    followed: dict[Node, str] = {}
    replicas = [node for node in nodes if node.replica and set(node.reaches) & set(shards)]
    cover = Counter(dict.fromkeys(shards, 0))
    while waiting := [node for node in replicas if node not in followed]:
        choices = ((node, shard) for node in waiting for shard in shards if shard in node.reaches)
        node, shard = min(choices, key=lambda c: (cover[c[1]], c[1] not in c[0].holds))
        followed[node] = shard
        cover[shard] += 1
    return followed
