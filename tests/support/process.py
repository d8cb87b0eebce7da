"""A server process with a log file, which can be stopped, killed and started again."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

from tests.support.waiting import wait_for


def clean_env(extra=None):
    """Return this process's variables, without any that would steer Shoal elsewhere."""
    inherited = {name: v for name, v in os.environ.items() if not name.startswith("SHOAL_")}
    return inherited | {name: str(value) for name, value in (extra or {}).items()}


class Process:
    def __init__(self, command, log, env=None, cwd=None):
        self.command, self.log_path, self.env, self.cwd = command, Path(log), env or {}, cwd
        self.popen = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    @property
    def pid(self):
        return self.popen.pid

    @property
    def running(self):
        return self.popen is not None and self.popen.poll() is None

    def log(self):
        return self.log_path.read_text(errors="replace")

    def ready(self):
        return True

    def start(self, wait=True, timeout=240):
        assert not self.running
        self.log_path.parent.mkdir(parents=True, exist_ok=True)
        with self.log_path.open("ab") as log:
            self.popen = subprocess.Popen(
                [str(part) for part in self.command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=clean_env(self.env),
                cwd=self.cwd,
            )
        if wait:
            try:
                self.wait_until(self.ready, f"{type(self).__name__} to start", timeout)
            except BaseException:
                self.kill()
                raise
        return self

    def wait_until(self, condition, what, timeout=120):
        """Like `wait_for`, but fails at once if the process ends, and shows its log."""

        def check():
            assert self.running, f"The process ended before {what}:\n{self.log()[-4000:]}"
            return condition()

        return wait_for(check, lambda: f"{what}:\n{self.log()[-4000:]}", timeout, 0.03)

    def signal(self, number):
        self.popen.send_signal(number)

    def stop(self):
        """Stop it politely, even if it is paused, and return its exit code."""
        if self.running:
            self.signal(signal.SIGTERM)
            self.signal(signal.SIGCONT)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.popen.wait(30)
        return self.kill()

    def kill(self):
        if self.popen is None:
            return None
        self.popen.kill()
        return self.popen.wait()
