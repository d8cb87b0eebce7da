"""Commands that act on a known source or page."""

import time

import click

from cli.client import Client, client_command
from cli.progress import wait_for
from cli.seeds import Known
from cli.terminal import say, say_json
from common.messages.api import Story


@client_command()
@click.argument("target", metavar="SEED|URL")
def remove(client: Client, /, target: str) -> None:
    """Remove a source with its pages, or one page.

    A URL that is a seed stands for its whole source.

    \b
    Example:
      shoal remove https://docs.example.com/old/page.html
    """
    source = Known(client.status()).find(target)
    client.send("/api/remove", {"target": source.seed if source else target})
    wait_for(client, lambda s: s.idle or all(each.state != "removing" for each in s.sources))
    say(f"Removed the source {source.seed} and its pages." if source else f"Removed {target}")


@client_command()
@click.argument("seed")
def pause(client: Client, /, seed: str) -> None:
    """Stop crawling a site for now. Its pages stay.

    \b
    Example:
      shoal pause https://docs.example.com/
    """
    say(f"Paused {_set_paused(client, seed, True)}")


@client_command()
@click.argument("seed")
def resume(client: Client, /, seed: str) -> None:
    """Go on crawling a site that was paused.

    \b
    Example:
      shoal resume https://docs.example.com/
    """
    say(f"Resumed {_set_paused(client, seed, False)}")


def _set_paused(client: Client, seed: str, paused: bool) -> str:
    source = Known(client.status()).find(seed)
    name = source.seed if source else seed
    client.send("/api/pause", {"source": name, "paused": paused})
    return name


@client_command()
@click.argument("url")
@click.option("--json", "as_json", is_flag=True, help="Print the API's answer.")
def why(client: Client, /, url: str, as_json: bool) -> None:
    """Tell why a URL is in the index, or why it is not.

    \b
    Example:
      shoal why https://docs.example.com/missing.html
    """
    reply = client.get("/api/why", url=url)
    story = client.decode(reply, Story)
    if as_json:
        say_json(reply)
        return
    say(story.url)
    say(story.summary)
    for visit in story.visits:
        say()
        facts = {
            "Source": visit.source,
            "Outcome": f"{visit.reason}: {visit.explanation}",
            "Linked from": visit.linked_from,
            "Depth": str(visit.depth),
            "Fetched": _moment(visit.fetched_at),
            "HTTP status": visit.status,
            "Redirects to": visit.redirects_to,
            "Next visit": _moment(visit.next_visit_at),
        }
        for label, fact in facts.items():
            if fact:
                say(f"  {label:13} {fact}")


def _moment(seconds: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(seconds)) if seconds else ""
