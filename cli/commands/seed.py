"""`shoal seed` and `shoal recrawl`: reading sites and folders, and reading them again."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import click
import msgspec

from cli import rules as options
from cli.client import Client, client_command
from cli.progress import wait_for
from cli.seeds import Known, as_folder
from cli.terminal import complain, counted, say, warn
from common.errors import InvalidError, ShoalError
from common.messages.api import SourceStatus, Status
from common.source import Rules, Secrets

wait_option = click.option(
    "--wait", is_flag=True, help="Show progress, and return when everything is searchable."
)
_SITE_RULES = ("scope", "rate", "recrawl_hours", "render", "ca")


@client_command()
@click.argument("seeds", nargs=-1, metavar="SEED...")
@click.option(
    "--from-file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Read more seeds from a file, one a line.",
)
@click.option("--reset", is_flag=True, help="Drop a known seed's options, but not credentials.")
@wait_option
def seed(
    client: Client,
    /,
    seeds: tuple[str, ...],
    from_file: Path | None,
    reset: bool,
    wait: bool,
    **values: Any,
) -> None:
    """Add a site or a folder, or read a known one again.

    A known seed keeps the options that you leave out. --auth, --header, --cookie and --proxy also
    take @FILE. Credentials go to the seed's origin alone, and turn the sign-in requirement on.

    \b
    Examples:
      shoal seed https://docs.example.com/ --exclude '*/archive/*' --wait
      shoal seed ./public --base-url https://example.com/
    """
    given = options.take_rules(values)
    secrets = options.make_secrets(**values)
    if from_file:
        from crawler.archives import read_seed_list

        seeds += tuple(read_seed_list(from_file))
    if not seeds:
        raise click.UsageError("Name a URL or a folder")
    before = client.status()
    known, added, failed = Known(before), {}, False
    for number, text in enumerate(seeds, 1):
        try:
            if text not in added:
                added[text] = _add(
                    client, text, None if reset else known.find(text), given, secrets
                )
        except InvalidError as error:
            if len(seeds) == 1:
                raise
            complain(f"Seed {number}: {error}")  # Its text may hold a password.
            failed = True
    if not before.sign_in_required and client.status().sign_in_required:
        say("A source has credentials, so searching now needs a sign-in: see 'shoal sign-in'.")
    conclude(client, added.values(), wait=wait)
    if failed:
        raise click.exceptions.Exit(1)


seed.params[1:1] = [*options.RULE_OPTIONS, *options.CREDENTIAL_OPTIONS]


def _add(
    client: Client,
    text: str,
    known: SourceStatus | None,
    given: Mapping[str, Any],
    secrets: Secrets,
) -> SourceStatus:
    folder = as_folder(text)
    earlier = options.chosen(known.rules) if known else {}
    kept = {name: value for name, value in earlier.items() if name not in given}
    rules = options.make_rules(kept, given)
    if known and kept:
        warn(f"{known.seed} keeps {options.describe(kept)}. Use --reset to drop that.")
    if folder:
        if unused := options.describe({n: given[n] for n in _SITE_RULES if n in given}):
            warn(f"{unused} has no effect on a folder.")
        if secrets != Secrets():
            raise InvalidError("Credentials are for sites. Seed the folder without them.")
        return _read_folder(client, folder, rules)
    if rules.base_url:
        raise InvalidError("--base-url is for folders, and this seed is not one. Check its path.")
    body = {"url": text, **options.chosen(rules)}
    body |= {name: value for name, value in msgspec.structs.asdict(secrets).items() if value}
    try:
        source = client.decode(client.send("/api/sources", body), SourceStatus)
    except InvalidError as error:
        if ":" in text or "." in text.partition("/")[0]:
            raise
        raise InvalidError(
            f"There is no folder {text}, so it was tried as a URL. {error}"
        ) from error
    say(f"Crawling {source.seed}")
    return source


def _read_folder(client: Client, path: str, rules: Rules) -> SourceStatus:
    from cli.upload import upload
    from crawler.folder import FolderReader

    reader = FolderReader(Path(path), rules)
    say(f"Reading {path}")
    return upload(client, "folder", path, rules, reader)


@client_command()
@click.argument("text", required=False, metavar="[SEED]")
@click.option("--confirm", is_flag=True, help="Let removals that are held for your word go ahead.")
@wait_option
def recrawl(client: Client, /, text: str | None, confirm: bool, wait: bool) -> None:
    """Look for changes in one source, or in every site.

    A folder is read only when you name it. A recrawl that would remove most of a large source
    removes nothing until you run this with --confirm.

    \b
    Example:
      shoal recrawl https://docs.example.com/ --wait
    """
    status = client.status()
    known = None if text is None else Known(status).find(text)
    if known and known.kind == "folder" and not confirm:
        # A folder is matched by the path that was typed, so the cluster has chosen nothing.
        sources = [_read_folder(client, as_folder(known.seed) or known.seed, known.rules)]
    else:
        body = {"source": known.seed if known else text or "", "confirm": confirm}
        reply = client.send("/api/recrawl", body)
        sources = client.decode(reply, dict[str, list[SourceStatus]])["sources"]
        for source in sources:
            say(f"{'Confirmed' if confirm else 'Crawling'} {source.seed}")
    if text is None and not confirm:
        for source in status.sources:
            if source.kind == "folder":
                say(f"To read a folder again, name it: shoal recrawl {source.seed}")
        if not sources:
            say("There is no site to recrawl.")
    conclude(client, sources, wait=wait, may_be_empty=confirm)


def conclude(
    client: Client, sources: Collection[SourceStatus], *, wait: bool, may_be_empty: bool = False
) -> None:
    """Say how each source fared, and fail if one that has finished gave no pages."""
    ids = {source.id for source in sources}

    def ours(status: Status) -> list[SourceStatus]:
        return [source for source in status.sources if source.id in ids]

    if wait and ids:
        sources = ours(
            wait_for(client, lambda s: s.idle or all(o.state == "paused" for o in ours(s)))
        )
    empty = []
    for source in sources:
        if source.kind == "site" and not wait:
            continue
        if source.state == "paused":
            warn(f"{source.seed} is paused. Go on with 'shoal resume'.")
        elif source.pages or may_be_empty:
            say(f"{source.seed}: {counted(source.pages, 'page')}")
            if source.problem:
                warn(source.problem)
        else:
            empty.append(f"Nothing was indexed from {source.seed}. {source.problem}".strip())
    for message in empty[:-1]:
        complain(message)
    if empty:
        raise ShoalError(empty[-1])
