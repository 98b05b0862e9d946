"""Telling the rows that a file only repeats from a change of mind back to an earlier answer.

A copy, an older version and a cumulative export all hold answers that were read before. Stored
again, they would undo the corrections that came in between.
"""

from array import array
from collections.abc import Container, Iterator, Sequence
from functools import cache, cached_property
from itertools import islice
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from aldaemon.errors import short_repr
from aldaemon.ledger import Ledger
from aldaemon.ledger.labels import Answer
from aldaemon.ledger.sources import AnnotationKey
from aldaemon.ledger.voting import StoredAnnotation
from aldaemon.records import Rejection

FOLDER = "labelled/"
_MOST_HARMLESS_REPEATS_HELD = 50_000
_AT_ONCE = 5000


class Verdicts(NamedTuple):
    new: list[Answer]
    # Rows that would undo a correction, and may or may not be meant to.
    doubtful: dict[AnnotationKey, Rejection]
    # Rows of an older version of the file. If the newer one comes back, it is not new either.
    outdated: set[AnnotationKey]


class FileRepeats:
    """Serves one read of one file. Only the file as a whole shows what its repeats mean."""

    def __init__(self, ledger: Ledger, source: str, *, appended: bool, settled: bool) -> None:
        self._ledger, self._source = ledger, source
        self._appended, self._settled = appended, settled
        self._start = ledger.labels.last_seq()
        self._read = array("q")  # every row's item
        self._held: dict[AnnotationKey, list[Answer]] = {}
        self._repeated = array("q")
        self._fresh = self._version = 0
        self._has_unchanged_rows = False
        # The files from which this one repeats a current answer, which suggests that it is a copy.
        self._echoed: set[str] = set()
        self._items_of = cache(lambda source: ledger.sources.items(source))
        self._descends_from = cache(self._find_descent)
        self._is_next_version = cache(self._find_succession)

    def fresh_among(self, read: Sequence[Answer], changed: Sequence[Answer]) -> list[Answer]:
        """Those of the file's changed rows that can be stored at once. The others wait."""
        self._read.extend(answer.item for answer in read)
        self._version += sum(map(_fingerprint, read))  # a sum, since the rows may be reordered
        self._has_unchanged_rows |= len(read) > len(changed)
        histories = self._ledger.labels.histories({answer.item for answer in changed})
        fresh, begun = [], set[AnnotationKey]()
        for answer in changed:
            key = (answer.item, answer.annotator)
            if key in self._held:
                self._held[key].append(answer)
            elif answer.item not in histories:
                fresh.append(answer)
            elif key in begun or not self._holds_back(answer, histories[answer.item]):
                begun.add(key)
                fresh.append(answer)
        self._fresh += len(fresh)
        return fresh

    def _holds_back(self, answer: Answer, history: list[StoredAnnotation]) -> bool:
        own = [given for given in history if given.annotator == answer.annotator]
        earlier = _in_files(answer, own)
        if not earlier or any(given.seq > self._start for given in own):
            return False
        self._repeated.append(answer.item)
        if answer.repeats(own[-1]):
            self._echoed.update(given.source for given in earlier)
            if len(self._held) > _MOST_HARMLESS_REPEATS_HELD:
                return True
        self._held[answer.item, answer.annotator] = [answer]
        return True

    def verdicts(self, now: float, rejected: Container[int]) -> Verdicts:
        """Call this once the whole file has been read, and before its answers are noted as seen.

        `rejected` holds the `hash()` of each record that an earlier read rejected.
        """
        verdicts, must_wait, ignored = Verdicts([], {}, set()), False, 0
        for key, answers, own in self._held_with_histories():
            last, original = answers[-1], self._original(answers, own)
            if original and any(given.source == self._source for given in own):
                verdicts.outdated.add(key)
            if last.repeats(own[-1]) or last.time(now) < own[-1].at:  # it would undo nothing
                verdicts.new.extend(() if original else answers)
                continue
            record = self._ledger.labels.as_record(last)
            # The rows that showed the file to be a copy are no longer new to it.
            if hash(record) in rejected and (earlier := _in_files(last, own)):
                verdicts.doubtful[key] = _rejection(last, record, earlier[-1], own[-1])
            elif original and self._is_a_copy_of(original.source, correction=own[-1]):
                ignored += 1
            elif original:
                verdicts.doubtful[key] = _rejection(last, record, original, own[-1])
            elif self._may_yet_be_a_copy(last, own):
                verdicts.doubtful[key] = Rejection(last.line, "the file is being written")
                must_wait = True
            else:
                verdicts.new.extend(answers)
        # If it were noted too soon, the finished file would look like a copy of itself.
        if len(self._read) > 1 and not (self._appended or must_wait):
            self._ledger.sources.note_version(self._version)
        if ignored:
            self._ledger.log_after_commit("repeats_ignored", source=self._source, count=ignored)
        verdicts.new.sort(key=lambda answer: answer.line)
        return verdicts

    def _held_with_histories(
        self,
    ) -> Iterator[tuple[AnnotationKey, list[Answer], list[StoredAnnotation]]]:
        held = iter(self._held.items())
        while part := list(islice(held, _AT_ONCE)):
            histories = self._ledger.labels.histories({item for (item, _), _ in part})
            for (item, annotator), answers in part:
                own = [given for given in histories[item] if given.annotator == annotator]
                yield (item, annotator), answers, own

    def _original(
        self, answers: list[Answer], own: list[StoredAnnotation]
    ) -> StoredAnnotation | None:
        """The earlier answer that the file's last answer merely repeats, if there is one."""
        last = answers[-1]
        earlier = [given for given in _in_files(last, own) if self._descends_from(given.source)]
        times = sum((one.kind, one.label) == (last.kind, last.label) for one in answers)
        if len(earlier) < times:
            return None
        original = earlier[-1]
        edited_in = {given.source for given in own if given.seq > original.seq}
        if self._source in edited_in or self._source == original.source:
            return original if self._is_an_older_version(original) else None
        is_edit = not self._was_read_before and any(
            self._is_next_version(original.source, source) for source in edited_in
        )
        return None if is_edit else original

    def _find_descent(self, source: str) -> bool:
        """Whether the file shares so much with another that it was made from it."""
        if source == self._source:
            return True
        theirs = self._items_of(source)
        shared = theirs & self._items
        if shared <= self._asked_for:
            return False
        if self._was_read_before or len(shared) < 2:
            return self._was_read_before
        covers_most = 2 * len(shared) > len(theirs)
        agrees_twice = len(theirs & self._repeated_items) > 1
        if not (agrees_twice or self._ledger.sources.share_an_answer(self._source, source)):
            return covers_most and not (self._has_unchanged_rows or self._appended)
        return covers_most or (source in self._echoed and 2 * len(shared) > len(self._items))

    def _find_succession(self, first: str, second: str) -> bool:
        """Whether `first`, `second` and this file are three versions of one growing table."""
        if not self._items_of(first) <= self._items_of(second) <= self._items:
            return False
        if not self._items_of(first) <= self._repeated_items:
            return True
        has_grown = self._items != self._items_of(first)
        return has_grown and self._ledger.sources.share_an_answer(first, second)

    def _is_an_older_version(self, original: StoredAnnotation) -> bool:
        """A file that is edited keeps its rows. An older version lacks those that came since."""
        is_another_file = self._fresh and not self._has_unchanged_rows
        return not is_another_file and self._newest_lost > original.seq

    def _is_a_copy_of(self, source: str, correction: StoredAnnotation) -> bool:
        """A file that was in use before the correction may mean the rows that were added to it."""
        holds_all = source != self._source and self._items_of(source) <= self._repeated_items
        return holds_all and not 0 < self._first_seq < correction.seq

    def _may_yet_be_a_copy(self, answer: Answer, own: list[StoredAnnotation]) -> bool:
        others = {one.source for one in _in_files(answer, own)} - {self._source}
        return not self._settled and any(self._items_of(one) - self._items for one in others)

    @cached_property
    def _was_read_before(self) -> bool:
        """Whether a file has held just these answers. A lone answer may well be given again."""
        return not self._appended and self._ledger.sources.knows_version(self._version)

    @cached_property
    def _first_seq(self) -> int:
        return self._ledger.labels.first_seq_from(self._source)

    @cached_property
    def _items(self) -> set[int]:
        return set(self._read) | (self._items_of(self._source) if self._appended else set())

    @cached_property
    def _repeated_items(self) -> set[int]:
        return set(self._repeated)

    @cached_property
    def _asked_for(self) -> set[int]:
        """The items that were sent out again before the file was written."""
        written = next(iter(self._held.values()))[0].arrived or 0
        return set(self._ledger.sources.sent_before(written))

    @cached_property
    def _newest_lost(self) -> int:
        lost = self._items_of(self._source) - self._items
        return self._ledger.labels.last_seq_of(lost, FOLDER)


def _fingerprint(answer: Answer) -> int:
    said = f"{answer.item}\0{answer.annotator}\0{answer.kind}\0{answer.label}\0{answer.at}"
    return xxh3_64_intdigest(said.encode())


def _in_files(answer: Answer, history: list[StoredAnnotation]) -> list[StoredAnnotation]:
    return [given for given in history if given.source.startswith(FOLDER) and answer.repeats(given)]


def _rejection(
    answer: Answer, record: str, original: StoredAnnotation, correction: StoredAnnotation
) -> Rejection:
    return Rejection(
        answer.line,
        f"this answer was read before, in {short_repr(original.source)}, and has been changed "
        f"since, in {short_repr(correction.source)}. The file looks like an older version or a "
        "copy, so the change stands; to go back to this answer, put it in a file of its own",
        record,
    )
