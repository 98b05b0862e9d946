"""Label Studio's tasks (JSON export, API), flat rows (JSON-MIN, CSV), storage files, webhooks."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from aldaemon.errors import BadRecord, shown
from aldaemon.formats.reading import Reading
from aldaemon.formats.tools import payloads
from aldaemon.formats.tools.payloads import shaped
from aldaemon.formats.values import time_of
from aldaemon.records import Annotation, Span

_ROW_MARKS = {"annotation_id", "annotator", "created_at", "updated_at"}
_ROW_BOOKKEEPING = _ROW_MARKS | {
    *("id", "lead_time", "agreement"),
    *(payloads.ITEM_ID, payloads.REVIEW_ROUND),
}
_CLASS_TYPES = ("choices", "taxonomy")


class _Result(Struct):
    type: str
    from_name: str = ""
    value: dict[str, Any] = {}


class _Region(Struct):
    start: int
    end: int
    labels: list[str]


class _Classes(Struct):
    choices: list[str | list[str]] = []
    taxonomy: list[list[str]] = []


class _Work(Struct):
    """What Label Studio calls an annotation."""

    result: list[_Result] | None = None
    completed_by: int | str | dict[str, Any] | None = None
    was_cancelled: bool = False
    created_at: str | None = None
    updated_at: str | None = None


class _Task(Struct):
    data: dict[str, Any]
    annotations: list[dict[str, Any]] = []


def recognises(record: Mapping[str, Any]) -> bool:
    if "tasks" in record and "total_annotations" in record:
        return True
    project = record.get("project")
    if "action" in record and isinstance(project, dict) and "label_config" in project:
        return True
    return _is_task(record) or _is_stored(record) or record.keys() >= _ROW_MARKS


def read(record: Mapping[str, Any], reading: Reading, file_name: str) -> list[Annotation]:
    if _is_task(record):
        task = shaped(record, _Task, "Label Studio task")
        return [answer(task.data, work, reading) for work in task.annotations]
    if _is_stored(record):
        return [answer(shaped(record["task"], _Task, "Label Studio task").data, record, reading)]
    if record.keys() >= _ROW_MARKS:
        return _read_row(record, reading)
    if "action" in record:
        return _read_webhook(record, reading)
    tasks = shaped(record.get("tasks"), list[dict[str, Any]], "page of Label Studio tasks")
    return [each for task in tasks if _is_task(task) for each in read(task, reading, file_name)]


def answer(
    data: Mapping[str, Any], record: Mapping[str, Any], reading: Reading, control: str | None = None
) -> Annotation:
    """Read one annotation of the task that holds `data`. `control` names the tag to read."""
    work = shaped(record, _Work, "Label Studio annotation")
    blank = _blank(data, work.completed_by, work.updated_at or work.created_at, reading)
    if work.was_cancelled:  # its result is the suggestion that was on the screen
        return replace(blank, skip=True)
    results = work.result or []
    control = control or _control(results, reading)
    values = [each.value for each in results if each.from_name == control]
    return _filled(blank, values, reading)


def class_name(path: Sequence[str], declared: Collection[str] | None = None) -> str:
    """A taxonomy's choice as a label: its whole path, since two branches may share a leaf's name.

    A project that declares the leaf's name, and not the path, asks for the leaf.
    """
    whole = " > ".join(path)
    return path[-1] if declared and whole not in declared and path[-1] in declared else whole


def _is_task(record: Mapping[str, Any]) -> bool:
    return isinstance(record.get("data"), dict) and isinstance(record.get("annotations"), list)


def _is_stored(record: Mapping[str, Any]) -> bool:
    return "result" in record and "completed_by" in record and isinstance(record.get("task"), dict)


def _blank(data: Mapping[str, Any], user: object, at: str | None, reading: Reading) -> Annotation:
    user = user.get("id", user.get("email")) if isinstance(user, dict) else user
    return Annotation(
        id=payloads.item_id(data),
        text=payloads.shown_text(data, reading),
        annotator=f"label-studio:{user}" if user else "label-studio",
        at=time_of(at),
    )


def _control(results: list[_Result], reading: Reading) -> str | None:
    classes = {each.from_name for each in results if each.type in _CLASS_TYPES}
    regions = {each.from_name for each in results if each.type.endswith("labels")}
    fitting, others = (regions, classes) if reading.task == "spans" else (classes, regions)
    if others and not fitting and reading.columns.label in (None, *others):
        # Reading this as "nothing applies" would teach the model a falsehood.
        raise BadRecord(
            f"the answers to {shown(sorted(others))} do not suit a {reading.task} task; if the "
            "project has another tag that does, name it in columns.label"
        )
    return payloads.one_question(fitting, reading)


def _filled(blank: Annotation, values: object, reading: Reading) -> Annotation:
    if reading.task == "spans":
        regions = shaped(values, list[_Region], "list of Label Studio text regions")
        spans = (Span(each.start, each.end, name) for each in regions for name in each.labels)
        return replace(blank, spans=list(dict.fromkeys(spans)))
    chosen = shaped(values, list[_Classes], "list of Label Studio choices")
    paths = [path for each in chosen for path in (*each.choices, *each.taxonomy) if path]
    names = [path if isinstance(path, str) else class_name(path, reading.labels) for path in paths]
    return payloads.with_classes(blank, names, reading.task)


def _read_row(row: Mapping[str, Any], reading: Reading) -> list[Annotation]:
    if not row["annotation_id"]:
        return []
    if not str(row["annotation_id"]).removesuffix(".0").isdecimal():
        raise BadRecord(f"annotation_id should be a number, got {shown(row['annotation_id'])}")
    fields = {key: value for key, value in row.items() if key not in _ROW_BOOKKEEPING}
    control = _row_control(row, fields, reading)
    cell = fields.pop(control, None) if control else None
    at = shaped(row.get("updated_at"), str, "time") if row.get("updated_at") else None
    data = fields | {payloads.ITEM_ID: row.get(payloads.ITEM_ID)}
    return [_filled(_blank(data, row["annotator"], at, reading), _cell(cell, reading), reading)]


def _row_control(row: Mapping[str, Any], fields: Mapping[str, Any], reading: Reading) -> str | None:
    """A flat row mixes the task's data with the answers, under names that the user chose."""
    names = [name for name in fields if name not in (reading.columns.text, "text")]
    keys = list(row)
    end = keys.index("annotator")
    if (
        type(row.get("id")) is int
        and "id" in keys[:end]
        and keys[end + 1 :][:1] == ["annotation_id"]
    ):
        # JSON-MIN keeps the answers between these two keys, and has none for an empty answer.
        names = [name for name in keys[keys.index("id") : end] if name in names]
    elif not names and isinstance(row["annotation_id"], str):
        raise BadRecord("this Label Studio CSV has no column of answers")
    return payloads.one_question(names, reading)


def _cell(cell: object, reading: Reading) -> object:
    """Give a flat row's answer the form it has in a task."""
    if isinstance(cell, str) and cell.startswith(('{"', "[{")):
        try:
            cell = msgspec.json.decode(cell)
        except (msgspec.DecodeError, RecursionError) as error:
            raise BadRecord(f"the answer {shown(cell)} is not valid JSON: {error}") from None
    if cell is None or cell == "":
        return []
    values = cell if isinstance(cell, list) else [cell]
    values = [{"choices": [each]} if isinstance(each, str) else each for each in values]
    if reading.task != "spans" and any(isinstance(v, dict) and "labels" in v for v in values):
        raise BadRecord(f"the answer holds spans, and this is a {reading.task} task")
    return values


def _read_webhook(body: Mapping[str, Any], reading: Reading) -> list[Annotation]:
    if body["action"] == "ANNOTATIONS_DELETED":
        raise BadRecord("this webhook does not say whose annotation of which item was deleted")
    if body["action"] not in ("ANNOTATION_CREATED", "ANNOTATION_UPDATED"):
        return []
    task = shaped(body.get("task"), _Task, "Label Studio task")
    return [answer(task.data, body.get("annotation", ()), reading)]
