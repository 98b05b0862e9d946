"""Keeps the ledger's items in step with the pool file, the confidence file and `add`."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from aldaemon.artifacts.manifests import fingerprint
from aldaemon.ledger.history import Loop
from aldaemon.service.folder_inbox import SETTLE_SECONDS
from aldaemon.service.intake import Intake
from aldaemon.service.pool_import import PoolImport
from aldaemon.service.reserves import reserve_from_file
from aldaemon.service.stops import lift_stop

_LOOK_SECONDS = 2.0


@dataclass
class _Pending:
    path: Path
    source: str
    finish: Callable[[PoolImport], None]  # runs in the import's last transaction
    in_pool: bool = True


class PoolKeeper:
    def __init__(self, intake: Intake, on_growth: Callable[[], None]) -> None:
        self._intake, self._context = intake, intake.context
        self._ledger, self._on_growth = self._context.ledger, on_growth
        self._queue: list[_Pending] = []
        self.importing: PoolImport | None = None
        self._looked = time.monotonic()
        self._queue_pool_file(at_start=True)
        self._queue_confidence_file()

    @property
    def has_backlog(self) -> bool:
        return bool(self._queue)

    def add(self, path: Path, source: str, done: Callable[[], None]) -> None:
        self._queue.append(_Pending(path, source, lambda _: self._ledger.db.after_commit(done)))

    def step(self) -> None:
        if not self._queue and time.monotonic() - self._looked > _LOOK_SECONDS:
            self._looked = time.monotonic()
            self._queue_pool_file(at_start=False)
        if not self._queue:
            return
        pending = self._queue[0]
        # Taken out while it runs: after a rollback the file must be read from its start.
        job, self.importing = self.importing, None
        job = job or PoolImport(self._intake, pending.path, pending.source, in_pool=pending.in_pool)
        had = job.added
        with self._ledger.history.changing_loop() as loop:
            finished = job.advance()
            if job.added > had:
                self._note_growth(loop)
            if finished:
                pending.finish(job)
        if finished:
            self._queue.pop(0)
            self._on_growth()
        else:
            self.importing = job
        self._context.wake()

    def _note_growth(self, loop: Loop) -> None:
        # Also before the first round ends, or it might stop on the pool that it was planned for.
        if loop.round or self._ledger.db.fact("pool_file", str) is not None:
            self._context.start_era(loop, "the pool grew")
            loop.round_wanted = True
            # A stop holds for one pool only. The budget is the user's to raise.
            if loop.stop and loop.stop["reason"] != "budget":
                lift_stop(self._context, loop, "the pool grew")

    def _queue_pool_file(self, *, at_start: bool) -> None:
        settings = self._context.settings
        path = self._context.project.root / settings.pool
        try:
            status = path.stat()
        except OSError:
            return  # the ledger holds the items
        how_read = (settings.columns.model_dump(), settings.files.encoding)
        version = fingerprint(settings.pool, status.st_size, status.st_mtime_ns, *how_read)
        settled = at_start or abs(time.time() - status.st_ctime) > SETTLE_SECONDS
        if settled and version != self._ledger.db.fact("pool_file", str):
            self._queue.append(
                _Pending(
                    path, settings.pool, lambda _: self._ledger.db.set_fact("pool_file", version)
                )
            )

    def _queue_confidence_file(self) -> None:
        name = self._context.settings.confidence_set
        if name == self._ledger.db.fact("confidence_file", str):
            return
        with self._ledger.db.transaction():
            self._ledger.items.release("confidence")
            self._ledger.db.forget_fact("confidence_file")
            self._ledger.db.forget_fact("drawn_from_rows")
        if name is None:
            return

        def finish(job: PoolImport) -> None:
            reserve_from_file(self._context, job.rows)
            self._ledger.db.set_fact("confidence_file", name)

        self._queue.append(_Pending(self._context.project.root / name, name, finish, in_pool=False))
