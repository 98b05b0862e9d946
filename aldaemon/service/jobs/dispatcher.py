"""Queueing jobs and retrying them. A job is done only when its artifact exists."""

import secrets
import time
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

import structlog
from redis import Redis

from aldaemon.artifacts.store import Store
from aldaemon.config.settings import Settings
from aldaemon.service.jobs.worker_monitor import WorkerMonitor
from aldaemon.service.problems import Problems
from aldaemon.transport.jobs import JobName, Report, SealedJob, job_queue
from aldaemon.transport.keys import Keys

log = structlog.get_logger()

_CHECK_SECONDS = 0.5
_UNCLAIMED_SECONDS = 2.5
_LONGEST_PAUSE_SECONDS = 3.0
_FAILURES_BEFORE_A_PROBLEM = 2
_UNWANTED_SECONDS = 5.0
_MOST_QUEUED = 256
_MOST_QUICK_RETRIES = 200  # a worker that cannot see the artifacts finds them all missing, for ever


@dataclass(frozen=True)
class Job:
    name: JobName
    target: str
    manifest: str
    number: int = 0
    background: bool = False


@dataclass
class _Attempt:
    job: Job
    id: str
    failures_before: int
    worker: str | None = None
    started: float = 0.0  # or last made progress
    last_seen: float = field(default_factory=time.monotonic)  # in its queue, or with its worker


class Dispatcher:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        redis: Redis,
        monitor: WorkerMonitor,
        problems: Problems,
    ) -> None:
        self._store, self._redis, self._monitor, self._problems = store, redis, monitor, problems
        self._job_timeout = settings.workers.job_timeout_seconds
        keys = Keys(settings.name)
        self._queues = {
            False: job_queue(keys.round_queue, redis),
            True: job_queue(keys.background_queue, redis),
        }
        self._attempts: dict[str, _Attempt] = {}
        self._failures: Counter[str] = Counter()
        self._not_before: dict[str, float] = {}
        self._round_not_before = 0.0
        self._checked = 0.0
        self._has_cleared_queues = False
        self.progress: dict[str, int] = {}  # rows embedded so far, by target
        self.failure_count = 0  # after any failure, an artifact may be missing

    def require(self, jobs: Iterable[Job]) -> None:
        """Queue those of these jobs that are not done or under way, and withdraw all others."""
        if not self._has_cleared_queues:
            for queue in self._queues.values():
                queue.empty()  # type: ignore[no-untyped-call]
            self._has_cleared_queues = True
        wanted = {job.target: job for job in jobs}
        self._clear_failures_except({job.name for job in wanted.values()})
        for attempt in list(self._attempts.values()):
            if attempt.job.target in self._store:
                self._succeed(attempt)
            elif (job := wanted.get(attempt.job.target)) is None or (
                job != attempt.job and not attempt.worker  # its manifest will be swept away
            ):
                self._withdraw(attempt)
        under_way = {attempt.job.target for attempt in self._attempts.values()}
        for job in wanted.values():
            rested = time.monotonic() >= self._not_before.get(job.name, 0)
            room = len(self._attempts) < _MOST_QUEUED or not job.background
            if job.target not in under_way and rested and room and job.target not in self._store:
                self._enqueue(job)

    def note_made(self, target: str) -> None:
        for attempt in list(self._attempts.values()):
            if attempt.job.target == target:
                self._succeed(attempt)

    def is_backing_off(self) -> bool:
        """Whether a job of a round has just failed."""
        return time.monotonic() < self._round_not_before

    def listen(self) -> None:
        for report in self._monitor.reports():
            self._take_report(report)
        if time.monotonic() - self._checked > _CHECK_SECONDS and self._attempts:
            self._checked = time.monotonic()
            self._look_for_losses()

    def _enqueue(self, job: Job) -> None:
        attempt = _Attempt(job, f"{job.target}-{secrets.token_hex(4)}", self._failures[job.name])
        with self._redis.pipeline() as pipeline:
            self._queues[job.background].enqueue_call(
                job.name,
                args=(job.manifest, job.number),
                job_id=attempt.id,
                timeout=-1,  # RQ's own limit cannot interrupt compiled code
                result_ttl=0,
                failure_ttl=60,
                pipeline=pipeline,
            )
            pipeline.execute()
        self._attempts[attempt.id] = attempt

    def _take_report(self, report: Report) -> None:
        if (attempt := self._attempts.get(report.job or "")) is None:
            return
        attempt.last_seen = time.monotonic()
        if attempt.worker is None:
            attempt.worker, attempt.started = report.worker, time.monotonic()
        if report.progress > self.progress.get(attempt.job.target, 0):
            attempt.started = time.monotonic()
            self.progress[attempt.job.target] = report.progress
        if report.state == "failed":
            self._fail(attempt, report.cause or "no cause was given", report.found_damage)
        elif report.state == "paused":
            del self._attempts[attempt.id]

    def _look_for_losses(self) -> None:
        """Fail the jobs lost with a dead or frozen worker, or a flushed or restarted Redis."""
        queued = {job_id for queue in self._queues.values() for job_id in queue.get_job_ids()}
        for report in self._monitor.reports():
            self._take_report(report)
        now = time.monotonic()
        for attempt in list(self._attempts.values()):
            if attempt.id in queued:
                attempt.last_seen = now
            elif attempt.job.target in self._store:
                continue
            elif attempt.worker and self._monitor.is_lost(attempt.worker):
                self._fail(
                    attempt,
                    f"its worker, {attempt.worker}, {self._monitor.cause_of_loss(attempt.worker)}",
                )
            elif attempt.worker and now - attempt.started > self._job_timeout:
                self._monitor.mark_lost(attempt.worker, "ran past workers.job_timeout_seconds")
            elif now - attempt.last_seen > _UNCLAIMED_SECONDS and not self._monitor.is_busy_with(
                attempt.id
            ):
                self._fail(attempt, "it is in no queue, and no worker has it")

    def _succeed(self, attempt: _Attempt) -> None:
        del self._attempts[attempt.id]
        self.progress.pop(attempt.job.target, None)
        self._clear_failures(attempt.job.name)

    def _clear_failures(self, name: str) -> None:
        if self._failures.pop(name, 0):
            self._problems.set(f"job {name}", None)

    def _clear_failures_except(self, wanted: Collection[str]) -> None:
        for name in list(self._failures):
            if name not in wanted and time.monotonic() > self._not_before[name] + _UNWANTED_SECONDS:
                self._clear_failures(name)

    def _fail(self, attempt: _Attempt, cause: str, found_damage: bool = False) -> None:
        self.failure_count += 1
        # Jobs that are lost together count as one failure.
        if self._failures[attempt.job.name] <= attempt.failures_before:
            self._count_failure(attempt.job, cause, found_damage)
        self._withdraw(attempt)

    def _count_failure(self, job: Job, cause: str, found_damage: bool) -> None:
        self._failures[job.name] += 1
        failures, problems = self._failures[job.name], self._problems
        # Damaged shards are found one at a time, so growing pauses would add up.
        doublings = 1 if found_damage and failures < _MOST_QUICK_RETRIES else min(failures, 10)
        pause = min(0.05 * 2**doublings, _LONGEST_PAUSE_SECONDS)
        self._not_before[job.name] = time.monotonic() + pause
        if not job.background:
            self._round_not_before = self._not_before[job.name]
        if failures.bit_count() == 1:  # log only at powers of two
            log.warning(
                "job_failed", job=job.name, target=job.target, failures=failures, cause=cause
            )
            if failures >= _FAILURES_BEFORE_A_PROBLEM:
                problems.set(f"job {job.name}", f"keeps failing: {cause}")

    def _withdraw(self, attempt: _Attempt) -> None:
        del self._attempts[attempt.id]
        queue = self._queues[attempt.job.background]
        queue.remove(attempt.id)
        self._redis.delete(SealedJob.key_for(attempt.id))
