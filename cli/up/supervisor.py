"""Keeps a master, a web node, the crawlers and one slave for each shard running."""

import contextlib
import dataclasses
import itertools
import os
import select
import signal
import time
from collections.abc import Callable, Collection
from pathlib import Path
from typing import IO

from cli.client import Client
from cli.folder import DataFolder, local_url
from cli.kernels import compiled_mark, kernel_cache
from cli.options import FIELDS, as_environment, settings_of, variable
from cli.terminal import warn
from cli.up.child import Child
from cli.up.record import Record, database_name
from common.errors import ShoalError
from common.messages.api import Status
from common.settings import Settings

STOP_SECONDS = 8.0
_SLOW_START = 30.0  # Seconds after which the user is told what the start is waiting for.


def spare_slaves(slaves: Collection[str], status: Status) -> list[str]:
    """Return the slaves that a drain has left with nothing to serve."""
    serving = {copy.node for shard in status.shards for copy in shard.copies}
    idle = sorted(set(slaves) - serving, reverse=True)
    return idle[: max(0, len(slaves) - len(status.shards))]


class Supervisor:
    def __init__(self, settings: Settings, lock: IO[bytes], record: Record | None) -> None:
        self._settings, self._lock, self._record = settings, lock, record
        self.client = Client(local_url(settings.bind, settings.port), settings.token, timeout=1.0)
        self._nodes: dict[str, Child] = {}
        self._jobs: list[Child] = []
        self._stopping = False

    def run(self, crawlers: int, on_ready: Callable[[Status], None]) -> int:
        """Serve until a signal arrives, and return the exit code."""
        self._catch_signals()
        try:
            if self._compile() and (status := self._start(crawlers)):
                on_ready(status)
                self._serve()
            return 0 if self._stopping else 1
        finally:
            for job in self._jobs:
                job.finish(0)  # It could only complain that the cluster has gone.
            _stop(self._nodes.values())

    def start_job(self, *arguments: str) -> Child:
        """Run a command once, in a process that gives its memory back afterwards."""
        env = {"SHOAL_URL": self.client.url, "SHOAL_TOKEN": self.client.token}
        self._jobs.append(Child(arguments, _inherited() | env, self._lock))
        return self._jobs[-1]

    def _compile(self) -> bool:
        """Compile the kernels once, where each slave would otherwise do it for itself."""
        if compiled_mark(kernel_cache(Path(self._settings.data))).exists():
            return True
        job = self.start_job("compile", "--data", self._settings.data)
        while (code := job.reap()) is None and not self._stopping:
            self._sleep(0.5)
        return code == 0

    def _start(self, crawlers: int) -> Status | None:
        self._add_slaves(self._record.shards if self._record else self._settings.shards)
        self._add_node("master", "master")
        self._add_node("web", "web")
        for number in range(1, crawlers + 1):
            self._add_node("crawler", f"crawler-{number}")
        complain_at = time.monotonic() + _SLOW_START
        while not self._stopping:
            if not self._tend(starting=True):
                return None
            try:
                status = self._follow_shards()
                self.client.get("/healthz")
                return status
            except ShoalError as error:
                if time.monotonic() > complain_at:
                    complain_at += 4 * _SLOW_START
                    warn(f"Still starting: {error}")
            self._sleep(0.05)
        return None

    def _serve(self) -> None:
        while not self._stopping:
            self._tend(starting=False)
            for job in self._jobs:
                job.reap()
            if any(node.restart_at for node in self._nodes.values()):
                self._sleep(0.05)
                continue
            asked = time.monotonic()
            # If a role is restarting or the disk is full, the roles log that themselves.
            with contextlib.suppress(ShoalError, OSError):
                self._follow_shards()
            # With thousands of sources a status is costly, and is asked for less often.
            self._sleep(min(5.0, max(0.5, 10 * (time.monotonic() - asked))))

    def _tend(self, *, starting: bool) -> bool:
        """Restart the roles that have died. Return False if the cluster cannot start."""
        for name, node in self._nodes.items():
            if (code := node.reap()) is not None and not self._stopping:
                if starting and code > 0:
                    return False  # The role has said why, and would only say it again.
                how = f"was killed by signal {-code}" if code < 0 else f"ended with code {code}"
                warn(f"{name} {how}. Starting it again.")
            if node.restart_at and node.restart_at <= time.monotonic():
                node.start()
        return True

    def _follow_shards(self) -> Status:
        status = self.client.status()
        if status.shards:
            self._add_slaves(len(status.shards))
            _stop([self._nodes.pop(name) for name in spare_slaves(self._slaves(), status)])
            record = Record(database_name(self._settings.db), len(status.shards))
            if record != self._record:
                record.save(DataFolder(self._settings.data))
                self._record = record
        return status

    def _slaves(self) -> list[str]:
        return [name for name in self._nodes if name.startswith("slave-")]

    def _add_slaves(self, count: int) -> None:
        names = (f"slave-{number}" for number in itertools.count(1))
        while len(self._slaves()) < count:
            self._add_node("slave", next(name for name in names if name not in self._nodes))

    def _add_node(self, role: str, name: str) -> None:
        port = self._settings.web_port if role == "web" else self._settings.node_port
        settings = dataclasses.replace(
            self._settings,
            name=name,
            masters=f"127.0.0.1:{port}",
            bind=self._settings.bind if role == "web" else "127.0.0.1",
            patient=False,  # Someone is watching, and would rather hear of a wrong address.
            grow=False,  # Here the slaves follow the shards, and not the shards the slaves.
        )
        env = _inherited() | as_environment(settings, settings_of(role))
        self._nodes[name] = Child([role], env, self._lock)

    def _catch_signals(self) -> None:
        def stop(*_: object) -> None:
            self._stopping = True

        self._woken, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGINT, stop)
        signal.signal(signal.SIGTERM, stop)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As nohup leaves it.
            signal.signal(signal.SIGHUP, stop)

    def _sleep(self, seconds: float) -> None:
        """Sleep, but not past a signal or a child's death."""
        if select.select([self._woken], [], [], seconds)[0]:
            os.read(self._woken, 4096)


def _inherited() -> dict[str, str]:
    """Return this process's variables without the settings: each child gets only its own."""
    ours = {variable(name) + ending for name in FIELDS for ending in ("", "_FILE")}
    return {name: value for name, value in os.environ.items() if name not in ours}


def _stop(children: Collection[Child]) -> None:
    for child in children:
        child.ask_to_stop()
    deadline = time.monotonic() + STOP_SECONDS
    for child in children:
        child.finish(deadline)
