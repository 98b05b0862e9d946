"""The daemon's own worker processes. One that dies or hangs is replaced."""

import secrets
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import msgspec
import psutil
import structlog

from aldaemon.config.settings import Settings
from aldaemon.service.jobs.worker_monitor import WorkerMonitor
from aldaemon.service.problems import Problems
from aldaemon.transport.jobs import HEARTBEAT_SECONDS, WorkerConfig

log = structlog.get_logger()

# The pauses keep a worker that cannot start from being restarted in a tight loop.
_SHORTEST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 1.0, 5.0
_EXITS_BEFORE_A_PROBLEM = 3
_STEADY_SECONDS = 15.0
_LONGEST_START_SECONDS = 120.0
_CPU_SECONDS_THAT_SHOW_WORK = 0.2


class LocalWorkers:
    def __init__(
        self, root: Path, settings: Settings, url: str, monitor: WorkerMonitor, problems: Problems
    ) -> None:
        self._root, self._settings, self._problems = root, settings.workers, problems
        self._monitor = monitor
        self._worker_config = WorkerConfig(settings.name, url, self._settings.job_timeout_seconds)
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._cpu_seconds: dict[str, float] = {}  # of each silent worker, when last seen at work
        self._last_start = -_LONGEST_PAUSE_SECONDS
        self._exits = 0  # in a row, with an error

    def pids(self) -> dict[str, int]:
        return {name: process.pid for name, process in self._processes.items()}

    def step(self) -> None:
        for name, process in list(self._processes.items()):
            if (status := process.poll()) is not None:
                self._monitor.mark_lost(name, _ending(status))
                self._exits += status > 0
            else:
                self._check_if_silent(name, process.pid)
            if self._monitor.is_lost(name):
                self._replace_lost(name, self._monitor.cause_of_loss(name))
        since_start = time.monotonic() - self._last_start
        pause = min(_SHORTEST_PAUSE_SECONDS * max(self._exits, 1), _LONGEST_PAUSE_SECONDS)
        if (missing := self._settings.count - len(self._processes)) and since_start > pause:
            self._last_start = time.monotonic()
            for _ in range(missing):
                self._start()
        elif self._exits and since_start > _STEADY_SECONDS:
            self._exits = 0
            self._problems.set("local workers", None)

    def close(self) -> None:
        """Jobs can be run again, so workers get only a moment to exit."""
        for process in self._processes.values():
            process.terminate()
        for process in self._processes.values():
            with suppress(subprocess.TimeoutExpired):
                process.wait(2)
            _end(process)

    def _check_if_silent(self, name: str, pid: int) -> None:
        """A healthy worker is silent while it starts, or if compiled code holds Python's lock."""
        silence = self._monitor.silence(name)
        longest = max(self._settings.job_timeout_seconds, _LONGEST_START_SECONDS)
        if not 2 * HEARTBEAT_SECONDS < silence < longest:
            self._cpu_seconds.pop(name, None)
            return
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            status, used = process.status(), sum(process.cpu_times()[:2])
            worked = used - self._cpu_seconds.setdefault(name, used) > _CPU_SECONDS_THAT_SHOW_WORK
            if status == psutil.STATUS_STOPPED:
                self._monitor.mark_lost(name, "was frozen by a signal")
            elif worked or status in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP):
                self._cpu_seconds[name] = used
                self._monitor.mark_working(name)

    def _replace_lost(self, name: str, cause_of_loss: str) -> None:
        process = self._processes.pop(name)
        self._cpu_seconds.pop(name, None)
        self._monitor.mark_lost(name, cause_of_loss)
        _end(process)
        log.warning("worker_lost", worker=name, pid=process.pid, cause=cause_of_loss)
        if self._exits >= _EXITS_BEFORE_A_PROBLEM and process.returncode > 0:
            self._problems.set("local workers", f"keep ending: the last one {cause_of_loss}")

    def _start(self) -> None:
        name = f"{socket.gethostname()}-{secrets.token_hex(4)}"
        command = [sys.executable, "-P", "-m", "aldaemon_workers", str(self._root), name]
        # The worker ends when its standard input does, however the daemon dies. Its own process
        # group keeps a terminal's Ctrl-C for the daemon.
        process = subprocess.Popen(command, bufsize=0, stdin=subprocess.PIPE, process_group=0)
        self._processes[name] = process
        self._monitor.expect(name)
        # aldaemon.toml may have been edited since the daemon read it.
        assert process.stdin
        with suppress(BrokenPipeError):
            process.stdin.write(msgspec.json.encode(self._worker_config) + b"\n")


def _end(process: subprocess.Popen[bytes]) -> None:
    with process:
        process.kill()


def _ending(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    hint = ", perhaps for want of memory" if status == -signal.SIGKILL else ""
    return f"was ended by signal {-status} ({signal.strsignal(-status)}){hint}"
