"""The query language. Whatever is not an operator is words, so nothing is an error."""

import calendar
import re
from datetime import date

from msgspec import Struct

MUST, MUST_NOT = "+", "-"
FILTERS = ("site", "filetype", "lang", "after", "before")

_CLAUSE = re.compile(
    r"""
    (?P<sign> \+(?!\+) | -(?![-\d]) )?   # But `--force`, `-1` and `++i` are words.
    (?: (?P<field> (?i:site|filetype|lang|after|before|title) ) [:：] (?=[^\s:]) )?
    (?: ["“”„＂] (?P<quoted> [^"“”„＂]* ) ["“”„＂]? | (?P<bare> [^\s"“”„＂]+ ) )
    """,
    re.VERBOSE,
)
_DATE = re.compile(r"(\d{4})(?:[-/.](\d\d?)(?:[-/.](\d\d?))?)?")


class Clause(Struct, gc=False):
    sign: str
    field: str
    text: str
    start: int  # Of `text` in the query.
    quoted: bool = False
    prefix: bool = False
    required: bool = False


def parse(query: str) -> list[list[Clause]]:
    """Return a query's clauses, in groups of those that `OR` joins."""
    groups: list[list[Clause]] = []
    joining = False
    matches = list(_CLAUSE.finditer(query))
    for found in matches:
        if groups and found[0] == "OR" and not joining and found is not matches[-1]:
            joining = True
            continue
        clause = _clause(found)
        if joining and MUST_NOT not in (clause.sign, groups[-1][0].sign):
            groups[-1].append(clause)
        else:
            groups.append([clause])
        joining = False
    return groups


def _clause(found: re.Match[str]) -> Clause:
    sign, field, quoted, bare = found.groups("")
    field = field and field.lower()
    if field in ("after", "before") and day_start(quoted or bare) is None:
        start = found.start("field")
        return Clause(sign, "", found.string[start : found.end()], start, required=sign == MUST)
    if not bare:
        return Clause(sign, field, quoted, found.start("quoted"), quoted=True, required=True)
    prefix = bare[-1] == "*" and bare.rstrip("*")[-1:].replace("_", "a").isalnum()
    text, required = bare.rstrip("*") if prefix else bare, sign == MUST or field != ""
    return Clause(sign, field, text, found.start("bare"), False, prefix, required)


def day_start(text: str) -> int | None:
    """Return the first second, in UTC, of a year, a month or a day."""
    found = _DATE.fullmatch(text)
    if not found:
        return None
    try:
        return calendar.timegm(date(*map(int, found.groups("1"))).timetuple())
    except ValueError:
        return None
