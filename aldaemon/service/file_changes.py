"""Telling a file's new answers from those that it held before."""

from collections.abc import Sequence

from aldaemon.ledger.labels import Answer
from aldaemon.ledger.sources import Sources, Speaker
from aldaemon.service.intake import answer_digest


class FileChanges:
    """Serves one read of one file.

    An answer is new if the file now holds it more often than it did, so A, B, A ends on A whether
    the file is appended to or rewritten. What a file no longer holds is remembered until it says
    something else, so a rewrite that is caught half-way repeats nothing.
    """

    def __init__(self, sources: Sources, source: str, *, appended: bool) -> None:
        self._sources, self._source, self._appended = sources, source, appended
        self._before: dict[Speaker, bytes] = {}
        self._now: dict[Speaker, bytes] = {}
        self._changed: set[Speaker] = set()

    def new_among(self, answers: Sequence[Answer]) -> list[Answer]:
        self._before |= self._sources.seen(self._source, {answer.item for answer in answers})
        new = []
        for answer in answers:
            speaker, digest = (answer.item, answer.annotator), answer_digest(answer)
            before = self._before.get(speaker, b"")
            now = self._now.get(speaker, before if self._appended else b"") + digest
            self._now[speaker] = now
            # Once one is new, the later ones count again: the file's last word stands.
            if speaker in self._changed or now.count(digest) > before.count(digest):
                self._changed.add(speaker)
                new.append(answer)
        return new

    def save(self) -> bool:
        """Whether the file holds all that is remembered of it, so its tail alone may be read."""
        self._sources.set_seen(self._source, {one: self._now[one] for one in self._changed})
        if self._appended:
            return True
        return sum(map(len, self._now.values())) == self._sources.seen_length(self._source)
