"""Reads Argilla's records, from its API, its webhooks or its Python client's `to_json`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from aldaemon.errors import BadRecord
from aldaemon.formats.containers import Record
from aldaemon.formats.fields.offsets import in_code_points
from aldaemon.formats.fields.values import label_of, time_of
from aldaemon.formats.options import ReadOptions
from aldaemon.records import Annotation, Span
from aldaemon.tools.exports import ITEM_ID, ExportFormat, Questions, Source, shaped, with_classes
from aldaemon.tools.item_fields import ItemFields

# A record that is sent for review has the external id "<item id><REVIEW_MARK><round>".
REVIEW_MARK = "#aldaemon-review-"
_DELETED = "deleted"  # We give this status to a response that a webhook reports as deleted.


class _Value(Struct):
    value: Any = None
    user_id: str | None = None


class _Response(Struct):
    status: str
    values: dict[str, _Value] | None = None
    user_id: str | None = None
    updated_at: str | None = None


class _Record(Struct):
    fields: dict[str, Any]
    id: str | int | None = None
    external_id: str | None = None
    status: str | None = None
    responses: list[dict[str, Any]] | dict[str, list[_Value]] | None = None


def recognises(record: Record, cells: bool) -> bool:
    if isinstance(items := record.get("items"), list):
        return bool(items) and isinstance(items[0], dict) and _is_record(items[0])
    return _is_record(record) or _is_webhook(record)


def may_have_written(record: Record, cells: bool) -> bool:
    is_event = "type" in record and isinstance(record.get("data"), dict)
    return is_event or isinstance(record.get("fields"), dict) or recognises(record, cells)


class Reader:
    def __init__(self, source: Source, options: ReadOptions) -> None:
        self._options = options
        self._fields = ItemFields((one.fields for one in _records_in(source)), options)
        self._questions = Questions(options)
        left_empty: set[str] = set()
        for one in _records_in(source):
            for name, value in _submitted(one):
                if value == []:
                    left_empty.add(name)
                else:
                    self._note(name, value)
        # An empty list fits both kinds of question. It means "no spans" if no other answer does.
        lacks_spans = options.task == "spans" and not self._questions.suiting
        for name in left_empty:
            if lacks_spans or self._questions.is_named(name):
                self._questions.note(name, suits=True)

    def read(self, record: Record) -> Iterator[Annotation]:
        for one in _records(record):
            name = item_id(one.id if isinstance(one.responses, dict) else one.external_id)
            blank = self._fields.blank(one.fields | {ITEM_ID: name})
            for response in _responses(one):
                status = response.get("status")
                if status == _DELETED:
                    at = time_of(shaped(response.get("updated_at"), str, "time"))
                    user = f"argilla:{response.get('user_id')}"
                    yield replace(blank, retract=True, annotator=user, at=at)
                    continue
                question = self._questions.chosen() if status == "submitted" else None
                if found := read_response(blank, response, self._options, question):
                    yield found

    def _note(self, name: str, value: Any) -> None:
        """Records do not give a question's type, so it is inferred from the answer's form."""
        parts = value if isinstance(value, list) else [value]
        if self._options.task == "spans":
            suits = isinstance(value, list) and isinstance(value[0], dict) and "start" in value[0]
            parts = [part.get("label") for part in parts if isinstance(part, dict)]
        elif self._questions.is_named(name):
            suits = isinstance(parts[0], str | int)
        else:
            is_list = self._options.task == "multi-label"
            suits = isinstance(parts[0], str) and isinstance(value, list) == is_list
        self._questions.note(name, suits, map(str, parts))


def item_id(external_id: str | int | None) -> str | None:
    return None if external_id is None else str(external_id).partition(REVIEW_MARK)[0] or None


def read_response(
    blank: Annotation, record: Mapping[str, Any], options: ReadOptions, question: str | None
) -> Annotation | None:
    """Read one response to the item that `blank` names. A draft gives None."""
    response = shaped(record, _Response, "Argilla response")
    if response.status not in ("submitted", "discarded"):
        return None
    at = time_of(response.updated_at)  # Argilla's times have no zone, and are in UTC.
    blank = replace(blank, annotator=f"argilla:{response.user_id}", at=at)
    if response.status == "discarded":
        return replace(blank, skip=True)
    value = (response.values or {}).get(question or "", _Value()).value
    if value is None:  # The question is optional and was left unanswered.
        return replace(blank, skip=True)
    if options.task == "spans":
        spans = shaped(value, list[Span], "list of Argilla spans")
        return replace(blank, spans=in_code_points(blank.text or "", spans, options.files.offsets))
    classes = [label_of(value)] if isinstance(value, str | int) else value
    return with_classes(blank, shaped(classes, list[str], "Argilla label"), options.task)


def _is_record(record: Mapping[str, Any]) -> bool:
    marks = {"external_id", "_server_id", "responses"}
    return isinstance(record.get("fields"), dict) and bool(record.keys() & marks)


def _is_webhook(record: Mapping[str, Any]) -> bool:
    return str(record.get("type")).startswith("response.") and isinstance(record.get("data"), dict)


def _records(record: Record) -> list[_Record]:
    if isinstance(record.get("fields"), dict) or "items" in record:
        page = [record] if "fields" in record else record["items"]
        return shaped(page, list[_Record], "Argilla record")
    if not _is_webhook(record):
        return []
    data = record["data"]
    if not isinstance(user := data.get("user"), dict):
        raise BadRecord("this Argilla webhook names no user")
    response = {**data, "user_id": user.get("id")}
    if record["type"] == "response.deleted":
        response |= {"status": _DELETED, "updated_at": record.get("timestamp")}
    return [replace(shaped(data.get("record"), _Record, "Argilla record"), responses=[response])]


def _records_in(source: Source) -> Iterator[_Record]:
    for record in source.records():
        with suppress(BadRecord):
            yield from _records(record)


def _responses(record: _Record) -> list[dict[str, Any]]:
    if isinstance(record.responses, dict):
        # The client's export drops each response's status. A pending record may hold only drafts.
        return _by_user(record.responses) if record.status == "completed" else []
    return record.responses or []


def _submitted(record: _Record) -> Iterator[tuple[str, Any]]:
    for each in _responses(record):
        with suppress(BadRecord):
            response = shaped(each, _Response, "Argilla response")
            values = response.values if response.status == "submitted" else None
            for name, one in (values or {}).items():
                if one.value is not None:
                    yield name, one.value


def _by_user(by_question: Mapping[str, list[_Value]]) -> list[dict[str, Any]]:
    users: dict[str | None, dict[str, Any]] = defaultdict(dict)
    for question, values in by_question.items():
        for each in values:
            users[each.user_id][question] = {"value": each.value}
    return [{"status": "submitted", "user_id": user, "values": users[user]} for user in users]


FORMAT = ExportFormat(Reader, recognises, may_have_written)
