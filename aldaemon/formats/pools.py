"""Reading pools of items, and labelled corpora."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import IO, TypeAlias

from aldaemon.config.files import Columns, Files
from aldaemon.errors import AldaemonError, BadRecord, short_repr
from aldaemon.formats.containers.cells import list_in_cell, unguarded
from aldaemon.formats.containers.conll import ends_in_tags, looks_like_conll
from aldaemon.formats.containers.files import file_records
from aldaemon.formats.containers.folders import documents, folder_records
from aldaemon.formats.containers.names import ANSWERS, Header, find_field, folded, listed
from aldaemon.formats.containers.sources import (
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
from aldaemon.formats.fields.answers import AnswerFields
from aldaemon.formats.fields.layouts import Layouts
from aldaemon.formats.fields.pool_fields import PoolFields, task_data
from aldaemon.formats.options import ReadOptions
from aldaemon.identity import content_digest
from aldaemon.records import Annotation, Item, Rejection, TaskName

# So many records without the needed field, before any with it, condemn the file.
_PATIENCE = 100
# So many rows are searched for an `item_id` that several texts share.
_LOOK_AHEAD = 200_000

Rows: TypeAlias = Iterator[tuple[int, Item, Record] | Rejection]


def read_pool(path: Path, reading: ReadOptions) -> Iterator[tuple[int, Item] | Rejection]:
    """Stream the items of a file or folder, each with its line.

    Raises AldaemonError for an unusable file.
    """
    for entry in pool_rows(path, reading):
        yield entry if isinstance(entry, Rejection) else entry[:2]


def pool_rows(path: Path, reading: ReadOptions, look_ahead: int = _LOOK_AHEAD) -> Rows:
    """Stream the items, each with its line and with the record that it was made of."""
    kind = pool_kind(path, reading)

    @cache
    def shares_item_ids() -> bool:
        return _shares_item_ids(islice(pool_rows(path, reading, look_ahead=0), look_ahead))

    return _rows(path, kind, reading, shares_item_ids if look_ahead else lambda: False)


def _rows(
    path: Path, kind: Kind, reading: ReadOptions, shares_item_ids: Callable[[], bool]
) -> Rows:
    layouts = Layouts(lambda fields: PoolFields(fields, reading, kind in TABLES, shares_item_ids))
    for entry in _records(path, kind, reading):
        if isinstance(entry, Rejection):
            yield entry
            continue
        line, record = entry
        try:
            fields = task_data(record, reading) if "data" in record else record
            yield line, layouts[tuple(fields)].item(fields), record
        except BadRecord as error:
            yield rejection(line, error, record)


def _shares_item_ids(rows: Rows) -> bool:
    """Whether an id stands for several texts, as that of the product that they are about does."""
    digests: dict[str, int | None] = {}
    with suppress(AldaemonError):  # the reading itself reports it, at its place
        for row in rows:
            if not isinstance(row, Rejection):
                digest = content_digest(row[1])
                if digests.setdefault(row[1].id, digest) != digest:
                    return True
    return False


def pool_files(path: Path) -> list[Path]:
    """The files whose change changes the pool."""
    return list(documents(path)) if path.is_dir() else [path]


def first_item(path: Path, reading: ReadOptions) -> Item:
    """Raises AldaemonError if the file holds none."""
    fault = None
    for entry in pool_rows(path, reading, look_ahead=0):
        if not isinstance(entry, Rejection):
            return entry[1]
        fault = fault or f"line {entry.line}: {entry.cause}"
    raise AldaemonError(f"{path} holds no usable item: {fault or 'it is empty'}")


def fitting_reading(path: Path, reading: ReadOptions) -> ReadOptions:
    """For a later file of items: it may have the pool's columns, or the usual names."""
    try:
        first_item(path, reading)
    except AldaemonError:
        usual = replace(reading, columns=Columns(label=reading.columns.label))
        with suppress(AldaemonError):
            first_item(path, usual)
            return usual
        raise
    return reading


def read_corpus(
    path: Path, reading: ReadOptions
) -> Iterator[tuple[int, Item, Annotation] | Rejection]:
    """Stream a labelled file's items, each with its line and its answer."""
    kind = pool_kind(path, reading)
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
    reading = ReadOptions("single-label", columns=columns, files=files or Files())
    kind = pool_kind(path, reading)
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


def pool_kind(path: Path, reading: ReadOptions) -> Kind:
    kind = "folder" if path.is_dir() else kind_of(path)
    if kind is None or kind == "brat":
        raise AldaemonError(
            f"{path}: unknown type of file; the name should end in .jsonl, .json, .csv, .tsv, "
            ".conll, .conllu, .ris or .txt (each with or without .gz), .xlsx or .parquet, "
            "or be that of a folder of .txt files"
        )
    if kind != "txt":
        return kind
    # Excel's tab-separated files, most CoNLL corpora and some RIS go by this name too.
    with _opened(path) as stream, opened_text(stream, reading.files.encoding) as text:
        start = text.read(32 * 1024)
    top = start[:8192].splitlines()[:20] or [""]
    if ends_in_tags(top):
        return "conll"
    if "\t" in top[0] and Header.of_pool(reading.columns).score(top[0].split("\t")):
        return "tsv"
    first = next((line for line in top if line.strip()), "")
    held = reading.known.with_content(Annotation(text=first)) if reading.known else []
    if any(item.text is not None for item in held):
        return "txt"  # the project already holds its lines as texts
    if first.startswith("TY  - "):
        return "ris"
    return "conll" if looks_like_conll(start.splitlines(), reading.task == "spans") else "txt"


@contextmanager
def _named_in_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except BadFile as error:
        raise AldaemonError(f"{path}: {error}") from None
    except OSError as error:
        raise AldaemonError(f"{path}: {error.strerror or error}") from None


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    with _named_in_errors(path), path.open("rb") as file:
        yield unpacked(file, unpacked_limit(path.stat().st_size)) if is_packed(path) else file


def _records(path: Path, kind: Kind, reading: ReadOptions, labelled: bool = False) -> Records:
    if kind == "folder":
        if labelled:
            raise AldaemonError(f"{path}: is a folder, not a file")
        with _named_in_errors(path):
            yield from folder_records(path, reading.files.encoding)
        return
    with _opened(path) as stream:
        header = Header.of_pool(reading.columns)
        if kind == "conll" and reading.columns.label:
            header = Header.of_named(reading.columns, "label", reading.columns.label)
        records = file_records(stream, kind, header, reading.files.encoding)
        yield from _checked_start(records, kind, reading, labelled)
        yield from records


def _checked_start(records: Records, kind: Kind, reading: ReadOptions, labelled: bool) -> Records:
    """Yield the first records once one of them shows that the file has the fields it needs."""
    columns = reading.columns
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
            fields |= dict.fromkeys(task_data(entry[1], reading))
            if not (needs := [need for need in needs if not need.score(fields)]):
                break
    if needs and fields:
        raise BadFile(f"{needs[0].lack} (the columns are {listed(fields)})")
    yield from start


class _CorpusFields:
    """Makes an item and its answer of records that have these fields."""

    def __init__(self, fields: Sequence[str], reading: ReadOptions, cells: bool) -> None:
        self._cells = cells
        self._answers = AnswerFields(fields, reading, cells)
        hidden = {*ANSWERS, "nested_spans", *map(folded, self._answers.answers)}
        self._items = PoolFields([f for f in fields if folded(f) not in hidden], reading, cells)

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
        raise BadRecord(f"the item {short_repr(item.id)} has no answer for this task")
