"""How labels are spelt: which names are the project's labels, and which are typing mistakes."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import takewhile

from aldaemon.config.limits import MAX_LABELS
from aldaemon.errors import BadRecord, short_repr
from aldaemon.identity import shared_start
from aldaemon.records import Annotation

# A label from a taxonomy is named by its whole path, such as "Sport > Tennis".
PATH_JOINER = " > "
# Data sets, programs and people write these where there is no label. "none" is often a real class.
_PLACEHOLDER = re.compile(
    r"-1|-100|nan|n/a|(?-i:NA)|<na>|null|undefined|unlabell?ed|todo|tbd|\?+|[-–—]+", re.IGNORECASE
)
_JOINERS = re.compile(r"[\s_-]+|[.,;:?!]+$")
_DIGITS = re.compile(r"\d+")
# A spelling that one file or stream entry uses this often is taken to be deliberate.
_USES_THAT_SHOW_INTENT = 10
_DECLARE = "list it in `labels` in aldaemon.toml with the other labels, and restart the daemon"


class KnownLabels:
    """Label names that can be looked up in any case. An exact match wins, then the first name."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self.names: set[str] = set()
        self.by_folded_name: dict[str, str] = {}
        for name in names:
            self.add(name)

    def find(self, name: str) -> str | None:
        return name if name in self.names else self.by_folded_name.get(name.casefold())

    def add(self, name: str) -> str:
        self.names.add(name)
        self.by_folded_name.setdefault(name.casefold(), name)
        return name


class LabelSpelling:
    """Gives each label the project's spelling, and decides whether an unknown name is a new label.

    With `declared` labels, no other name is accepted. Otherwise the `learnt` names are known, and
    each new one is passed to `on_new`. `counts` tells how often the stored labels use each name.
    """

    def __init__(
        self,
        declared: Sequence[str] | None,
        learnt: Callable[[], Sequence[str]],
        counts: Callable[[], Mapping[str, int]],
        on_new: Callable[[str], object],
    ) -> None:
        self._declared, self._counts, self._on_new = declared, counts, on_new
        names = declared or learnt()
        self._known = KnownLabels(names)
        self.names = self._known.names
        # Names that were learnt before the first path may be a taxonomy's leaves without a path.
        self._possible_leaves = set(takewhile(lambda name: PATH_JOINER not in name, names))
        self.expect([])

    def expect(self, annotations: Sequence[Annotation]) -> None:
        """Note the annotations that arrive together: a typo may come before the right spelling."""
        self._annotations = annotations
        for counted in ("_incoming", "_stored", "_by_digits"):
            self.__dict__.pop(counted, None)

    def known_as(self, name: str) -> str:
        """Return the project's spelling of a name, or raise BadRecord if it cannot be a label."""
        if (known := self._known.find(name)) is not None:
            return known
        self._check_new(name)
        self._on_new(name)
        return self._known.add(name)

    def _check_new(self, name: str) -> None:
        quoted = short_repr(name)
        if declared := self._declared:
            listed = ", ".join(declared[:20]) + (", …" if len(declared) > 20 else "")
            raise BadRecord(f"{quoted} is not one of the project's labels: {listed}")
        if len(self.names) >= MAX_LABELS:
            raise BadRecord(f"{quoted} is a new label, past the limit of {MAX_LABELS} labels")
        if _PLACEHOLDER.fullmatch(name):
            raise BadRecord(f"{quoted} usually means no label; if it is a class, {_DECLARE}")
        leaf = name.rpartition(PATH_JOINER)[2]
        if leaf in self._possible_leaves and not self._incoming[leaf.casefold()]:
            raise BadRecord(
                f"{quoted} is a new label, but the project already has {short_repr(leaf)}. To read "
                f"it as that, list {short_repr(leaf)} in `labels` in aldaemon.toml with the other "
                "labels, and restart the daemon; if they are two classes, list both"
            )
        if meant := self._meant_by(name.casefold()):
            raise BadRecord(
                f"{quoted} is a new label: did you mean {meant}? "
                f"If it is a class of its own, {_DECLARE}"
            )

    def _meant_by(self, typed: str) -> str | None:
        if (uses := self._incoming[typed]) >= _USES_THAT_SHOW_INTENT:
            return None
        for other in self._by_digits[tuple(_DIGITS.findall(typed))]:
            if _is_typo(typed, other) and self._incoming[other] + self._stored[other] > max(
                uses, 1
            ):
                return self._known.by_folded_name.get(other, other)
        return None

    @cached_property
    def _incoming(self) -> Counter[str]:
        return Counter(name.casefold() for one in self._annotations for name in _names_in(one))

    @cached_property
    def _stored(self) -> Counter[str]:
        return Counter({name.casefold(): count for name, count in self._counts().items()})

    @cached_property
    def _by_digits(self) -> dict[tuple[str, ...], list[str]]:
        """Names that differ in a number, as `area1` and `area2` do, are never compared."""
        names = defaultdict(list)
        for name in dict.fromkeys([*self._known.by_folded_name, *self._incoming]):
            names[tuple(_DIGITS.findall(name))].append(name)
        return names


def _names_in(annotation: Annotation) -> Iterable[str]:
    if annotation.label is not None:
        return [annotation.label]
    tagged = (tag[2:] for tag in annotation.tags or () if tag[2:] and tag[0] not in "IMEL")
    return [*(annotation.labels or ()), *(span.label for span in annotation.spans or ()), *tagged]


def _is_typo(typed: str, name: str) -> bool:
    """Whether they differ only by one wrong, missing, extra or swapped letter, or in spacing."""
    if typed == name or abs(len(typed) - len(name)) > 2:
        return False
    if typed[:1] != name[:1] and typed[-1:] != name[-1:]:
        return False
    if _JOINERS.sub("", typed) == _JOINERS.sub("", name):
        return typed.strip("-") == typed and name.strip("-") == name  # "A-" is not "A"
    start = shared_start(typed, name)
    end = shared_start(typed[start:][::-1], name[start:][::-1])
    shorter, longer = sorted((one[start : len(one) - end] for one in (typed, name)), key=len)
    if not all(letter.islower() for letter in shorter + longer):
        return False
    word = max(_word_length(one, start) for one in (typed, name))
    if len(longer) == 2:
        return shorter == longer[::-1] and word >= 3
    if len(longer) == 1 and not shorter:
        return word >= 4 and (start, longer) != (0, "a")  # "atypical" is no typo for "typical"
    # Short words that differ in a letter, as "spam" and "scam" do, are usually both meant.
    return len(longer) == 1 and word >= 5


def _word_length(name: str, at: int) -> int:
    words = re.finditer(r"[^\W\d_]+", name)
    return next((len(word[0]) for word in words if word.start() <= at <= word.end()), 0)
