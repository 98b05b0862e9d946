"""Acting on what `add`, `resume` and `review --send` have left."""

import time
from pathlib import Path

from aldaemon.ledger.progress import ProjectState
from aldaemon.records import Offer, Rejection
from aldaemon.service.commands.requests import Add, Resume, Review, waiting
from aldaemon.service.intake.storing import Intake
from aldaemon.service.pool.watcher import PoolWatcher
from aldaemon.service.rounds.publishing import publish_batch
from aldaemon.service.stops import lift_stop

_LOOK_SECONDS = 0.25


class CommandHandler:
    def __init__(self, intake: Intake, pool: PoolWatcher) -> None:
        self._context, self._refusals = intake.context, intake.refusals
        self._ledger, self._pool = self._context.ledger, pool
        self._looked = -_LOOK_SECONDS

    @property
    def has_items_waiting(self) -> bool:
        return any(isinstance(request, Add) for _, request in waiting(self._context.project))

    def step(self) -> None:
        if self._pool.has_backlog or time.monotonic() - self._looked < _LOOK_SECONDS:
            return
        self._looked = time.monotonic()
        for path, request in waiting(self._context.project):
            if request is None:
                self._set_aside(path)
                continue
            if isinstance(request, Add):
                self._add(path, request)
                return
            # A crash between the commit and the deletion must not act on it twice.
            if self._ledger.facts.last_request != path.name:
                with self._ledger.progress.changing_loop() as loop:
                    self._act(loop, request)
                    self._ledger.facts.last_request = path.name
            path.unlink()

    def _set_aside(self, path: Path) -> None:
        refusal = Rejection(0, "cannot be understood; run the command that left it again")
        with self._ledger.transaction():
            self._refusals.add(f"state/requests/{path.name}", [refusal])
        path.rename(path.with_suffix(".refused"))

    def _add(self, path: Path, request: Add) -> None:
        copy = path.with_name(request.copy)

        def done() -> None:
            path.unlink(missing_ok=True)
            copy.unlink(missing_ok=True)
            self._looked = -_LOOK_SECONDS

        self._pool.add(copy, request.source, done)
        self._context.wake()

    def _act(self, loop: ProjectState, request: Resume | Review) -> None:
        if isinstance(request, Resume):
            self._context.start_era(loop, "the project was resumed")
            if loop.stop:
                lift_stop(self._context, loop, "resume")
            return
        found = self._ledger.items.by_id(request.ids)
        busy = set(self._ledger.outstanding.rows())
        batch = []
        # No suggestion goes with them: it would sway the second opinion.
        for item_id in request.ids:
            if (stored := found.get(item_id)) and stored.row not in busy:
                busy.add(stored.row)
                batch.append((stored, Offer(stored.item, loop.round + 1, purpose="review")))
        if batch:
            loop.round += 1
            publish_batch(self._context, loop.round, batch, review=True)
