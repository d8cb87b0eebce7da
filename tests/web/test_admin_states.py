"""States that are brief or hard to bring about, shown from a made-up status."""

import pytest
from flask import render_template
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


@pytest.fixture
def shown():
    app = create_app(Context(Settings(), Limits(0), Figures(1)))

    def show(template, **values):
        with app.test_request_context(environ_overrides={CALLER: ADMIN}):
            return LexborHTMLParser(render_template(template, status=STATUS, **values))

    return show


def test_the_picture_shows_replicas_the_standby_and_a_move(shown):
    page = shown("admin/cluster.html")
    assert "Replica, lag 3 birch" in page.css_first(".shard.draining").text()
    assert "Its database is empty." in page.css_first(".shard.missing").text()
    assert "fir" in page.css_first(".standby").text()
    assert "from one to two" in page.css_first("#move").text()


def test_a_held_source_offers_to_go_ahead(shown):
    page = shown("admin/sources.html", left_out=lambda _: [])
    assert page.css_first("[action='/admin/sources/7/confirm']").text() == "Remove those pages"


def test_metrics_show_replicas_the_standby_and_a_missing_shard():
    lines = exposition(Figures(1), STATUS).decode().splitlines()
    assert 'shoal_replica_lag_commits{node="birch",shard="one"} 3.0' in lines
    assert 'shoal_nodes{role="standby"} 1.0' in lines
    assert 'shoal_shard_up{shard="three"} 0.0' in lines
