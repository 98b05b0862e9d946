"""Keeps the ledger's items in step with the pool file, the confidence file and `add`."""

import os
import time
from collections.abc import Callable
from pathlib import Path

from aldaemon.artifacts.manifests import fingerprint
from aldaemon.config.limits import SETTLE_SECONDS
from aldaemon.config.settings import Settings
from aldaemon.errors import AldaemonError
from aldaemon.formats.pools import pool_files
from aldaemon.ledger import Ledger
from aldaemon.service.pool.holdout import reserve_from_file
from aldaemon.service.pool.importing import ItemFile, PoolImport
from aldaemon.service.pool.revision import how_read
from aldaemon.service.rejections import RejectionReporter
from aldaemon.service.state import restart_curve, resume, want_round

_LOOK_SECONDS = 0.5
_IDLE_FACTOR = 100
_LONGEST_WAIT_SECONDS = 10.0


class PoolWatcher:
    def __init__(
        self,
        root: Path,
        settings: Settings,
        ledger: Ledger,
        rejections: RejectionReporter,
        keep_alive: Callable[[], None],
    ) -> None:
        self._root, self._settings, self._ledger = root, settings, ledger
        self.rejections, self._keep_alive = rejections, keep_alive
        self._queue: list[ItemFile] = []
        self.importing: PoolImport | None = None
        self._looked = time.monotonic()
        self._unread_since: float | None = None
        self._pool_file: tuple[str, float] | None = None  # its version, and when it changed
        self._next_look_at_files = 0.0
        self._is_folder = (self._root / self._settings.pool).is_dir()
        self._how_read = how_read(self._settings)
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
        # A file that keeps changing is being appended to, so answers need not wait for ever.
        return time.monotonic() - self._unread_since < _LONGEST_WAIT_SECONDS

    def add(self, path: Path, source: str, done: Callable[[], None]) -> None:
        self._queue.append(
            ItemFile(path, source, "added", lambda _: self._ledger.after_commit(done))
        )

    def step(self) -> bool:
        """Read some more, and tell whether that finished a file."""
        if not self._queue and time.monotonic() - self._looked > _LOOK_SECONDS:
            self._looked = time.monotonic()
            self._queue_pool_file(at_start=False)
        if not self._queue:
            return False
        file = self._queue[0]
        # It is put back only on success, since after a rollback the file must be read again.
        job, self.importing = self.importing, None
        with self._ledger.transaction():
            job = job or PoolImport(self._settings, self._ledger, self.rejections, file)
            had = job.added
            finished = job.advance(self._keep_alive)
            if job.added > had:
                self._note_growth()
            if finished:
                file.finish(job)
                # Answers by their ids would be rejected, so they go out again under other ids.
                if not self._settings.connector and self._ledger.ambiguous_ids.recall_outstanding():
                    want_round(self._ledger)
        if finished:
            self._queue.pop(0)
        else:
            self.importing = job
        return finished

    def _note_growth(self) -> None:
        state = self._ledger.progress.state()
        # This holds before the first round ends too, or it might stop on the pool as it was.
        if state.round or self._ledger.facts.pool_version is not None:
            restart_curve(self._ledger, "the pool grew")
            want_round(self._ledger)
            # A stop holds for one pool only, but only the user may raise the budget.
            if state.stop and state.stop["reason"] != "budget":
                resume(self._ledger, "the pool grew")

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
        name = self._settings.pool
        try:
            files = [(path.name, path.stat()) for path in pool_files(self._root / name)]
        except (OSError, AldaemonError):
            return None  # the ledger holds the items
        versions = [(os.fsencode(file), one.st_size, one.st_mtime_ns) for file, one in files]
        changed = max((status.st_ctime for _, status in files), default=0)
        return fingerprint(name, versions, self._how_read), changed

    def _queue_pool_file(self, *, at_start: bool) -> None:
        if (change := self._pool_file_change()) and (at_start or change[1] > SETTLE_SECONDS):
            name = self._settings.pool

            def finish(_: PoolImport) -> None:
                self._ledger.facts.pool_version = change[0]
                self._unread_since = None

            self._queue.append(ItemFile(self._root / name, name, "pool", finish))

    def _queue_confidence_file(self) -> None:
        name = self._settings.confidence_set
        if name == self._ledger.facts.confidence_file:
            return
        with self._ledger.transaction():
            self._ledger.items.release("confidence")
            self._ledger.facts.confidence_file = None
            self._ledger.facts.rows_drawn_from = None
        if name is None:
            return

        def finish(job: PoolImport) -> None:
            reserve_from_file(self._settings, self._ledger, job.rows)
            self._ledger.facts.confidence_file = name

        self._queue.append(ItemFile(self._root / name, name, "confidence", finish))
