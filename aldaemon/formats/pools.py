"""Reads pools of items, and labelled corpora."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import IO, TypeAlias

import msgspec

from aldaemon.config.sections import Columns, Files
from aldaemon.errors import AldaemonError, BadRecord, short_repr
from aldaemon.formats.containers import BadFile, Record, Records, rejection
from aldaemon.formats.containers.cells import list_in_cell, unguarded
from aldaemon.formats.containers.conll import ends_in_tags, looks_like_conll
from aldaemon.formats.containers.decoding import opened_text, unpacked, unpacked_limit
from aldaemon.formats.containers.field_names import (
    ANSWERS,
    Header,
    LayoutCache,
    find_field,
    folded,
    listed,
)
from aldaemon.formats.containers.file_kinds import TABLES, Kind, file_records, is_gzipped, kind_of
from aldaemon.formats.containers.folders import documents, folder_records
from aldaemon.formats.fields.answers import AnswerFields
from aldaemon.formats.fields.items import PoolFields, task_data
from aldaemon.formats.options import ReadOptions
from aldaemon.identity import content_digest
from aldaemon.records import Annotation, Item, Rejection, TaskName

# A file is rejected if none of this many first records has a field that is needed.
_RECORDS_CHECKED = 100
# This many rows are searched for an `item_id` that several texts share.
_LOOK_AHEAD = 200_000

Entry: TypeAlias = tuple[int, Item] | Rejection
Rows: TypeAlias = Iterator[tuple[int, Item, Record] | Rejection]


def read_pool(path: Path, options: ReadOptions) -> Iterator[Entry]:
    """Stream the items of a file or folder, each with its line.

    Raises AldaemonError for an unusable file.
    """
    for entry in pool_rows(path, options):
        yield entry if isinstance(entry, Rejection) else entry[:2]


def checked(entries: Iterable[Entry], check: Callable[[Item], None]) -> Iterator[Entry]:
    """Reject each item for which `check` raises BadRecord."""
    for entry in entries:
        if not isinstance(entry, Rejection):
            try:
                check(entry[1])
            except BadRecord as error:
                entry = rejected_item(*entry, str(error))
        yield entry


def rejected_item(line: int, item: Item, cause: str) -> Rejection:
    return Rejection(line, cause, msgspec.json.encode(item.record()).decode()[:2000])


def pool_rows(path: Path, options: ReadOptions, look_ahead: int = _LOOK_AHEAD) -> Rows:
    """Stream the items, each with its line and with the record that it was made of."""
    kind = pool_kind(path, options)

    @cache
    def shares_item_ids() -> bool:
        return _shares_item_ids(islice(pool_rows(path, options, look_ahead=0), look_ahead))

    layouts = LayoutCache(
        lambda fields: PoolFields(fields, options, kind in TABLES, shares_item_ids)
    )
    for entry in _records(path, kind, options):
        if isinstance(entry, Rejection):
            yield entry
            continue
        line, record = entry
        try:
            fields = task_data(record, options) if "data" in record else record
            yield line, layouts[tuple(fields)].item(fields), record
        except BadRecord as error:
            yield rejection(line, error, record)


def _shares_item_ids(rows: Rows) -> bool:
    """Whether one id is used for several texts, as the id of a reviewed product would be."""
    digests: dict[str, int | None] = {}
    with suppress(AldaemonError):  # The real read reports it at the right line.
        for row in rows:
            if not isinstance(row, Rejection):
                digest = content_digest(row[1])
                if digests.setdefault(row[1].id, digest) != digest:
                    return True
    return False


def pool_files(path: Path) -> list[Path]:
    """List the files to watch for changes to the pool."""
    return list(documents(path)) if path.is_dir() else [path]


def first_item(path: Path, options: ReadOptions) -> Item:
    """Raises AldaemonError if the file holds none."""
    fault = None
    for entry in pool_rows(path, options, look_ahead=0):
        if not isinstance(entry, Rejection):
            return entry[1]
        fault = fault or f"line {entry.line}: {entry.cause}"
    raise AldaemonError(f"{path} holds no usable item: {fault or 'it is empty'}")


def options_for_file(path: Path, options: ReadOptions) -> ReadOptions:
    """Choose the options for added items, which may have the pool's columns or the usual ones."""
    try:
        first_item(path, options)
    except AldaemonError:
        usual = replace(options, columns=Columns(label=options.columns.label))
        with suppress(AldaemonError):
            first_item(path, usual)
            return usual
        raise
    return options


def read_corpus(
    path: Path, options: ReadOptions
) -> Iterator[tuple[int, Item, Annotation] | Rejection]:
    """Stream a labelled file's items, each with its line and its answer."""
    kind = pool_kind(path, options)
    layouts = LayoutCache(lambda fields: _CorpusFields(fields, options, kind in TABLES))
    for entry in _records(path, kind, options, labelled=True):
        if isinstance(entry, Rejection):
            yield entry
            continue
        line, record = entry
        try:
            yield line, *layouts[tuple(record)].example(record)
        except BadRecord as error:
            yield rejection(line, error, record)


def guess_task(path: Path, columns: Columns, files: Files | None = None) -> TaskName:
    """Guess the task from a labelled file's first records."""
    options = ReadOptions("single-label", columns=columns, files=files or Files())
    kind = pool_kind(path, options)
    entries = islice(_records(path, kind, options, labelled=True), _RECORDS_CHECKED)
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


def pool_kind(path: Path, options: ReadOptions) -> Kind:
    kind = "folder" if path.is_dir() else kind_of(path)
    if kind is None or kind == "brat":
        raise AldaemonError(
            f"{path} is an unknown type of file; the name should end in .jsonl, .json, .csv, .tsv, "
            ".conll, .conllu, .ris or .txt (each with or without .gz), .xlsx or .parquet, or be "
            "that of a folder of .txt files"
        )
    if kind != "txt":
        return kind
    # Excel's tab-separated files, most CoNLL corpora and some RIS files also end in .txt.
    with _opened(path) as stream, opened_text(stream, options.files.encoding) as text:
        start = text.read(32 * 1024)
    top = start[:8192].splitlines()[:20] or [""]
    if ends_in_tags(top):
        return "conll"
    if "\t" in top[0] and Header.of_pool(options.columns).score(top[0].split("\t")):
        return "tsv"
    first = next((line for line in top if line.strip()), "")
    held = options.known.with_content(Annotation(text=first)) if options.known else []
    if any(item.text is not None for item in held):
        return "txt"  # The project already holds this file's lines as texts.
    if first.startswith("TY  - "):
        return "ris"
    return "conll" if looks_like_conll(start.splitlines(), options.task == "spans") else "txt"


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
        yield unpacked(file, unpacked_limit(path.stat().st_size)) if is_gzipped(path) else file


def _records(path: Path, kind: Kind, options: ReadOptions, labelled: bool = False) -> Records:
    if kind == "folder":
        if labelled:
            raise AldaemonError(f"{path} is a folder, not a file")
        with _named_in_errors(path):
            yield from folder_records(path, options.files.encoding)
        return
    with _opened(path) as stream:
        header = Header.of_pool(options.columns)
        if kind == "conll" and options.columns.label:
            header = Header.of_named(options.columns, "label", options.columns.label)
        records = file_records(stream, kind, header, options.files.encoding)
        yield from _checked_start(records, kind, options, labelled)
        yield from records


def _checked_start(records: Records, kind: Kind, options: ReadOptions, labelled: bool) -> Records:
    """Yield the first records once one of them shows that the file has the fields it needs."""
    columns = options.columns
    needs = [Header.of_pool(columns)] if kind not in ("txt", "conll") else []
    if needs:
        needs += [Header.of_named(columns, "text", name) for name in columns.texts]
        needs += [Header.of_named(columns, "id", columns.id)] if columns.id else []
    if labelled:
        needs.append(Header.of_annotations(columns))
    start: list[tuple[int, Record] | Rejection] = []
    fields: dict[str, None] = {}
    for entry in islice(records, _RECORDS_CHECKED):
        start.append(entry)
        if not isinstance(entry, Rejection):
            fields |= dict.fromkeys(task_data(entry[1], options))
            if not (needs := [need for need in needs if not need.score(fields)]):
                break
    if needs and fields:
        raise BadFile(f"{needs[0].if_missing} (the columns are {listed(fields)})")
    yield from start


class _CorpusFields:
    """Makes an item and its annotation from records that have these fields."""

    def __init__(self, fields: Sequence[str], options: ReadOptions, cells: bool) -> None:
        self._cells = cells
        self._answers = AnswerFields(fields, options, cells)
        hidden = {*ANSWERS, "nested_spans", *map(folded, self._answers.answers)}
        self._items = PoolFields([f for f in fields if folded(f) not in hidden], options, cells)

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
