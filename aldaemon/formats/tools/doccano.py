"""doccano's exports: JSONL, JSON and CSV."""

from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from aldaemon.errors import BadRecord
from aldaemon.formats.names import find_field
from aldaemon.formats.offsets import in_code_points
from aldaemon.formats.reading import Reading
from aldaemon.formats.tools import payloads
from aldaemon.formats.tools.payloads import shaped
from aldaemon.records import Annotation, Span

# The name of a shared project's export. Other projects give one file for each user.
EVERYONE = "all"
_COLUMNS = ("id", "text", payloads.ITEM_ID, "label", "Comments")


class _Entity(Struct):
    start_offset: int
    end_offset: int
    label: str


def annotator(user_name: str) -> str:
    return f"doccano:{user_name}"


def resaved_columns(fields: Sequence[str]) -> dict[str, str] | None:
    """The table's column for each of doccano's, whatever a spreadsheet has done to their names.

    Our `item_id` must be among them, or everyone's own "ID, Text, Label, Comments" would match.
    """
    found = {name: field for name in _COLUMNS if (field := find_field(fields, name))}
    return found if len(found) == len(_COLUMNS) else None


def recognises(record: Mapping[str, Any]) -> bool:
    if not (record.keys() >= {"id", "text", "Comments"} and record.keys() & {"label", "entities"}):
        return False
    if isinstance(record["Comments"], list):
        return type(record["id"]) is int and isinstance(record.get("label", []), list)
    # A spreadsheet may have a column of comments too, so it takes our id or doccano's whole layout.
    keys = list(record)
    in_order = keys[:2] == ["id", "text"] and keys[-2:] == ["label", "Comments"]
    numbered = isinstance(record["id"], str) and record["id"].removesuffix(".0").isdecimal()
    return numbered and (in_order or payloads.ITEM_ID in record)


def read(record: Mapping[str, Any], reading: Reading, file_name: str) -> list[Annotation]:
    if not reading.files.confirmed:
        raise BadRecord(
            "a doccano export does not say which rows are finished, and shows suggestions as "
            'labels: export with "Export only approved documents" and set files.confirmed = true'
            "; if this file is not doccano's, rename its Comments column"
        )
    text = shaped(record["text"], str, "doccano text")
    blank = Annotation(
        id=payloads.item_id(record), text=text, annotator=annotator(PurePath(file_name).stem)
    )
    if reading.task == "spans":
        spans = in_code_points(text, list(dict.fromkeys(_spans(record))), reading.files.offsets)
        return [replace(blank, spans=spans)]
    classes = record.get("cats", record.get("label"))
    if isinstance(classes, str):
        classes = _split(classes, reading.labels or ())
    classes = shaped(classes, list[str], "list of doccano categories")
    return [payloads.with_classes(blank, classes, reading.task)]


def _spans(record: Mapping[str, Any]) -> list[Span]:
    found = record.get("entities", record.get("label"))
    entries = shaped(found, list[tuple[int, int, str] | _Entity], "list of doccano spans")
    return [
        Span(*each)
        if isinstance(each, tuple)
        else Span(each.start_offset, each.end_offset, each.label)
        for each in entries
    ]


def _split(cell: str, known: tuple[str, ...]) -> list[str]:
    """CSV joins labels with "#", which a label such as "C#" may hold itself."""
    parts, labels = cell.split("#"), []
    while parts:
        sizes = range(min(len(parts), 1 + max((n.count("#") for n in known), default=0)), 1, -1)
        size = next((size for size in sizes if "#".join(parts[:size]) in known), 1)
        labels.append("#".join(parts[:size]))
        del parts[:size]
    if cell and not all(labels):
        raise BadRecord('a label in this row holds "#": list the `labels`, or export as JSONL')
    return labels if cell else []
