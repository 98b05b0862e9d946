"""Training the model that users get between rounds, on every label outside the audit.

A refit does not count towards the stopping rule and sends no batch, and no round reads its model.
"""

import math
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from aldaemon.artifacts.manifests import RoundOrder, model_of, outcome_of
from aldaemon.artifacts.store import Store
from aldaemon.learning.round_types import Estimate, RoundOutcome, RoundRequest
from aldaemon.learning.tasks import Task
from aldaemon.ledger import Ledger
from aldaemon.ledger.progress import Delivered, ProjectState
from aldaemon.service.jobs.dispatcher import Job
from aldaemon.service.rounds.commit import checksum_of
from aldaemon.service.state import deliver_model

_PAUSE_SECONDS = 1.0
_SHORTEST_REST_SECONDS = 5.0
LONGEST_LAG_SECONDS = 30.0
_REST_PER_SECOND_OF_WORK = 2


@dataclass
class Refit:
    seq: int  # the last annotation that it has seen
    started: float
    tuned: str | None
    name: str = field(default_factory=lambda: f"refit-{secrets.token_hex(4)}")


class Refits:
    def __init__(
        self, task: Task, ledger: Ledger, store: Store, tuned: Callable[[], str | None]
    ) -> None:
        """`tuned` gives the artifact of the fine-tuned encoder to include."""
        self._task, self._ledger, self._store, self._tuned = task, ledger, store, tuned
        self.running: Refit | None = None
        self._behind: tuple[Delivered | None, float] | None = None  # which model, and since when
        self._rests_until = -math.inf

    def is_due(self, silence: float) -> bool:
        state, now = self._ledger.progress.state(), time.monotonic()
        if self.running or not self._is_needed(state):
            return False
        if self._behind is None or self._behind[0] != state.delivered:
            self._behind = (state.delivered, now)
        has_waited = silence >= _PAUSE_SECONDS or now - self._behind[1] >= LONGEST_LAG_SECONDS
        return has_waited and now >= self._rests_until

    def start(self, setup: str, round_number: int) -> None:
        ledger, self.running = self._ledger, None
        refit = Refit(ledger.labels.last_seq(), time.monotonic(), self._tuned())
        labelled, _ = ledger.labels.outside_audit()
        if not self._task.can_learn(labelled.labels):
            self._commit(refit, None, None)
            return
        request = RoundRequest(round_number, labelled, [], [], 0, audit=ledger.labels.audited())
        request.tuning = ledger.progress.curve().tuning
        self._store.write(refit.name, RoundOrder(setup, request, tuned=refit.tuned))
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
            # Answers that come meanwhile share the next refit, and workers stay free for rounds.
            rest = max(_REST_PER_SECOND_OF_WORK * (now - refit.started), _SHORTEST_REST_SECONDS)
            self.running, self._rests_until = None, now + min(rest, LONGEST_LAG_SECONDS)

    def note_failure(self, *, holds_a_stop: bool) -> None:
        """Plan a failed refit again if its labels or a damaged order may be the cause.

        It is also planned again if a stop waits for it, since the stop counts the attempts.
        """
        if (refit := self.running) and (
            holds_a_stop
            or refit.name not in self._store
            or refit.tuned != self._tuned()
            or refit.seq != self._ledger.labels.last_seq()
        ):
            self.running = None

    def _is_needed(self, state: ProjectState) -> bool:
        delivered, checksum = state.delivered, checksum_of(self._store, state.models.get("last"))
        return (
            delivered is None
            or delivered.segment != state.segment  # the settings may have changed
            or ("last" in state.models and not checksum)  # its artifact was lost
            or delivered.checksum != checksum  # or made again, by a job that ran twice
            or delivered.tuned != self._tuned()
            or self._ledger.statistics.has_more_to_learn(delivered.seq)
        )

    def _commit(self, refit: Refit, model: str | None, audit: Estimate | None) -> None:
        delivered = self._ledger.progress.state().delivered
        if not delivered or refit.seq >= delivered.seq:
            with self._ledger.transaction():
                checksum = checksum_of(self._store, model)
                deliver_model(self._ledger, model, checksum, refit.seq, audit, refit.tuned)
