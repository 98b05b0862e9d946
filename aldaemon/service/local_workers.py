"""The daemon's own worker processes. One that dies or hangs is replaced."""

import secrets
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

import structlog

from aldaemon.project import Project
from aldaemon.service.roll_call import RollCall

log = structlog.get_logger()

_SHORTEST_LIFE_SECONDS = 1.0  # so that a worker that cannot start does not spin


class LocalWorkers:
    def __init__(self, project: Project, count: int, roll_call: RollCall) -> None:
        self._project, self._count, self._roll_call = project, count, roll_call
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._last_start = -_SHORTEST_LIFE_SECONDS

    def pids(self) -> dict[str, int]:
        return {name: process.pid for name, process in self._processes.items()}

    def step(self) -> None:
        for name, process in list(self._processes.items()):
            if (status := process.poll()) is not None:
                self._roll_call.give_up_on(name, _ending(status))
            if self._roll_call.is_lost(name):
                log.warning(
                    "worker_lost", worker=name, pid=process.pid, cause=self._roll_call.fate(name)
                )
                self._roll_call.give_up_on(name, self._roll_call.fate(name))
                _end(self._processes.pop(name))
        missing = self._count - len(self._processes)
        if missing and time.monotonic() - self._last_start > _SHORTEST_LIFE_SECONDS:
            self._last_start = time.monotonic()
            for _ in range(missing):
                self._start()

    def close(self) -> None:
        """Jobs are idempotent, so there is nothing to wait for but a worker's goodbye."""
        for process in self._processes.values():
            process.terminate()
        for process in self._processes.values():
            with suppress(subprocess.TimeoutExpired):
                process.wait(2)
            _end(process)

    def _start(self) -> None:
        name = f"{socket.gethostname()}-{secrets.token_hex(4)}"
        command = [sys.executable, "-P", "-m", "aldaemon_workers", str(self._project.root), name]
        # The worker ends when its standard input does, however the daemon dies. Its own process
        # group keeps a terminal's Ctrl-C for the daemon.
        self._processes[name] = subprocess.Popen(command, stdin=subprocess.PIPE, process_group=0)
        self._roll_call.expect(name)


def _end(process: subprocess.Popen[bytes]) -> None:
    with process:
        process.kill()


def _ending(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    hint = ", perhaps for want of memory" if status == -signal.SIGKILL else ""
    return f"was ended by signal {-status} ({signal.strsignal(-status)}){hint}"
