"""The query side and some shards' indexes in one process, with no sockets between them."""

import numpy as np

from common.messages import api
from common.overlay import Overlay
from common.page import pack_fields
from common.slots import SLOT_COUNT, slot_mask, slot_of
from common.urls import url_id
from master.search import Searcher, merge_vocabularies
from slave.index import Doc, LinkIndex, Snapshot, build_segment, merge_segments, plan_merge

NO_RECORDS = np.zeros(0, np.int64)


def docs_of(pages):
    """Turn pairs of URL and `Fields` into documents."""
    return [Doc(n, url_id(url), url, pack_fields(fields)) for n, (url, fields) in enumerate(pages)]


def settled(segments, dead=NO_RECORDS, settle=True):
    """Merge as a shard does."""
    while plan := plan_merge([s.nbytes for s in segments], [0.0] * len(segments), settle):
        merged = merge_segments([segments[index] for index in plan], dead)
        segments = [s for index, s in enumerate(segments) if index not in plan] + [merged]
    return segments


class LocalCluster:
    """It is its own `View`."""

    partial = False

    def __init__(self, snapshots):
        count = len(snapshots)
        self.shards = {
            str(index): (snapshot, slot_mask(range(index, SLOT_COUNT, count)))
            for index, snapshot in enumerate(snapshots)
        }
        self.searcher = Searcher()
        self.rounds = 0

    @classmethod
    def of(cls, docs, overlay=Overlay(), shards=1, batch=500, merge=True):  # noqa: B008
        links = LinkIndex(overlay)
        snapshots = []
        for shard in range(shards):
            own = [doc for doc in docs if slot_of(doc.id) % shards == shard]
            segments = [build_segment(own[at : at + batch]) for at in range(0, len(own), batch)]
            snapshots.append(Snapshot(settled(segments) if merge else segments, NO_RECORDS, links))
        cluster = cls(snapshots)
        cluster.searcher.load_lexicon(cluster.lexicon())
        return cluster

    def lexicon(self):
        return merge_vocabularies(
            [index.vocabulary(slots) for index, slots in self.shards.values()]
        )

    def ask_all(self, body):
        return self.ask(dict.fromkeys(self.shards, body))

    def ask(self, bodies):
        self.rounds += 1
        return {
            name: self.shards[name][0].answer(body, self.shards[name][1])
            for name, body in bodies.items()
        }

    def shard_of(self, page_id):
        return str(slot_of(page_id) % len(self.shards))

    def search(self, query, view=None, **options):
        return self.searcher.search(api.Search(query, **options), view or self)

    def found(self, query, **options):
        """Return the paths of a query's hits, in order."""
        return [hit.url.split("/", 3)[3] for hit in self.search(query, **options).hits]
