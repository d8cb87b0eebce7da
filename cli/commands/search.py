"""`shoal search`, and `shoal mcp`, which lets a coding assistant search."""

import sys

import click

from cli.client import Client, client_command
from cli.terminal import counted, plain, say, say_json, warn
from common.errors import ShoalError
from common.messages.api import MAX_DEPTH, MAX_LIMIT, Hit, Results


@client_command()
@click.argument("words", nargs=-1, required=True, metavar="QUERY")
@click.option(
    "--limit", type=click.IntRange(1, MAX_LIMIT), default=10, metavar="N", help="Show N hits."
)
@click.option(
    "--offset", type=click.IntRange(0, MAX_DEPTH), default=0, metavar="N", help="Skip N hits."
)
@click.option("--explain", is_flag=True, help="Show the parts of each score.")
@click.option("--json", "as_json", is_flag=True, help="Print the API's answer.")
def search(
    client: Client, /, words: tuple[str, ...], limit: int, offset: int, explain: bool, as_json: bool
) -> None:
    """Search the index.

    \b
    Example:
      shoal search '"connection pool"' timeout -mysql
    """
    query = " ".join(words)
    reply = client.get("/api/search", q=query, limit=limit, offset=offset, explain=int(explain))
    results = client.decode(reply, Results)
    if as_json:
        say_json(reply)
        return
    if results.suggestion:
        say(f"{'Showing hits for' if results.corrected else 'Did you mean'}: {results.suggestion}")
    for rank, hit in enumerate(results.hits, offset + 1):
        _show(rank, hit, client.url)
    about = "" if results.total_exact else "About "
    say(f"{about}{counted(results.total, 'hit')} in {results.took_ms:.1f} ms")
    if results.partial:
        warn("These results are partial: a shard did not answer. See 'shoal status'.")


# In a query, -word is an exclusion and --force is a word.
search.context_settings.update(ignore_unknown_options=True, help_option_names=["--help"])


def _show(rank: int, hit: Hit, site: str) -> None:
    title = hit.title + (f" › {hit.section.title}" if hit.section else "")
    url = hit.section.url if hit.section else hit.url
    lines = [click.style(plain(url), fg="green"), _marked(hit)]
    if url.startswith("file:"):  # A folder without a public address.
        lines[0] = click.style(plain(f"{site}/copy/{hit.id}"), fg="green") + f"  {plain(url)}"
    if hit.duplicates:
        lines.append(f"Also at {plain(', '.join(copy.url for copy in hit.duplicates))}")
    if parts := hit.explain:
        lines.append(
            f"Score {hit.score:.3f} = keywords {parts.keywords:.3f} "
            f"+ anchors {parts.anchors:.3f} + PageRank {parts.pagerank:.3f}"
        )
    click.echo(f"{rank:2}. {click.style(plain(title), bold=True)}")
    click.echo("".join(f"    {line}\n" for line in lines if line))


def _marked(hit: Hit) -> str:
    text, pieces, done = plain(hit.snippet), [], 0
    for start, end in hit.marks:
        pieces += [text[done:start], click.style(text[start:end], fg="yellow", bold=True)]
        done = end
    return "".join(pieces) + text[done:]


@client_command()
def mcp(client: Client, /) -> None:
    """Serve search to a coding assistant, over MCP on standard input.

    \b
    Example:
      SHOAL_URL=http://127.0.0.1:8080 shoal mcp
    """
    try:
        from cli.mcp import serve
    except ModuleNotFoundError as error:
        raise ShoalError(
            f"'shoal mcp' needs the mcp extra. Run: {sys.executable} -m pip install mcp"
        ) from error
    serve(client.url, client.token)
