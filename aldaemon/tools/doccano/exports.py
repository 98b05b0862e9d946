"""Reads doccano's JSONL, JSON and CSV exports, as each of its versions writes them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from pathlib import PurePath
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from aldaemon.errors import BadRecord
from aldaemon.formats.containers import Record
from aldaemon.formats.containers.cells import list_in_cell, name_in_cell
from aldaemon.formats.containers.field_names import ANNOTATION_FIELDS, ANSWERS, BATCH_FIELDS
from aldaemon.formats.fields.items import flattened
from aldaemon.formats.fields.offsets import in_code_points
from aldaemon.formats.fields.values import label_of, name_of, span_of, text_of, time_of
from aldaemon.formats.options import KnownItems, ReadOptions
from aldaemon.identity import stable_id
from aldaemon.records import Annotation, Span
from aldaemon.tools.exports import (
    ITEM_ID,
    ExportFormat,
    PartCollector,
    Source,
    item_id_in,
    other_fields,
    shaped,
    with_classes,
    with_column_names,
)

# A shared project's export has this name. Other projects export one file for each user.
EVERYONE = "all"
_APPROVER = "annotation_approver"
_ANSWERS = frozenset(("label", "labels", "entities", "cats", "annotations"))
_FIELDS = _ANSWERS | {
    *("id", "text", "data", ITEM_ID, "Comments", "comment_count", _APPROVER),
    *("user", "username", "created_at", "updated_at", "start_offset", "end_offset"),
}
_ONLY_OURS = frozenset((*ANNOTATION_FIELDS, *BATCH_FIELDS)) - _FIELDS
_LOOKED_UP = 100
_LIST = re.compile(r"""\[[][{('"]""")


class _Id(Enum):
    """How a record's id and text relate to the pool."""

    FITS = auto()
    NAMES_ANOTHER = auto()  # The id names one item, and another item has the text.
    CLASHES = auto()  # The id names an item, but the text is not in the pool.
    IS_NEW = auto()  # The id is new, though the pool has the text under an id that the user gave.
    SHOWS_NOTHING = auto()


class _Mark(Struct):
    """One user's label or span, in the versions that list everyone's together."""

    label: int | str
    user: int | str
    start_offset: int | None = None
    end_offset: int | None = None
    updated_at: str | None = None


def annotator(user_name: str) -> str:
    return f"doccano:{user_name}"


def recognises(record: Record, cells: bool) -> bool:
    if cells:
        return _is_marked_row(record) or recognises(_respelt(record, cells), False)
    if not (record.keys() & _ANSWERS and ("text" in record or "data" in record)):
        return False
    if _APPROVER in record:
        return True
    if isinstance(record.get("Comments"), list):
        return "id" in record and isinstance(record.get("label", record.get("entities")), list)
    if record.keys() & ANSWERS:
        return False
    entities, marks = record.get("entities"), record.get("annotations")
    if isinstance(entities, list):
        beside = any(isinstance(record.get(name), list) for name in ("relations", "cats"))
        return beside or "username" in record or _first_has(entities, "start_offset")
    return isinstance(marks, list) and (_first_has(marks, "user") or "meta" in record)


def may_have_written(record: Record, cells: bool) -> bool:
    names = _respelt(record, cells).keys()
    is_like = names & _ANSWERS and names & {"text", "data"} and not names & _ONLY_OURS
    return bool(is_like) or recognises(record, cells)


def has_bare_layout(record: Record, cells: bool) -> bool:
    """Versions 1.3 to 1.7 write an id, a text and a label, as anyone's own file might."""
    record = _respelt(record, cells)
    text = record.get("text", record.get("data"))
    if "id" not in record or not isinstance(text, str) or not may_have_written(record, cells):
        return False
    if cells:
        return "label" in record and _is_number(record["id"])
    early = isinstance(record.get("labels"), list) and record.keys() & {"meta", "username"}
    return isinstance(record.get("label"), list) or bool(early and type(record["id"]) is int)


def wrote_bare(start: Sequence[Record], source: Source, options: ReadOptions) -> bool:
    """Whether a file in the bare layout, which starts with these records, is doccano's."""
    if options.columns.label not in (None, "label", "labels"):
        return False
    records = [_respelt(record, source.cells) for record in start]
    ids = Counter(_id_against(options.known, record) for record in records[:_LOOKED_UP])
    as_data = "text" not in records[0] and not options.columns.texts
    if ids.keys() == {_Id.CLASHES}:
        # A file in our own format is rejected for these clashes.
        return as_data and not source.cells
    if as_data or ids[_Id.NAMES_ANOTHER] > ids[_Id.FITS]:
        return True
    numbered_anew = ids[_Id.IS_NEW] > ids[_Id.FITS]
    if source.cells:
        cells = [str(record["label"]).strip() for record in records]
        typed = options.task == "multi-label" and any(re.search("[;|,]", cell) for cell in cells)
        vouched_for = numbered_anew and bool(options.files.confirmed) and not typed
        return vouched_for or _joins_labels(cells, options)
    if "label" not in records[0] and options.task != "spans":
        return "username" in records[0]  # Without a username, it is our own multi-label layout.
    vouched_for = bool(options.files.confirmed) and not ids[_Id.FITS]
    return numbered_anew or vouched_for or any(map(_needs_care, source.records()))


def _id_against(known: KnownItems | None, record: Record) -> _Id:
    if known is None:
        return _Id.SHOWS_NOTHING
    holders = known.with_content(Annotation(text=record.get("text", record.get("data"))))
    if (named := known.with_id(name_in_cell(str(record["id"])))) is None:
        has_ids = any(item.id != stable_id(item) for item in holders)
        return _Id.IS_NEW if has_ids else _Id.SHOWS_NOTHING
    if any(item.display_text == named.display_text for item in holders):
        return _Id.FITS
    return _Id.NAMES_ANOTHER if holders else _Id.CLASHES


def _joins_labels(cells: Sequence[str], options: ReadOptions) -> bool:
    """Whether a cell joins labels with "#", judging by known labels or files.confirmed."""
    declared = options.labels or ()
    is_expected = bool(options.files.confirmed) and options.task == "multi-label"
    parts = {cell: cell.split("#") for cell in cells if cell not in declared}
    uses = Counter(part for split in parts.values() for part in set(split))
    return any(
        len(split) > 1
        and (all(map(_is_whole_label, split)) or any(f"{part}#" in declared for part in split))
        and (is_expected or any(uses[one] > 1 or one in declared for one in split if one))
        for split in parts.values()
    )


def _is_whole_label(part: str) -> bool:
    """Whether this is a label, and not a piece of a typed "C#; Java" or "issue #1"."""
    return bool(part) and part.strip(" ;|,") == part


def _needs_care(record: Record) -> bool:
    """Whether reading this as our own format would go wrong if doccano had written it."""
    found, text = record.get("label", record.get("labels")), record.get("text")
    if not (isinstance(found, list) and isinstance(text, str)):
        return False
    return not found or (isinstance(found[0], list) and max(text, default="") > "\uffff")


class Reader:
    def __init__(self, source: Source, options: ReadOptions) -> None:
        self._options, self._cells = options, source.cells
        self._annotator = annotator(PurePath(source.name).stem)
        rows = (_respelt(row, True) for row in source.records()) if source.cells else ()
        self._rows: PartCollector[Record] = PartCollector(map(_example, filter(_is_one_mark, rows)))

    def read(self, record: Record) -> Iterator[Annotation]:
        if not self._options.files.confirmed:
            raise BadRecord(
                "a doccano export does not say which rows are finished, and shows suggestions as "
                'labels: export with "Export only approved documents" and set files.confirmed = '
                'true; if this file is not doccano\'s, set files.format = "aldaemon"'
            )
        record = _respelt(record, self._cells)
        if self._cells and _is_one_mark(record):
            marks = [_mark_in_row(row) for row in self._rows.add(_example(record), record)]
            yield from self._by_user(self._blank(record), marks)
        elif record.get("annotations") and not record.keys() & ANSWERS:
            yield from self._by_user(self._blank(record), record["annotations"])
        else:
            found = self._answer_in(record)
            # The versions that name an approver cannot export approved examples alone.
            never_opened = _APPROVER in record or "annotations" in record
            if found or record.get(_APPROVER) or not never_opened:
                yield self._filled(self._blank(record), found)

    def _blank(self, record: Record) -> Annotation:
        if (text := text_of(record.get("text", record.get("data")))) is None:
            raise BadRecord("the text is empty")
        meta = record.get("meta", record.get("metadata"))
        fields = {name.removeprefix("meta."): value for name, value in record.items()}
        fields |= flattened(meta) if isinstance(meta, dict) else {}
        # An id that was imported with the text replaces doccano's number.
        own = record.get("id")
        own = own.strip() if isinstance(own, str) and not _is_number(own) else None
        user = name_of(record.get("username"), "username")
        blank = Annotation(
            item_id_in(fields) or own or None,
            text=text,
            annotator=annotator(user) if user else self._annotator,
            extra=other_fields(fields, self._options, _FIELDS),
        )
        if own and own != blank.id:
            blank.extra["id"] = own
        return blank

    def _answer_in(self, record: Record) -> list[Any]:
        names = ("entities" if self._options.task == "spans" else "cats", "label", "labels")
        found = next((record[name] for name in names if name in record), record.get("annotations"))
        if found is None and record.keys() & {"entities", "cats"}:
            raise BadRecord(f"this doccano export has no answers for a {self._options.task} task")
        if isinstance(found, str | int | float) and self._options.task != "spans":
            return _split(label_of(found) if found != "" else "", self._options.labels or ())
        return shaped(found, list[Any], "list of doccano labels")

    def _filled(self, blank: Annotation, found: list[Any]) -> Annotation:
        if self._options.task != "spans":
            classes = shaped(found, list[str], "list of doccano categories")
            return with_classes(blank, classes, self._options.task)
        spans = list(dict.fromkeys(map(_span, found)))
        offsets = self._options.files.offsets
        return replace(blank, spans=in_code_points(blank.text or "", spans, offsets))

    def _by_user(self, blank: Annotation, found: object) -> Iterator[Annotation]:
        users: dict[str, list[_Mark]] = defaultdict(list)
        for mark in shaped(found, list[_Mark], "list of doccano annotations"):
            if isinstance(mark.label, int) and not self._options.labels:
                raise BadRecord(
                    "this doccano export gives each label's number and not its name: declare the "
                    'numbers as the project\'s `labels`, or export as "Text-Labels"'
                )
            if (mark.start_offset is None) == (self._options.task == "spans"):
                raise BadRecord(f"these doccano labels do not suit a {self._options.task} task")
            users[name_in_cell(str(mark.user))].append(mark)
        for user, marks in users.items():
            at = max(time_of(mark.updated_at) or 0 for mark in marks) or None
            answer: list[Any] = [
                str(one.label)
                if one.start_offset is None
                else [one.start_offset, one.end_offset, one.label]
                for one in marks
            ]
            yield self._filled(replace(blank, annotator=annotator(user), at=at), answer)


def _respelt(record: Record, cells: bool) -> Record:
    """Restore doccano's column names, and the lists in a table made from a JSONL export."""
    if cells:
        record = with_column_names(record, _FIELDS)
        for name in record.keys() & {*_ANSWERS, "Comments"}:
            if isinstance(cell := record[name], str) and _LIST.match(cell):
                record[name] = cell if (found := list_in_cell(cell)) is None else found
    return record


def _is_number(value: object) -> bool:
    return name_in_cell(str(value)).isdecimal()


def _first_has(values: list[Any], name: str) -> bool:
    return bool(values) and isinstance(values[0], dict) and name in values[0]


def _is_marked_row(row: Record) -> bool:
    keys, row = list(row), _respelt(row, True)
    if not (row.keys() >= {"id", "text", "label"} and _is_number(row["id"])):
        return False
    # Any table may have comments, so require our id or doccano's whole layout as well.
    in_order = keys[:2] == ["id", "text"] and keys[-2:] == ["label", "Comments"]
    return in_order or _APPROVER in row or row.keys() >= {ITEM_ID, "Comments"}


def _is_one_mark(row: Record) -> bool:
    """Early versions write a CSV row for each label that each user gave."""
    return row.keys() >= {"user", "label", _APPROVER}


def _example(row: Record) -> tuple[str, str]:
    return str(row.get("id")), str(row.get("text"))


def _mark_in_row(row: Record) -> Record:
    cells = {name: name_in_cell(str(row.get(name, ""))) for name in _Mark.__struct_fields__}
    return {
        name: int(cell) if re.fullmatch("[0-9]{1,18}", cell) else cell
        for name, cell in cells.items()
        if cell
    }


def _span(found: object) -> Span:
    if isinstance(found, dict) and "start_offset" in found:
        found = [found["start_offset"], found.get("end_offset"), found.get("label")]
    return span_of(list(found) if isinstance(found, tuple) else found)


def _split(cell: str, known: tuple[str, ...]) -> list[str]:
    """CSV joins labels with "#", which a label such as "C#" may hold itself."""
    parts, labels = cell.split("#"), []
    while parts:
        sizes = range(min(len(parts), 1 + max((n.count("#") for n in known), default=0)), 1, -1)
        size = next((size for size in sizes if "#".join(parts[:size]) in known), 1)
        labels.append("#".join(parts[:size]))
        del parts[:size]
    if cell and not all(labels):
        raise BadRecord(
            'a label in this row holds "#"; declare the project\'s `labels`, or export as JSONL'
        )
    return labels if cell else []


FORMAT = ExportFormat(Reader, recognises, may_have_written, has_bare_layout, wrote_bare)
