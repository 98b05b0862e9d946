"""Telling people about bad records, without letting a flood of them drown the log or the stream."""

import math
import time
from collections import Counter
from collections.abc import Iterable

import structlog

from aldaemon.events import Rejected
from aldaemon.ledger import Ledger
from aldaemon.ledger.rejections import rejection_digest
from aldaemon.records import Rejection

log = structlog.get_logger()

BURST = 100
SECONDS_FOR_EACH_MORE = 2
_FIRST_SUMMARY_SECONDS = 10.0
_LONGEST_SUMMARY_SECONDS = 3600.0
_SHOWN_CHARACTERS = 2000


class RejectionReporter:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._allowance = float(BURST)
        self._last_rejection = time.monotonic()
        self._summarised, self._summary_seconds = -math.inf, _FIRST_SUMMARY_SECONDS
        self._unannounced: Counter[str] = Counter()

    def add(self, source: str, rejections: Iterable[Rejection]) -> set[bytes]:
        """Store these and announce the new ones, inside the caller's transaction."""
        digests, unannounced = set(), 0
        for rejection in rejections:
            digests.add(rejection_digest(rejection))
            if not self._ledger.rejections.add(source, rejection, time.time()):
                continue
            if self._may_announce():
                self._announce(source, rejection)
            else:
                unannounced += 1
        self.count(source, unannounced)
        return digests

    def count(self, source: str, number: int) -> None:
        """Add this many to the next summary, if the caller's transaction commits."""
        if number:
            self._ledger.after_commit(lambda: self._unannounced.update({source: number}))

    def summarise(self) -> None:
        """Summaries get rarer while a flood lasts, or they would push batches off the stream."""
        now = time.monotonic()
        if not self._unannounced or now - self._summarised < self._summary_seconds:
            return
        count, source = self._unannounced.total(), self._unannounced.most_common(1)[0][0]
        cause = f"{count} more records were rejected; `aldaemon status --rejected` lists them"
        with self._ledger.transaction():
            self._ledger.events.emit(
                Rejected(source=source, line=0, cause=cause, record="", count=count)
            )
        log.warning("records_rejected", source=source, count=count)
        lasting = now - self._summarised < 2 * self._summary_seconds
        seconds = 2 * self._summary_seconds if lasting else _FIRST_SUMMARY_SECONDS
        self._summary_seconds = min(seconds, _LONGEST_SUMMARY_SECONDS)
        self._unannounced, self._summarised = Counter(), now

    def _may_announce(self) -> bool:
        """The allowance grows only in pauses, so a lasting flood gets just its first burst."""
        now = time.monotonic()
        earned = (now - self._last_rejection) // SECONDS_FOR_EACH_MORE
        self._allowance, self._last_rejection = min(self._allowance + earned, BURST), now
        if self._allowance < 1:
            return False
        self._allowance -= 1
        return True

    def _announce(self, source: str, rejection: Rejection) -> None:
        line, cause = rejection.line, rejection.cause
        record = rejection.record[:_SHOWN_CHARACTERS]
        self._ledger.events.emit(Rejected(source=source, line=line, cause=cause, record=record))
        self._ledger.after_commit(
            lambda: log.warning("record_rejected", source=source, line=line, cause=cause)
        )
