"""The requests that reveal content, and the sign-in requirement that guards them."""

import msgspec

from common.errors import DeniedError, NotFoundError
from common.messages import api
from common.messages.shard import LinkingTo
from common.page import Page, unpack_fields
from common.tasks import offload
from master.catalog import Catalog, Entry
from master.cluster.shards import Shards
from master.cluster.view import query
from master.querylog import QueryCounts
from master.search import Searcher


class Searching:
    def __init__(self, catalog: Catalog, shards: Shards, log_days: int) -> None:
        self._catalog, self._shards = catalog, shards
        self.searcher = Searcher()
        self.queries = QueryCounts(catalog, log_days)
        self.sign_in_required = bool(catalog.get(Entry.SIGN_IN, bool))
        self.tuning = catalog.get(Entry.TUNING, api.Tuning) or api.Tuning()
        self.searcher.tune(self.tuning)
        self.searches = self.partial_searches = 0

    def require_sign_in(self, required: bool) -> None:
        # In doubt, closed: on before the commit, and off only after it.
        self.sign_in_required |= required
        self._catalog.put(Entry.SIGN_IN, required)
        self.sign_in_required = required

    def tune(self, tuning: api.Tuning) -> None:
        offload(self.searcher.tune, tuning)
        self.tuning = tuning
        self._catalog.put(Entry.TUNING, tuning)

    def admit(self, signed_in: bool) -> None:
        if self.sign_in_required and not signed_in:
            raise DeniedError("This index needs a sign-in. Send the admin token or the read key.")

    def search(self, request: api.Search) -> bytes:
        self.admit(request.signed_in)
        results = query(self._shards, lambda view: self.searcher.search(request, view))
        self.searches += 1
        self.partial_searches += results.partial
        if not request.typing and not request.offset:
            found = results.partial or (bool(results.hits) and not results.corrected)
            self.queries.count(request.query, found)
        return msgspec.json.encode(results)

    def suggest(self, request: api.Suggest) -> list[str]:
        self.admit(request.signed_in)
        return query(self._shards, lambda view: self.searcher.suggest(request.query, view))

    def page(self, request: api.ReadPage | api.GetRelated) -> Page:
        self.admit(request.signed_in)
        if page := self._shards.page(request.id):
            return page
        raise NotFoundError("No page has this id. It may have been removed.")

    def related(self, request: api.GetRelated) -> api.Related:
        page, searcher = self.page(request), self.searcher
        keywords = searcher.keywords(offload(unpack_fields, page.fields))
        with self._shards.maps.pinned() as shard_map:
            shard = shard_map.shard_of(page.id)
            linking = self._shards.read(shard, LinkingTo(shard, page.id))
        return api.Related(
            keywords,
            query(self._shards, lambda view: searcher.page_links(linking, view)),
            query(self._shards, lambda view: searcher.similar(page.id, keywords, view)),
        )
