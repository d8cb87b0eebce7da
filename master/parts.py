"""The active master: its parts put together, and the work that they do in the background."""

import logging

import gevent

from common.errors import ShoalError
from common.settings import Settings
from common.tasks import Event, watched
from master.backup.reading import Backups
from master.backup.restoring import Restorer
from master.catalog import Catalog
from master.cluster.members import Members
from master.cluster.mover import Mover
from master.cluster.shardmap import MapKeeper
from master.cluster.shards import Shards
from master.cluster.steward import Steward
from master.crawl.dispatch import Dispatcher
from master.crawl.frontier import Frontier
from master.crawl.orders import Orders
from master.crawl.queues import Queues
from master.crawl.rounds import Rounds
from master.crawl.sources import Sources
from master.links.analyst import Analyst
from master.searching import Searching

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.2


class Master:
    def __init__(self, settings: Settings, name: str, catalog: Catalog, frontier: Frontier) -> None:
        self.name, self.catalog = name, catalog
        self.members = Members()
        self.maps = MapKeeper(catalog, settings.shards)
        self.shards = Shards(self.members, self.maps)
        self.steward = Steward(self.members, self.maps, settings.grow)
        self.mover = Mover(self.shards)
        self.sources = Sources(catalog)
        self.upkeep = Event()
        queues = Queues(self.sources, frontier)
        self.dispatcher = Dispatcher(self.sources, queues, self.shards)
        self.rounds = Rounds(self.sources, queues, self.dispatcher, self.shards, self.upkeep)
        self.orders = Orders(
            self.sources, self.dispatcher, self.rounds, self.shards, settings.secret
        )
        self.searching = Searching(catalog, self.shards, settings.query_log_days)
        self.analyst = Analyst(self.sources, self.shards, self.searching.searcher)
        self.backups = Backups(self.sources, self.shards, self.searching)
        self.restorer = Restorer(self.sources, self.shards, self.searching)
        self.clients: dict[object, tuple[str, str]] = {}  # Web nodes and crawlers: role, name.
        self.standbys: list[str] = []

    def start(self) -> None:
        for work in (self.steward.run, self.rounds.run, self.searching.queries.run):
            watched(work)
        watched(self._move_and_analyse)
        watched(self._watch_standbys)

    @property
    def crawling(self) -> bool:
        busy = any(crawl.busy for crawl in self.sources.crawls.values())
        return busy or self.sources.in_doubt or bool(self.restorer.problem)

    def _move_and_analyse(self) -> None:
        """One after the other, so that an overlay is never replaced while it is being moved."""
        while True:
            self.upkeep.clear()
            try:
                if self.mover.pending:
                    self.mover.advance()
                    gevent.sleep(0)
                    continue
                self.analyst.advance(self.crawling)
            except ShoalError as error:
                log.warning("A move or link analysis waits. %s", error)
                gevent.sleep(_TICK_SECONDS)
            self.upkeep.wait(_TICK_SECONDS)

    def _watch_standbys(self) -> None:
        while True:
            try:
                self.standbys = self.catalog.standbys()
            except ShoalError:
                self.standbys = []
            gevent.sleep(1)
