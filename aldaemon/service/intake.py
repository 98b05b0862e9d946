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


class Intake:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.refusals = Refusals(context)
        self.last_arrival = time.monotonic()

    def accept(self, source: str, answers: Sequence[Answer]) -> None:
        """Record answers inside the caller's transaction, and log them once it commits."""
        self.record(source, answers)
        self.announce(source, len(answers))

    def record(self, source: str, answers: Sequence[Answer]) -> None:
        if answers:
            self.context.ledger.labels.record(answers, source, time.time(), self.context.task.vote)
            self.last_arrival = time.monotonic()
        self.context.keep_alive()

    def announce(self, source: str, count: int) -> None:
        if count:
            self.context.ledger.db.after_commit(
                lambda: log.info("annotations_stored", source=source, count=count)
            )


def split(results: Sequence[Answer | Rejection]) -> tuple[list[Answer], list[Rejection]]:
    answers = [result for result in results if isinstance(result, Answer)]
    return answers, [result for result in results if isinstance(result, Rejection)]


def answer_digest(answer: Answer) -> bytes:
    """What an answer says, however its file spelt it."""
    said = f"{answer.kind}\0{answer.label}\0{answer.at}"
    return blake2b(said.encode(), digest_size=8).digest()
