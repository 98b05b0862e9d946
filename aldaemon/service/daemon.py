"""The main loop. Other threads only listen; every write to the ledger happens here."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Protocol

import msgspec
import structlog
from redis import Redis

from aldaemon.service.commands.handler import CommandHandler
from aldaemon.service.context import Context
from aldaemon.service.housekeeping import Housekeeping
from aldaemon.service.intake.folder_inbox import FolderInbox
from aldaemon.service.intake.storing import Intake
from aldaemon.service.intake.stream_inbox import StreamInbox
from aldaemon.service.intake.tool_inbox import ToolInbox
from aldaemon.service.jobs.dispatcher import Dispatcher
from aldaemon.service.jobs.local_workers import LocalWorkers
from aldaemon.service.jobs.worker_monitor import WorkerMonitor
from aldaemon.service.pool.holdout import fill_holdouts
from aldaemon.service.pool.watcher import PoolWatcher
from aldaemon.service.rounds.folder_outbox import FolderOutbox
from aldaemon.service.rounds.scheduler import Rounds
from aldaemon.service.rounds.stream_outbox import StreamOutbox
from aldaemon.system.disk import write_file
from aldaemon.system.runtime_status import RuntimeStatus, WorkerState
from aldaemon.transport.connection import connect, without_secrets

log = structlog.get_logger()

_PROGRESS_SECONDS = 10.0
_LIVE_SECONDS = 0.25


class Inbox(Protocol):
    @property
    def has_backlog(self) -> bool: ...

    def step(self) -> None: ...

    def retry_rejected(self) -> None: ...

    def close(self) -> None: ...


class Daemon:
    def __init__(
        self,
        context: Context,
        url: str,
        monitor: WorkerMonitor,
        workers: LocalWorkers,
        closing: ExitStack,
    ) -> None:
        self._context, self._url = context, url
        self._monitor, self._workers = monitor, workers
        self._redis: Redis = connect(url)
        self._intake = Intake(context)
        self._pool = PoolWatcher(self._intake, on_growth=self._note_new_items)
        self._desk = CommandHandler(self._intake, self._pool)
        self._tool = ToolInbox(self._intake) if context.settings.connector else None
        self._stream = StreamInbox(self._intake, url)
        self._inboxes: dict[str, Inbox] = {
            "labelled/": FolderInbox(self._intake),
            "intake": self._stream,
        }
        if self._tool:
            self._inboxes["tool intake"] = self._tool
        for inbox in self._inboxes.values():
            closing.callback(inbox.close)
        self._dispatcher = Dispatcher(context, self._redis, monitor)
        self._to_stream, self._to_folder = StreamOutbox(context, self._redis), FolderOutbox(context)
        self._housekeeping = Housekeeping(context)
        self._rounds: Rounds | None = None
        self._has_pool = not self._pool.has_backlog
        self._must_retry = self._must_reserve = True
        self._live: RuntimeStatus | None = None
        self._live_written = self._progress_logged = -_PROGRESS_SECONDS

    def turn(self) -> None:
        """Do everything that can be done now. The order is that of a round's critical path."""
        self._attempt("redis", self._check_redis)
        self._attempt("workers", self._workers.step)
        self._attempt("jobs", self._dispatcher.listen, needs_redis=True)
        if self._rounds:
            self._attempt("round commit", self._rounds.collect)
        self._deliver()
        self._attempt("requests", self._desk.step)
        self._attempt("pool", self._pool.step)
        self._has_pool = self._has_pool or not self._pool.has_backlog
        if self._has_pool:
            self._attempt("answers", self._take_answers)
            self._attempt("rounds", self._advance_rounds, needs_redis=True)
        self._deliver()
        self._attempt("housekeeping", self._tidy)
        self._attempt("status", self._write_live)

    def summary(self) -> str:
        problems = "; ".join(
            f"{part}: {cause}" for part, cause in self._context.problems.causes.items()
        )
        loop = self._context.ledger.progress.state()
        return problems or f"round {loop.round}, {'stopped' if loop.stop else self._activity()}"

    def _attempt(self, part: str, step: Callable[[], None], *, needs_redis: bool = False) -> None:
        problems = self._context.problems
        if not (problems.is_resting(part) or (needs_redis and "redis" in problems.causes)):
            with problems.surviving(part):
                step()
        self._context.keep_alive()

    def _check_redis(self) -> None:
        if "redis" in self._context.problems.causes:
            self._redis.ping()
        self._context.problems.set("inbound stream", self._stream.fault)

    def _deliver(self) -> None:
        # Models first and the stream last: whoever sees an event finds the files that it names.
        self._attempt("models", self._housekeeping.link_models)
        self._attempt("batches/", self._to_folder.step)
        self._attempt("outbound stream", self._to_stream.step, needs_redis=True)
        self._attempt("batch spreadsheets", self._to_folder.finish)
        if self._tool and self._rounds:
            self._attempt("tool batches", self._tool.tell)

    def _take_answers(self) -> None:
        # `add --import-labels` leaves its answers just after its items, whose ids they use.
        if not (self._pool.may_change_ids() or self._desk.has_items_waiting):
            self._attempt("rejections", self._tend_rejections)
            for name, inbox in self._inboxes.items():
                self._attempt(name, inbox.step)

    def _note_new_items(self) -> None:
        self._must_retry = self._must_reserve = True

    def _tend_rejections(self) -> None:
        if self._must_retry:
            with self._context.ledger.transaction():
                for inbox in self._inboxes.values():
                    inbox.retry_rejected()
            self._must_retry = False
        self._intake.refusals.summarise()

    def _advance_rounds(self) -> None:
        importing = self._pool.has_backlog
        backlog = any(inbox.has_backlog for inbox in self._inboxes.values())
        if self._must_reserve and not (importing or backlog):
            fill_holdouts(self._context)
            self._must_reserve = False
            self._rounds = self._rounds or Rounds(self._intake, self._dispatcher)
        if self._rounds:
            self._rounds.advance(importing=importing or self._must_reserve, backlog=backlog)

    def _tidy(self) -> None:
        if self._rounds:
            self._housekeeping.sweep(self._rounds)

    def _activity(self) -> str:
        if self._pool.has_backlog:
            return "importing"
        if self._rounds is None:
            return "starting"
        if self._rounds.running:
            return "training"
        return (
            "featurising"
            if self._rounds.is_due and not self._rounds.features.is_ready
            else "waiting"
        )

    def _write_live(self) -> None:
        now = time.monotonic()
        if now - self._live_written < _LIVE_SECONDS:
            return
        self._live_written = now
        pids = self._workers.pids()
        live = RuntimeStatus(
            os.getpid(),
            without_secrets(self._url),
            self._activity(),
            [WorkerState(one.worker, pids.get(one.worker)) for one in self._monitor.alive()],
            dict(self._context.problems.causes),
            self._pool.importing.read if self._pool.importing else None,
            connector=msgspec.to_builtins(self._tool.link.health) if self._tool else None,
        )
        if self._rounds and not (features := self._rounds.features).is_ready:
            live.featurised = (features.rows_done(self._dispatcher.progress), features.rows)
            if now - self._progress_logged > _PROGRESS_SECONDS:
                self._progress_logged = now
                log.info("featurising", done=live.featurised[0], count=features.rows)
        path = self._context.project.live
        if live == self._live and path.exists():
            os.utime(path)  # its age tells `status` of a frozen daemon
            return
        self._live = None
        try:
            write_file(path, msgspec.json.encode(live), durable=False)
        except OSError:
            # On a full disk, which is when people look, the space that it has is all there is.
            with suppress(OSError), path.open("r+b") as file:
                file.write(msgspec.json.encode(live))
                file.truncate()
            raise
        self._live = live
