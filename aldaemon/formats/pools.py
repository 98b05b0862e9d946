"""Reading pools of items, and labelled corpora."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO

from aldaemon.config.files import Columns, Files
from aldaemon.errors import AldaemonError, BadRecord, shown
from aldaemon.formats.answers import AnswerFields
from aldaemon.formats.cells import list_in_cell, name_in_cell, unguarded
from aldaemon.formats.conll import looks_like_conll
from aldaemon.formats.content import ContentFields
from aldaemon.formats.files import file_records
from aldaemon.formats.layouts import Layouts
from aldaemon.formats.names import ANSWERS, Header, find_field, folded, listed, set_aside
from aldaemon.formats.reading import Reading
from aldaemon.formats.sources import (
    TABLES,
    BadFile,
    Kind,
    Record,
    Records,
    is_packed,
    kind_of,
    opened_text,
    rejection,
    unpacked,
    unpacked_limit,
)
from aldaemon.formats.values import name_of
from aldaemon.identity import stable_id
from aldaemon.limits import MAX_ID_LENGTH
from aldaemon.records import Annotation, Item, Rejection, TaskName

# So many records without the needed field, before any with it, condemn the file.
_PATIENCE = 100


def read_pool(path: Path, reading: Reading) -> Iterator[tuple[int, Item] | Rejection]:
    """Stream a file's items, each with its line. Raises AldaemonError for an unusable file."""
    kind = _kind(path, reading)
    layouts = Layouts(lambda fields: _ItemFields(fields, reading, kind in TABLES))
    for entry in _records(path, kind, reading):
        if isinstance(entry, Rejection):
            yield entry
            continue
        line, record = entry
        try:
            yield line, layouts[tuple(record)].item(record)
        except BadRecord as error:
            yield rejection(line, error, record)


def first_item(path: Path, reading: Reading) -> Item:
    """Raises AldaemonError if the file holds none."""
    fault = None
    for entry in read_pool(path, reading):
        if not isinstance(entry, Rejection):
            return entry[1]
        fault = fault or f"line {entry.line}: {entry.cause}"
    raise AldaemonError(f"{path} holds no usable item: {fault or 'it is empty'}")


def fitting_reading(path: Path, reading: Reading) -> Reading:
    """For a later file of items: it may have the pool's columns, or the usual names."""
    try:
        first_item(path, reading)
    except AldaemonError:
        usual = replace(reading, columns=Columns())
        with suppress(AldaemonError):
            first_item(path, usual)
            return usual
        raise
    return reading


def read_corpus(path: Path, reading: Reading) -> Iterator[tuple[int, Item, Annotation] | Rejection]:
    """Stream a labelled file's items, each with its line and its answer."""
    kind = _kind(path, reading)
    layouts = Layouts(lambda fields: _CorpusFields(fields, reading, kind in TABLES))
    for entry in _records(path, kind, reading, labelled=True):
        if isinstance(entry, Rejection):
            yield entry
            continue
        line, record = entry
        try:
            yield line, *layouts[tuple(record)].example(record)
        except BadRecord as error:
            yield rejection(line, error, record)


def guess_task(path: Path, columns: Columns, files: Files | None = None) -> TaskName:
    """The task that a labelled file's first records are for."""
    reading = Reading("single-label", columns=columns, files=files or Files())
    kind = _kind(path, reading)
    entries = islice(_records(path, kind, reading, labelled=True), _PATIENCE)
    found: set[TaskName] = set()
    for record in (entry[1] for entry in entries if not isinstance(entry, Rejection)):
        if field := find_field(record, columns.label, "spans", "labels", "label", "tags"):
            found.add(_task_of(field, record, kind in TABLES))
    tasks: tuple[TaskName, ...] = ("spans", "multi-label")
    return next((task for task in tasks if task in found), "single-label")


def _task_of(field: str, record: Record, cells: bool) -> TaskName:
    value = record[field]
    if cells and isinstance(value, str):
        value = list_in_cell(value)
    if folded(field) in ("spans", "tags"):
        return "spans"
    if not isinstance(value, list):
        return "multi-label" if cells and folded(field) == "labels" else "single-label"
    tagged = value and (isinstance(value[0], dict | list) or str(value[0]).startswith("B-"))
    return "spans" if tagged else "multi-label"


def _kind(path: Path, reading: Reading) -> Kind:
    kind = kind_of(path)
    if path.is_dir():
        raise AldaemonError(f"{path}: is a folder, not a file")
    if kind is None or kind == "brat":
        raise AldaemonError(
            f"{path}: unknown type of file; the name should end in .jsonl, .json, .csv, .tsv, "
            ".conll or .txt (each with or without .gz), .xlsx or .parquet"
        )
    if kind != "txt":
        return kind
    # Excel's tab-separated files and most CoNLL corpora go by this name too.
    with _opened(path) as stream, opened_text(stream, reading.files.encoding) as text:
        top = text.read(8192).splitlines()[:20] or [""]
    if looks_like_conll(top):
        return "conll"
    has_header = "\t" in top[0] and Header.of_pool(reading.columns).score(top[0].split("\t"))
    return "tsv" if has_header else "txt"


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    try:
        with path.open("rb") as file:
            yield unpacked(file, unpacked_limit(path.stat().st_size)) if is_packed(path) else file
    except BadFile as error:
        raise AldaemonError(f"{path}: {error}") from None
    except OSError as error:
        raise AldaemonError(f"{path}: {error.strerror or error}") from None


def _records(path: Path, kind: Kind, reading: Reading, labelled: bool = False) -> Records:
    with _opened(path) as stream:
        header = Header.of_pool(reading.columns)
        records = file_records(stream, kind, header, reading.files.encoding)
        yield from _checked_start(records, kind, reading.columns, labelled)
        yield from records


def _checked_start(records: Records, kind: Kind, columns: Columns, labelled: bool) -> Records:
    """Yield the first records once one of them shows that the file has the fields it needs."""
    needs = [Header.of_pool(columns)] if kind not in ("txt", "conll") else []
    if needs:
        needs += [Header.of_named(columns, "text", name) for name in columns.texts]
        needs += [Header.of_named(columns, "id", columns.id)] if columns.id else []
    if labelled:
        needs.append(Header.of_annotations(columns))
    start: list[tuple[int, Record] | Rejection] = []
    fields: dict[str, None] = {}
    for entry in islice(records, _PATIENCE):
        start.append(entry)
        if not isinstance(entry, Rejection):
            fields.update(dict.fromkeys(entry[1]))
            if not (needs := [need for need in needs if not need.score(fields)]):
                break
    if needs and fields:
        raise BadFile(f"{needs[0].lack} (the columns are {listed(fields)})")
    yield from start


class _ItemFields:
    """Makes items of records that have these fields."""

    def __init__(self, fields: Sequence[str], reading: Reading, cells: bool) -> None:
        self._cells = cells
        self._id = find_field(fields, reading.columns.id, "id", "item_id")
        self._content = ContentFields(fields, reading, cells, of_pool=True)
        texts = self._content.texts
        self._text = texts[0] if len(texts) == 1 and self._content.text_alone else None
        self._others = [field for field in fields if field not in (self._id, self._text)]
        # Item.record() puts the other fields beside these two, so they cannot share a name.
        self._renamed = {
            name: set_aside(name, fields)
            for name, sources in (("id", (self._id,)), ("text", texts))
            if name in fields and name not in sources
        }

    def item(self, record: Record) -> Item:
        name = record[self._id] if self._id else ""
        if (
            type(name) is str
            and len(name) <= MAX_ID_LENGTH
            and (name[:1].isalpha() or name.isdigit())
        ):
            name = name.rstrip()  # most ids, quickly
        elif name != "":
            name = name_of(name_in_cell(name) if self._cells and type(name) is str else name, "id")
        item = Item(name)
        if self._others:
            item.extra = {field: record[field] for field in self._others}
        text = record[self._text] if self._text else None
        if type(text) is str and text and not text.isspace():
            item.text = text
        else:
            self._fill(item, record)
        for field, new_name in self._renamed.items():
            item.extra[new_name] = item.extra.pop(field)
        if not name:
            item.id = stable_id(item)
        return item

    def _fill(self, item: Item, record: Record) -> None:
        if not (used := self._content.fill(item, record)):
            if self._content.texts:
                raise BadRecord("the text is empty")
            raise BadRecord(f"no text, tokens or vector (the fields are {listed(record)})")
        for field in used:
            item.extra.pop(field, None)


class _CorpusFields:
    """Makes an item and its answer of records that have these fields."""

    def __init__(self, fields: Sequence[str], reading: Reading, cells: bool) -> None:
        self._cells = cells
        self._answers = AnswerFields(fields, reading, cells)
        hidden = {*ANSWERS, "nested_spans", *map(folded, self._answers.answers)}
        self._items = _ItemFields([f for f in fields if folded(f) not in hidden], reading, cells)

    def example(self, record: Record) -> tuple[Item, Annotation]:
        item = self._items.item(record)
        if self._cells and item.text:
            item.text = unguarded(item.text)
        for field in self._answers.answers:
            if record[field] not in (None, ""):
                annotation = Annotation(item.id, text=item.text)
                self._answers.fill_answer(annotation, field, record[field])
                annotation.text = None
                return item, annotation
        raise BadRecord(f"the item {shown(item.id)} has no answer for this task")
