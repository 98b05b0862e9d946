"""The main loop. It does every write to the ledger, while other threads only listen."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial

import msgspec
import structlog

from aldaemon.artifacts.store import Store
from aldaemon.config.project import Project
from aldaemon.config.settings import Settings
from aldaemon.ledger import Ledger
from aldaemon.service.commands.handler import CommandHandler
from aldaemon.service.intake.folder_inbox import FolderInbox
from aldaemon.service.intake.storing import Intake
from aldaemon.service.intake.stream_inbox import StreamInbox, StreamIntake
from aldaemon.service.intake.tool_inbox import ToolInbox
from aldaemon.service.jobs.dispatcher import Dispatcher
from aldaemon.service.jobs.local_workers import LocalWorkers
from aldaemon.service.jobs.worker_monitor import WorkerMonitor
from aldaemon.service.pool.holdout import fill_holdouts
from aldaemon.service.pool.watcher import PoolWatcher
from aldaemon.service.problems import Problems
from aldaemon.service.rounds.housekeeping import Housekeeping
from aldaemon.service.rounds.outbox import FolderOutbox, StreamOutbox
from aldaemon.service.rounds.scheduler import Scheduler
from aldaemon.system.disk import write_file
from aldaemon.system.runtime_status import RuntimeStatus, WorkerState
from aldaemon.tools.sync import ToolSync
from aldaemon.transport.connection import connect, without_secrets
from aldaemon.transport.keys import Keys

log = structlog.get_logger()

_PROGRESS_SECONDS = 10.0
_STATUS_SECONDS = 0.25


class Daemon:
    """Builds the parts of the service, and gives each its turn."""

    def __init__(
        self,
        project: Project,
        settings: Settings,
        encoder: str | None,
        ledger: Ledger,
        url: str,
        problems: Problems,
        wake: Callable[[], None],
        keep_alive: Callable[[], None],
        closing: ExitStack,
    ) -> None:
        """Any thread may call `wake` to start a turn. Long work calls `keep_alive` for systemd."""
        self._project, self._settings, self._ledger, self._url = project, settings, ledger, url
        self._problems, self._wake, self._keep_alive = problems, wake, keep_alive
        self._redis = redis = connect(url)
        keys, store = Keys(settings.name), Store(project.artifacts)

        self._monitor = WorkerMonitor(connect(url), keys.workers, wake)
        closing.callback(self._monitor.close)
        self._workers = LocalWorkers(project.root, settings, url, self._monitor, problems)
        closing.callback(self._workers.close)
        self._dispatcher = Dispatcher(settings, store, redis, self._monitor, problems)

        self._intake = intake = Intake(settings, ledger, keep_alive)
        self._pool = PoolWatcher(project.root, settings, ledger, intake.rejections, keep_alive)
        self._commands = CommandHandler(project, settings, ledger, self._pool)
        self._tool = None
        if settings.connector:
            self._tool = ToolInbox(ToolSync(settings, project.root, wake), intake, problems)
        self._stream = StreamInbox(StreamIntake(intake), url, keys.annotations, wake)
        self._inboxes: dict[str, FolderInbox | StreamInbox | ToolInbox] = {
            "labelled/": FolderInbox(project, intake, wake),
            "intake": self._stream,
            **({"tool intake": self._tool} if self._tool else {}),
        }
        for inbox in self._inboxes.values():
            closing.callback(inbox.close)

        self._to_stream = StreamOutbox(project, settings, ledger, redis, wake)
        self._to_folder = FolderOutbox(project.batches, settings, ledger)
        self._housekeeping = Housekeeping(project, ledger, store)
        # Rounds begin once the pool and the labels that were waiting have been read.
        self._scheduler: Scheduler | None = None
        self._new_scheduler = partial(
            Scheduler, project, settings, encoder, ledger, self._dispatcher, wake
        )
        self._has_pool = not self._pool.has_backlog
        self._must_retry = self._must_hold_out = True
        self._status: RuntimeStatus | None = None
        self._status_written = self._progress_logged = -_PROGRESS_SECONDS

    def turn(self) -> None:
        """Do everything that can be done now. The order is that of a round's critical path."""
        self._attempt("redis", self._check_redis)
        self._attempt("workers", self._workers.step)
        self._attempt("jobs", self._dispatcher.listen, needs_redis=True)
        if self._scheduler:
            self._attempt("round commit", self._scheduler.collect)
        self._deliver()
        self._attempt("requests", self._commands.step)
        self._attempt("pool", self._read_items)
        self._has_pool = self._has_pool or not self._pool.has_backlog
        if self._has_pool:
            self._attempt("answers", self._take_answers)
            self._attempt("rounds", self._advance_rounds, needs_redis=True)
        self._deliver()
        self._attempt("housekeeping", self._tidy)
        self._attempt("status", self._write_status)

    def summary(self) -> str:
        problems = "; ".join(f"{part}: {cause}" for part, cause in self._problems.causes.items())
        state = self._ledger.progress.state()
        return problems or f"round {state.round}, {'stopped' if state.stop else self._activity()}"

    def _attempt(self, part: str, step: Callable[[], None], *, needs_redis: bool = False) -> None:
        if not (needs_redis and "redis" in self._problems.causes):
            self._problems.attempt(part, step)
        self._keep_alive()

    def _check_redis(self) -> None:
        if "redis" in self._problems.causes:
            self._redis.ping()
        self._problems.set("inbound stream", self._stream.fault)

    def _deliver(self) -> None:
        # The stream comes last, so that whoever sees an event finds the files that it names.
        self._attempt("models", self._housekeeping.link_models)
        self._attempt("batches/", self._to_folder.step)
        self._attempt("outbound stream", self._to_stream.step, needs_redis=True)
        self._attempt("batch spreadsheets", self._to_folder.finish)
        if self._tool and self._scheduler:
            self._attempt("tool batches", self._tool.send_offers)

    def _take_answers(self) -> None:
        # `add --import-labels` leaves its answers just after its items, whose ids they use.
        if not (self._pool.may_change_ids() or self._commands.has_items_waiting):
            self._attempt("rejections", self._retry_rejections)
            for name, inbox in self._inboxes.items():
                self._attempt(name, inbox.step)

    def _read_items(self) -> None:
        if finished := self._pool.step():
            self._must_retry = self._must_hold_out = True
        if finished or self._pool.has_backlog:
            self._wake()

    def _retry_rejections(self) -> None:
        if self._must_retry:
            with self._ledger.transaction():
                for inbox in self._inboxes.values():
                    inbox.retry_rejected()
            self._must_retry = False
        self._intake.rejections.summarise()

    def _advance_rounds(self) -> None:
        importing = self._pool.has_backlog
        backlog = any(inbox.has_backlog for inbox in self._inboxes.values())
        if self._must_hold_out and not (importing or backlog):
            fill_holdouts(self._settings, self._ledger)
            self._must_hold_out = False
            self._scheduler = self._scheduler or self._new_scheduler()
        if self._scheduler:
            self._scheduler.advance(
                self._intake.last_arrival,
                importing=importing or self._must_hold_out,
                backlog=backlog,
            )

    def _tidy(self) -> None:
        if self._scheduler:
            self._housekeeping.sweep(self._scheduler)

    def _activity(self) -> str:
        if self._pool.has_backlog:
            return "importing"
        if self._scheduler is None:
            return "starting"
        if self._scheduler.running:
            return "training"
        if self._scheduler.is_due and not self._scheduler.features.is_ready:
            return "featurising"
        return "waiting"

    def _write_status(self) -> None:
        now = time.monotonic()
        if now - self._status_written < _STATUS_SECONDS:
            return
        self._status_written = now
        pids = self._workers.pids()
        status = RuntimeStatus(
            os.getpid(),
            without_secrets(self._url),
            self._activity(),
            [WorkerState(one.worker, pids.get(one.worker)) for one in self._monitor.alive()],
            dict(self._problems.causes),
            self._pool.importing.read if self._pool.importing else None,
            connector=msgspec.to_builtins(self._tool.sync.health) if self._tool else None,
        )
        status.is_fine_tuning = bool(self._scheduler and self._scheduler.tuning.running)
        if self._scheduler and not (features := self._scheduler.features).is_ready:
            status.featurised = (features.rows_done(self._dispatcher.progress), features.rows)
            status.seconds_left = features.seconds_left(self._dispatcher.progress)
            if now - self._progress_logged > _PROGRESS_SECONDS:
                self._progress_logged = now
                log.info(
                    "featurising",
                    done=status.featurised[0],
                    count=features.rows,
                    seconds_left=status.seconds_left,
                )
        path = self._project.runtime_status
        if status == self._status and path.exists():
            os.utime(path)  # `status` recognises a frozen daemon by the file's age
            return
        self._status = None
        try:
            write_file(path, msgspec.json.encode(status), durable=False)
        except OSError:
            # On a full disk the file can only be overwritten in place.
            with suppress(OSError), path.open("r+b") as file:
                file.write(msgspec.json.encode(status))
                file.truncate()
            raise
        self._status = status
