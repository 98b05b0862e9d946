"""Running a daemon for the demo, and answering its batches through the streams."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice

import msgspec
from redis import RedisError

from aldaemon.client import Batch, BatchItem, Client
from aldaemon.config.project import Project
from aldaemon.demo.script import Script
from aldaemon.errors import AldaemonError
from aldaemon.reporting.status import Status, read_status
from aldaemon.transport.connection import connect
from aldaemon.transport.keys import Keys

_LOG = "daemon.log"


@contextmanager
def running_daemon(project: Project) -> Iterator[subprocess.Popen[bytes]]:
    command = [sys.executable, "-P", "-m", "aldaemon", "run", str(project.root)]
    with (project.root / _LOG).open("wb") as log:
        daemon = subprocess.Popen(command, stderr=log)
    try:
        yield daemon
    finally:
        daemon.terminate()
        daemon.wait()


def remove_streams(url: str, name: str) -> None:
    with suppress(RedisError), connect(url) as redis:
        redis.delete(*Keys(name).lasting)


def annotate(project: Project, script: Script, daemon: subprocess.Popen[bytes]) -> Iterator[Status]:
    """Answer every batch, yielding the project's status as it goes, until the stop."""
    seq = 0
    unanswered: list[BatchItem] = []
    with Client.for_project(project.root) as client:
        while daemon.poll() is None:
            with suppress(RedisError):  # the daemon's Redis takes a moment to start
                for event in islice(client.events(after=seq, timeout=0.2), 1):
                    seq = event.seq
                    unanswered += event.items if isinstance(event, Batch) else []
            status = read_status(project)
            yield status
            if status.stop:
                return
            if (live := status.daemon) is None:
                continue
            for part, cause in live.problems.items():
                raise AldaemonError(f"{part}: {cause}")
            # People take minutes over a batch. A script would finish before the pool is embedded.
            if unanswered and live.activity != "starting" and live.featurised is None:
                client.send(script.answers[item.id] for item in unanswered)
                unanswered = []
    raise AldaemonError(_last_words(project))


def _last_words(project: Project) -> str:
    line = (project.root / _LOG).read_text(errors="replace").strip().rpartition("\n")[2]
    with suppress(msgspec.DecodeError, KeyError):
        return str(msgspec.json.decode(line, type=dict)["cause"])
    return f"the daemon ended: {line or 'it logged no cause'}"
