"""The worker process: an RQ worker that runs jobs in place, and only those in its table."""

import os
import resource
import secrets
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import structlog
from redis import Redis, RedisError
from rq import SimpleWorker
from rq.serializers import JSONSerializer

from aldaemon.config import load_settings
from aldaemon.errors import AldaemonError, shown
from aldaemon.jobs import Report, SealedJob, job_queue
from aldaemon.keys import Keys
from aldaemon.logs import configure_logs
from aldaemon.notify import Notifier
from aldaemon.project import Project
from aldaemon.redis_access import connect, redis_url
from aldaemon_workers.reporter import Reporter

log = structlog.get_logger()


class Worker(SimpleWorker):
    max_connection_wait_time = 1.0

    @property
    def dequeue_timeout(self) -> int:
        """Short, so that a connection that was cut without a word is soon noticed."""
        return 5

    def subscribe(self) -> None:
        """Take no remote commands. RQ's listener for them also stalls a shutdown."""

    def _install_signal_handlers(self) -> None:
        """`work` has set its own."""


def work(project: Project, name: str | None = None, *, until_input_ends: bool = False) -> None:
    """Run jobs until a signal comes. A job that is cut short is simply done again."""
    notifier = Notifier()
    name = name or f"{socket.gethostname()}-{secrets.token_hex(4)}"
    settings = load_settings(project.config)
    configure_logs(project=settings.name, worker=name)
    url, keys = redis_url(project, settings), Keys(settings.name)
    redis = connect(url)
    if not until_input_ends:
        _check_access(project, redis)
    reporter = Reporter(redis, keys.workers, name, settings.workers.job_timeout_seconds, notifier)

    def leave(*_: object) -> None:
        notifier.stopping()
        reporter.send(Report(name, "gone"))
        log.info("worker_stopped")
        os._exit(0)

    _call_on_signal(leave, until_input_ends)
    job_class = _job_class(
        project, name, reporter, lambda: bool(redis.llen(job_queue(keys.round_queue, redis).key))
    )
    log.info("worker_started", pid=os.getpid())
    notifier.ready()
    while True:
        # RQ gives up when Redis is lost at a bad moment. The caches are worth keeping.
        with suppress(RedisError):
            connection = connect(url)
            Worker(
                [
                    job_queue(queue, connection)
                    for queue in (keys.round_queue, keys.background_queue)
                ],
                name=f"{name}-{secrets.token_hex(2)}",
                connection=connection,
                job_class=job_class,
                serializer=JSONSerializer,
            ).work(logging_level="WARNING")
        time.sleep(0.25)


def _check_access(project: Project, redis: Redis) -> None:
    try:
        redis.ping()
    except RedisError as error:
        raise AldaemonError(
            f"cannot reach the project's Redis: {error} Start `aldaemon run` first; on another "
            "host, set the same redis.url as the daemon has."
        ) from None
    if not os.access(project.artifacts, os.W_OK):
        raise AldaemonError(
            f"cannot write to {project.artifacts}; a worker needs the daemon's own artifact folder"
        )


def _call_on_signal(leave: Callable[[], None], until_input_ends: bool) -> None:
    """From a thread, since the main one may be deep in compiled code."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: None)

    def wait_on(descriptor: int) -> None:
        os.read(descriptor, 1)
        leave()

    for descriptor in [reader, sys.stdin.fileno()] if until_input_ends else [reader]:
        threading.Thread(target=wait_on, args=(descriptor,), daemon=True).start()


def _job_class(
    project: Project, name: str, reporter: Reporter, is_round_waiting: Callable[[], bool]
) -> type[SealedJob]:
    # Classes and shards are spread over threads already, and more would only fight them.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):  # each mapped shard holds a descriptor
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 1 << 20), most_files))

    # Imported late, so that heartbeats have begun and the limits above are in force.
    from aldaemon_workers.job_table import JOBS
    from aldaemon_workers.workbench import Paused, Workbench

    bench = Workbench(project, reporter.note_progress, is_round_waiting)

    class TableJob(SealedJob):
        def _execute(self) -> Any:
            reporter.begin(self.id)
            report = Report(name, "done")
            try:
                if self.func_name not in JOBS:
                    raise AldaemonError(f"{shown(self.func_name)} is not a job")
                JOBS[self.func_name](bench, *self.args)
            except Paused:
                report.state = "paused"
            except (AldaemonError, OSError) as error:
                report.state, report.cause = "failed", str(error)
            except Exception as error:
                log.exception("job_crashed", job=self.id)
                report.state, report.cause = "failed", f"{type(error).__name__}: {error}"
            reporter.end(report)

    return TableJob
