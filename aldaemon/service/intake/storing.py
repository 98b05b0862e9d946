"""Dating and storing answers in portions, whichever inbox they came from."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from hashlib import blake2b
from typing import TypeAlias

import msgspec
from msgspec.structs import replace

from aldaemon.config.limits import MEBIBYTE
from aldaemon.config.settings import Settings
from aldaemon.formats.containers import Part, in_portions
from aldaemon.formats.options import ReadOptions
from aldaemon.learning.tasks import task_for
from aldaemon.ledger import Ledger
from aldaemon.ledger.labels import Answer
from aldaemon.records import Annotation, Rejection
from aldaemon.service.intake.matching import Matcher
from aldaemon.service.rejections import RejectionReporter

_TICK = 1e-6  # seconds
_CLOCKS_MAY_DIFFER = 2.0  # seconds

Entry: TypeAlias = tuple[int, Annotation] | Rejection

MOST_UNREADABLE_RECORDS = 50_000
MOST_PARTS = 5000
_PORTION_BYTES = 8 * MEBIBYTE
_BYTES_FOR_EACH_OBJECT = 64


class Arrival:
    """Dates the records of one file or stream entry, in their order."""

    def __init__(self, written: float, at: float, received: float = math.inf) -> None:
        self.written, self.at, self._received = written, at, received + _CLOCKS_MAY_DIFFER

    def date(self, result: Answer | Rejection) -> None:
        # Some records are stored later than their neighbours, so each needs a time of its own.
        result.arrived = self.at = self.at + _TICK
        if isinstance(result, Answer):
            result.received = self._received


class Intake:
    def __init__(self, settings: Settings, ledger: Ledger, keep_alive: Callable[[], None]) -> None:
        self.ledger, self._keep_alive = ledger, keep_alive
        self._task, self._declared_labels = task_for(settings), settings.labels
        self.options = ReadOptions.of(settings, known=ledger.items)
        self.rejections = RejectionReporter(ledger)
        self.last_arrival = time.monotonic()
        self._now = ledger.facts.last_arrival or 0.0
        self._arrival = Arrival(0, 0)

    def matcher(self, *, prefer_text: bool = False) -> Matcher:
        return Matcher(self.ledger, self._task, self._declared_labels, prefer_text=prefer_text)

    def now(self) -> float:
        """The time, which never runs backwards, even if the clock does."""
        self._now = max(time.time(), max(self._now, self._arrival.at) + _TICK)
        return self._now

    def arrival(self, written: float | None = None, received: float = math.inf) -> Arrival:
        """For a file or entry with these times, if the clock can be believed."""
        now = self.now()
        if now > time.time() + 0.01:  # it was set back
            written, received = None, math.inf
        written = now if written is None else min(written, now)
        at = max(written, self._arrival.at) if self._arrival.written <= written else written
        self._arrival = Arrival(written, at, received)
        return self._arrival

    def record(self, source: str, answers: Sequence[Answer]) -> None:
        now = self.now()
        if not source.startswith("tool"):  # a tool's inbox passes on only changes
            answers = self._without_repeats(answers)
        answers = _in_stated_order(answers, now)
        if answers:
            self.ledger.labels.record(answers, source, now, self._task.vote)
            self.last_arrival = time.monotonic()
        self._keep_alive()

    def log_stored(self, source: str, count: int) -> None:
        if count:
            self.ledger.log_after_commit("annotations_stored", source=source, count=count)

    def _without_repeats(self, answers: Sequence[Answer]) -> Sequence[Answer]:
        """Drop repeats of answers that were dated ahead. Their stated time identifies them."""
        dated = {answer.item for answer in answers if answer.at is not None}
        if not (known := self.ledger.labels.stated_ahead(dated)):
            return answers
        return [a for a in answers if (a.item, a.annotator, a.kind, a.label, a.at) not in known]


def _in_stated_order(answers: Sequence[Answer], now: float) -> Sequence[Answer]:
    """Answers that are dated ahead count from their arrival, but keep their stated order."""
    places = [at for at, answer in enumerate(answers) if answer.at and answer.is_ahead(now)]
    ahead, ordered = [answers[at] for at in places], list(answers)
    for at, answer in zip(places, sorted(ahead, key=lambda one: one.at or 0), strict=True):
        ordered[at] = replace(answer, arrived=answers[at].arrived)
    return ordered


def split(results: Sequence[Answer | Rejection]) -> tuple[list[Answer], list[Rejection]]:
    answers = [result for result in results if isinstance(result, Answer)]
    return answers, [result for result in results if isinstance(result, Rejection)]


def answer_digest(answer: Answer) -> bytes:
    """A digest of what an answer says, however its file spelt it."""
    said = f"{answer.kind}\0{answer.label}\0{answer.at}"
    return blake2b(said.encode(), digest_size=8).digest()


def portions(parts: Iterable[Part], weigh: Callable[[Part], int]) -> Iterator[list[Part]]:
    return in_portions(parts, weigh, _PORTION_BYTES, MOST_PARTS)


def weight(entry: Entry) -> int:
    """Roughly the bytes that it takes in memory."""
    if isinstance(entry, Rejection):
        return len(entry.record)
    one = entry[1]
    content, answer = one.tokens or one.vector or (), one.tags or one.spans or one.labels or ()
    size = len(one.text or "") + _BYTES_FOR_EACH_OBJECT * (len(content) + len(answer))
    return size + len(msgspec.json.encode(one.extra)) if one.extra else size


def until_too_many_errors(entries: Iterable[Entry]) -> Iterator[Entry]:
    """Give up on a file or stream entry that is plainly not annotations."""
    unreadable = 0
    for entry in entries:
        if (
            isinstance(entry, Rejection)
            and (unreadable := unreadable + 1) > MOST_UNREADABLE_RECORDS
        ):
            cause = (
                f"more than the limit of {MOST_UNREADABLE_RECORDS:,} records cannot be read, "
                "so nothing was read from here on"
            )
            yield Rejection(entry.line, cause)
            return
        yield entry
