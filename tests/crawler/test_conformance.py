"""The public test data for URLs, encodings and robots.txt."""

import ast
import json
import re
from urllib.parse import unquote_to_bytes

from common.source import Rules, Source
from common.urls import SCHEMES, normalise
from crawler.fetch.robots import Robots
from crawler.pool.jobs import Job
from crawler.pool.workers import Workers
from tests.crawler.support import fields_of
from tests.support.needs import SHARED, need

DATA = SHARED / "conformance"
STRINGS = r'((?:"(?:[^"\\]|\\.)*"\s*)+)'


def test_urls_parse_as_the_web_platform_tests_say():
    cases = json.loads(need(DATA / "wpt-url/urltestdata.json").read_text())
    cases = [case for case in cases if isinstance(case, dict)]
    wrong = []
    for case in cases:
        url = normalise(case["input"], case["base"])
        if case.get("failure") or case["protocol"] not in SCHEMES:
            right = url is None
        else:
            search = case["search"]
            expected = f"{case['protocol']}//{case['host']}{case['pathname']}{search}"
            # We escape more characters than a browser does, and fewer letters.
            right = url is not None and unquote_to_bytes(url) == unquote_to_bytes(expected)
        if not right:
            wrong.append((case["input"], url))
    assert len(cases) > 800
    assert wrong == []


def unquoted(strings):
    pieces = re.findall(r'"(?:[^"\\]|\\.)*"', strings)
    latin = (ast.literal_eval(piece.encode().decode("latin-1")) for piece in pieces)
    return "".join(latin).encode("latin-1")


def robots_expectations():
    for path in sorted(need(DATA / "robotstxt-spec-test").glob("*.textproto")):
        for test in path.read_text().split("robotstxt:")[1:]:
            body = unquoted(re.match(r"\s*" + STRINGS, test)[1])
            for case in test.split("testurl:")[1:]:
                if "GOOGLE_SPECIFIC" not in case:
                    url = unquoted(re.match(r"\s*" + STRINGS, case)[1]).decode()
                    agent = unquoted(re.search(r"useragent:\s*" + STRINGS, case)[1]).decode()
                    yield body, url, agent, "outcome: ALLOWED" in case


def test_robots_rules_match_the_specifications_suite():
    cases = list(robots_expectations())
    wrong = [
        url for body, url, agent, allowed in cases if Robots(body, agent).allows(url) != allowed
    ]
    assert len(cases) == 124
    # The suite predates RFC 9309, under which two spellings of one path are the same path.
    assert sorted(wrong) == ["http://foo.bar/foo/bar/baz", *["http://foo.bar/foo/bar/ツ"] * 2]


def test_declared_encodings_are_found_as_html5lib_finds_them():
    cases = [
        case
        for path in sorted(need(DATA / "html5lib-encoding").glob("*.dat"))
        for case in re.findall(rb"#data\n(.*?\n)#encoding\n(\S+)", path.read_bytes(), re.S)
    ]
    # Each case becomes a page that ends in a letter which tells the encodings apart.
    jobs, expected = [], []
    for number, (markup, name) in enumerate(cases):
        letter = "語" if name.lower() == b"euc-jp" else "ő" if b"8859-2" in name else "é"
        tail = f"'\"--></script></style></title><p>caf{letter} caf{letter}".encode(name.decode())
        jobs.append(Job(f"http://a.test/{number}", {"content-type": "text/html"}, markup + tail))
        expected.append("caf" + letter)
    workers = Workers(1)
    outcomes = workers.run(Source(1, "import", "", Rules()), jobs)
    workers.close()
    right = [
        outcome.page is not None and fields_of(outcome).text.endswith(word)
        for outcome, word in zip(outcomes, expected, strict=True)
    ]
    assert len(cases) == 82
    assert sum(right) >= 76
