"""The admin's forms, as the API's types and back."""

import csv
import io
import re
from collections.abc import Mapping
from typing import Any

from common.errors import InvalidError
from common.messages.api import Tuning
from web.api.operations import convert
from web.api.sources import NewSource

_PIN = re.compile(r"\s*=>?\s*(?=(?:https?|file)://)")
_COMMENT = re.compile(r"^[ \t]*#(?!\w).*", re.M)
# What spreadsheets and Chinese keyboards part cells with, and Solr's arrow.
_SEPARATOR = re.compile("[，、;；\t]|=>")
_SEPARATOR_OR_QUOTED = re.compile(f'("[^"]*")|{_SEPARATOR.pattern}')


def source_from(form: Mapping[str, str]) -> NewSource:
    names = NewSource.__struct_fields__
    given: dict[str, Any] = {name: text for name in names if (text := form.get(name, "").strip())}
    if "url" not in given:
        raise InvalidError("Give the site's address, such as https://example.com/docs/.")
    for name in ("include", "exclude"):
        given[name] = [line for _, line in _lines(given.get(name, ""))]
    headers = {}
    for number, line in _lines(given.get("headers", "")):
        name, colon, value = line.partition(":")
        if not colon:
            raise InvalidError(f"Headers, line {number}: write it as Name: value.")
        headers[name.strip()] = value.strip()
    return convert(given | {"headers": headers}, NewSource)


def tuning_from(form: Mapping[str, str]) -> Tuning:
    def lines(name: str) -> list[tuple[int, str]]:
        return _lines(_COMMENT.sub("", form.get(name, "").replace("\ufeff", "")))

    synonyms = [group for line in lines("synonyms") if (group := _synonyms(*line))]
    pins: dict[str, list[str]] = {}
    for number, line in lines("pins"):
        query, *urls = _PIN.split(" ".join(line.split()), maxsplit=1)
        if not (query and urls):
            raise InvalidError(f"Pins, line {number}: write it as query = https://example.com/a.")
        pins.setdefault(query, []).extend(urls[0].split())
    # A line of jieba's own format goes on with a frequency and a tag.
    dictionary = [line.split()[0] for _, line in lines("dictionary")]
    return convert({"synonyms": synonyms, "pins": pins, "dictionary": dictionary}, Tuning)


def _synonyms(number: int, line: str) -> list[str]:
    def comma(found: re.Match[str]) -> str:
        if found[0] == "=>":
            raise InvalidError(f"Synonyms, line {number}: they work both ways, so write a, b.")
        return found[1] or ","

    try:
        (cells,) = csv.reader([_SEPARATOR_OR_QUOTED.sub(comma, line)], skipinitialspace=True)
    except csv.Error as error:
        raise InvalidError(f"Synonyms, line {number}: {error}.") from error
    group = [cell.strip() for cell in cells if cell.strip()]
    if len(group) == 1:
        raise InvalidError(f"Synonyms, line {number}: give two or more, parted by commas.")
    return group


def tuning_texts(tuning: Tuning) -> dict[str, str]:
    synonyms = io.StringIO()
    for group in tuning.synonyms:
        misread = any(_SEPARATOR.search(word) or _COMMENT.match(word) for word in group)
        quoting: Any = csv.QUOTE_ALL if misread else csv.QUOTE_MINIMAL
        csv.writer(synonyms, lineterminator="\n", quoting=quoting).writerow(group)
    return {
        "synonyms": synonyms.getvalue(),
        "pins": "".join(f"{query} = {' '.join(urls)}\n" for query, urls in tuning.pins.items()),
        "dictionary": "".join(f"{word}\n" for word in tuning.dictionary),
    }


def _lines(text: str) -> list[tuple[int, str]]:
    lines = enumerate(text.replace("\ufeff", "").splitlines(), 1)
    return [(number, line.strip()) for number, line in lines if line.strip()]
