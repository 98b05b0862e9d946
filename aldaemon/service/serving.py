"""Starting the daemon and all that it needs, running it, and shutting it down in order."""

import gc
import os
import select
import signal
import sqlite3
from contextlib import ExitStack, suppress

import structlog
from redis import RedisError

from aldaemon.config.loading import written_values
from aldaemon.config.project import Project
from aldaemon.config.settings import Settings
from aldaemon.config.unused import unused_settings
from aldaemon.errors import AldaemonError
from aldaemon.ledger import Ledger
from aldaemon.service.daemon import Daemon
from aldaemon.service.host_checks import check_ledger_is_local, exposed_password
from aldaemon.service.jobs.private_redis import PrivateRedis
from aldaemon.service.ownership import Ownership
from aldaemon.service.problems import Problems
from aldaemon.service.settings import (
    check_imported_model,
    project_settings,
    record_settings,
    settle_encoders,
)
from aldaemon.system.locking import try_lock
from aldaemon.system.logs import configure_logs
from aldaemon.system.notify import Notifier
from aldaemon.system.runtime_status import read_runtime_status
from aldaemon.transport.connection import (
    check_server,
    configured_url,
    connect,
    redis_url,
    without_secrets,
)

log = structlog.get_logger()

_IDLE_SECONDS = 0.1


class _Alarm:
    """Wakes the main loop through a pipe, since a signal handler may not take a lock."""

    def __init__(self) -> None:
        self._reader, self._writer = os.pipe()
        os.set_blocking(self._writer, False)
        self.ending = False

    def wake(self) -> None:
        with suppress(BlockingIOError):
            os.write(self._writer, b".")

    def end(self, *_: object) -> None:
        self.ending = True
        self.wake()

    def wait(self, seconds: float) -> None:
        if select.select([self._reader], [], [], seconds)[0]:
            os.read(self._reader, 65_536)


def serve(project: Project) -> None:
    try:
        _serve(project)
    except (sqlite3.OperationalError, RedisError) as error:
        # These are fatal only during start-up. A running daemon survives them.
        where = "Redis" if isinstance(error, RedisError) else project.ledger
        raise AldaemonError(f"cannot use {where}: {error}") from None


def _serve(project: Project) -> None:
    notifier, alarm = Notifier(), _Alarm()
    with ExitStack() as closing:
        ledger, problems = _open_ledger(project, closing), Problems()
        settings, encoder = _settle_settings(project, ledger)
        if settings.http.port:
            from aldaemon.service.http.listener import listening  # uvicorn is slow to import

            closing.enter_context(listening(project, settings, problems.causes, notifier.silence))
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, alarm.end)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
            signal.signal(signal.SIGHUP, alarm.end)
        url = redis_url(project, settings)
        private = None if configured_url(settings) else PrivateRedis(project)
        if private:
            closing.callback(private.close)
            private.start()
        with connect(url) as redis:
            check_server(redis, url, settings)
            Ownership(redis, project, settings, ledger).claim()
        daemon = Daemon(
            project, settings, encoder, ledger, url, problems, alarm.wake, notifier.alive, closing
        )
        gc.freeze()
        log.info("daemon_started", pid=os.getpid(), redis=without_secrets(url), task=settings.task)
        notifier.ready()
        while not alarm.ending:
            if private:
                problems.attempt("private redis", private.step)
            daemon.turn()
            notifier.status(daemon.summary())
            alarm.wait(_IDLE_SECONDS)
        notifier.stopping()
    log.info("daemon_stopped")


def _open_ledger(project: Project, closing: ExitStack) -> Ledger:
    check_ledger_is_local(project)
    project.make_folders()
    if (lock := try_lock(project.lock, patience=1)) is None:
        live = read_runtime_status(project)
        holder = f" (process {live.pid})" if live and live.pid else ""
        raise AldaemonError(f"another daemon{holder} is already running in {project.root}")
    closing.enter_context(lock)
    project.runtime_status.unlink(missing_ok=True)
    return closing.enter_context(Ledger(project.ledger, writable=True))


def _settle_settings(project: Project, ledger: Ledger) -> tuple[Settings, str | None]:
    """Returns the digest of the embedding model too."""
    settings = project_settings(project, ledger)
    configure_logs(project=settings.name)
    if cause := exposed_password(project, settings):
        log.warning("password_readable", cause=cause)
    for setting, cause in unused_settings(settings, written_values(project.config)).items():
        log.warning("setting_unused", setting=setting, cause=cause)
    check_imported_model(settings)
    settings, encoder = settle_encoders(project, settings, ledger)
    record_settings(settings, encoder, ledger)
    return settings, encoder
