"""The worker process: an RQ worker that does not fork, and runs only the jobs in `jobs.JOBS`."""

import ctypes
import logging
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
from functools import partial
from typing import Any

import msgspec
import structlog
from redis import Redis, RedisError
from rq import SimpleWorker
from rq.serializers import JSONSerializer

from aldaemon.config.loading import load_settings
from aldaemon.config.project import Project
from aldaemon.errors import AldaemonError, DamagedArtifact, short_repr
from aldaemon.system.logs import configure_logs
from aldaemon.system.notify import Notifier
from aldaemon.transport.connection import connect, redis_url
from aldaemon.transport.jobs import HEARTBEAT_SECONDS, Report, SealedJob, WorkerConfig, job_queue
from aldaemon.transport.keys import Keys

log = structlog.get_logger()

_PR_SET_PDEATHSIG = 1
_REPEAT_SECONDS = 600
_GRACE_SECONDS = 5  # lets the daemon end its own workers first, and log why


class Worker(SimpleWorker):
    max_connection_wait_time = 1.0

    @property
    def dequeue_timeout(self) -> int:
        """This is short, so that a silently dropped connection is noticed soon."""
        return 5

    def subscribe(self) -> None:
        """Ignore RQ's remote commands, whose listener would also delay a shutdown."""

    def _install_signal_handlers(self) -> None:
        """Keep the handlers that `_call_on_signal` has set."""


class _RepeatFilter(logging.Filter):
    """Limits RQ's logging, which repeats errors several times a second while Redis is down."""

    def __init__(self) -> None:
        self._last_logged: dict[object, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        place = (record.pathname, record.lineno)
        if record.created - self._last_logged.get(place, 0) < _REPEAT_SECONDS:
            return False
        self._last_logged[place] = record.created
        if record.exc_info and isinstance(error := record.exc_info[1], RedisError):
            record.msg, record.args, record.exc_info = "cannot use Redis: %s", (error,), None
        return True


class Reporter:
    """Sends the daemon heartbeats, and the result of each job."""

    def __init__(
        self, redis: Redis, channel: str, name: str, job_timeout: float, notifier: Notifier
    ) -> None:
        self._redis, self._channel, self._name = redis, channel, name
        self._job_timeout, self._notifier = job_timeout, notifier
        self._current = Report(name, "idle")
        self._started = 0.0
        threading.Thread(target=self._beat, name="heartbeat", daemon=True).start()

    def begin(self, job: str) -> None:
        self._started, self._current = time.monotonic(), Report(self._name, "busy", job)
        self.send(self._current)

    def note_progress(self, rows: int) -> None:
        self._started, self._current.progress = time.monotonic(), rows

    def end(self, report: Report) -> None:
        report.job, report.progress = self._current.job, self._current.progress
        self._current = Report(self._name, "idle")
        self.send(report)

    def send(self, report: Report) -> None:
        # A lost report does no harm, because the daemon then looks for the artifact or retries.
        with suppress(RedisError):
            self._redis.publish(self._channel, msgspec.json.encode(report))

    def _beat(self) -> None:
        while True:
            running_for = time.monotonic() - self._started
            if self._current.job and running_for > self._job_timeout + _GRACE_SECONDS:
                log.error("job_timed_out", job=self._current.job, seconds=round(running_for))
                os._exit(1)  # compiled code cannot be interrupted
            self._notifier.alive()
            self.send(self._current)
            time.sleep(HEARTBEAT_SECONDS)


def work(project: Project) -> None:
    """Run jobs until a signal arrives. The daemon queues an interrupted job again."""
    settings = load_settings(project.config)
    url = redis_url(project, settings)
    _check_access(project, connect(url))
    config = WorkerConfig(settings.name, url, settings.workers.job_timeout_seconds)
    run_jobs(project, f"{socket.gethostname()}-{secrets.token_hex(4)}", config, has_parent=False)


def run_jobs(project: Project, name: str, config: WorkerConfig, *, has_parent: bool) -> None:
    """Run until a signal arrives, or the daemon that started this process exits."""
    if has_parent:  # the end of standard input is not noticed while compiled code holds the GIL
        end_with_parent()
    notifier = Notifier()
    configure_logs(project=config.project, worker=name)
    logging.getLogger("rq.worker").addFilter(_RepeatFilter())
    url, keys = config.redis_url, Keys(config.project)
    redis = connect(url)
    reporter = Reporter(redis, keys.workers, name, config.job_timeout_seconds, notifier)

    def is_waiting(*, in_background: bool = False) -> bool:
        """Whether a round's job is waiting for a worker, or any job with `in_background`."""
        queues = [keys.round_queue] + [keys.background_queue] * in_background
        with suppress(RedisError):
            return bool(redis.exists(*(job_queue(queue, redis).key for queue in queues)))
        return False

    def leave(*_: object) -> None:
        notifier.stopping()
        reporter.send(Report(name, "gone"))
        log.info("worker_stopped")
        os._exit(0)

    _call_on_signal(leave, until_input_ends=has_parent)
    job_class = _job_class(project, name, reporter, is_waiting)
    log.info("worker_started", pid=os.getpid())
    notifier.ready()
    while True:
        # RQ may exit when it loses Redis. Restarting it in this process keeps the caches.
        with suppress(RedisError):
            connection = connect(url)
            queues = (keys.round_queue, keys.background_queue)
            Worker(
                [job_queue(queue, connection) for queue in queues],
                name=f"{name}-{secrets.token_hex(2)}",
                connection=connection,
                job_class=job_class,
                serializer=JSONSerializer,
            ).work(logging_level="WARNING")
        time.sleep(0.25)


def end_with_parent() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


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
    """Call `leave` from another thread, since the main one may be busy in compiled code."""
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
    project: Project, name: str, reporter: Reporter, is_waiting: Callable[..., bool]
) -> type[SealedJob]:
    # Classes and shards already run on several threads, which BLAS's threads would compete with.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    _, max_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):  # each mapped shard holds a descriptor
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(max_files, 1 << 20), max_files))

    # These imports are slow and load BLAS, so they follow the first heartbeat and the limits.
    from aldaemon_workers.cache import Paused, WorkerCache
    from aldaemon_workers.jobs import JOBS

    cache = WorkerCache(
        project, reporter.note_progress, is_waiting, partial(is_waiting, in_background=True)
    )

    class TableJob(SealedJob):
        last_crash: str | None = None

        def cleanup(self, ttl: int | None = None, pipeline: Any = None, *_: Any, **__: Any) -> None:
            """RQ's version raises an error if the job was withdrawn or flushed while it ran."""
            (self.connection if pipeline is None else pipeline).delete(self.key)

        def _execute(self) -> Any:
            reporter.begin(self.id)
            report = Report(name, "done")
            try:
                if self.func_name not in JOBS:
                    raise AldaemonError(f"{short_repr(self.func_name)} is not a job")
                JOBS[self.func_name](cache, *self.args)
            except Paused:
                report.state = "paused"
            except (AldaemonError, OSError) as error:
                report.state, report.cause = "failed", str(error)
                report.found_damage = isinstance(error, DamagedArtifact)
            except BaseException as error:  # a model's own code may call sys.exit
                report.state, report.cause = "failed", f"{type(error).__name__}: {error}"
                if report.cause != TableJob.last_crash:
                    log.exception("job_crashed", job=self.id)
                TableJob.last_crash = report.cause
            reporter.end(report)

    return TableJob
