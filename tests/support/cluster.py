"""A real `shoal up`, and the ways in which a user talks to it."""

import contextlib
import secrets
import subprocess
import sys
from pathlib import Path

import psutil
import requests

from cli.ports import free_port
from common.settings import NODES
from tests.support.process import Process, clean_env
from tests.support.waiting import wait_for

SHOAL = (sys.executable, "-P", "-m", "cli")


def run_shoal(*arguments, env=None, check=True, program=SHOAL, timeout=240, **options):
    """Run a command to its end, and return the `CompletedProcess`, with text for output."""
    command = [str(part) for part in (*program, *arguments)]
    done = subprocess.run(
        command, env=clean_env(env), capture_output=True, text=True, timeout=timeout, **options
    )
    assert not check or done.returncode == 0, f"{arguments}:\n{done.stdout}{done.stderr}"
    return done


class Api:
    """A client of the web node at `url`."""

    def __init__(self, url, token):
        self.url, self.token = url, token

    def cli(self, *arguments, env=None, **options):
        """Run a client command. It must succeed, unless `check=False`."""
        address = {"SHOAL_URL": self.url, "SHOAL_TOKEN": self.token}
        return run_shoal(*arguments, env=address | (env or {}), **options)

    def request(self, method, path, signed_in=True, headers=None, timeout=60, **options):
        """Return a `requests.Response`, as `get` and `post` do. They send the admin token."""
        bearer = {"Authorization": f"Bearer {self.token}"} if signed_in else {}
        with requests.Session() as session:
            session.trust_env = False
            headers = bearer | (headers or {})
            return session.request(
                method, self.url + path, headers=headers, timeout=timeout, **options
            )

    def get(self, path, **params):
        return self.request("GET", path, params=params)

    def post(self, path, body=None):
        return self.request("POST", path, json={} if body is None else body)

    def search(self, q, **params):
        return _json(self.get("/api/search", q=q, **params))

    def status(self):
        return _json(self.get("/api/status"))

    def healthy(self):
        try:
            return self.request("GET", "/healthz", timeout=5).status_code == 200
        except requests.RequestException:
            return False

    def wait_status(self, condition, timeout=120):
        """Return the first status that meets the condition, riding out restarts."""
        last = None

        def met():
            nonlocal last
            try:
                last = self.status()
            except (requests.RequestException, AssertionError) as error:
                last = error
                return None
            return last if condition(last) else None

        return wait_for(met, lambda: f"a status; the last was {last}", timeout)

    def wait_idle(self, timeout=120):
        return self.wait_status(lambda status: status["idle"], timeout)


class Cluster(Process, Api):
    """Everything lives under `folder`. `start` returns once /healthz answers 200."""

    def __init__(self, folder, shards=1, db="", redis="", env=None, arguments=(), program=SHOAL):
        self.folder, self.db, self.redis = Path(folder), db, redis
        self.data, self.port = self.folder / "data", free_port()
        settings = {
            "SHOAL_TOKEN": secrets.token_hex(16),
            "SHOAL_LOG_LEVEL": "info",
            "SHOAL_DB": db,
            "SHOAL_REDIS": redis,
            **(env or {}),
        }
        command = [*program, "up", "--data", self.data, "--port", self.port, "--shards", shards]
        Process.__init__(self, [*command, *arguments], self.folder / "up.log", settings, folder)
        Api.__init__(self, f"http://127.0.0.1:{self.port}", settings["SHOAL_TOKEN"])

    def ready(self):
        return self.healthy()

    def pids(self):
        """Return the ids of the supervised processes, as a list for each role."""
        found = {role: [] for role in NODES}
        for child in psutil.Process(self.pid).children():
            with contextlib.suppress(psutil.Error, IndexError, KeyError):
                found[child.cmdline()[-1]].append(child.pid)
        return found

    def processes(self):
        """Return the supervisor and all that descends from it, as `psutil.Process`es."""
        supervisor = psutil.Process(self.pid)
        return [supervisor, *supervisor.children(recursive=True)]

    def node(self, role, *arguments, env=None):
        """Return one more role for this cluster, as a `Process` for the caller to start."""
        settings = psutil.Process(self.pids()[role][0]).environ()
        name = f"{role}-{secrets.token_hex(2)}"
        settings = {key: value for key, value in settings.items() if key.startswith("SHOAL_")}
        settings |= {"SHOAL_NAME": name, **(env or {})}
        return Process([*SHOAL, role, *arguments], self.folder / f"{name}.log", settings)


def _json(response):
    assert response.ok, f"{response.url}: {response.status_code} {response.text}"
    return response.json()
