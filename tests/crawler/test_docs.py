from common.messages.crawl import REASONS
from tests.support.needs import ROOT


def test_the_manual_explains_every_outcome():
    table = (ROOT / "docs/crawling.md").read_text().partition("## Why a page is missing")[2]
    # A visit that finds no change leaves the earlier outcome standing.
    assert {reason for reason in REASONS if f"`{reason}`" not in table} == {"unchanged"}
