import random

import pytest

from common.errors import InvalidError, UnavailableError
from master.crawl.frontier import NO_QUEUE, MemoryFrontier
from master.crawl.redis_frontier import RedisFrontier, connect


@pytest.fixture(params=["memory", "redis"])
def frontier(request):
    if request.param == "memory":
        return MemoryFrontier()
    return RedisFrontier(connect(request.getfixturevalue("redis_server").new_url()), cluster=1)


def test_random_steps_match_a_set_and_some_lists(frontier):
    chance = random.Random(3)
    pool = [chance.getrandbits(64) - 2**63 for _ in range(300)]
    seen, queues = {}, {}
    for step in range(600):
        source, origin = chance.choice([1, 2]), chance.choice(["http://a", "http://b:81"])
        if source not in seen or step % 150 == 0:
            frontier.reset(source)
            seen[source], queues[source] = set(), {"http://a": [], "http://b:81": [], NO_QUEUE: []}
        queue, ids, action = queues[source][origin], chance.choices(pool, k=5), chance.random()
        if action < 0.5:
            offered, new = {origin: ids, NO_QUEUE: chance.choices(pool, k=2)}, set()
            for name, group in offered.items():
                for key in group:
                    if key not in seen[source]:
                        seen[source].add(key)
                        new.add(key)
                        queues[source][name].append(key)
            assert frontier.add(source, offered) == new
        elif action < 0.6:
            known = [key for key in ids if key in seen[source]]
            frontier.requeue(source, origin, known)
            queue += known
        else:
            assert frontier.take(source, origin, 4) == queue[:4]
            del queue[:4]


def test_a_flush_and_a_newer_master_are_both_noticed(redis_server):
    client = connect(redis_server.new_url())
    old, new = RedisFrontier(client, 1), RedisFrontier(client, 1)
    old.reset(1)
    old.add(1, {"http://a": [1, 2]})
    new.reset(1)
    with pytest.raises(UnavailableError, match="lost"):
        old.add(1, {"http://a": [3]})
    client.flushdb()
    with pytest.raises(UnavailableError, match="lost"):
        new.take(1, "http://a", 1)


@pytest.mark.parametrize("url", ["http://:hunter2@h", "redis+sentinel://:hunter2@h:x/shoal"])
def test_a_bad_url_is_named_without_its_password(url):
    with pytest.raises(InvalidError, match="redis://") as raised:
        connect(url)
    assert "hunter2" not in str(raised.value)
