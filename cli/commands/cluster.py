"""Commands that show or change the cluster as a whole."""

from urllib.parse import quote

import click

from cli.client import Client, client_command
from cli.progress import activity, idle_or_crawling, wait_for
from cli.terminal import counted, say, say_json, say_table
from common.messages.api import CopyStatus, Status

_wait_option = click.option("--wait", is_flag=True, help="Return when the move is done.")


@client_command()
@click.option("--json", "as_json", is_flag=True, help="Print the API's answer.")
def status(client: Client, /, as_json: bool) -> None:
    """Show the sources, shards and nodes, and what they are doing.

    \b
    Example:
      shoal status --json
    """
    reply = client.get("/api/status")
    now = client.decode(reply, Status)
    if as_json:
        say_json(reply)
        return
    doing = "Idle" if now.idle and not now.problem else activity(now).text.rstrip(".")
    say(f"{counted(now.pages, 'page')} at {client.url}/. {doing}.")
    if now.sign_in_required:
        say("Searching needs a sign-in.")
    for source in now.sources:
        say()
        say(f"{source.seed}  ({source.kind}, {source.state}, {counted(source.pages, 'page')})")
        outcomes = sorted(source.outcomes.items(), key=lambda pair: (-pair[1], pair[0]))
        for line in (", ".join(f"{n:,} {reason}" for reason, n in outcomes), source.problem):
            if line:
                say(f"  {line}")
    say()
    _show_shards(now)
    say()
    say_table(("Node", "Role"), [(node.name, node.role) for node in now.nodes])


def _show_shards(now: Status) -> None:
    def name(copy: CopyStatus) -> str:
        return copy.node if copy.writer else f"{copy.node} (replica, {copy.lag} behind)"

    rows = [
        (s.name, s.state, f"{s.pages:,}", str(s.slots), ", ".join(map(name, s.copies)) or "-")
        for s in now.shards
    ]
    say_table(("Shard", "State", "Pages", "Slots", "Served by"), rows)
    for each in now.shards:
        if each.problem:
            say(f"{each.name}: {each.problem}")


@click.group()
def shard() -> None:
    """List, add or drain shards, while searching and crawling go on.

    \b
    Example:
      shoal shard add --wait
    """


@client_command("list")
def list_shards(client: Client, /) -> None:
    """Show each shard, and the slaves that serve it.

    \b
    Example:
      shoal shard list
    """
    _show_shards(client.status())


@client_command()
@_wait_option
def add(client: Client, /, wait: bool) -> None:
    """Add a shard, which takes an even share of the pages.

    \b
    Example:
      shoal shard add --wait
    """
    name = client.decode(client.send("/api/shards", {}), dict[str, str])["name"]
    say(f"Added {name}.")
    if wait:
        _show_shards(wait_for(client, _moved))


@client_command()
@click.argument("name")
@_wait_option
def drain(client: Client, /, name: str, wait: bool) -> None:
    """Move a shard's pages to the others, and remove it.

    \b
    Example:
      shoal shard drain shard_2 --wait
    """
    client.send(f"/api/shards/{quote(name, safe='', errors='replace')}/drain", {})
    say(f"Draining {name}.")
    if wait:
        _show_shards(wait_for(client, _moved))


def _moved(now: Status) -> bool:
    settled = now.move is None and all(each.state == "ready" for each in now.shards)
    return settled and idle_or_crawling(now)


for _command in (list_shards, add, drain):
    shard.add_command(_command)


@client_command("sign-in")
@click.argument("switch", required=False, type=click.Choice(["on", "off"]), metavar="[on|off]")
def sign_in(client: Client, /, switch: str | None) -> None:
    """Show the admin link, or say whether searching needs a sign-in.

    A source with credentials turns the requirement on, and only this command turns it off.

    \b
    Example:
      shoal sign-in off
    """
    if switch:
        client.send("/api/sign-in", {"required": switch == "on"}, "PUT")
    required = client.status().sign_in_required
    say("Searching needs a sign-in." if required else "Whoever reaches the site can search it.")
    if client.token and not switch:
        say(f"Admin: {client.admin_link}")
