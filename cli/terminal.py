"""Text on its way to a terminal. Whatever was crawled must stay text there."""

import re
from collections.abc import Sequence

import click

# Control codes, line separators, lone surrogates, and the marks that reorder what is shown.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """Make one harmless line of the same length, so that offsets into the text still hold."""
    return _UNSAFE.sub(" ", text)


def say(text: str = "") -> None:
    click.echo(plain(text))


def warn(text: str) -> None:
    click.echo(plain(text), err=True)


def complain(text: str) -> None:
    warn(f"Error: {text}")


def say_table(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(titles, *rows, strict=True)]
    for row in (titles, *rows):
        say("  ".join(map(str.ljust, row, widths)).rstrip())


def say_json(text: bytes) -> None:
    """Print JSON on one line, with the same value, escaping what JSON lets through."""
    line = text.decode().replace("\n", "").strip()
    click.echo(_UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", line).encode())


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
