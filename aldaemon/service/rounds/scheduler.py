"""One round at a time: see that it is due, have workers run it, and commit its outcome."""

import time

import structlog

from aldaemon.artifacts.manifests import RoundOrder, model_of, outcome_of, shortlist_of
from aldaemon.learning.round_types import RoundOutcome
from aldaemon.service.intake.storing import Intake
from aldaemon.service.jobs.dispatcher import Dispatcher, Job
from aldaemon.service.jobs.featurising import Featurising
from aldaemon.service.rounds.commit import commit_round, would_stop
from aldaemon.service.rounds.plan import RoundPlan, plan_round, sample_order, whole_pool_order
from aldaemon.service.rounds.refits import Refits
from aldaemon.service.rounds.revisions import Revisions
from aldaemon.service.rounds.timing import Tally, is_round_due, may_be_mid_import

log = structlog.get_logger()

# Past these, a batch is drawn from a sample rather than keep annotators waiting for features.
_PATIENCE_FOR_EMBEDDINGS_SECONDS = 3.0
_MOST_ROWS_BEFORE_A_FIRST_BATCH = 200_000
_FEW_ROWS_TO_EMBED = 1024
_LONGEST_BACKLOG_SECONDS = 30.0
# Neither labels that never cease to come nor a refit that fails may hold a stop back.
_MOST_REFITS_FOR_A_STOP = 3


class Rounds:
    def __init__(self, intake: Intake, dispatcher: Dispatcher) -> None:
        self._intake, self._context, self._dispatcher = intake, intake.context, dispatcher
        self._ledger, self._store = self._context.ledger, self._context.store
        self.features = Featurising(self._context)
        self.running: tuple[RoundPlan, RoundOrder] | None = None
        self.refits, self._revisions = Refits(self._context), Revisions(self._context)
        self._refits_for_stop = 0
        self._due_since: float | None = None
        self._deferred = (-1, 0.0)
        self._setbacks = 0

    @property
    def is_due(self) -> bool:
        return self._due_since is not None

    def collect(self) -> None:
        """Commit the round that is running, or the refit, if its outcome has come."""
        if self._setbacks != self._dispatcher.setbacks:
            self._setbacks = self._dispatcher.setbacks
            self.features.look_again()
            self.refits.note_setback(holds_a_stop=self._is_stop_held)
        self.refits.collect()
        if self.running is None:
            return
        plan, _ = self.running
        loop, outcome = self._ledger.progress.state(), outcome_of(plan.order_name)
        if loop.era != plan.era or loop.round + 1 != plan.request.round:
            self.running = None  # overtaken by `add`, `resume` or a review
        elif outcome in self._store:
            self._dispatcher.note_made(outcome)
            if not self._is_stop_held and self._commit(
                plan, self._store.read(outcome, RoundOutcome)
            ):
                self.running = None
        elif self._is_failing(plan):
            self.running = None

    def advance(self, *, importing: bool, backlog: bool) -> None:
        """Start a round or a refit if one is due, and have the jobs that are needed under way."""
        self._revisions.step(backlog=backlog or importing)
        if self.running is None and not importing:
            # Not during a round, whose plan would take the returned items for used up.
            self._end_leases()
            should_start = self._should_start(backlog)
            if should_start or not self.refits.running:
                self._follow_new_rows()
            if should_start:
                self._start()
        if not importing and self._should_refit(backlog):
            self.refits.start(self.features.name, self._ledger.progress.state().round)
        background = self.features.jobs()
        refit = self.refits.jobs() if self.features.is_ready else []
        self._dispatcher.require([*self._round_jobs(), *refit, *background])

    @property
    def _is_stop_held(self) -> bool:
        return bool(self._refits_for_stop and self.refits.running)

    def _commit(self, plan: RoundPlan, outcome: RoundOutcome) -> bool:
        """False if it is a stop, and must wait until the model that it names has caught up."""
        if (
            self._refits_for_stop < _MOST_REFITS_FOR_A_STOP
            and self._leaves_model_behind(plan)
            and would_stop(self._context, plan, outcome)
        ):
            self._follow_new_rows()
            self.refits.start(self.features.name, plan.request.round)
            self._refits_for_stop += 1
            return False
        commit_round(self._context, plan, outcome)
        self._refits_for_stop = 0
        return True

    def _leaves_model_behind(self, plan: RoundPlan) -> bool:
        delivered = self._ledger.progress.state().delivered
        seq = max(delivered.seq if delivered else 0, plan.seq if plan.delivers else 0)
        return self._ledger.statistics.has_more_to_learn(seq)

    def _follow_new_rows(self) -> None:
        if self.features.rows != self._ledger.items.row_count():
            self.features, self.refits.running = Featurising(self._context), None

    def _should_refit(self, backlog: bool) -> bool:
        is_busy = backlog or self.is_due or self.running
        return (
            self.refits.is_due(0 if is_busy else time.monotonic() - self._intake.last_arrival)
            and not (self.running and self.running[0].delivers)
            and self.features.rows == self._ledger.items.row_count()
        )

    def _is_failing(self, plan: RoundPlan) -> bool:
        """A round that fails may owe it to its labels or a damaged order: plan it afresh."""
        return plan.order_name not in self._store or (
            self._dispatcher.is_backing_off() and plan.seq != self._ledger.labels.last_seq()
        )

    def _end_leases(self) -> None:
        settings, oldest = self._context.settings, self._ledger.outstanding.oldest_sent()
        sent_before = time.time() - settings.rounds.lease_seconds
        if settings.connector or oldest is None or oldest > sent_before:
            return
        with self._ledger.progress.changing_loop() as loop:
            count = self._ledger.outstanding.expire(sent_before)
            loop.round_wanted = True
        log.info("leases_ended", count=count)

    def _should_start(self, backlog: bool) -> bool:
        context, loop = self._context, self._ledger.progress.state()
        if loop.stop:
            self._due_since = None
            return False
        now = time.monotonic()
        silence = now - self._intake.last_arrival
        tally = Tally(
            context.settings.selection.batch,
            context.measure(self._ledger.labels.answered_since(loop.round_seq)),
            context.measure(self._ledger.outstanding.awaited()),
            context.measure(self._ledger.outstanding.awaited(since_round=loop.batch_round)),
        )
        if not (
            loop.round_wanted or is_round_due(tally, silence, context.settings.rounds.quiet_seconds)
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
        plan = plan_round(self._context)
        wants_batch = plan.request.wanted > 0 and plan.out_of is None
        if plan.can_learn and self._are_features_near():
            order = whole_pool_order(self._context, plan, self.features)
        elif not plan.can_learn and not wants_batch:
            if self._commit(plan, RoundOutcome([])):
                self._due_since = None
            self._context.wake()
            return
        elif not plan.can_learn or (wants_batch and self._may_use_a_sample()):
            order = sample_order(self._context, plan, self.features)
        else:
            self._deferred = (plan.seq, time.monotonic())
            return
        self._store.write(plan.order_name, order)
        self.running, self._due_since, self._refits_for_stop = (plan, order), None, 0
        if plan.delivers:
            self.refits.running = None

    def _waits_for_features(self) -> bool:
        """Spares planning the same deferred round on every turn of the loop."""
        seq, when = self._deferred
        unchanged = seq == self._ledger.labels.last_seq() and time.monotonic() - when < 1
        return unchanged and not self._are_features_near()

    def _are_features_near(self) -> bool:
        """Whether a round may start now and wait for its features, which it then pins."""
        features = self.features
        if self._context.settings.features.uses_embeddings:
            return features.rows - features.rows_done({}) <= _FEW_ROWS_TO_EMBED
        is_first = not self._ledger.progress.state().round
        return features.is_ready or not (
            is_first and features.rows > _MOST_ROWS_BEFORE_A_FIRST_BATCH
        )

    def _may_use_a_sample(self) -> bool:
        waited = time.monotonic() - (self._due_since or 0)
        is_huge = self.features.rows > _MOST_ROWS_BEFORE_A_FIRST_BATCH
        return is_huge or waited > _PATIENCE_FOR_EMBEDDINGS_SECONDS

    def _round_jobs(self) -> list[Job]:
        if self.running is None or self._is_stop_held:
            return []
        plan, order = self.running
        name = plan.order_name
        if order.sample is not None:
            return [Job("sample_round", outcome_of(name), name)]
        if not self.features.is_ready:
            return []
        if not order.parts:
            return [Job("whole_round", outcome_of(name), name)]
        if model_of(name) not in self._store:
            return [Job("train", model_of(name), name)]
        scoring = [
            Job("score_part", shortlist_of(name, n), name, n) for n in range(len(order.parts))
        ]
        unscored = [job for job in scoring if job.target not in self._store]
        return unscored or [Job("conclude", outcome_of(name), name)]
