"""The one way in for annotations, whatever their source."""

import time
from collections.abc import Sequence
from hashlib import blake2b

import structlog

from aldaemon.ledger.labels import Answer
from aldaemon.records import Rejection
from aldaemon.service.context import Context
from aldaemon.service.refusals import Refusals

log = structlog.get_logger()

_TICK = 1e-6  # seconds


class Arrival:
    """Dates the records of one file or stream entry, in their order."""

    def __init__(self, written: float, at: float) -> None:
        self.written, self.at = written, at

    def date(self, result: Answer | Rejection) -> None:
        # Some records are stored later than their neighbours, so only its time keeps each in place.
        result.arrived = self.at = self.at + _TICK


class Intake:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.refusals = Refusals(context)
        self.last_arrival = time.monotonic()
        # Whatever waits at the start was given after this.
        self.stopped_at = self._now = context.ledger.db.fact("last_arrival", float) or 0.0
        self._arrival = Arrival(0, 0)

    def now(self) -> float:
        """The time, which never runs backwards, even if the clock does."""
        self._now = max(time.time(), max(self._now, self._arrival.at) + _TICK)
        return self._now

    def arrival(self, written: float | None = None) -> Arrival:
        """For a file or entry that was written at this time, if the clock can be believed."""
        now = self.now()
        was_set_back = now > time.time() + 0.01
        written = now if written is None or was_set_back else min(written, now)
        follows = self._arrival.written <= written
        self._arrival = Arrival(written, max(written, self._arrival.at) if follows else written)
        return self._arrival

    def accept(self, source: str, answers: Sequence[Answer]) -> None:
        """Record answers inside the caller's transaction, and log them once it commits."""
        self.record(source, answers)
        self.announce(source, len(answers))

    def record(self, source: str, answers: Sequence[Answer]) -> None:
        now = self.now()
        if any(answer.at and answer.at > now for answer in answers):
            answers = self._despite_a_fast_clock(source, answers, now)
        if answers:
            self.context.ledger.labels.record(answers, source, now, self.context.task.vote)
            self.last_arrival = time.monotonic()
        self.context.keep_alive()

    def announce(self, source: str, count: int) -> None:
        if count:
            self.context.ledger.db.after_commit(
                lambda: log.info("annotations_stored", source=source, count=count)
            )

    def _despite_a_fast_clock(
        self, source: str, answers: Sequence[Answer], now: float
    ) -> list[Answer]:
        """Times in the future count as arrival, but still order each other and show a repeat."""
        ahead = [answer for answer in answers if answer.at and answer.at > now]
        histories = self.context.ledger.labels.histories({answer.item for answer in ahead})
        arrivals = iter([answer.arrived for answer in ahead])
        in_order = iter(sorted(ahead, key=lambda answer: answer.at or 0))
        kept = []
        for answer in answers:
            if answer.at and answer.at > now:
                answer = next(in_order)
                answer.arrived = next(arrivals)
            is_repeat = answer.at and any(map(answer.repeats, histories.get(answer.item, ())))
            if not is_repeat or source.startswith("tool"):  # a tool's inbox passes on only changes
                kept.append(answer)
        return kept


def split(results: Sequence[Answer | Rejection]) -> tuple[list[Answer], list[Rejection]]:
    answers = [result for result in results if isinstance(result, Answer)]
    return answers, [result for result in results if isinstance(result, Rejection)]


def answer_digest(answer: Answer) -> bytes:
    """What an answer says, however its file spelt it."""
    said = f"{answer.kind}\0{answer.label}\0{answer.at}"
    return blake2b(said.encode(), digest_size=8).digest()
