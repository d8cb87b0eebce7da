"""Command-line options and `SHOAL_*` variables, made from the fields of `Settings`."""

import dataclasses
import functools
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

import click

from common.errors import InvalidError
from common.settings import Settings

FIELDS = {field.name: field for field in dataclasses.fields(Settings)}
# Each of these can also come from a file, named by the variable with _FILE appended.
SECRETS = ("secret", "token", "read_key", "db", "redis")
_PORT = click.IntRange(1, 65535)
_TYPES: dict[str, Any] = {
    "port": _PORT,
    "web_port": _PORT,
    "node_port": _PORT,
    "shards": click.IntRange(1, 256),
    "log_level": click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
}


def variable(name: str) -> str:
    return f"SHOAL_{name.upper()}"


def from_file(name: str) -> str:
    """Return a secret setting from the file that `SHOAL_NAME_FILE` names, or else ""."""
    source = f"{variable(name)}_FILE"
    if not (path := os.environ.get(source)):
        return ""
    try:
        value = Path(path).read_text("utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", "it is not UTF-8 text")
        raise InvalidError(f"Cannot read {path} ({reason}). Check {source}.") from error
    if not value:
        raise InvalidError(f"{path} is empty. Put the value in it, or unset {source}.")
    return value


def setting_option(name: str, **changes: Any) -> click.Option:
    field = FIELDS[name]
    flag = name.replace("_", "-")
    declaration = f"--{flag}/--no-{flag}" if field.type is bool else f"--{flag}"
    details: dict[str, Any] = {
        "default": functools.partial(from_file, name) if name in SECRETS else field.default,
        "show_default": bool(field.default),
        "envvar": variable(name),
        "show_envvar": True,
        "help": field.metadata["help"],
    }
    if field.type is int:
        details |= {"type": click.IntRange(0), "metavar": "N"}
    if name in _TYPES:
        details["type"] = _TYPES[name]
    return click.Option([declaration], **(details | changes))


def settings_of(role: str) -> list[str]:
    return [name for name, field in FIELDS.items() if role in field.metadata["roles"]]


def as_environment(settings: Settings, names: Collection[str]) -> dict[str, str]:
    """Spell settings as variables, which other users cannot read as they can arguments."""
    return {variable(name): str(getattr(settings, name)) for name in names}
