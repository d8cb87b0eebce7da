"""A supervised process, which takes everything that it started with it when it ends."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from typing import IO

# The guard leads the child's process group, and reads a pipe that only the supervisor can write.
# However the supervisor ends, the read returns and the group dies, paused or busy as it may be.
_GUARD = ("/bin/sh", "-c", "trap '' HUP INT TERM; read _; kill -9 0")
_SETTLED = 10.0  # Seconds of life after which a death is news, and not a crash loop.
_PAUSES = (0.05, 10.0)  # The shortest and the longest wait before a restart.


class Child:
    def __init__(self, arguments: Sequence[str], env: Mapping[str, str], lock: IO[bytes]) -> None:
        self._arguments, self._env, self._lock = arguments, env, lock
        self._pause = 0.0
        self.restart_at: float | None = None  # Set while the process is dead.
        self.start()

    def start(self) -> None:
        # The guard shares the folder's lock, which is thus held until the last process is gone.
        self._guard = subprocess.Popen(
            _GUARD, stdin=subprocess.PIPE, pass_fds=[self._lock.fileno()], process_group=0, env={}
        )
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "cli", *self._arguments],
            stdin=subprocess.DEVNULL,
            env=self._env,
            process_group=self._guard.pid,
        )
        self._started, self.restart_at = time.monotonic(), None

    def reap(self) -> int | None:
        """If the process has just died, clear up after it and return its exit code."""
        if self.restart_at is not None or self._process.poll() is None:
            return None
        self.finish(0)
        now = time.monotonic()
        pause = 0 if now - self._started > _SETTLED else 2 * self._pause
        self._pause = min(max(pause, _PAUSES[0]), _PAUSES[1])
        self.restart_at = now + self._pause
        return self._process.returncode

    def ask_to_stop(self) -> None:
        self._process.send_signal(signal.SIGTERM)
        self._process.send_signal(signal.SIGCONT)

    def finish(self, deadline: float) -> None:
        """Wait for the process until the deadline, then kill whatever is left of its group."""
        if self._guard.returncode is not None:
            return
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(max(0.0, deadline - time.monotonic()))
        # The guard is not reaped yet, so its id cannot have passed to another group.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._guard.pid, signal.SIGKILL)
        self._process.wait()
        self._guard.communicate()
