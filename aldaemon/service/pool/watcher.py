"""Keeps the ledger's items in step with the pool file, the confidence file and `add`."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from aldaemon.artifacts.manifests import fingerprint
from aldaemon.errors import AldaemonError
from aldaemon.formats.pools import pool_files
from aldaemon.ledger.progress import ProjectState
from aldaemon.service.intake.folder_inbox import SETTLE_SECONDS
from aldaemon.service.intake.storing import Intake
from aldaemon.service.pool.holdout import reserve_from_file
from aldaemon.service.pool.importing import PoolImport
from aldaemon.service.pool.revision import PoolRevision, how_read
from aldaemon.service.stops import lift_stop

_LOOK_SECONDS = 0.5
_IDLE_FACTOR = 100
_LONGEST_WAIT_SECONDS = 10.0


@dataclass
class _Pending:
    path: Path
    source: str
    finish: Callable[[PoolImport], None]  # runs in the import's last transaction
    in_pool: bool = True
    is_pool_file: bool = False


class PoolWatcher:
    def __init__(self, intake: Intake, on_growth: Callable[[], None]) -> None:
        self._intake, self._context = intake, intake.context
        self._ledger, self._on_growth = self._context.ledger, on_growth
        self._queue: list[_Pending] = []
        self.importing: PoolImport | None = None
        self._looked = time.monotonic()
        self._unread_since: float | None = None
        self._pool_file: tuple[str, float] | None = None  # its version, and when it changed
        self._next_look_at_files = 0.0
        self._is_folder = (self._context.project.root / self._context.settings.pool).is_dir()
        self._how_read = how_read(self._context.settings)
        self._queue_pool_file(at_start=True)
        self._queue_confidence_file()

    @property
    def has_backlog(self) -> bool:
        return bool(self._queue)

    def may_change_ids(self) -> bool:
        """Whether answers should wait, since a file that is unread may give ids to other texts."""
        if self._queue:
            return True
        if not self._pool_file_change():
            self._unread_since = None
            return False
        self._unread_since = self._unread_since or time.monotonic()
        # A file that never comes to rest is being added to.
        return time.monotonic() - self._unread_since < _LONGEST_WAIT_SECONDS

    def add(self, path: Path, source: str, done: Callable[[], None]) -> None:
        self._queue.append(_Pending(path, source, lambda _: self._ledger.after_commit(done)))

    def step(self) -> None:
        if not self._queue and time.monotonic() - self._looked > _LOOK_SECONDS:
            self._looked = time.monotonic()
            self._queue_pool_file(at_start=False)
        if not self._queue:
            return
        pending = self._queue[0]
        # Taken out while it runs: after a rollback the file must be read from its start.
        job, self.importing = self.importing, None
        with self._ledger.progress.changing_loop() as loop:
            job = job or self._begin(pending)
            had = job.added
            finished = job.advance()
            if job.added > had:
                self._note_growth(loop)
            if finished:
                pending.finish(job)
                # Answers by their ids would be refused, so they go out again under other ids.
                if not self._context.settings.connector:
                    loop.round_wanted |= bool(self._ledger.ambiguous_ids.recall_outstanding())
        if finished:
            self._queue.pop(0)
            self._on_growth()
        else:
            self.importing = job
        self._context.wake()

    def _begin(self, pending: _Pending) -> PoolImport:
        revision = PoolRevision(self._context, pending.path) if pending.is_pool_file else None
        return PoolImport(
            self._intake, pending.path, pending.source, in_pool=pending.in_pool, revision=revision
        )

    def _note_growth(self, loop: ProjectState) -> None:
        # Also before the first round ends, or it might stop on the pool that it was planned for.
        if loop.round or self._ledger.facts.pool_version is not None:
            self._context.start_era(loop, "the pool grew")
            loop.round_wanted = True
            # A stop holds for one pool only. The budget is the user's to raise.
            if loop.stop and loop.stop["reason"] != "budget":
                lift_stop(self._context, loop, "the pool grew")

    def _pool_file_change(self) -> tuple[str, float] | None:
        """The pool file's version and the seconds since it was written, if it has not been read."""
        started = time.monotonic()
        if started >= self._next_look_at_files:
            self._pool_file = self._look_at_pool_file()
            # A folder of many documents takes long to look over.
            spent = time.monotonic() - started
            self._next_look_at_files = started + (_IDLE_FACTOR * spent if self._is_folder else 0)
        version, changed = self._pool_file or (None, 0)
        if version in (None, self._ledger.facts.pool_version):
            return None
        return str(version), abs(time.time() - changed)

    def _look_at_pool_file(self) -> tuple[str, float] | None:
        name = self._context.settings.pool
        try:
            files = [
                (path.name, path.stat()) for path in pool_files(self._context.project.root / name)
            ]
        except (OSError, AldaemonError):
            return None  # the ledger holds the items
        versions = [(os.fsencode(file), one.st_size, one.st_mtime_ns) for file, one in files]
        changed = max((status.st_ctime for _, status in files), default=0)
        return fingerprint(name, versions, self._how_read), changed

    def _queue_pool_file(self, *, at_start: bool) -> None:
        if (change := self._pool_file_change()) and (at_start or change[1] > SETTLE_SECONDS):
            name = self._context.settings.pool

            def finish(_: PoolImport) -> None:
                self._ledger.facts.pool_version = change[0]
                self._unread_since = None

            path = self._context.project.root / name
            self._queue.append(_Pending(path, name, finish, is_pool_file=True))

    def _queue_confidence_file(self) -> None:
        name = self._context.settings.confidence_set
        if name == self._ledger.facts.confidence_file:
            return
        with self._ledger.transaction():
            self._ledger.items.release("confidence")
            self._ledger.facts.confidence_file = None
            self._ledger.facts.rows_drawn_from = None
        if name is None:
            return

        def finish(job: PoolImport) -> None:
            reserve_from_file(self._context, job.rows)
            self._ledger.facts.confidence_file = name

        self._queue.append(_Pending(self._context.project.root / name, name, finish, in_pool=False))
