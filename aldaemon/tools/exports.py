"""What a tool's folder provides to have its exports read, and what those readers share."""

from collections import ChainMap, Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any, Generic, NamedTuple, Protocol, TypeAlias, TypeVar

import msgspec
from msgspec.structs import replace

from aldaemon.config.tools import TOOLS
from aldaemon.errors import BadRecord, short_repr
from aldaemon.formats.containers import Record
from aldaemon.formats.containers.field_names import OUR_FIELDS, find_field, folded, listed
from aldaemon.formats.options import ReadOptions
from aldaemon.records import Annotation, TaskName

T = TypeVar("T")

# aldaemon writes these fields beside an item's text when it sends the item to a tool.
ITEM_ID = "item_id"
REVIEW_ROUND = "aldaemon_review"
_NOT_THE_ITEMS = (OUR_FIELDS - {"id"}) | {REVIEW_ROUND}


@dataclass(frozen=True)
class Source:
    """A file or a stream entry, which a reader may go through before it reads it."""

    records: Callable[[], Iterable[Record]]
    name: str = ""
    cells: bool = False


class Reader(Protocol):
    def read(self, record: Record) -> Iterable[Annotation]:
        """This is called once for each of the source's records, in their order."""


class GivenLabel(NamedTuple):
    """One annotator's label for an item, reduced to the names that it uses."""

    annotator: str
    names: frozenset[str]
    at: float | None
    source: str = ""


# It gets an annotation, its label and the item's current labels, and raises BadRecord to reject it.
ReplacementCheck: TypeAlias = Callable[[Annotation, GivenLabel, Sequence[GivenLabel]], None]


@dataclass(frozen=True)
class ExportFormat:
    """A tool's `exports.py` defines one of these, under the name `FORMAT`.

    Each test of a record also takes `cells`, which says whether it is a table's row.
    """

    reader: Callable[[Source, ReadOptions], Reader]
    # Whether the record has this tool's own marks.
    recognises: Callable[[Record, bool], bool]
    # Whether the record can be read as this tool's, once its file is known to be.
    may_have_written: Callable[[Record, bool], bool]
    # Whether a record without the marks could still be this tool's. If most of a file's first
    # records could, `wrote_unmarked` is given those and decides for the file.
    resembles: Callable[[Record, bool], bool] = lambda *_: False
    wrote_unmarked: Callable[[Sequence[Record], Source, ReadOptions], bool] = lambda *_: False
    # Each is run before an annotation that has the key in its `extra` is stored.
    replacement_checks: dict[str, ReplacementCheck] = field(default_factory=dict)


def tool_module(tool: str, module: str) -> ModuleType:
    return import_module(f"aldaemon.tools.{tool.replace('-', '_')}.{module}")


@cache
def export_format(tool: str) -> ExportFormat:
    found: ExportFormat = tool_module(tool, "exports").FORMAT
    return found


def replacement_checks() -> dict[str, ReplacementCheck]:
    """Collect all tools' checks, each under the key in `extra` that triggers it."""
    return dict(ChainMap(*(export_format(tool).replacement_checks for tool in TOOLS)))


def shaped(value: object, shape: type[T], what: str) -> T:
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise BadRecord(f"this is not a usable {what}: {error}") from None


def item_id_in(fields: Mapping[str, Any]) -> str | None:
    """Return our id. The tool's own number is never used, as it could name another item."""
    value = fields.get(ITEM_ID)
    return str(value) if type(value) in (str, int) and value != "" else None


def with_column_names(row: Record, names: Iterable[str]) -> Record:
    """Restore the tool's own spelling of these column names in a table's row."""
    spellings = {folded(name): name for name in names}
    return {spellings.get(folded(name), name): value for name, value in row.items()}


def other_fields(
    fields: Mapping[str, Any], options: ReadOptions, but: Collection[str] = ()
) -> dict[str, Any]:
    """Return the record's other fields, which may tell apart items with identical text."""
    return {
        name: value
        for name, value in fields.items()
        if isinstance(value, str | int | float) and value != "" and name not in but
        if folded(name) not in _NOT_THE_ITEMS and name != options.columns.label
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
    """Collects the questions that a source answers, and chooses the one with our labels."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._answered: set[str] = set()
        self.suiting: set[str] = set()
        self._with_declared: set[str] = set()

    def is_named(self, name: str) -> bool:
        return find_field([name], self._options.columns.label) is not None

    def note(self, name: str, suits: bool, labels: Iterable[str] = ()) -> None:
        """`suits` says whether this answer to it has the form that the project's task needs."""
        self._answered.add(name)
        if suits:
            self.suiting.add(name)
            if any(map(self._options.declared.find, labels)):
                self._with_declared.add(name)

    def chosen(self) -> str | None:
        """Return the question that holds our labels, or None if no question was answered."""
        task, named = self._options.task, self._options.columns.label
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
                f"it is unclear which of {short_repr(names)} holds the labels; set columns.label"
            )
        return names[0] if names else None


class PartCollector(Generic[T]):
    """Holds the parts of an answer that is spread over records, until the last one arrives."""

    def __init__(self, keys: Iterable[Hashable]) -> None:
        self._left = Counter(map(hash, keys))
        self._parts: dict[int, list[T]] = {}

    def add(self, key: Hashable, part: T) -> list[T]:
        """Return all the parts with this key if this is the last of them, and otherwise none."""
        number = hash(key)
        self._parts.setdefault(number, []).append(part)
        self._left[number] -= 1
        return [] if self._left[number] > 0 else self._parts.pop(number)
