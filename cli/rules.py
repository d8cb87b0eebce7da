"""The options that say how a source is read, and the credentials that it may need."""

import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import click
import msgspec

from common.errors import InvalidError
from common.source import Rules, Secrets

_FILE = click.Path(exists=True, dir_okay=False)
# Each sets the field of `Rules` that has its name.
RULE_OPTIONS = [
    click.Option(
        ["--base-url"],
        metavar="URL",
        help="A folder's public address. Without it, hits open the stored copy.",
    ),
    click.Option(
        ["--include"],
        metavar="GLOB",
        multiple=True,
        help="Index only what matches; * crosses /. Can be repeated.",
    ),
    click.Option(
        ["--exclude"],
        metavar="GLOB",
        multiple=True,
        help="Leave out what matches. Can be repeated.",
    ),
    click.Option(
        ["--scope"],
        type=click.Choice(["folder", "host", "domain", "web"], case_sensitive=False),
        help="How far to follow links. By default the seed's folder.",
    ),
    click.Option(
        ["--max-depth"],
        type=click.IntRange(0),
        metavar="N",
        help="Follow at most N links from the seed.",
    ),
    click.Option(["--max-pages"], type=click.IntRange(1), metavar="N", help="Stop at N pages."),
    click.Option(
        ["--rate"],
        type=float,
        metavar="N",
        help="Requests a second to one host. By default 2, and no limit on loopback.",
    ),
    click.Option(
        ["--recrawl-hours"],
        type=float,
        metavar="N",
        help="Hours to a page's first recrawl. By default 24; 0 turns recrawls off.",
    ),
    click.Option(
        ["--render"], is_flag=True, default=None, help="Run the pages' JavaScript in Chromium."
    ),
    click.Option(["--ca"], type=_FILE, help="Trust the PEM certificates of a private CA."),
]
CREDENTIAL_OPTIONS = [
    click.Option(
        ["--auth"],
        metavar="USER[:PASSWORD]",
        help="Basic authentication. A missing password is asked for.",
    ),
    click.Option(
        ["--header"], metavar="'NAME: VALUE'", multiple=True, help="Send a header. Can be repeated."
    ),
    click.Option(
        ["--cookie"], metavar="NAME=VALUE", multiple=True, help="Send a cookie. Can be repeated."
    ),
    click.Option(["--proxy"], metavar="URL", help="Fetch through this HTTP proxy."),
]


def take_rules(values: dict[str, Any]) -> dict[str, Any]:
    """Take the rule options out of a command's values, and return those that were given."""
    taken = {str(option.name): values.pop(str(option.name)) for option in RULE_OPTIONS}
    return {name: value for name, value in taken.items() if value not in (None, ())}


def as_arguments(rules: Mapping[str, Any]) -> Iterator[str]:
    for name, value in rules.items():
        flag = f"--{name.replace('_', '-')}"
        for each in value if isinstance(value, list | tuple) else [value]:
            yield flag if each is True else f"{flag}={each}"


def chosen(rules: Rules) -> dict[str, Any]:
    """Return the rules that differ from the defaults."""
    defaults = msgspec.structs.asdict(Rules())
    return {name: v for name, v in msgspec.structs.asdict(rules).items() if v != defaults[name]}


def describe(rules: Mapping[str, Any]) -> str:
    return " ".join(as_arguments({n: "FILE" if n == "ca" else v for n, v in rules.items()}))


def make_rules(kept: Mapping[str, Any], given: Mapping[str, Any]) -> Rules:
    merged = {**kept, **given}
    if "ca" in given:
        merged["ca"] = _read(given["ca"])
        if "-----BEGIN CERTIFICATE-----" not in merged["ca"] or "PRIVATE KEY" in merged["ca"]:
            raise InvalidError(f"{given['ca']} must hold PEM certificates, and no private key.")
    try:
        return msgspec.convert(merged, Rules)
    except msgspec.ValidationError as error:
        problem, _, field = str(error).replace("`", "").partition(" - at $.")
        raise InvalidError(f"--{field.replace('_', '-')} is out of range. {problem}.") from error


def make_secrets(
    auth: str | None, header: tuple[str, ...], cookie: tuple[str, ...], proxy: str | None
) -> Secrets:
    """A value of `@FILE` is read from that file, which keeps it out of `ps` and shell history."""
    auth = _one_line(auth or "")
    if auth and ":" not in auth:
        if not sys.stdin.isatty():
            raise InvalidError("--auth needs USER:PASSWORD, or @FILE for a file that holds them.")
        auth += ":" + click.prompt("Password", hide_input=True, err=True)
    headers = {}
    for line in (line for value in header for line in _lines(value)):
        name, colon, value = line.partition(":")
        if not colon or not name.strip():
            raise InvalidError("Write each --header as 'Name: value'.")
        headers[name.strip()] = value.strip()
    cookies = [line for value in cookie for line in _lines(value)]
    if any(line.count("\t") >= 5 for line in cookies):
        raise InvalidError(
            "That is a cookies.txt, which can hold other sites' cookies too. "
            "Write this site's as name=value, one a line."
        )
    if not all("=" in line for line in cookies):
        raise InvalidError("Write each --cookie as name=value.")
    return Secrets(auth, headers, "; ".join(cookies), _one_line(proxy or ""))


def _lines(value: str) -> list[str]:
    if not value.startswith("@"):
        return [value]
    lines = [line.strip() for line in _read(value[1:]).splitlines()]
    if not (lines := [line for line in lines if line and not line.startswith("# ")]):
        raise InvalidError(f"{value[1:]} is empty. Put the value in it, or leave the option out.")
    return lines


def _one_line(value: str) -> str:
    first, *more = _lines(value)
    if more:
        raise InvalidError(f"{value[1:]} has several lines. Write the value on one.")
    return first


def _read(path: str) -> str:
    try:
        return Path(path).expanduser().read_text("utf-8-sig")
    except UnicodeError as error:
        raise InvalidError(f"{path} is not UTF-8 text. Save it as that, and try again.") from error
