"""Which names are the project's labels, and which are markers or slips of the keyboard."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import takewhile

from aldaemon.config.limits import MAX_LABELS
from aldaemon.errors import BadRecord, short_repr
from aldaemon.identity import shared_start
from aldaemon.ledger import Ledger
from aldaemon.records import Annotation
from aldaemon.tools.label_studio.results import PATH_JOINER

# What data sets, programs and people write where there is no label. "none" is often a class.
_MARKER = re.compile(
    r"-1|-100|nan|n/a|(?-i:NA)|<na>|null|undefined|unlabell?ed|todo|tbd|\?+|[-–—]+", re.IGNORECASE
)
_JOINERS = re.compile(r"[\s_-]+|[.,;:?!]+$")
_DIGITS = re.compile(r"\d+")
# A spelling that one delivery uses this often is meant.
_USES_THAT_SHOW_INTENT = 10
_DECLARE = "list it in `labels` in aldaemon.toml with the other labels, and restart the daemon"


class LabelSpelling:
    """Serves one transaction, in which it may learn names."""

    def __init__(self, ledger: Ledger, declared: Sequence[str] | None) -> None:
        self._ledger, self._declared = ledger, declared
        names = declared or ledger.labels.names()
        self.names = set(names)
        self._by_folded_name = {name.casefold(): name for name in reversed(names)}
        # What was learnt before the first path may be a taxonomy's leaves, named without theirs.
        self._possible_leaves = set(takewhile(lambda name: PATH_JOINER not in name, names))
        self.expect([])

    def expect(self, annotations: Sequence[Annotation]) -> None:
        """A slip may come before the right spelling, so those that come together are compared."""
        self._annotations = annotations
        for counted in ("_coming", "_held", "_by_digits"):
            self.__dict__.pop(counted, None)

    def known_as(self, name: str) -> str:
        if name in self.names:
            return name
        if known := self._by_folded_name.get(name.casefold()):
            return known
        if declared := self._declared:
            listed = ", ".join(declared[:20]) + (", …" if len(declared) > 20 else "")
            raise BadRecord(f"{short_repr(name)} is not one of the project's labels: {listed}")
        if len(self.names) >= MAX_LABELS:
            raise BadRecord(
                f"{short_repr(name)} is a new label, past the limit of {MAX_LABELS} labels"
            )
        if _MARKER.fullmatch(name):
            raise BadRecord(
                f"{short_repr(name)} usually means no label; if it is a class, {_DECLARE}"
            )
        leaf = name.rpartition(PATH_JOINER)[2]
        if leaf in self._possible_leaves and not self._coming[leaf.casefold()]:
            raise BadRecord(
                f"{short_repr(name)} is a new label, but the project already has {short_repr(leaf)}. To read "
                f"it as that, list {short_repr(leaf)} in `labels` in aldaemon.toml with the other "
                "labels, and restart the daemon; if they are two classes, list both"
            )
        if meant := self._meant_by(name.casefold()):
            raise BadRecord(
                f"{short_repr(name)} is a new label: did you mean {meant}? "
                f"If it is a class of its own, {_DECLARE}"
            )
        self._ledger.labels.learn_names([name])
        self.names.add(name)
        self._by_folded_name[name.casefold()] = name
        return name

    def _meant_by(self, typed: str) -> str | None:
        if (uses := self._coming[typed]) >= _USES_THAT_SHOW_INTENT:
            return None
        for other in self._by_digits[tuple(_DIGITS.findall(typed))]:
            if _is_slip(typed, other) and self._coming[other] + self._held[other] > max(uses, 1):
                return self._by_folded_name.get(other, other)
        return None

    @cached_property
    def _coming(self) -> Counter[str]:
        return Counter(name.casefold() for one in self._annotations for name in _names_in(one))

    @cached_property
    def _held(self) -> Counter[str]:
        counts = self._ledger.statistics.label_counts()
        return Counter({name.casefold(): count for name, count in counts.items()})

    @cached_property
    def _by_digits(self) -> dict[tuple[str, ...], list[str]]:
        """Names that differ in a number, as `area1` and `area2` do, are never compared."""
        names = defaultdict(list)
        for name in dict.fromkeys([*self._by_folded_name, *self._coming]):
            names[tuple(_DIGITS.findall(name))].append(name)
        return names


def _names_in(annotation: Annotation) -> Iterable[str]:
    if annotation.label is not None:
        return [annotation.label]
    tagged = (tag[2:] for tag in annotation.tags or () if tag[2:] and tag[0] not in "IMEL")
    return [*(annotation.labels or ()), *(span.label for span in annotation.spans or ()), *tagged]


def _is_slip(typed: str, name: str) -> bool:
    """Whether one wrong, missing, extra or swapped letter, or the joining of words, is all."""
    if typed == name or abs(len(typed) - len(name)) > 2:
        return False
    if typed[:1] != name[:1] and typed[-1:] != name[-1:]:
        return False
    if _JOINERS.sub("", typed) == _JOINERS.sub("", name):
        return typed.strip("-") == typed and name.strip("-") == name  # A- is not A, nor -2 2
    start = shared_start(typed, name)
    end = shared_start(typed[start:][::-1], name[start:][::-1])
    shorter, longer = sorted((one[start : len(one) - end] for one in (typed, name)), key=len)
    if not all(letter.islower() for letter in shorter + longer):
        return False
    word = max(_word_length(one, start) for one in (typed, name))
    if len(longer) == 2:
        return shorter == longer[::-1] and word >= 3
    if len(longer) == 1 and not shorter:
        return word >= 4 and (start, longer) != (0, "a")  # "atypical" is no slip for "typical"
    # Short words that differ in a letter, as "spam" and "scam" do, are usually both meant.
    return len(longer) == 1 and word >= 5


def _word_length(name: str, at: int) -> int:
    words = re.finditer(r"[^\W\d_]+", name)
    return next((len(word[0]) for word in words if word.start() <= at <= word.end()), 0)
