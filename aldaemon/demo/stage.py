"""Running a daemon for the demo, and answering its batches through the streams."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import msgspec
from redis import Redis, RedisError

from aldaemon.config import Settings
from aldaemon.demo.script import Script
from aldaemon.errors import AldaemonError
from aldaemon.keys import Keys
from aldaemon.project import Project
from aldaemon.redis_access import connect, redis_url
from aldaemon.reporting.status import Status, read_status


@contextmanager
def running_daemon(project: Project) -> Iterator[subprocess.Popen[bytes]]:
    command = [sys.executable, "-P", "-m", "aldaemon", "run", str(project.root)]
    with (project.root / "daemon.log").open("wb") as log:
        daemon = subprocess.Popen(command, stderr=log)
    try:
        yield daemon
    finally:
        daemon.terminate()
        daemon.wait()


def annotate(
    project: Project, settings: Settings, script: Script, daemon: subprocess.Popen[bytes]
) -> Iterator[Status]:
    """Answer every batch, yielding the project's status as it goes, until the stop."""
    redis, keys = connect(redis_url(project, settings)), Keys(settings.name)
    position = b"0"
    unanswered: list[Any] = []
    while True:
        if daemon.poll() is not None:
            last_line = (project.root / "daemon.log").read_bytes().splitlines()[-1]
            entry = msgspec.json.decode(last_line)
            raise AldaemonError(entry.get("cause") or f"the daemon ended: {last_line.decode()}")
        with _patiently():
            position, events = _next_events(redis, keys, position)
            unanswered += [item for event in events for item in event.get("items", ())]
        status = read_status(project)
        yield status
        if status.stop:
            return
        for part, cause in status.daemon.problems.items() if status.daemon else ():
            raise AldaemonError(f"{part}: {cause}")
        # People take minutes over a batch. A script would use up the pool before it is embedded.
        live = status.daemon
        if unanswered and live and live.activity != "starting" and live.featurised is None:
            answers = ",".join(script.answers[item["id"]].as_json() for item in unanswered)
            redis.xadd(keys.annotations, {"json": f"[{answers}]"})
            unanswered = []


def _next_events(redis: Redis, keys: Keys, position: bytes) -> tuple[bytes, list[Any]]:
    found: Any = redis.xread({keys.events: position}, block=200)
    entries = found[0][1] if found else []
    events = [msgspec.json.decode(fields[b"json"]) for _, fields in entries]
    return (entries[-1][0] if entries else position), events


@contextmanager
def _patiently() -> Iterator[None]:
    """The daemon's Redis takes a moment to start."""
    with suppress(RedisError):
        yield
        return
    time.sleep(0.05)
