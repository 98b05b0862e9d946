"""What the readers of the tools' records share."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import msgspec
from msgspec.structs import replace

from aldaemon.errors import BadRecord, short_repr
from aldaemon.formats.containers.names import OUR_FIELDS, find_field, folded, listed
from aldaemon.formats.containers.sources import Record
from aldaemon.formats.options import ReadOptions
from aldaemon.records import Annotation, TaskName

T = TypeVar("T")

# What aldaemon writes beside an item's text when it sends the item to a tool.
ITEM_ID = "item_id"
REVIEW_ROUND = "aldaemon_review"
_NOT_THE_ITEMS = (OUR_FIELDS - {"id"}) | {REVIEW_ROUND}


@dataclass(frozen=True)
class Source:
    """A file or a stream entry, which a reader may go through before it reads it."""

    records: Callable[[], Iterable[Record]]
    name: str = ""
    cells: bool = False


def shaped(value: object, shape: type[T], what: str) -> T:
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise BadRecord(f"not a usable {what}: {error}") from None


def item_id(fields: Mapping[str, Any]) -> str | None:
    """Never the tool's own number, which could be the id of quite another item in the pool."""
    value = fields.get(ITEM_ID)
    return str(value) if type(value) in (str, int) and value != "" else None


def respelt(row: Record, names: Iterable[str]) -> Record:
    """A table's row with the tool's own spelling of these columns, whatever was done to it."""
    spellings = {folded(name): name for name in names}
    return {spellings.get(folded(field), field): value for field, value in row.items()}


def other_fields(
    fields: Mapping[str, Any], reading: ReadOptions, but: Collection[str] = ()
) -> dict[str, Any]:
    """What else a record says of its item, which may tell apart items that share a text."""
    return {
        name: value
        for name, value in fields.items()
        if isinstance(value, str | int | float) and value != "" and name not in but
        if folded(name) not in _NOT_THE_ITEMS and name != reading.columns.label
    }


def with_classes(blank: Annotation, classes: Sequence[str], task: TaskName) -> Annotation:
    """Finished work with no class is an answer for multi-label, and a skip for single-label."""
    distinct = list(dict.fromkeys(classes))
    if task == "multi-label":
        return replace(blank, labels=distinct)
    if len(distinct) > 1:
        raise BadRecord(f"a single-label task takes one label, got {short_repr(distinct)}")
    return replace(blank, label=distinct[0]) if distinct else replace(blank, skip=True)


class Questions:
    """The questions that a source answers, of which one is the project's."""

    def __init__(self, reading: ReadOptions) -> None:
        self._reading = reading
        self._declared = {label.casefold() for label in reading.labels or ()}
        self._answered: set[str] = set()
        self.suiting: set[str] = set()
        self._with_declared: set[str] = set()

    def is_named(self, name: str) -> bool:
        return find_field([name], self._reading.columns.label) is not None

    def note(self, name: str, suits: bool, labels: Iterable[str] = ()) -> None:
        """`suits` says whether this answer to it has the form that the project's task needs."""
        self._answered.add(name)
        if suits:
            self.suiting.add(name)
            if not self._declared.isdisjoint(map(str.casefold, labels)):
                self._with_declared.add(name)

    def chosen(self) -> str | None:
        """None if no question was answered at all."""
        task, named = self._reading.task, self._reading.columns.label
        if found := find_field(self.suiting, named):
            return found
        if named and not find_field(self._answered, named):
            # A text without spans leaves no trace of the question that asked for them.
            if self.suiting or (self._answered and task != "spans"):
                raise BadRecord(
                    f"the answers are to {listed(sorted(self._answered))}, and none is to "
                    f"{short_repr(named)}, which columns.label names"
                )
            return named
        if self._answered and (named or not self.suiting):
            raise BadRecord(
                f"the answers to {listed([named] if named else sorted(self._answered))} do not "
                f"suit a {task} task; name the question that does in columns.label"
            )
        names = sorted(self._with_declared or self.suiting)
        if len(names) > 1:
            raise BadRecord(
                f"cannot tell which of {short_repr(names)} holds the labels: set columns.label"
            )
        return names[0] if names else None


class Gathering(Generic[T]):
    """Holds the parts of an answer that is spread over records, until the last has come."""

    def __init__(self, keys: Iterable[Hashable]) -> None:
        self._left = Counter(map(hash, keys))
        self._parts: dict[int, list[T]] = {}

    def add(self, key: Hashable, part: T) -> list[T]:
        """All the parts that have this key if this is the last of them, and otherwise none."""
        number = hash(key)
        self._parts.setdefault(number, []).append(part)
        self._left[number] -= 1
        return [] if self._left[number] > 0 else self._parts.pop(number)
