"""Pages in and out: import, export, backup and restore."""

from collections.abc import Iterator
from pathlib import Path

import click

from cli.client import Client, client_command
from cli.commands.seed import conclude, wait_option
from cli.progress import Step, idle_or_crawling, meter, wait_for
from cli.terminal import counted, say
from common.messages.transfer import Backup, Export, Restore
from common.page import Page
from common.source import Rules

_EXISTING = click.Path(exists=True, dir_okay=False, path_type=Path)
_ENDINGS = {".txt": "raw", ".jsonl": "jsonl", ".warc": "warc"}


@client_command("import")
@click.argument("file", type=_EXISTING)
@wait_option
def import_(client: Client, /, file: Path, wait: bool) -> None:
    """Add the pages of a .txt, .jsonl or .warc file.

    The file's name gives its format, and .gz may follow. A bad record is reported, and the rest
    goes in.

    \b
    Example:
      shoal import pages.jsonl.gz --wait
    """
    from cli.upload import upload
    from crawler.archives import ImportReader

    client.status()  # A cluster that is out of reach is reported now, and not waited for.
    name = click.format_filename(file.name)
    conclude(client, [upload(client, "import", name, Rules(), ImportReader(file))], wait=wait)


@client_command()
@click.argument("path", type=click.Path(path_type=Path))
@click.option(
    "--format",
    "kind",
    type=click.Choice([*_ENDINGS.values(), "repository"], case_sensitive=False),
    help="By default, what the name's ending says.",
)
def export(client: Client, /, path: Path, kind: str | None) -> None:
    """Write every page to a file, for other programs.

    'repository' writes a folder, with one zlib file a page.

    \b
    Example:
      shoal export pages.warc.gz --format warc
    """
    from crawler.archives import write_export

    kind = kind or _ENDINGS.get(Path(path.name.lower().removesuffix(".gz")).suffix)
    if not kind:
        raise click.UsageError("The name does not tell the format, so give --format")
    total = client.status().pages
    with meter() as show:

        def pages() -> Iterator[Page]:
            cursor: int | None = 0
            done = 0
            while cursor is not None:
                batch = client.transfer(Export(cursor))
                yield from batch.pages
                cursor, done = batch.cursor, done + len(batch.pages)
                show(Step(f"Exporting: {done:,} of {total:,}", done, total))

        written = write_export(path, kind, pages())
    say(f"Exported {counted(written, 'page')} to {path}")


@client_command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def backup(client: Client, /, file: Path) -> None:
    """Save the whole cluster to one file, while it runs.

    Searching goes on, and crawling waits until the file is written.

    \b
    Example:
      shoal backup shoal.backup
    """
    from cli.backup_file import write_backup

    client.status()
    with meter() as show:

        def pieces() -> Iterator[bytes]:
            cursor: bytes | None = b""
            done = 0
            while cursor is not None:
                piece = client.transfer(Backup(cursor))
                yield piece.data
                cursor, done = piece.cursor, done + len(piece.data)
                show(Step(f"Saving: {done / 1e6:,.1f} MB"))

        write_backup(file, pieces())
    say(f"Saved {file} ({file.stat().st_size / 1e6:,.1f} MB)")


@client_command()
@click.argument("file", type=_EXISTING)
def restore(client: Client, /, file: Path) -> None:
    """Load a backup into a cluster that has no sources.

    The cluster can have any number of shards, and either kind of storage.

    \b
    Example:
      shoal restore shoal.backup
    """
    from cli.backup_file import read_backup

    client.status()
    with meter() as show:
        show(Step("Checking the file"))
        total = sum(1 for _ in read_backup(file))  # A damaged file must send nothing.
        for done, piece in enumerate(read_backup(file), 1):
            client.transfer(Restore(piece))
            show(Step(f"Restoring: {done / total:.0%}", done, total))
    status = wait_for(client, idle_or_crawling)
    say(f"Restored {counted(status.pages, 'page')} of {counted(len(status.sources), 'source')}.")
