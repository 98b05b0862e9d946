"""Sending the daemon heartbeats, and the result of each job."""

import os
import threading
import time
from contextlib import suppress

import msgspec
import structlog
from redis import Redis, RedisError

from aldaemon.system.notify import Notifier
from aldaemon.transport.jobs import HEARTBEAT_SECONDS, Report

log = structlog.get_logger()

_GRACE_SECONDS = 5  # lets the daemon end its own workers first, and log why


class Reporter:
    def __init__(
        self, redis: Redis, channel: str, name: str, job_timeout: float, notifier: Notifier
    ) -> None:
        self._redis, self._channel, self._name = redis, channel, name
        self._job_timeout, self._notifier = job_timeout, notifier
        self._current = Report(name, "idle")
        self._started = 0.0
        threading.Thread(target=self._beat, name="heartbeat", daemon=True).start()

    def begin(self, job: str) -> None:
        self._started, self._current = time.monotonic(), Report(self._name, "busy", job)
        self.send(self._current)

    def note_progress(self, rows: int) -> None:
        self._started, self._current.progress = time.monotonic(), rows

    def end(self, report: Report) -> None:
        report.job, report.progress = self._current.job, self._current.progress
        self._current = Report(self._name, "idle")
        self.send(report)

    def send(self, report: Report) -> None:
        # A lost report does no harm, because the daemon then looks for the artifact or retries.
        with suppress(RedisError):
            self._redis.publish(self._channel, msgspec.json.encode(report))

    def _beat(self) -> None:
        while True:
            running_for = time.monotonic() - self._started
            if self._current.job and running_for > self._job_timeout + _GRACE_SECONDS:
                log.error("job_timed_out", job=self._current.job, seconds=round(running_for))
                os._exit(1)  # compiled code cannot be interrupted
            self._notifier.alive()
            self.send(self._current)
            time.sleep(HEARTBEAT_SECONDS)
