"""The manual and the command line agree."""

import re
import shlex

import click
import pytest

from cli.main import shoal
from cli.ports import free_port
from tests.support.cluster import run_shoal
from tests.support.needs import ROOT
from tests.support.process import Process

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
REFERENCE = (ROOT / "docs/configuration.md").read_text()


def commands(group=shoal, path="shoal"):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        if isinstance(command, click.Group):
            yield from commands(command, f"{path} {name}")
        else:
            yield f"{path} {name}", command


COMMANDS = dict(commands())


def check_spelling(line):
    """Parse a command line, without running it or looking for its files."""
    words = shlex.split(line, comments=True)
    words = words[: next((at for at, w in enumerate(words) if w in ("|", "&", "&&", ">")), None)]
    if words[1:] != ["--help"]:
        size = 3 if words[1] == "shard" else 2
        command = COMMANDS[" ".join(words[:size])]
        context = click.Context(command, **command.context_settings)
        command.make_parser(context).parse_args(words[size:])


def shown_commands(text):
    blocks = "\n".join(re.findall(r"^```(?:sh|console)\n(.*?)^```", text, re.M | re.S))
    start = r"^(?:\$ )?(?:\w+=\S+ )*(?:\./|docker compose exec web )?"
    return re.findall(start + r"(shoal .*)", blocks.replace("\\\n", " "), re.M)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_option_and_variable_is_documented(name):
    options = [p for p in COMMANDS[name].params if isinstance(p, click.Option)]
    words = [name, *(o.opts[0] for o in options), *(o.envvar for o in options if o.envvar)]
    assert [word for word in words if not re.search(f"`{word}[ `]", REFERENCE)] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_every_help_has_an_example_that_parses(name):
    examples = re.findall(r"^ +(?:\w+=\S+ )?(shoal .*)", COMMANDS[name].help, re.M)
    assert examples and all(example.startswith(name) for example in examples)
    for example in examples:
        check_spelling(example)


def test_the_commands_in_the_manual_parse():
    lines = [line for page in PAGES for line in shown_commands(page.read_text())]
    assert len(lines) > 10
    for line in lines:
        check_spelling(line)


def test_the_variables_of_the_compose_files_are_documented():
    files = "".join(file.read_text() for file in (ROOT / "deploy").glob("*.yaml"))
    variables, manual = set(re.findall(r"\$\{(\w+)", files)), (ROOT / "docs/cluster.md").read_text()
    assert variables and [name for name in variables if f"`{name}`" not in manual] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_pages_and_headings_that_exist(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_readme_works_as_it_is_written(tmp_path, site):
    """Only the site, the port and the data folder are ours. Compose has a test of its own."""
    site.routes["/"] = "<title>Example</title>An example site"
    readme = (ROOT / "README.md").read_text().replace("https://docs.example.com/", site.url)
    up, *others = re.findall(r"^\./shoal .*", readme, re.M)
    assert others and "://" not in re.sub(f"#.*|{site.url}", "", "\n".join([up, *others]))
    env = {"SHOAL_DATA": tmp_path / "data", "SHOAL_PORT": free_port()}
    with Process(["sh", "-c", f"exec {up}"], tmp_path / "up.log", env, ROOT) as running:
        running.wait_until(lambda: re.search(r": \d+ pages\n", running.log()), "its seed", 240)
        for line in others:
            shown = run_shoal(line, program=["sh", "-c"], env=env, cwd=ROOT).stdout
            assert shown and not shown.startswith("0 hits"), line
    assert running.popen.returncode == 0
