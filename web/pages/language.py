"""The interface's language. English is in the templates, and `zh.json` translates it."""

import json
from functools import cache
from pathlib import Path

from flask import g, request

LANGUAGES = ("en", "zh")


def language() -> str:
    if "language" not in g:
        wanted = [request.cookies.get("shoal-language", ""), *request.accept_languages.values()]
        primary = (tag.lower().partition("-")[0] for tag in wanted)
        g.language = next((tag for tag in primary if tag in LANGUAGES), "en")
    return str(g.language)


def translate(text: str, **values: object) -> str:
    if language() == "zh":
        text = _chinese().get(text, text)
    return text.format(**values) if values else text


@cache
def _chinese() -> dict[str, str]:
    return dict(json.loads(Path(__file__).parent.with_name("zh.json").read_bytes()))
