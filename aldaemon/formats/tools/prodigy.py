"""Prodigy's JSONL, in which `answer` and the interface decide what the other fields mean."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from aldaemon.errors import BadRecord, shown
from aldaemon.formats.reading import Reading
from aldaemon.formats.tools.payloads import shaped, with_classes
from aldaemon.formats.values import check_time, label_of, name_of, span_of, text_of
from aldaemon.records import Annotation, Span

_MARKS = ("_view_id", "_input_hash", "_task_hash", "accept", "spans", "label")
# Interfaces in which the annotator answers for the whole text.
_WHOLE_TEXT = (None, "ner_manual", "spans_manual", "pos_manual", "blocks", "review", "relations")


def recognises(record: Mapping[str, Any]) -> bool:
    judged = record.get("answer") in ("accept", "reject", "ignore")
    return judged and "text" in record and any(mark in record for mark in _MARKS)


def read(record: Mapping[str, Any], reading: Reading, file_name: str) -> list[Annotation]:
    blank = _blank(record, reading)
    if record["answer"] == "ignore":
        return [replace(blank, skip=True)]
    view = record.get("_view_id")
    if reading.task == "spans":
        if view not in _WHOLE_TEXT or (view is None and not record.keys() & {"spans", "tokens"}):
            raise BadRecord(
                f"Prodigy's {shown(view)} interface does not give all the spans of a text; "
                "use a manual recipe"
            )
        accepted = record["answer"] == "accept"
        return [replace(blank, spans=_spans(record)) if accepted else replace(blank, skip=True)]
    if "accept" not in record and "options" not in record:
        return [with_classes(blank, _judged_label(record, reading), reading.task)]
    if record["answer"] == "reject":
        return [replace(blank, skip=True)]
    chosen = shaped(record.get("accept", []), list[Any], "list of Prodigy choices")
    return [with_classes(blank, list(map(label_of, chosen)), reading.task)]


def _blank(record: Mapping[str, Any], reading: Reading) -> Annotation:
    # Prodigy has no ids of its own, and hands back the fields that it was given.
    meta = record["meta"] if isinstance(record.get("meta"), dict) else {}
    names = filter(None, ("item_id", reading.columns.id, "id"))
    ids = (name_of(part.get(name), "id") for name in names for part in (record, meta))
    user = name_of(record.get("_annotator_id") or record.get("_session_id"), "annotator")
    if (text := text_of(record["text"])) is None:
        raise BadRecord("the text is empty")
    at = shaped(record.get("_timestamp") or 0, float, "Prodigy _timestamp") or None
    check_time(at)
    return Annotation(
        id=next(filter(None, ids), None),
        text=text,
        annotator=f"prodigy:{user}" if user else "",
        at=at,
    )


def _spans(record: Mapping[str, Any]) -> list[Span]:
    spans = shaped(record.get("spans", []), list[dict[str, Any]], "list of Prodigy spans")
    return list(dict.fromkeys(span_of(span) for span in spans if span.get("answer") != "reject"))


def _judged_label(record: Mapping[str, Any], reading: Reading) -> list[str]:
    """Yes or no to one label is a whole answer only where it settles the other labels too."""
    if "label" not in record:
        raise BadRecord(f"this Prodigy record has no choices or label for a {reading.task} task")
    label, accepted = label_of(record["label"]), record["answer"] == "accept"
    others = [other for other in reading.labels or () if other != label]
    if reading.task == "multi-label":
        if reading.labels == (label,):
            return [label] if accepted else []
    elif accepted:
        return [label]
    elif len(others) == 1 and label in (reading.labels or ()):
        return others
    raise BadRecord(
        f"Prodigy's {record['answer']} of {shown(label)} says nothing of the other labels; "
        "use its choice interface, or declare exactly two `labels` for a yes-or-no task"
    )
