"""States that are brief or hard to bring about, shown from a made-up status."""

from types import SimpleNamespace

from msgspec.structs import replace
from selectolax.lexbor import LexborHTMLParser

from common.messages import api
from common.settings import Settings
from common.source import Rules
from web.access import ADMIN
from web.app import create_app
from web.context import CALLER, Context
from web.limits import Limits
from web.metrics import Figures, exposition

COPIES = [api.CopyStatus("ash", True, 0), api.CopyStatus("birch", False, 3)]
STATUS = api.Status(
    pages=900,
    idle=False,
    shards=[
        api.ShardStatus("one", 600, "draining", 700, 2, COPIES),
        api.ShardStatus("two", 300, "filling", 224, 1, [api.CopyStatus("cedar", True, 0)]),
        api.ShardStatus("three", 0, "missing", 100, 0, [], "Its database is empty."),
    ],
    sources=[
        api.SourceStatus(7, "https://a.example/", "site", "held", 900, 0, {}, "", Rules(), True)
    ],
    nodes=[
        api.NodeStatus(name, role)
        for name, role in [
            ("elm", "master"),
            ("fir", "standby"),
            ("gum", "web"),
            ("oak", "crawler"),
        ]
    ],
    move=api.MoveStatus("one", "two", 224, 700),
    analysing=False,
    sign_in_required=True,
    problem="",
    searches=5,
    partial_searches=1,
)


def shown(path, status=STATUS):
    context = Context(Settings(), Limits(0), Figures(1))
    context.link = SimpleNamespace(call=lambda *_: status)
    reply = create_app(context).test_client().get(path, environ_overrides={CALLER: ADMIN})
    return LexborHTMLParser(reply.text)


def test_the_picture_shows_replicas_the_standby_and_a_move():
    page = shown("/admin/cluster")
    assert "Replica, lag 3 birch" in page.css_first(".shard.draining").text()
    assert "Its database is empty." in page.css_first(".shard.missing").text()
    assert "fir" in page.css_first(".standby").text()
    assert "from one to two" in page.css_first("#move").text()


def test_a_held_source_offers_to_go_ahead():
    page = shown("/admin/")
    assert page.css_first("[action='/admin/sources/7/confirm']").text() == "Remove those pages"


def test_many_sources_come_a_page_at_a_time_newest_first():
    status = replace(STATUS, sources=[replace(STATUS.sources[0], id=n) for n in range(70)])
    pages = [shown(f"/admin/?page={number}", status) for number in (1, 2, 3)]
    listed = [card.id for page in pages for card in page.css(".source")]
    assert listed == [f"source-{n}" for n in reversed(range(70))]
    assert [link.text() for link in pages[2].css("#live nav a")] == ["Previous"]


def test_metrics_show_replicas_the_standby_and_a_missing_shard():
    lines = exposition(Figures(1), STATUS).decode().splitlines()
    assert 'shoal_replica_lag_commits{node="birch",shard="one"} 3.0' in lines
    assert 'shoal_nodes{role="standby"} 1.0' in lines
    assert 'shoal_shard_up{shard="three"} 0.0' in lines
