"""One round at a time: see that it is due, have workers run it, and commit its outcome."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import structlog

from aldaemon.artifacts.manifests import model_of, outcome_of, shortlist_of
from aldaemon.artifacts.store import Store
from aldaemon.config.project import Project
from aldaemon.config.settings import Settings
from aldaemon.learning.round_types import RoundOutcome
from aldaemon.learning.tasks import task_for
from aldaemon.ledger import Ledger
from aldaemon.service.jobs.dispatcher import Dispatcher, Job
from aldaemon.service.jobs.featurising import Featurising
from aldaemon.service.rounds.commit import Committer
from aldaemon.service.rounds.corrections import Corrections
from aldaemon.service.rounds.fine_tuning import FineTuning
from aldaemon.service.rounds.plan import Planner, RoundPlan
from aldaemon.service.rounds.refits import Refits
from aldaemon.service.state import want_round

log = structlog.get_logger()

# Past these limits a batch is drawn from a sample, so that annotators do not wait for features.
_PATIENCE_FOR_EMBEDDINGS_SECONDS = 3.0
_MOST_ROWS_BEFORE_A_FIRST_BATCH = 200_000
_FEW_BYTES_TO_EMBED = 120_000
_MANY_BYTES_TO_EMBED = 300_000  # too many for patience to be of use
_LONGEST_BACKLOG_SECONDS = 30.0
# A stop must not be held back for ever by labels that keep coming or by a failing refit.
_MOST_REFITS_FOR_A_STOP = 3
NEARLY_ANSWERED = 0.8
# Answers that nobody asked for may be the start of an import, which should make one round.
IMPORT_PAUSE_SECONDS = 0.25
LONGEST_IMPORT_SECONDS = 10.0


@dataclass(frozen=True)
class Tally:
    """Amounts are in the unit of a batch: items, or words."""

    batch: int
    answered: int  # since the last round
    outstanding: int
    outstanding_from_last_batch: int


def is_round_due(tally: Tally, silence: float, quiet_seconds: float) -> bool:
    if not tally.outstanding:
        return True
    if tally.answered >= tally.batch:
        return True
    if tally.answered < NEARLY_ANSWERED * min(tally.batch, tally.answered + tally.outstanding):
        return False
    # Items that are left over from earlier batches do not make every round wait.
    return silence >= quiet_seconds or not tally.outstanding_from_last_batch


def may_be_mid_import(tally: Tally, silence: float, due_for: float) -> bool:
    unasked = tally.outstanding_from_last_batch > 0
    return unasked and silence < IMPORT_PAUSE_SECONDS and due_for < LONGEST_IMPORT_SECONDS


class Scheduler:
    def __init__(
        self,
        project: Project,
        settings: Settings,
        encoder: str | None,
        ledger: Ledger,
        dispatcher: Dispatcher,
        wake: Callable[[], None],
    ) -> None:
        store = Store(project.artifacts)
        self._settings, self._ledger, self._store = settings, ledger, store
        self._dispatcher, self._wake = dispatcher, wake
        self._planner = Planner(settings, ledger)
        self._committer = Committer(project, settings, ledger, store)
        self._corrections = Corrections(settings, ledger, self._planner)
        self._featurise = partial(Featurising, settings, encoder, ledger, store, wake)
        self.features = self._featurise()
        self.tuning = FineTuning(
            ledger, store, is_enabled=bool(settings.recipe().features.fine_tune)
        )
        self.refits = Refits(task_for(settings), ledger, store, self.tuning.in_use)
        self.running: RoundPlan | None = None
        self._refits_for_stop = 0
        self._due_since: float | None = None
        self._deferred = (-1, 0.0)
        self._failures_seen = 0

    @property
    def is_due(self) -> bool:
        return self._due_since is not None

    def collect(self) -> None:
        """Commit the round that is running, or the refit, if its outcome has come."""
        if self._failures_seen != self._dispatcher.failure_count:
            self._failures_seen = self._dispatcher.failure_count
            self.features.look_again()
            self.refits.note_failure(holds_a_stop=self._is_stop_held)
        self.refits.collect()
        if (plan := self.running) is None:
            return
        state, outcome = self._ledger.progress.state(), outcome_of(plan.order_name)
        if state.segment != plan.segment or state.round + 1 != plan.request.round:
            self.running = None  # overtaken by `add`, `resume` or a review
        elif outcome in self._store:
            self._dispatcher.note_made(outcome)
            if not self._is_stop_held and self._commit(
                plan, self._store.read(outcome, RoundOutcome)
            ):
                self.running = None
        elif self._is_failing(plan):
            self.running = None

    def advance(self, last_arrival: float, *, importing: bool, backlog: bool) -> None:
        """Start a round or a refit if one is due, and have the jobs that are needed under way."""
        silence = time.monotonic() - last_arrival
        self._corrections.step(backlog=backlog or importing)
        if self.running is None and not importing:
            # This is not done during a round, whose plan counts the returned items as used up.
            self._end_leases()
            should_start = self._should_start(silence, backlog)
            if should_start or not self.refits.running:
                self._follow_new_rows()
            if should_start:
                self._start()
        if self.features.is_ready and self.features.rows == self._ledger.items.row_count():
            self.tuning.advance(self.features.name, silence)
        if not importing and self._should_refit(silence, backlog):
            self.refits.start(self.features.name, self._ledger.progress.state().round)
        background = self.features.jobs()
        if self.features.is_ready:
            background = self.refits.jobs() + self.tuning.jobs()
        elif self._is_embedding_first_batch:
            background = []
        self._dispatcher.require([*self._round_jobs(), *background])

    @property
    def _is_embedding_first_batch(self) -> bool:
        """Annotators have nothing to do yet, so the first batch gets all the processors."""
        plan, settings = self.running, self._settings
        is_first = plan and plan.request.round == 1 and plan.sample_rows is not None
        return bool(is_first and settings.features.uses_embeddings and settings.task != "spans")

    @property
    def _is_stop_held(self) -> bool:
        return bool(self._refits_for_stop and self.refits.running)

    def _commit(self, plan: RoundPlan, outcome: RoundOutcome) -> bool:
        """Returns False if the round is a stop that must wait for the model to be refitted."""
        if (
            self._refits_for_stop < _MOST_REFITS_FOR_A_STOP
            and self._leaves_model_behind(plan)
            and self._committer.would_stop(plan, outcome)
        ):
            self._follow_new_rows()
            self.refits.start(self.features.name, plan.request.round)
            self._refits_for_stop += 1
            return False
        self._committer.commit(plan, outcome)
        self._refits_for_stop = 0
        return True

    def _leaves_model_behind(self, plan: RoundPlan) -> bool:
        delivered = self._ledger.progress.state().delivered
        seq = max(delivered.seq if delivered else 0, plan.seq if plan.delivers else 0)
        return self._ledger.statistics.has_more_to_learn(seq)

    def _follow_new_rows(self) -> None:
        if self.features.rows != self._ledger.items.row_count():
            self.features, self.refits.running = self._featurise(), None

    def _should_refit(self, silence: float, backlog: bool) -> bool:
        is_busy = backlog or self.is_due or self.running
        return (
            self.refits.is_due(0 if is_busy else silence)
            and not (self.running and self.running.delivers)
            and self.features.rows == self._ledger.items.row_count()
        )

    def _is_failing(self, plan: RoundPlan) -> bool:
        """Whether a failed round should be planned again, for new labels or a damaged order."""
        return plan.order_name not in self._store or (
            self._dispatcher.is_backing_off() and plan.seq != self._ledger.labels.last_seq()
        )

    def _end_leases(self) -> None:
        settings, oldest = self._settings, self._ledger.outstanding.oldest_sent()
        sent_before = time.time() - settings.rounds.lease_seconds
        if settings.connector or oldest is None or oldest > sent_before:
            return
        with self._ledger.transaction():
            count = self._ledger.outstanding.expire(sent_before)
            want_round(self._ledger)
        log.info("leases_ended", count=count)

    def _should_start(self, silence: float, backlog: bool) -> bool:
        selection, state = self._settings.selection, self._ledger.progress.state()
        if state.stop:
            self._due_since = None
            return False
        now = time.monotonic()
        tally = Tally(
            selection.batch,
            self._ledger.labels.answered_since(state.round_seq).in_unit(selection),
            self._ledger.outstanding.awaited().in_unit(selection),
            self._ledger.outstanding.awaited(since_round=state.batch_round).in_unit(selection),
        )
        if not (
            state.round_wanted or is_round_due(tally, silence, self._settings.rounds.quiet_seconds)
        ):
            self._due_since = None
            return False
        self._due_since = self._due_since or now
        due_for = now - self._due_since
        if backlog and due_for < _LONGEST_BACKLOG_SECONDS:
            return False
        return not may_be_mid_import(tally, silence, due_for)

    def _start(self) -> None:
        if self._is_stop_held or self._waits_for_features():
            return
        plan = self._planner.plan(is_tuned=bool(self.tuning.in_use()))
        wants_batch = plan.request.wanted > 0 and plan.out_of is None
        if plan.can_learn and self._are_features_near():
            order = self._planner.whole_pool_order(plan, self.features)
        elif not plan.can_learn and not wants_batch:
            if self._commit(plan, RoundOutcome([])):
                self._due_since = None
            self._wake()
            return
        elif not plan.can_learn or (wants_batch and self._may_use_a_sample()):
            order = self._planner.sample_order(plan, self.features)
        else:
            self._deferred = (plan.seq, time.monotonic())
            return
        self._store.write(plan.order_name, order)
        self.running, self._due_since, self._refits_for_stop = plan, None, 0
        if plan.delivers:
            self.refits.running = None

    def _waits_for_features(self) -> bool:
        """This avoids planning the same deferred round on every turn of the loop."""
        seq, when = self._deferred
        unchanged = seq == self._ledger.labels.last_seq() and time.monotonic() - when < 1
        return unchanged and not self._are_features_near()

    def _are_features_near(self) -> bool:
        """Whether the features will be ready so soon that a round may start and wait for them."""
        features = self.features
        if self._settings.features.uses_embeddings:
            return features.bytes_to_embed() <= _FEW_BYTES_TO_EMBED
        is_first = not self._ledger.progress.state().round
        return features.is_ready or not (
            is_first and features.rows > _MOST_ROWS_BEFORE_A_FIRST_BATCH
        )

    def _may_use_a_sample(self) -> bool:
        waited = time.monotonic() - (self._due_since or 0)
        is_huge = self.features.rows > _MOST_ROWS_BEFORE_A_FIRST_BATCH
        is_slow = self._settings.features.uses_embeddings and (
            self.features.bytes_to_embed() > _MANY_BYTES_TO_EMBED
        )
        return is_huge or is_slow or waited > _PATIENCE_FOR_EMBEDDINGS_SECONDS

    def _round_jobs(self) -> list[Job]:
        if (plan := self.running) is None or self._is_stop_held:
            return []
        name = plan.order_name
        if plan.sample_rows is not None:
            return [Job("sample_round", outcome_of(name), name)]
        if not self.features.is_ready:
            return []
        if plan.parts == 1:
            return [Job("whole_round", outcome_of(name), name)]
        if model_of(name) not in self._store:
            return [Job("train", model_of(name), name)]
        scoring = [Job("score_part", shortlist_of(name, n), name, n) for n in range(plan.parts)]
        unscored = [job for job in scoring if job.target not in self._store]
        return unscored or [Job("conclude", outcome_of(name), name)]
