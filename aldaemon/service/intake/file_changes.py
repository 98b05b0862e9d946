"""Telling a file's new answers from those that it held before."""

from collections.abc import Collection, Container, Sequence

from aldaemon.ledger.labels import Answer
from aldaemon.ledger.sources import AnnotationKey, Sources
from aldaemon.service.intake.storing import answer_digest

_MOST_KEYS_IN_MEMORY = 50_000
_SPILLED = "being read"  # a source's name that no file has
# The first byte of what is noted for an item and annotator. The answers' digests follow.
_SAME, _AMENDED, _CHANGED = b"\0", b"\1", b"\2"


class FileChanges:
    """Serves one read of one file.

    An answer is new if the file now holds it more often than it did, so A, B, A ends on A whether
    the file is appended to or rewritten. What a file no longer holds is remembered until it says
    something else, so a rewrite that is caught half-way repeats nothing.
    """

    def __init__(self, sources: Sources, source: str, *, appended: bool) -> None:
        self._sources, self._source, self._appended = sources, source, appended
        self._now: dict[AnnotationKey, bytes] = {}
        self._length = 0
        self._has_spilled = False

    def new_among(self, answers: Sequence[Answer], rejected: Container[int]) -> list[Answer]:
        """`rejected` holds the `id()` of each answer that was rejected when it first came."""
        items = {answer.item for answer in answers}
        earlier = self._sources.seen(self._source, items)
        self._keep_in_memory(items)
        new = []
        for answer in answers:
            key, digest = (answer.item, answer.annotator), answer_digest(answer)
            before = earlier.get(key, b"")
            noted = self._now.get(key) or _SAME + (before if self._appended else b"")
            state, now = noted[:1], noted[1:] + digest
            # Once one answer is new, the later ones count again, so that the last one wins.
            if (
                state == _CHANGED
                or now.count(digest) > before.count(digest)
                or id(answer) in rejected
            ):
                new.append(answer)
                # A rejected answer counts from when it first came, so later ones need no repeat.
                state = _AMENDED if state != _CHANGED and id(answer) in rejected else _CHANGED
            self._now[key] = state + now
            self._length += len(digest)
        return new

    def save(self, left_out: Collection[AnnotationKey]) -> bool:
        """Remember the file's answers, and tell whether only its tail need be read next time."""
        for key in left_out:
            self._now[key] = _SAME
        if self._has_spilled:
            self._sources.forget_seen(_SPILLED, left_out)
            self._sources.move_marked(_SPILLED, self._source)
        changed = {one: noted[1:] for one, noted in self._now.items() if noted[:1] != _SAME}
        self._sources.set_seen(self._source, changed)
        is_whole = self._appended or self._length == self._sources.seen_length(self._source)
        return is_whole and not left_out

    def _keep_in_memory(self, items: set[int]) -> None:
        if len(self._now) > _MOST_KEYS_IN_MEMORY:
            self._sources.set_seen(_SPILLED, self._now)
            self._now, self._has_spilled = {}, True
        if self._has_spilled:
            for key, noted in self._sources.seen(_SPILLED, items).items():
                self._now.setdefault(key, noted)
