"""Checks of the processes and servers that a project depends on."""

import re
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import Any

from redis import Redis, RedisError

from aldaemon.config.settings import Settings
from aldaemon.doctor.finding import CheckContext, Finding
from aldaemon.errors import short_repr
from aldaemon.ledger import ledger_if_any
from aldaemon.reporting.wording import counted
from aldaemon.service.http.access import Access
from aldaemon.service.jobs.private_redis import find_server
from aldaemon.service.ownership import Ownership
from aldaemon.system.failures import FAILURES
from aldaemon.system.runtime_status import read_runtime_status
from aldaemon.tools.connecting import describe
from aldaemon.transport.connection import (
    OLDEST_MAJOR_VERSION,
    check_server,
    configured_url,
    connect,
    redis_url,
    without_secrets,
)
from aldaemon.transport.keys import Keys


def check_redis(context: CheckContext) -> Iterator[Finding]:
    settings, running = context.settings, context.status.daemon is not None
    url = redis_url(context.project, settings)
    if not configured_url(settings):
        yield _check_program(find_server())
        if not running:
            yield from _check_lost_ledger(context)
            return
    with connect(url) as redis:
        try:
            redis.ping()
        except RedisError as error:
            yield Finding(
                "fault",
                f"cannot use the server at {without_secrets(url)}: {error}",
                "Check that it is running, and that redis.url or $ALDAEMON_REDIS_URL has the right "
                "address, user and password.",
            )
            return
        accepted_risks = check_server(redis, url, settings)
        yield Finding("ok", f"the server at {without_secrets(url)} answers")
        try:
            yield from _check_streams(redis, settings)
            if not running:
                _check_owner(redis, context)
        except RedisError as error:
            yield Finding("fault", str(error), "Give the daemon's Redis user this permission.")
        yield from _check_durability(redis, accepted_risks)


def _check_lost_ledger(context: CheckContext) -> Iterator[Finding]:
    """The project's own server is not running, so only its files show that it has been used."""
    folder = context.project.redis
    if not context.project.ledger.exists() and any(folder.glob("appendonlydir/*")):
        yield Finding(
            "fault",
            f"the ledger is missing, but {folder} holds the streams of a project that ran here",
            f"Restore the ledger, or move {folder} aside to start again.",
        )


def _check_owner(redis: Redis, context: CheckContext) -> None:
    project = context.project
    with ExitStack() as closing:
        try:
            ledger = closing.enter_context(ledger_if_any(project.ledger))
        except FAILURES:
            return  # the ledger has a check of its own
        Ownership(redis, project, context.settings, ledger).check()


def _check_program(server: str) -> Finding:
    words = subprocess.run([server, "--version"], capture_output=True, text=True, check=False)
    found = re.search(r"v=((\d+)[\d.]*)", words.stdout)
    if found is None:
        return Finding("fault", f"{server} does not run: {words.stderr}", "Install it again.")
    if int(found[2]) < OLDEST_MAJOR_VERSION:
        return Finding(
            "fault",
            f"{server} is version {found[1]}",
            f"Install {OLDEST_MAJOR_VERSION}.0 or later.",
        )
    return Finding("ok", f"the daemon runs its own server, using {server} (version {found[1]})")


def _check_streams(redis: Redis, settings: Settings) -> Iterator[Finding]:
    keys = Keys(settings.name)
    for key in (keys.annotations, keys.events):
        kind: Any = redis.type(key)
        if kind not in (b"stream", b"none"):
            yield Finding(
                "fault",
                f"the key {key} holds a {kind.decode()}, and should be a stream",
                "Rename the key, and make the program that wrote it use XADD.",
            )


def _check_durability(redis: Redis, accepted_risks: list[str]) -> Iterator[Finding]:
    for risk in accepted_risks:
        yield Finding("warning", f"redis.accept_data_loss allows a server that {risk}")
    if accepted_risks:
        return
    with suppress(RedisError):  # hosted servers often forbid CONFIG
        setting: Any = redis.config_get("appendfsync")
        if (pace := setting.get("appendfsync", "always")) != "always":
            yield Finding(
                "warning",
                f"with `appendfsync {pace}`, a power cut can lose the latest annotations, if the "
                "daemon has not yet stored them",
                "Set `appendfsync always`, or make your tools resend what was not acknowledged.",
            )


def check_daemon(context: CheckContext) -> Iterator[Finding]:
    daemon = read_runtime_status(context.project)  # raises if this user cannot tell
    yield Finding("ok", f"it is running as process {daemon.pid}" if daemon else "it is not running")
    for part, cause in context.status.problems.items():
        remedy = "Fix the cause, and the daemon will try again. Its log has the details."
        yield Finding("fault", f"{part}: {cause}", remedy)


def check_workers(context: CheckContext) -> Iterator[Finding]:
    daemon, count = context.status.daemon, context.settings.workers.count
    remedy = "Run `aldaemon worker DIR`, or raise workers.count and restart the daemon."
    if daemon and daemon.workers:
        yield Finding("ok", f"the daemon has {counted(len(daemon.workers), 'worker')}")
    elif daemon and daemon.pid and not context.status.stop:
        if count:
            remedy = "The daemon restarts its own workers. Look for worker_lost in its log."
        yield Finding("fault", "no worker is running, so no round can run", remedy)
    elif count:
        yield Finding("ok", f"the daemon will start {counted(count, 'worker')}")
    else:
        yield Finding("warning", "workers.count is 0, so the daemon starts no workers", remedy)


def check_connector(context: CheckContext) -> Iterator[Finding]:
    settings = context.settings
    if (connector := settings.connector) is None:
        return
    tool = describe(connector, context.project.root, settings.task, settings.labels)
    yield Finding(
        "ok",
        f"{connector.kind} at {connector.url} has the project {short_repr(tool.title)}, with "
        f"{counted(len(tool.labels), 'label')}",
    )
    if unknown := tool.labels_beyond(settings.labels):
        yield Finding(
            "fault",
            f"the tool offers {short_repr(unknown)}, but answers with those are rejected",
            "Add them to `labels` in aldaemon.toml, or take them out of the tool's project.",
        )
    theirs = {name.casefold() for name in tool.labels}
    if missing := [name for name in settings.labels or () if name.casefold() not in theirs]:
        yield Finding(
            "warning",
            f"annotators cannot choose {short_repr(missing)}",
            "Add them to the tool's project.",
        )


def check_http(context: CheckContext) -> Iterator[Finding]:
    http = context.settings.http
    if http.port is None:
        return
    access, where = Access(http, context.project.root), f"{http.host} port {http.port}"
    if context.status.daemon is None:
        access.listen().close()
    callers = "callers that have the token" if access.token else "this machine only"
    yield Finding("ok", f"{where} is for {callers}")
