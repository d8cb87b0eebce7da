"""Which part of the master answers each request."""

from common.errors import ConflictError
from common.messages import api, crawl, transfer
from common.wire.peer import Handlers, Peer
from master import status
from master.cluster.shardmap import ShardMap
from master.crawl import why
from master.parts import Master


def for_crawler(master: Master, peer: Peer) -> Handlers:
    def take(_: crawl.TakeLease) -> crawl.Lease | None:
        lease = master.dispatcher.take(peer)
        if peer.why_closed:
            master.dispatcher.recall(lambda loan: loan.crawler is peer)
        return lease

    return {crawl.TakeLease: take, crawl.Report: master.dispatcher.report}


def for_web(master: Master) -> Handlers:
    searching, orders = master.searching, master.orders

    def get_status(request: api.GetStatus) -> api.Status:
        searching.admit(request.signed_in)
        return status.status(master)

    def refuse_while_restoring() -> None:
        if master.restorer.problem:
            raise ConflictError(master.restorer.problem)

    def add_site(request: api.AddSite) -> api.SourceStatus:
        refuse_while_restoring()
        if request.credentials:
            searching.require_sign_in(True)
        return orders.add_site(request)

    def begin_reading(request: transfer.BeginReading) -> transfer.Reading:
        refuse_while_restoring()
        return orders.begin_reading(request)

    def back_up(request: transfer.Backup) -> transfer.Piece:
        refuse_while_restoring()
        return master.backups.piece_at(request.cursor)

    def tell_why(request: api.Why) -> api.Story:
        with master.catalog.reading() as sql:
            return why.story(sql, list(master.sources.crawls.values()), request.url)

    def list_visits(request: api.ListVisits) -> list[api.Visit]:
        source = orders.find(request.source)
        with master.catalog.reading() as sql:
            return why.visits(sql, source, request.reason)

    def add_shard(_: api.AddShard) -> str:
        name = list(master.maps.change(ShardMap.grown).shards)[-1]
        master.members.changed.set()
        return name

    def drain_shard(request: api.DrainShard) -> None:
        master.maps.change(lambda old: old.draining(request.name))
        master.upkeep.set()

    return {
        api.Search: searching.search,
        api.Suggest: searching.suggest,
        api.ReadPage: searching.page,
        api.GetRelated: searching.related,
        api.MarkText: lambda m: searching.searcher.mark(m.query, m.texts),
        api.GetHealth: lambda _: status.health(master),
        api.GetStatus: get_status,
        api.AddSite: add_site,
        api.Pause: orders.pause,
        api.Recrawl: orders.recrawl,
        api.Remove: lambda m: orders.remove(m.target),
        api.Why: tell_why,
        api.ListVisits: list_visits,
        api.AddShard: add_shard,
        api.DrainShard: drain_shard,
        api.RequireSignIn: lambda m: searching.require_sign_in(m.required),
        api.GetTuning: lambda _: searching.tuning,
        api.SetTuning: lambda m: searching.tune(m.tuning),
        api.GetQueryLog: lambda _: searching.queries.report(),
        transfer.BeginReading: begin_reading,
        transfer.Upload: orders.upload,
        transfer.FinishReading: orders.finish_reading,
        transfer.Export: lambda m: master.shards.batch_from(m.cursor),
        transfer.Backup: back_up,
        transfer.Restore: lambda m: master.restorer.take(m.data),
    }
