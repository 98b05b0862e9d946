"""Having an encoder fine-tuned as the labels grow, and once more after the stop.

Only the model that users get can include it. Batches and the stopping rule never do.
"""

import secrets
import time

from msgspec.structs import replace

from aldaemon.artifacts.manifests import RoundOrder, model_of, outcome_of
from aldaemon.artifacts.store import Store
from aldaemon.learning.round_types import FEWEST_LABELS_TO_TUNE, RoundRequest, TuningOutcome
from aldaemon.ledger import Ledger
from aldaemon.ledger.progress import Tuning
from aldaemon.service.jobs.dispatcher import Job
from aldaemon.service.state import record_tuning

_GROWTH = 2  # so all the tuning of a project takes about twice as long as its last
_STALE_GROWTH = 3  # by then the model alone may have overtaken the blend that was judged
_QUIET_SECONDS = 3.0


class FineTuning:
    def __init__(self, ledger: Ledger, store: Store, *, is_enabled: bool) -> None:
        self._ledger, self._store, self._is_enabled = ledger, store, is_enabled
        self.running: Tuning | None = None
        self._started = 0.0
        # A failure is tried again after a restart, which may have mended it.
        self._has_tried = False

    def in_use(self) -> str | None:
        """Return the artifact of the tuned encoder that the model should include, if any."""
        last = self._ledger.progress.state().tuning if self._is_enabled else None
        if not (last and last.is_better and self._holds(last)):
            return None
        is_stale = self._ledger.labels.count() > _STALE_GROWTH * last.labelled
        return None if is_stale or model_of(last.name) not in self._store else model_of(last.name)

    def advance(self, setup: str, silence: float) -> None:
        if not self._is_enabled:
            return
        if (running := self.running) and outcome_of(running.name) in self._store:
            self._commit(running, self._store.read(outcome_of(running.name), TuningOutcome))
        elif running and not (
            running.name in self._store and running.setup == setup and self._holds(running)
        ):
            self.running = None
        elif not running and self._is_due(silence):
            self._start(setup)

    def jobs(self) -> list[Job]:
        if (running := self.running) is None:
            return []
        return [Job("fine_tune", outcome_of(running.name), running.name, background=True)]

    def _holds(self, tuning: Tuning) -> bool:
        """Whether the classes, the settings and the labels that it learnt are all unchanged."""
        return tuning.segment == self._ledger.progress.state().segment and (
            not self._ledger.statistics.revised(tuning.seq, tuning.seq).items
        )

    def _is_due(self, silence: float) -> bool:
        ledger, state = self._ledger, self._ledger.progress.state()
        last = (state.failed_tuning if self._has_tried else None) or state.tuning
        labelled = ledger.labels.count()
        if state.seeding or labelled < FEWEST_LABELS_TO_TUNE:
            return False
        if not state.stop:
            return labelled >= _GROWTH * (last.labelled if last else FEWEST_LABELS_TO_TUNE)
        return silence >= _QUIET_SECONDS and (
            last is None
            or last.segment != state.segment
            or (last.is_better and model_of(last.name) not in self._store)
            or ledger.statistics.has_more_to_learn(last.seq)
        )

    def _start(self, setup: str) -> None:
        ledger, state = self._ledger, self._ledger.progress.state()
        name = f"tuning-{secrets.token_hex(4)}"
        request = RoundRequest(state.round, ledger.labels.outside_audit()[0], [], [], 0)
        self._store.write(name, RoundOrder(setup, request))
        seq, labelled = ledger.labels.last_seq(), ledger.labels.count()
        self.running, self._started = (
            Tuning(name, setup, seq, state.segment, labelled),
            time.monotonic(),
        )

    def _commit(self, tuning: Tuning, outcome: TuningOutcome) -> None:
        with self._ledger.transaction():
            record_tuning(
                self._ledger, replace(tuning, outcome=outcome), time.monotonic() - self._started
            )
        self.running, self._has_tried = None, True
