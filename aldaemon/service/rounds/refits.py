"""Training the delivered model between rounds, on every label outside the audit.

A refit adds no point and sends no batch, and no round reads its model.
"""

import math
import secrets
import time
from dataclasses import dataclass, field

from aldaemon.artifacts.checksum import stated_checksum
from aldaemon.artifacts.manifests import RoundOrder, model_of, outcome_of
from aldaemon.learning.round_types import Estimate, RoundOutcome, RoundRequest
from aldaemon.ledger.progress import Delivered, ProjectState
from aldaemon.service.context import Context
from aldaemon.service.jobs.dispatcher import Job
from aldaemon.service.rounds.timing import is_refit_due, rest_after_refit


@dataclass
class Refit:
    seq: int  # the last annotation that it has seen
    started: float
    name: str = field(default_factory=lambda: f"refit-{secrets.token_hex(4)}")


def deliver(
    context: Context, loop: ProjectState, model: str | None, seq: int, audit: Estimate | None
) -> None:
    """Make this the model that users get. None: the labels are too few to learn from."""
    if model:
        loop.models["last"] = model
    else:
        loop.models.pop("last", None)
    loop.delivered, loop.audit = Delivered(seq, loop.era, _checksum(context, loop)), audit


def _checksum(context: Context, loop: ProjectState) -> bytes:
    model = loop.models.get("last")
    return stated_checksum(context.store.path(model)) if model else b""


class Refits:
    def __init__(self, context: Context) -> None:
        self._context, self._ledger, self._store = context, context.ledger, context.store
        self.running: Refit | None = None
        self._behind: tuple[Delivered | None, float] | None = None  # which model, and since when
        self._rests_until = -math.inf

    def is_due(self, silence: float) -> bool:
        loop, now = self._ledger.progress.state(), time.monotonic()
        if self.running or not self._is_needed(loop):
            return False
        if self._behind is None or self._behind[0] != loop.delivered:
            self._behind = (loop.delivered, now)
        return now >= self._rests_until and is_refit_due(silence, now - self._behind[1])

    def start(self, setup: str, round_number: int) -> None:
        ledger, self.running = self._ledger, None
        refit = Refit(ledger.labels.last_seq(), time.monotonic())
        labelled, _ = ledger.labels.outside_audit()
        if not self._context.task.can_learn(labelled.labels):
            self._commit(refit, None, None)
            return
        request = RoundRequest(round_number, labelled, [], [], 0, audit=ledger.labels.audited())
        if points := ledger.progress.points():
            request.tuning = points[-1].evidence.tuning
        self._store.write(refit.name, RoundOrder(setup, request))
        self.running = refit

    def jobs(self) -> list[Job]:
        if (refit := self.running) is None:
            return []
        return [Job("refit", outcome_of(refit.name), refit.name, background=True)]

    def collect(self) -> None:
        if (refit := self.running) and outcome_of(refit.name) in self._store:
            outcome = self._store.read(outcome_of(refit.name), RoundOutcome)
            self._commit(refit, model_of(refit.name), outcome.audit)
            now = time.monotonic()
            self.running, self._rests_until = None, now + rest_after_refit(now - refit.started)

    def note_setback(self, *, holds_a_stop: bool) -> None:
        """A refit that fails may owe it to its labels or a damaged order: plan it afresh.

        So too if a stop waits for it, since the stop counts the tries.
        """
        if (refit := self.running) and (
            holds_a_stop
            or refit.name not in self._store
            or refit.seq != self._ledger.labels.last_seq()
        ):
            self.running = None

    def _is_needed(self, loop: ProjectState) -> bool:
        delivered, checksum = loop.delivered, _checksum(self._context, loop)
        return (
            delivered is None
            or delivered.era != loop.era  # the settings may have changed
            or ("last" in loop.models and not checksum)  # its artifact was lost
            or delivered.checksum != checksum  # or made anew, by a job that ran twice
            or self._ledger.statistics.has_more_to_learn(delivered.seq)
        )

    def _commit(self, refit: Refit, model: str | None, audit: Estimate | None) -> None:
        with self._ledger.progress.changing_loop() as loop:
            if not loop.delivered or refit.seq >= loop.delivered.seq:
                deliver(self._context, loop, model, refit.seq, audit)
