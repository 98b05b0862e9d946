"""A persistent Redis server of the project's own, on a Unix socket."""

import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from urllib.parse import quote

import structlog
from redis import RedisError

from aldaemon.config.limits import MAX_STREAM_ENTRY_BYTES
from aldaemon.config.project import Project
from aldaemon.errors import AldaemonError
from aldaemon.system.locking import try_lock
from aldaemon.transport.connection import connect, private_socket

log = structlog.get_logger()

_START_SECONDS = 60
_RESTART_SECONDS = 0.5
_STEADY_SECONDS = 5
_SAID_AT_EVERY_START = re.compile("WARNING|is starting|just started|loaded$|Server initialized")
# The shell becomes the server, and leaves a watcher that ends it when the daemon's pipe closes.
_TIED_TO_DAEMON = 'exec 3<&0; (read -r word <&3 || kill "$$") >/dev/null 2>&1 & exec "$@" 3<&-'


def find_server() -> str:
    if server := shutil.which("redis-server") or shutil.which("valkey-server"):
        return server
    if sys.platform == "darwin":
        install = "brew install redis"
    else:
        install = (
            "sudo dnf install valkey"
            if shutil.which("dnf")
            else "sudo apt-get install redis-server"
        )
    raise AldaemonError(
        f"neither redis-server nor valkey-server is on PATH. Install one with `{install}`, "
        "or set url under [redis] in aldaemon.toml to a server that you run."
    )


class PrivateRedis:
    def __init__(self, project: Project) -> None:
        self._server = find_server()
        self._folder = project.redis
        self._socket = private_socket(project)
        self._process: subprocess.Popen[bytes] | None = None
        self._started = 0.0
        self._exits = 0  # in quick succession

    def start(self) -> None:
        self._launch(patience=10)
        with connect(f"unix://{quote(str(self._socket))}") as redis:
            while self._process and self._process.poll() is None:
                with suppress(RedisError):
                    redis.ping()
                    return
                if time.monotonic() - self._started > _START_SECONDS:
                    break
                time.sleep(0.01)
        self.close()
        raise AldaemonError(
            f"{self._server} did not start: {self._last_log_lines()} If its files are damaged, "
            f"move {self._folder} aside: every acknowledged label is in the ledger."
        )

    def step(self) -> None:
        if self._process and self._process.poll() is not None:
            lasted = time.monotonic() - self._started > _STEADY_SECONDS
            self._exits = 1 if lasted else self._exits + 1
            if self._exits.bit_count() == 1:  # log only at powers of two
                status = self._process.returncode
                log.warning("redis_exited", status=status, cause=self._last_log_lines())
            self.close()
        if self._process is None and time.monotonic() - self._started > _RESTART_SECONDS:
            self._launch(patience=0)

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            process.terminate()
            try:
                process.communicate(b"ended\n", timeout=10)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()

    def _launch(self, patience: float) -> None:
        self._started = time.monotonic()
        for folder in (self._folder, self._socket.parent):
            folder.mkdir(mode=0o700, exist_ok=True)
        if self._socket.parent.lstat().st_uid != os.getuid():
            raise AldaemonError(f"{self._socket.parent} belongs to another user; remove it")
        # The server inherits this lock, so two of them never write the same files.
        if (lock := try_lock(self._folder / "lock", patience)) is None:
            return
        settings = {
            "port": "0",
            "unixsocket": str(self._socket),
            "unixsocketperm": "600",
            "appendonly": "yes",
            "appendfsync": "always",
            "auto-aof-rewrite-min-size": "16mb",
            "save": "",
            "maxmemory-policy": "noeviction",
            "proto-max-bulk-len": str(2 * MAX_STREAM_ENTRY_BYTES),
            "loglevel": "warning",
        }
        options = [word for key, value in settings.items() for word in (f"--{key}", value)]
        with lock, (self._folder / "redis.log").open("wb") as output:
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", _TIED_TO_DAEMON, "sh", self._server, *options],
                cwd=self._folder,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                pass_fds=[lock.fileno()],
                process_group=0,
            )

    def _last_log_lines(self) -> str:
        with suppress(OSError):
            lines = (self._folder / "redis.log").read_text(errors="replace").splitlines()
            words = [line for line in lines if not _SAID_AT_EVERY_START.search(line)]
            return " ".join(words[-2:]) or "it logged no cause, as happens on a full disk."
        return f"an earlier server still holds {self._folder / 'lock'}"
