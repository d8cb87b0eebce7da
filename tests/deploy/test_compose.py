"""The Compose files on a real Docker engine. The tests share one stack, and run in order."""

import json
import os
import re
import secrets
import subprocess

import pytest

from cli.ports import free_port
from tests.deploy.images import HERE, base_images, docker
from tests.support.cluster import Api
from tests.support.corpus import answers, write_pages
from tests.support.needs import ROOT, need
from tests.support.process import clean_env
from tests.support.waiting import wait_for

pytestmark = [pytest.mark.compose, pytest.mark.timeout(900)]
PAGES = 120
SITE = "http://site:8000/"


def compose_program():
    if chosen := os.environ.get("SHOAL_TEST_COMPOSE"):
        return [chosen]
    need(
        docker("compose", "version", check=False).returncode == 0,
        "'docker compose' 2.24 or newer, or such a program named in SHOAL_TEST_COMPOSE",
    )
    return ["docker", "compose"]


class Stack(Api):
    def __init__(self, folder):
        port, self.project = free_port(), f"shoal-test-{secrets.token_hex(3)}"
        super().__init__(f"http://127.0.0.1:{port}", "")
        self.program, self.files = compose_program(), ["compose.yaml"]
        self.site = write_pages(folder / "site", PAGES)
        self.env = base_images() | {
            "DOCKER_BUILDKIT": 0,
            "SHOAL_IMAGE": "shoal-test-search:local",
            "SHOAL_PORT": port,
            "SHOAL_RATE_LIMIT": 0,
            "SITE_FOLDER": self.site,
        }

    def compose(self, *arguments):
        files = [f"--file={file}" for file in (*self.files, HERE / "site.yaml")]
        command = [*self.program, f"--project-name={self.project}", *files, *arguments]
        done = subprocess.run(
            command, cwd=ROOT, env=clean_env(self.env), capture_output=True, text=True
        )
        assert done.returncode == 0, f"{arguments}:\n{done.stdout[-3000:]}{done.stderr[-3000:]}"
        return done.stdout

    def shoal(self, *arguments):
        return self.compose("exec", "-T", "web", "shoal", *arguments)

    def containers(self, *services):
        return json.loads(docker("inspect", *self.compose("ps", "-q", *services).split()).stdout)

    def settle(self, shards, **roles):
        """Wait until so many shards are ready, and so many nodes of each role are there."""

        def settled(status):
            present = [node["role"] for node in status["nodes"]]
            return (
                status["idle"]
                and [shard["state"] for shard in status["shards"]] == ["ready"] * shards
                and all(present.count(role) == count for role, count in roles.items())
            )

        return self.wait_status(settled)


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    stack = Stack(tmp_path_factory.mktemp("compose"))
    try:
        docker("rmi", "--no-prune", stack.env["SHOAL_IMAGE"], check=False)  # So `up` must build.
        stack.compose("up", "--detach", "--wait")
        stack.token = re.search(r"sign-in#(\w+)", stack.shoal("sign-in"))[1]
        stack.shoal("seed", SITE + "index.html", "--rate", "1000", "--wait")
        stack.expected = answers(stack)
        yield stack
    finally:
        print(stack.compose("logs", "--tail=30"))
        stack.compose("down", "--volumes", "--remove-orphans", "--timeout=1")


def test_the_stack_crawls_a_site_in_its_network(stack):
    status = stack.settle(shards=2, slave=2)
    assert status["pages"] == PAGES
    assert all(shard["pages"] for shard in status["shards"])
    assert stack.search("leaf7")["hits"][0]["url"] == SITE + "p7.html"


def test_only_the_web_port_is_published_and_on_loopback(stack):
    published = [
        (container["Config"]["Labels"]["com.docker.compose.service"], binding["HostIp"])
        for container in stack.containers()
        for bindings in container["NetworkSettings"]["Ports"].values()
        for binding in bindings or ()
    ]
    assert published == [("web", "127.0.0.1")]


def test_shoal_runs_as_a_plain_user_with_its_kernels_compiled(stack):
    assert stack.compose("exec", "-T", "slave", "id", "-u").strip() != "0"
    kernels = ("exec", "-T", "slave", "find", "/var/cache/shoal", "-name", "*.nbc")
    assert stack.compose(*kernels)
    assert not stack.compose(*kernels, "-newer", "/etc/hostname")  # Written with the container.


def test_no_secret_shows_in_the_logs_or_the_containers_settings(stack):
    files = ("cluster/secret", "mysql/password", "redis/password")
    hidden = stack.compose("exec", "-T", "master", "cat", *(f"/secrets/{f}" for f in files)).split()
    shown = stack.compose("logs") + json.dumps(stack.containers())
    assert len(set(hidden)) == 3
    assert not [secret for secret in (*hidden, stack.token) if secret in shown]


def test_a_host_folder_is_seeded_through_the_cli_service(stack, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/a.txt").write_text("The quartermaster keeps the keys.")
    mount = f"--volume={tmp_path / 'notes'}:/notes:ro"
    stack.compose("run", "--rm", "-T", "--user=12345", mount, "cli", "seed", "/notes", "--wait")
    assert stack.search("quartermaster")["total"] == 1
    stack.shoal("remove", "/notes")
    assert stack.wait_idle()["pages"] == PAGES


def test_scaling_the_slaves_up_and_down_changes_no_result(stack):
    stack.compose("up", "--detach", "--scale", "slave=4")
    status = stack.settle(shards=4, slave=4)
    assert all(shard["pages"] for shard in status["shards"])
    assert answers(stack) == stack.expected

    stack.compose("up", "--detach", "--scale", "slave=2")
    assert stack.settle(shards=4, slave=2)["pages"] == PAGES
    assert answers(stack) == stack.expected


def test_recreating_every_container_changes_no_result_and_adds_no_shard(stack):
    before = {container["Id"] for container in stack.containers()}
    shards = len(stack.status()["shards"])
    stack.compose("up", "--detach", "--force-recreate", "--wait")
    assert not before & {container["Id"] for container in stack.containers()}
    assert stack.settle(shards=shards, slave=2)["pages"] == PAGES
    assert answers(stack) == stack.expected


def test_the_failover_layout_outlives_one_of_everything(stack):
    for shard in stack.status()["shards"][2:]:
        stack.shoal("shard", "drain", shard["name"], "--wait")
    stack.compose("down")
    stack.files = ["deploy/compose.yaml", "deploy/compose.failover.yaml"]
    stack.compose("up", "--detach", "--wait")
    status = stack.settle(shards=2, slave=2, replica=2, standby=1, web=2, crawler=2)
    assert answers(stack) == stack.expected

    def sentinel_knows_its_peers():
        ask = "REDISCLI_AUTH=$(cat /secrets/redis/password) redis-cli -p 26379 info sentinel"
        return "slaves=1,sentinels=3" in stack.compose("exec", "-T", "sentinel1", "sh", "-c", ask)

    wait_for(sentinel_knows_its_peers, "the Sentinels to meet", interval=0.5)
    active = next(node["name"] for node in status["nodes"] if node["role"] == "master")
    victims = (active, "slave", "crawler", "web", "redis")
    docker("kill", *(stack.containers(service)[0]["Id"] for service in victims))
    stack.settle(shards=2, slave=1, standby=0, web=1)
    assert answers(stack) == stack.expected

    write_pages(stack.site / "more", 10)
    assert stack.post("/api/sources", {"url": SITE + "more/index.html", "rate": 1000}).ok
    assert stack.wait_idle()["pages"] == PAGES + 10
