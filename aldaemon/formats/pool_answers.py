"""Finds and imports the answers that a pool already holds. They count only in `labelled/`."""

import csv
import io
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from shlex import quote

import msgspec
from xxhash import xxh3_64

from aldaemon.config.limits import MAX_ANNOTATION_FILE_BYTES
from aldaemon.formats.containers import Record, in_portions
from aldaemon.formats.containers.cells import safe_cell
from aldaemon.formats.containers.field_names import find_field, folded
from aldaemon.formats.containers.file_kinds import TABLES
from aldaemon.formats.containers.folders import documents, marked_spans
from aldaemon.formats.fields.answers import ANSWER_FIELDS
from aldaemon.formats.options import ReadOptions
from aldaemon.formats.pools import pool_kind, pool_rows
from aldaemon.records import Item, Rejection, TaskName
from aldaemon.system.disk import replacing, sync

# Other programs' files hold answers in these fields, with values of these types.
_TOOLS_ANSWERS: dict[str, tuple[type, ...]] = {
    "annotations": (int, list),
    "annotation_id": (int, float, str),
    "accept": (list,),
    "cats": (dict,),
    "entities": (list,),
}
_PART_BYTES = MAX_ANNOTATION_FILE_BYTES // 8  # each copy stays well below the limit


def answer_field(item: Item, options: ReadOptions) -> str | None:
    """Return the field of the item that holds an answer for this task, if any does.

    An empty list is not an answer, since in a pool it is usually waiting to be filled in.
    """
    if item.extra:
        for field in _candidates(tuple(item.extra), options.task, options.columns.label):
            if _is_answer(item, field, options):
                return field
    return None


def uncounted_answers(count: int, field: str, project: Path, pool: Path, exact: bool = True) -> str:
    """Say that rows of the pool hold answers, and give the command that makes them count."""
    number = f"{count:,}" if exact else f"At least {count:,}"
    rows = f"{number} {'document' if pool.is_dir() else 'row'}{'s' * (count != 1)}"
    return (
        f"{rows} of the pool {'holds' if count == 1 else 'hold'} an answer in `{field}` that is "
        "not counted. If people gave these answers, make them count with: "
        f"aldaemon add {quote(str(project))} {quote(str(pool))} --import-labels"
    )


@lru_cache(maxsize=256)
def _candidates(fields: tuple[str, ...], task: TaskName, named: str | None) -> tuple[str, ...]:
    own = find_field(fields, named)
    usual = [own] if own else [find_field(fields, name) for name in ANSWER_FIELDS[task]]
    return (*filter(None, usual), *(field for field in fields if field in _TOOLS_ANSWERS))


def _is_answer(item: Item, field: str, options: ReadOptions) -> bool:
    value = item.extra[field]
    if _is_empty_list(value) or value in (None, {}) or (type(value) is str and not value.strip()):
        return False
    if field in _TOOLS_ANSWERS and field != options.columns.label:
        return isinstance(value, _TOOLS_ANSWERS[field])
    if options.task != "spans" or folded(field) == "spans":
        return True
    # In a span project these names may also hold a text's keywords or its class.
    if folded(field) == "tags":
        return item.tokens is not None
    return isinstance(value, list) or any(sign in str(value) for sign in ":[")


def _is_empty_list(value: object) -> bool:
    return value in ([], "[]")


@dataclass
class Imported:
    answers: int = 0
    empty_lists: int = 0  # These rows were not imported.


def import_answers(pool: Path, options: ReadOptions, labelled: Path) -> Imported:
    """Copy the records that hold answers into `labelled/`, keeping their file's date.

    A copy is named by its content, so it never replaces answers that are waiting to be read.
    """
    if (kind := pool_kind(pool, options)) == "folder":
        return _import_brat(pool, labelled)
    imported = Imported()
    answered = _answered(pool, options, imported)
    for records in in_portions(answered, lambda one: len(msgspec.json.encode(one)), _PART_BYTES):
        if kind in TABLES:
            data, suffix = _as_csv(records), "csv"
        else:
            data, suffix = msgspec.json.Encoder().encode_lines(records), "jsonl"
        _put(labelled / f"{_name(pool, xxh3_64(data))}.{suffix}", data, like=pool)
    return imported


def _answered(pool: Path, options: ReadOptions, imported: Imported) -> Iterator[Record]:
    for row in pool_rows(pool, options, look_ahead=0):
        if isinstance(row, Rejection):
            continue
        _, item, record = row
        if answer_field(item, options):
            imported.answers += 1
            yield record
        else:
            fields = _candidates(tuple(item.extra), options.task, options.columns.label)
            own = (item.extra[field] for field in fields if field not in _TOOLS_ANSWERS)
            imported.empty_lists += options.task != "single-label" and any(map(_is_empty_list, own))


def _as_csv(records: Sequence[Record]) -> bytes:
    out = io.StringIO()
    writer = csv.DictWriter(out, list(dict.fromkeys(name for one in records for name in one)))
    writer.writeheader()
    for record in records:
        writer.writerow({k: v if isinstance(v, str) else safe_cell(v) for k, v in record.items()})
    return out.getvalue().encode("utf-8-sig")


def _import_brat(pool: Path, labelled: Path) -> Imported:
    pairs = [(text, spans) for text in documents(pool) if (spans := marked_spans(text))]
    digest = xxh3_64()
    for text, spans in pairs:
        digest.update(os.fsencode(text.relative_to(pool)) + text.read_bytes() + spans.read_bytes())
    for path in (path for pair in pairs for path in pair):
        copy = labelled / _name(pool, digest) / path.relative_to(pool)
        copy.parent.mkdir(parents=True, exist_ok=True)
        _put(copy, path.read_bytes(), like=path)
    return Imported(len(pairs))


def _name(pool: Path, digest: xxh3_64) -> str:
    return f"from-{pool.resolve().name.partition('.')[0][:40]}-{digest.hexdigest()}"


def _put(path: Path, data: bytes, like: Path) -> None:
    if path.exists():
        return  # It was imported before, and may have been corrected since.
    status = like.stat()
    with replacing(path) as draft:
        draft.write_bytes(data)
        os.utime(draft, ns=(status.st_atime_ns, status.st_mtime_ns))
        sync(draft)
    sync(path.parent)
