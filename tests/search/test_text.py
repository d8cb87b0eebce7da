"""What finds what, in each script."""

import random
import unicodedata

import pytest

from common.text.scan import tokens
from slave.index.analysis import tokenise

ALPHABET = "ab Z9_ -+#:.'(|\n数据カﾞ한é\u0301ßİ\u00ad\u200d😀ｱก้\0"


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("She was running", "runs"),
        ("STRASSE", "straße"),
        ("smørrebrød in Łódź", "lodz smorrebrod"),
        (unicodedata.normalize("NFD", "crème brûlée"), "creme brûlée"),
        ("hy\u00adphen\u00adation", "hyphenation"),
        ("the ﬁnal oﬀer", "final offer"),
        ("Новые книги", "книга"),
        ("Ο δρόμος", "ΔΡΟΜΟΣ"),
        ("مَكْتَبَة", "مكتبة"),
        ("हिन्दी भाषा", "हिन्दी"),
        ("東京タワーに行きました", "タワー"),
        ("ｶﾞｲﾄﾞﾌﾞｯｸ", "ガイド"),
        ("데이터베이스를 백업합니다", "데이터베이스"),
        (unicodedata.normalize("NFD", "한국어"), "한국어"),
        ("ภาษาไทยง่ายนิดเดียว", "ง่าย"),
        ("使用MySQL数据库", "mysql 数据库"),
        ("软件", "軟件"),
        ("call XMLHttpRequest now", "http request xml xmlhttprequest"),
        ("def __init__(self)", "init __init__"),
        ("use os.path.join here", "os.path.join join path.join"),
        ("sha256sum", "sha 256"),
        ("Python's C++17 F# API", "python c++ f#"),
        ("to be or not to be", '"to be or not to be"'),
        ("ab" * 300 + " y", "y " + "ab" * 300),
    ],
)
def test_each_word_of_the_query_finds_the_text(index, text, query):
    cluster = index(wanted=text, other="unrelated 其他")
    for word in [query] if '"' in query else query.split():
        assert cluster.found(word, correct=False) == cluster.found(f"+{word}") == ["wanted"], word


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("权。利", "权利"),
        ("数据分析", "数据库"),
        ("token12", "token1"),
        ("max of the count", "max_retry_count"),
        ("C and C#", "c++"),
        ("がく", "かく"),
        ("brown quick", '"quick brown"'),
    ],
)
def test_what_is_only_alike_is_not_found(index, text, query):
    assert index(page=text).found(query, correct=False) == []


def test_the_compiled_scanner_agrees_with_the_plain_one_on_any_text():
    chance = random.Random(1)
    for _ in range(3000):
        text = "".join(chance.choices(ALPHABET, k=chance.randint(0, 30)))
        found = tokenise(text)
        spans = tokens(text)
        assert list(zip(found.starts, found.ends, found.ties, strict=True)) == spans
        edges = [edge for span in spans for edge in span[:2]]
        assert edges == sorted(edges)
        outside = (c for at, c in enumerate(text) if not any(a <= at < b for a, b, _ in spans))
        assert not set(outside) & set("abZ9数据カ한éß"), text
