"""Telling people about bad records, without letting a flood of them drown the log or the stream."""

import time
from collections.abc import Iterable

import structlog

from aldaemon.ledger.rejections import rejection_digest
from aldaemon.records import Rejection
from aldaemon.service.context import Context

log = structlog.get_logger()

BURST = 100
SECONDS_FOR_EACH_MORE = 2
_SUMMARY_SECONDS = 10
_SHOWN_CHARACTERS = 2000


class Refusals:
    def __init__(self, context: Context) -> None:
        self._ledger = context.ledger
        self._allowance = float(BURST)
        self._refilled = time.monotonic()
        self._summarised = -float(_SUMMARY_SECONDS)
        self._unannounced: dict[str, int] = {}

    def add(self, source: str, rejections: Iterable[Rejection]) -> set[bytes]:
        """Store these and announce the new ones, inside the caller's transaction."""
        digests = set()
        for rejection in rejections:
            digests.add(rejection_digest(rejection))
            if not self._ledger.rejections.add(source, rejection, time.time()):
                continue
            if self._may_announce():
                self._announce(source, rejection)
            else:
                self._unannounced[source] = self._unannounced.get(source, 0) + 1
        return digests

    def summarise(self) -> None:
        if not self._unannounced or time.monotonic() - self._summarised < _SUMMARY_SECONDS:
            return
        count = sum(self._unannounced.values())
        source = max(self._unannounced, key=self._unannounced.__getitem__)
        cause = f"{count} more records were rejected; `aldaemon status --rejected` lists them"
        with self._ledger.db.transaction():
            fields = {"source": source, "line": 0, "record": "", "cause": cause, "count": count}
            self._ledger.events.emit("rejected", fields)
        log.warning("records_rejected", source=source, count=count)
        self._unannounced, self._summarised = {}, time.monotonic()

    def _may_announce(self) -> bool:
        now = time.monotonic()
        earned = (now - self._refilled) / SECONDS_FOR_EACH_MORE
        self._allowance, self._refilled = min(self._allowance + earned, BURST), now
        if self._allowance < 1:
            return False
        self._allowance -= 1
        return True

    def _announce(self, source: str, rejection: Rejection) -> None:
        line, cause = rejection.line, rejection.cause
        record = rejection.record[:_SHOWN_CHARACTERS]
        self._ledger.events.emit(
            "rejected", {"source": source, "line": line, "cause": cause, "record": record}
        )
        self._ledger.db.after_commit(
            lambda: log.warning("record_rejected", source=source, line=line, cause=cause)
        )
