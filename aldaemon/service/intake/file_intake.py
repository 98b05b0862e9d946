"""Reading one file in `labelled/` and storing the answers that are new in it."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path

from aldaemon.errors import short_repr
from aldaemon.ledger.labels import Answer
from aldaemon.ledger.rejections import KEPT_REJECTIONS
from aldaemon.ledger.sources import Bookmark, Signature
from aldaemon.records import Rejection
from aldaemon.service.intake.file_changes import FileChanges
from aldaemon.service.intake.file_contents import Contents
from aldaemon.service.intake.file_repeats import FileRepeats
from aldaemon.service.intake.matching import Matcher
from aldaemon.service.intake.storing import (
    Entry,
    Intake,
    portions,
    split,
    until_too_many_errors,
    weight,
)
from aldaemon.tools.reading import read_annotation_file

_KEPT_REJECTIONS_OF_A_FILE = KEPT_REJECTIONS // 2
_SECOND_NS = 10**9


class FileIntake:
    """Runs inside the caller's transaction."""

    def __init__(
        self, intake: Intake, matcher: Matcher, source: str, contents: Contents, bookmark: Bookmark
    ) -> None:
        self._intake, self._matcher, self._ledger = intake, matcher, intake.ledger
        self._source, self._contents, self._bookmark = source, contents, bookmark
        appended = contents.skipped.length > 0
        self._changes = FileChanges(self._ledger.sources, source, appended=appended)
        self._repeats = FileRepeats(
            self._ledger, source, appended=appended, settled=bookmark.settled
        )
        signature = bookmark.signature
        self._arrival = intake.arrival(_written_by(signature), signature.changed_ns / _SECOND_NS)
        self._came_with_a_date = signature.changed_ns - signature.modified_ns > 5 * _SECOND_NS
        self._first_rejected = {} if appended else self._ledger.rejections.times(source)
        self._rejected: set[bytes] = set()
        self._stored = self._unlisted = 0

    def take(self, path: Path) -> None:
        contents, bookmark, source = self._contents, self._bookmark, self._source
        options = self._intake.options
        entries = read_annotation_file(path, contents.data, options, settled=bookmark.settled)
        for portion in portions(until_too_many_errors(entries), weight):
            self._take_portion(portion)
        rejected = {record for records in self._first_rejected.values() for record in records}
        new, doubtful, outdated = self._repeats.verdicts(self._intake.now(), rejected)
        for answers in portions(new, lambda answer: len(answer.label or "")):
            self._store(answers)
        # A row that is ambiguous in half a file may be clear once the file is complete.
        self._reject(
            one for one in doubtful.values() if bookmark.settled or hash(one.record) in rejected
        )
        self._intake.log_stored(source, self._stored)
        self._intake.rejections.count(source, self._unlisted)
        self._ledger.rejections.clear(source, self._rejected, after_line=contents.skipped.lines)
        bookmark.read, lines = contents.whole, contents.lines
        is_whole = self._changes.save(
            left_out=outdated if bookmark.settled else {*outdated, *doubtful}
        )
        if is_whole and lines and (lines == contents.whole or not bookmark.settled):
            bookmark.read, bookmark.resumable = lines, True
        self._ledger.sources.set_bookmark(source, bookmark)

    def _take_portion(self, portion: list[Entry]) -> None:
        results, retried, labels = self._matcher.match(portion), set(), self._ledger.labels
        for entry, result in zip(portion, results, strict=True):
            self._arrival.date(result)
            # Its first arrival counts, so that it undoes no later correction.
            if isinstance(entry, Rejection) or entry[0] not in self._first_rejected:
                continue
            rejected = self._first_rejected[entry[0]]
            if first := rejected.get(hash(entry[1].as_json())):
                result.arrived = first
                retried.add(id(result))
            elif isinstance(result, Answer) and hash(labels.as_record(result)) in rejected:
                retried.add(id(result))
        answers, rejections = split(results)
        self._store(self._repeats.fresh_among(answers, self._changes.new_among(answers, retried)))
        # A row that was outdated is not new any more, but its rejection (without a record) stays.
        earlier = self._first_rejected
        self._reject_outdated([one for one in answers if hash("") in earlier.get(one.line, ())])
        self._reject(rejections)

    def _store(self, answers: Sequence[Answer]) -> None:
        self._reject_outdated(answers)
        self._intake.record(self._source, answers)
        self._stored += len(answers)

    def _reject_outdated(self, answers: Sequence[Answer]) -> None:
        """A copied file's date may be wrong, so report each answer that loses because of it."""
        if not self._came_with_a_date:
            return
        undated = [answer for answer in answers if answer.at is None]
        histories = self._ledger.labels.histories({answer.item for answer in undated})
        for answer in {(one.item, one.annotator): one for one in undated}.values():
            history = histories.get(answer.item, ())
            own = [g for g in history if g.annotator == answer.annotator and g.kind != "skip"]
            if own and own[-1].at > (answer.arrived or 0) and not answer.repeats(own[-1]):
                date = datetime.fromtimestamp(answer.arrived or 0, UTC)
                cause = (
                    f"the file is dated {date:%Y-%m-%d %H:%M} UTC, before another answer to this "
                    f"item in {short_repr(own[-1].source)}, which therefore stands; if this one is "
                    "newer, give its time in `at`"
                )
                self._reject([Rejection(answer.line, cause)])

    def _reject(self, rejections: Iterable[Rejection]) -> None:
        rejections = list(rejections)
        for rejection in rejections:
            rejection.line += self._contents.skipped.lines if rejection.line else 0
        if len(self._rejected) < _KEPT_REJECTIONS_OF_A_FILE:
            self._rejected |= self._intake.rejections.add(self._source, rejections)
        else:
            self._unlisted += len(rejections)


def _written_by(signature: Signature) -> float | None:
    """The latest that the file can have been written, since file systems round its time down."""
    if signature.modified_ns <= 0:
        return None
    is_coarse = signature.modified_ns % _SECOND_NS == 0
    return signature.modified_ns / _SECOND_NS + (2 if is_coarse else 0.02)
