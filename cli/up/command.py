"""The `shoal up` command."""

from typing import Any

import click

from cli.folder import DataFolder
from cli.options import FIELDS, setting_option
from cli.ports import check_port, free_port
from cli.roles import with_secrets
from cli.rules import RULE_OPTIONS, as_arguments, make_rules, take_rules
from cli.seeds import as_folder
from cli.terminal import counted, say
from cli.up.record import claim, recall
from cli.up.storage import check_storage
from cli.up.supervisor import Supervisor
from common.messages.api import Status
from common.settings import Settings

# The supervisor decides these itself, or they mean nothing on one machine.
_NOT_OPTIONS = ("name", "masters", "grow", "patient", "replica", "tls_cert", "tls_key", "tls_ca")
_MASTER_PORTS = ("web_port", "node_port")
_DEFAULTS: dict[str, dict[str, Any]] = {
    "log_level": {"default": "warning"},
    **{name: {"default": None, "show_default": "a free port"} for name in _MASTER_PORTS},
}
_OPTIONS = [setting_option(n, **_DEFAULTS.get(n, {})) for n in FIELDS if n not in _NOT_OPTIONS]


@click.command(params=[*_OPTIONS, *RULE_OPTIONS])
@click.argument("seeds", nargs=-1, metavar="[SEED]...")
@click.option(
    "--crawlers",
    type=click.IntRange(0, 64),
    metavar="N",
    default=1,
    show_default=True,
    envvar="SHOAL_CRAWLERS",
    show_envvar=True,
    help="How many crawlers to run.",
)
@click.pass_context
def up(ctx: click.Context, /, seeds: tuple[str, ...], crawlers: int, **values: Any) -> None:
    """Run the whole search engine on this machine.

    Each SEED, a URL or a folder, is added as by 'shoal seed'. Roles that die are started again,
    and Ctrl-C stops them all.

    \b
    Examples:
      shoal up https://docs.example.com/
      shoal up --shards 2 --db mysql://shoal:PASSWORD@localhost/shoal --redis redis://localhost
    """
    rules = take_rules(values)
    if rules and not seeds:
        raise click.UsageError(f"{next(as_arguments(rules))} applies to a SEED, so name one")
    make_rules({}, rules)  # What can be refused is refused before anything starts.
    for seed in seeds:
        as_folder(seed)
    folder = DataFolder(values["data"])
    folder.create()
    with claim(folder) as lock:
        record = recall(folder, values["db"])
        check_port(values["bind"], values["port"])
        for name in _MASTER_PORTS:
            values[name] = values[name] or free_port([values["port"], values["web_port"]])
        settings = with_secrets(Settings(**values), folder, token=True)
        check_storage(settings)
        supervisor = Supervisor(settings, lock, record)

        def on_ready(status: Status) -> None:
            shards = counted(len(status.shards), "shard")
            if settings.shards not in (1, len(status.shards)):
                say(f"This cluster keeps its {shards}: use 'shoal shard add' or 'drain'.")
            say(f"Shoal is up: {counted(status.pages, 'page')} on {shards}, in {folder.path}")
            say(f"  Search  {supervisor.client.url}/")
            say(f"  Admin   {supervisor.client.admin_link}")
            if seeds:
                supervisor.start_job("seed", "--wait", *as_arguments(rules), "--", *seeds)
            elif not status.sources:
                say("Add a site or a folder on the admin page, or with 'shoal seed'.")

        ctx.exit(supervisor.run(crawlers, on_ready))
