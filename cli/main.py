"""The entry point: finds the command, and turns every expected failure into one line."""

import importlib
import io
import os
import sys
from typing import NoReturn

import click

from cli.terminal import complain
from common.errors import ShoalError

# Commands by section of the help, each with its module. Only the one that is named is imported,
# which keeps clients quick and lets a role patch sockets before anything has used them.
SECTIONS = {
    "Start": {"up": "up.command", "compile": "kernels"},
    "Add and remove pages": {
        "seed": "commands.seed",
        "recrawl": "commands.seed",
        "import": "commands.transfer",
        "pause": "commands.sources",
        "resume": "commands.sources",
        "remove": "commands.sources",
    },
    "Ask": {
        "search": "commands.search",
        "status": "commands.cluster",
        "why": "commands.sources",
        "mcp": "commands.search",
    },
    "Operate": {
        "shard": "commands.cluster",
        "sign-in": "commands.cluster",
        "export": "commands.transfer",
        "backup": "commands.transfer",
        "restore": "commands.transfer",
    },
    "One role each, for a cluster": dict.fromkeys(("master", "slave", "crawler", "web"), "roles"),
}
MODULES = {name: module for section in SECTIONS.values() for name, module in section.items()}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in MODULES:
            return None
        members = vars(importlib.import_module(f"cli.{MODULES[cmd_name]}")).values()
        return next(m for m in members if isinstance(m, click.Command) and m.name == cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in SECTIONS.items():
            commands = filter(None, (self.get_command(ctx, name) for name in names))
            with formatter.section(title):
                formatter.write_dl([(f"{c.name:8}", c.get_short_help_str(66)) for c in commands])


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="shoal-search")
@click.option("--data", metavar="DIR", help="The data folder. It can also follow the command.")
def shoal(data: str | None) -> None:
    """A search engine for websites, intranets and folders, in Chinese and English.

    \b
    Example:
      shoal up https://docs.example.com/
    """
    if data:
        os.environ["SHOAL_DATA"] = data


def main() -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Not every terminal can show Chinese.
    try:
        sys.exit(shoal.main(prog_name="shoal", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "shoal"
        _fail(f"{error.format_message().rstrip('.')}. See '{command} --help'.", error.exit_code)
    except click.Abort:
        sys.exit(130)
    except ShoalError as error:
        _fail(str(error))
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        _fail(f"{where}{error.strerror or error}.")


def _fail(message: str, code: int = 1) -> NoReturn:
    complain(message)
    sys.exit(code)
