"""Answers that a pool already holds. They count only once they are in `labelled/`."""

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
from aldaemon.formats.containers import Record
from aldaemon.formats.containers.cells import safe_cell
from aldaemon.formats.containers.field_names import find_field, folded
from aldaemon.formats.containers.file_kinds import TABLES
from aldaemon.formats.containers.folders import documents, marked_spans
from aldaemon.formats.fields.answers import ANSWER_FIELDS
from aldaemon.formats.options import ReadOptions
from aldaemon.formats.pools import pool_kind, pool_rows
from aldaemon.records import Item, Rejection, TaskName
from aldaemon.system.disk import replacing, sync

# Where the files of other tools hold answers, and as what.
_TOOLS_ANSWERS: dict[str, tuple[type, ...]] = {
    "annotations": (int, list),
    "annotation_id": (int, float, str),
    "accept": (list,),
    "cats": (dict,),
    "entities": (list,),
}
_PART_BYTES = MAX_ANNOTATION_FILE_BYTES // 8


def answer_field(item: Item, options: ReadOptions) -> str | None:
    """The field of the item that holds an answer for this task, if one does.

    An empty list is none: in a pool it usually waits to be filled.
    """
    if item.extra:
        for field in _candidates(tuple(item.extra), options.task, options.columns.label):
            if _is_answer(item, field, options):
                return field
    return None


def uncounted_answers(count: int, field: str, project: Path, pool: Path, exact: bool = True) -> str:
    """Says that rows of the pool hold answers, and gives the step that makes them count."""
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
    empty_lists: int = 0  # passed over


def import_answers(pool: Path, options: ReadOptions, labelled: Path) -> Imported:
    """Copy the records that hold answers into `labelled/`, dated as their own file is.

    A copy is named after what it holds, so it never replaces answers that wait to be read.
    """
    if (kind := pool_kind(pool, options)) == "folder":
        return _import_brat(pool, labelled)
    imported = Imported()
    for records in _answered(pool, options, imported):
        if kind in TABLES:
            data, suffix = _as_csv(records), "csv"
        else:
            data, suffix = msgspec.json.Encoder().encode_lines(records), "jsonl"
        _put(labelled / f"{_name(pool, xxh3_64(data))}.{suffix}", data, like=pool)
    return imported


def _answered(pool: Path, options: ReadOptions, imported: Imported) -> Iterator[list[Record]]:
    """In parts that are well below the limit on an annotation file."""
    part: list[Record] = []
    size = 0
    for row in pool_rows(pool, options, look_ahead=0):
        if isinstance(row, Rejection):
            continue
        _, item, record = row
        if answer_field(item, options):
            imported.answers += 1
            part.append(record)
            size += len(msgspec.json.encode(record))
        else:
            fields = _candidates(tuple(item.extra), options.task, options.columns.label)
            own = (item.extra[field] for field in fields if field not in _TOOLS_ANSWERS)
            imported.empty_lists += options.task != "single-label" and any(map(_is_empty_list, own))
        if size > _PART_BYTES:
            yield part
            part, size = [], 0
    if part:
        yield part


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
        return  # imported before, and perhaps mended since
    status = like.stat()
    with replacing(path) as draft:
        draft.write_bytes(data)
        os.utime(draft, ns=(status.st_atime_ns, status.st_mtime_ns))
        sync(draft)
    sync(path.parent)
