"""Argilla's records, from its API, its webhooks or the `to_json` of its Python client."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from aldaemon.errors import BadRecord
from aldaemon.formats.offsets import in_code_points
from aldaemon.formats.reading import Reading
from aldaemon.formats.tools import payloads
from aldaemon.formats.tools.payloads import shaped
from aldaemon.formats.values import time_of
from aldaemon.records import Annotation, Span

# A record that asks again for an item has the external id "<item id><REVIEW_MARK><round>".
REVIEW_MARK = "#aldaemon-review-"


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


def recognises(record: Mapping[str, Any]) -> bool:
    if isinstance(items := record.get("items"), list):
        return bool(items) and isinstance(items[0], dict) and _is_record(items[0])
    return _is_record(record) or _is_webhook(record)


def read(record: Mapping[str, Any], reading: Reading, file_name: str) -> list[Annotation]:
    if _is_webhook(record):
        return _read_webhook(record, reading)
    page = [record] if _is_record(record) else record.get("items")
    records = shaped(page, list[_Record], "Argilla record")
    return [each for one in records for each in _read_record(one, reading)]


def item_id(external_id: str | int | None) -> str | None:
    return None if external_id is None else str(external_id).partition(REVIEW_MARK)[0] or None


def answer(
    blank: Annotation, record: Mapping[str, Any], reading: Reading, question: str | None = None
) -> Annotation | None:
    """Read one response to the item that `blank` names. A draft gives None."""
    response = shaped(record, _Response, "Argilla response")
    if response.status not in ("submitted", "discarded"):
        return None
    at = time_of(response.updated_at)  # Argilla's times have no zone, and are in UTC
    blank = replace(blank, annotator=f"argilla:{response.user_id}", at=at)
    if response.status == "discarded":
        return replace(blank, skip=True)
    values = {name: each.value for name, each in (response.values or {}).items()}
    value = values.get(question or _question(values, reading) or "")
    if value is None:  # an optional question that was left open
        return replace(blank, skip=True)
    if reading.task == "spans":
        spans = shaped(value, list[Span], "list of Argilla spans")
        return replace(blank, spans=in_code_points(blank.text or "", spans, reading.files.offsets))
    classes = [value] if isinstance(value, str) else value
    return payloads.with_classes(blank, shaped(classes, list[str], "Argilla label"), reading.task)


def _is_record(record: Mapping[str, Any]) -> bool:
    marks = {"external_id", "_server_id", "responses"}
    return isinstance(record.get("fields"), dict) and bool(record.keys() & marks)


def _is_webhook(record: Mapping[str, Any]) -> bool:
    return str(record.get("type")).startswith("response.") and isinstance(record.get("data"), dict)


def _blank(record: _Record, external_id: str | int | None, reading: Reading) -> Annotation:
    name = item_id(external_id)
    text = payloads.shown_text(record.fields | {payloads.ITEM_ID: name}, reading)
    return Annotation(id=name, text=text)


def _read_record(record: _Record, reading: Reading) -> list[Annotation]:
    if isinstance(record.responses, dict):
        # The client's export drops each response's status. A pending record may hold only drafts.
        responses = _by_user(record.responses) if record.status == "completed" else []
        blank = _blank(record, record.id, reading)
    else:
        responses, blank = record.responses or [], _blank(record, record.external_id, reading)
    return [found for each in responses if (found := answer(blank, each, reading))]


def _by_user(by_question: Mapping[str, list[_Value]]) -> list[dict[str, Any]]:
    users: dict[str | None, dict[str, Any]] = defaultdict(dict)
    for question, values in by_question.items():
        for each in values:
            users[each.user_id][question] = {"value": each.value}
    return [{"status": "submitted", "user_id": user, "values": users[user]} for user in users]


def _question(values: Mapping[str, Any], reading: Reading) -> str | None:
    """Records do not give a question's type, so the form of its answer must."""
    if reading.task == "single-label":
        names = [name for name, value in values.items() if isinstance(value, str)]
        if len(names) > 1 and reading.labels:  # the others may be free text
            names = [name for name in names if values[name] in reading.labels] or names
        return payloads.one_question(names, reading)
    member = dict if reading.task == "spans" else str
    names = [
        name
        for name, value in values.items()
        if isinstance(value, list) and value and isinstance(value[0], member)
    ]
    # An empty list fits both kinds. It is taken for "no spans" unless columns.label claims it.
    empty = [name for name, value in values.items() if value == []]
    if reading.columns.label in empty or (reading.task == "spans" and not names):
        names = empty
    return payloads.one_question(names, reading)


def _read_webhook(body: Mapping[str, Any], reading: Reading) -> list[Annotation]:
    data = body["data"]
    record = shaped(data.get("record"), _Record, "Argilla record")
    user = data.get("user")
    if not isinstance(user, dict):
        raise BadRecord("this Argilla webhook names no user")
    blank = _blank(record, record.external_id, reading)
    if body["type"] == "response.deleted":
        at = time_of(shaped(body.get("timestamp"), str, "time"))
        return [replace(blank, retract=True, annotator=f"argilla:{user.get('id')}", at=at)]
    found = answer(blank, {**data, "user_id": user.get("id")}, reading)
    return [found] if found else []
