"""Carrying out the requests that `add`, `resume` and `review --send` have left."""

import time
from pathlib import Path

from aldaemon.config.project import Project
from aldaemon.config.settings import Settings
from aldaemon.ledger import Ledger
from aldaemon.records import Offer, Rejection
from aldaemon.service.commands.requests import Add, Resume, Review, waiting
from aldaemon.service.pool.watcher import PoolWatcher
from aldaemon.service.rounds.commit import publish_batch
from aldaemon.service.state import record_review, restart_curve, resume

_LOOK_SECONDS = 0.25


class CommandHandler:
    def __init__(
        self, project: Project, settings: Settings, ledger: Ledger, pool: PoolWatcher
    ) -> None:
        self._project, self._settings, self._ledger = project, settings, ledger
        self._pool = pool
        self._looked = -_LOOK_SECONDS

    @property
    def has_items_waiting(self) -> bool:
        return any(isinstance(request, Add) for _, request in waiting(self._project))

    def step(self) -> None:
        if self._pool.has_backlog or time.monotonic() - self._looked < _LOOK_SECONDS:
            return
        self._looked = time.monotonic()
        for path, request in waiting(self._project):
            if request is None:
                self._set_aside(path)
                continue
            if isinstance(request, Add):
                self._add(path, request)
                return
            # A crash between the commit and the deletion must not act on it twice.
            if self._ledger.facts.last_request != path.name:
                with self._ledger.transaction():
                    self._carry_out(request)
                    self._ledger.facts.last_request = path.name
            path.unlink()

    def _set_aside(self, path: Path) -> None:
        rejection = Rejection(0, "cannot be understood; run the command that left it again")
        with self._ledger.transaction():
            self._pool.rejections.add(f"state/requests/{path.name}", [rejection])
        path.rename(path.with_suffix(".refused"))

    def _add(self, path: Path, request: Add) -> None:
        copy = path.with_name(request.copy)

        def done() -> None:
            path.unlink(missing_ok=True)
            copy.unlink(missing_ok=True)
            self._looked = -_LOOK_SECONDS

        self._pool.add(copy, request.source, done)

    def _carry_out(self, request: Resume | Review) -> None:
        match request:
            case Resume():
                self._resume()
            case Review(ids):
                self._send_for_review(ids)

    def _resume(self) -> None:
        restart_curve(self._ledger, "the project was resumed")
        if self._ledger.progress.state().stop:
            resume(self._ledger, "resume")

    def _send_for_review(self, ids: list[str]) -> None:
        found, busy = self._ledger.items.by_id(ids), set(self._ledger.outstanding.rows())
        chosen = []
        for item_id in ids:
            if (stored := found.get(item_id)) and stored.row not in busy:
                busy.add(stored.row)
                chosen.append(stored)
        if chosen:
            number = record_review(self._ledger)
            # No suggestion goes with them, because it would sway the second opinion.
            batch = [(stored, Offer(stored.item, number, purpose="review")) for stored in chosen]
            publish_batch(self._settings, self._ledger, number, batch, review=True)
