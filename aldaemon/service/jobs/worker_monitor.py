"""Which workers are alive, here or on other hosts, as their own reports tell."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress

import msgspec
from redis import Redis, RedisError
from redis.client import PubSub

from aldaemon.transport.jobs import Report

SILENCE_SECONDS = 5.0
_FORGOTTEN_AFTER_SECONDS = 600
_decode = msgspec.json.Decoder(Report).decode


class WorkerMonitor:
    def __init__(self, redis: Redis, channel: str, wake: Callable[[], None]) -> None:
        self._redis, self._channel, self._wake = redis, channel, wake
        self._unread: deque[Report] = deque(maxlen=10_000)
        self._latest: dict[str, tuple[Report, float]] = {}
        self._causes_of_loss: dict[str, str] = {}
        self._seen_working: dict[str, float] = {}
        # This clock runs only while Redis is reachable, so no worker looks lost after an outage.
        self._listened = 0.0
        self._closing = threading.Event()
        self._subscribed = threading.Event()
        threading.Thread(target=self._listen, name="roll-call", daemon=True).start()
        self._subscribed.wait(2)

    def close(self) -> None:
        self._closing.set()

    def reports(self) -> Iterator[Report]:
        while self._unread:
            yield self._unread.popleft()

    def alive(self) -> list[Report]:
        for name, (_, heard) in list(self._latest.items()):
            if self._listened - heard > _FORGOTTEN_AFTER_SECONDS and self.is_lost(name):
                del self._latest[name]
                self._causes_of_loss.pop(name, None)
                self._seen_working.pop(name, None)
        return [
            report for report, _ in list(self._latest.values()) if not self.is_lost(report.worker)
        ]

    def expect(self, worker: str) -> None:
        """Note that a worker has been started."""
        self._latest[worker] = (Report(worker, "idle"), self._listened)

    def silence(self, worker: str) -> float:
        return self._listened - self._latest.get(worker, (None, -math.inf))[1]

    def mark_working(self, worker: str) -> None:
        """Note that a silent worker has been seen at work."""
        self._seen_working[worker] = self._listened

    def is_lost(self, worker: str) -> bool:
        report, heard = self._latest.get(worker, (None, -SILENCE_SECONDS))
        silent = (
            self._listened - max(heard, self._seen_working.get(worker, heard)) > SILENCE_SECONDS
        )
        return silent or report is None or report.state == "gone" or worker in self._causes_of_loss

    def cause_of_loss(self, worker: str) -> str:
        report, _ = self._latest.get(worker, (None, 0))
        return self._causes_of_loss.get(
            worker, "left" if report and report.state == "gone" else "went silent"
        )

    def mark_lost(self, worker: str, cause_of_loss: str) -> None:
        self._causes_of_loss.setdefault(worker, cause_of_loss)

    def is_busy_with(self, job: str) -> bool:
        return any(report.job == job and report.state == "busy" for report in self.alive())

    def _listen(self) -> None:
        while not self._closing.is_set():
            with suppress(RedisError), self._redis.pubsub() as subscription:
                subscription.subscribe(self._channel)
                self._follow(subscription)
            self._closing.wait(0.25)

    def _follow(self, subscription: PubSub) -> None:
        pinged = answered = time.monotonic()
        while not self._closing.is_set() and time.monotonic() - answered < SILENCE_SECONDS:
            message = subscription.get_message(timeout=0.25)
            now = time.monotonic()
            if message:
                self._subscribed.set()
                self._listened += min(now - answered, 1.0)
                answered = now
            if message and message["type"] == "message":
                self._take_report(message["data"])
            if now - pinged > 0.5:
                pinged = now
                subscription.ping()

    def _take_report(self, data: bytes) -> None:
        with suppress(msgspec.DecodeError, UnicodeError):
            report = _decode(data)
            self._latest[report.worker] = (report, self._listened)
            if report.job:
                self._unread.append(report)
                if report.state != "busy":
                    self._wake()
