"""The decisions that take plain data: sharing slots, placing shards, and link analysis."""

import random
from collections import Counter

import networkx
import numpy as np
import pytest

from common.errors import ConflictError
from common.page import Links
from common.slots import SLOT_COUNT
from master.cluster.placement import Node, plan
from master.cluster.shardmap import ShardMap
from master.links.graph import Graph


@pytest.mark.parametrize("seed", range(5))
def test_moves_even_the_shards_out_and_move_no_more_than_a_share(seed):
    chance = random.Random(seed)
    shard_map = ShardMap.new(chance.randint(1, 5))
    for _ in range(25):
        count = len(shard_map.shards)
        if count == 1 or chance.random() < 0.6:
            shard_map, share = shard_map.grown(), SLOT_COUNT // (count + 1)
        else:
            name = chance.choice(list(shard_map.shards))
            shard_map, share = shard_map.draining(name), len(shard_map.shards[name].slots)
        moved = 0
        while shard_map.moves:
            # As the mover does: part of a move, and then a new plan.
            move = shard_map.moves[0]
            move = move._replace(slots=move.slots[: chance.randint(1, 200)])
            shard_map, moved = shard_map.moved(move, floor=0), moved + len(move.slots)
            owned = [slot for shard in shard_map.shards.values() for slot in shard.slots]
            assert sorted(owned) == list(range(SLOT_COUNT))
        for name in [name for name, shard in shard_map.shards.items() if shard.draining]:
            shard_map = shard_map.without(name)
        sizes = [len(shard.slots) for shard in shard_map.shards.values()]
        assert max(sizes) - min(sizes) <= 1
        assert moved == share


def test_the_last_shard_cannot_be_drained():
    with pytest.raises(ConflictError, match="last shard"):
        ShardMap.new(2).draining("shard_1").draining("shard_2")


@pytest.mark.parametrize("seed", range(40))
def test_placement_settles_with_one_writer_a_shard_and_never_drops_the_last_copy(seed):
    chance = random.Random(seed)
    shards = [f"s{number}" for number in range(chance.randint(1, 5))]
    nodes = []
    for _ in range(12):
        if nodes and chance.random() < 0.35:
            nodes.remove(chance.choice(nodes))
        else:
            nodes.append(Node(chance.random() < 0.4, set(), set(), shards))
        for _ in range(30):
            steps = plan(nodes, shards, overdue=shards)
            for action, node, shard in steps:
                changed = node.holds if action in ("follow", "forget") else node.writes
                (changed.add if action in ("follow", "lead") else changed.remove)(shard)
                assert any(shard in other.holds for other in nodes)
        assert not steps
        if not nodes:
            continue
        assert sorted(shard for node in nodes for shard in node.writes) == shards
        slaves = [node for node in nodes if not node.replica]
        assert sum(bool(node.writes) for node in slaves) == min(len(slaves), len(shards))
        if len(slaves) >= len(shards):
            cover = Counter(shard for node in nodes if node.replica for shard in node.holds)
            assert cover.total() == len(nodes) - len(slaves)
            assert max(cover[s] for s in shards) - min(cover[s] for s in shards) <= 1


def test_a_slave_with_its_own_database_takes_no_shard_of_another():
    busy, remote = Node(False, {"a", "b"}, {"a", "b"}, {"a", "b"}), Node(False, (), (), ())
    assert plan([busy, remote], ["a", "b"], overdue=()) == []


def random_web(seed):
    chance = random.Random(seed)
    ids = [chance.getrandbits(63) for _ in range(chance.randint(2, 120))]
    gone, hop, alias, loop = (chance.getrandbits(63) for _ in range(4))
    aliases = {hop: alias, alias: ids[0], loop: loop}
    targets, texts = [*ids, gone, *aliases], ["", "next", "guide", "指南"]
    return aliases, {
        page: {
            (chance.choice(targets), chance.choice(texts)) for _ in range(chance.choice([0, 3, 30]))
        }
        for page in ids
    }


def analysed(web, aliases, order):
    graph = Graph()
    for page in order:
        targets = np.array([target for target, _ in web[page]], "<i8")
        graph.add(page, Links(targets.tobytes(), [text for _, text in web[page]]))
    return graph.analyse(aliases)


@pytest.mark.parametrize("seed", range(10))
def test_pagerank_matches_networkx_and_anchors_a_plain_count(seed):
    aliases, web = random_web(seed)
    edges = set()
    for page, links in web.items():
        for target, text in links:
            for _ in range(3):
                target = aliases.get(target, target)
            if target in web and target != page:
                edges.add((page, target, text))
    graph = networkx.DiGraph([(page, target) for page, target, _ in edges])
    graph.add_nodes_from(web)
    expected = networkx.pagerank(graph, alpha=0.85, tol=1e-13, max_iter=1000)

    overlay = analysed(web, aliases, list(web))
    ids = np.frombuffer(overlay.ids, "<i8").tolist()
    ranks = np.frombuffer(overlay.ranks, "<f4") / len(web)
    assert dict(zip(ids, ranks.tolist(), strict=True)) == pytest.approx(expected, rel=1e-5)
    pairs = zip(
        np.frombuffer(overlay.anchor_ids, "<i8").tolist(),
        overlay.anchor_texts.decode().splitlines(),
        strict=True,
    )
    counts = dict(zip(pairs, np.frombuffer(overlay.anchor_counts, "<i4").tolist(), strict=True))
    assert counts == Counter((target, text) for _, target, text in edges if text)
    for page in web:
        assert overlay.linking_to(page) == sorted(graph.predecessors(page))[:10]
    assert analysed(web, aliases, list(web)[::-1]) == overlay
