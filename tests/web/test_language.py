"""The Chinese interface leaves nothing out."""

import json
import re

from common.messages.crawl import REASONS
from tests.support.needs import ROOT


def test_every_text_has_a_translation_with_the_same_blanks():
    chinese = json.loads((ROOT / "web/zh.json").read_bytes())
    templates = "".join(path.read_text() for path in (ROOT / "web/templates").rglob("*.html"))
    texts = {text for _, text in re.findall(r"""\b_\((["'])(.*?)\1[,)]""", templates)}
    assert len(texts) > 100
    texts |= {explanation for _, explanation in REASONS.values()}
    assert texts - set(chinese) == set()
    for text in texts:
        assert set(re.findall("{.*?}", text)) == set(re.findall("{.*?}", chinese[text]))
