"""What the readers of Label Studio, doccano and Argilla payloads share."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from aldaemon.errors import BadRecord, shown
from aldaemon.formats.reading import Reading
from aldaemon.records import Annotation, TaskName

T = TypeVar("T")

# What aldaemon writes beside an item's text when it sends the item to a tool.
ITEM_ID = "item_id"
REVIEW_ROUND = "aldaemon_review"


def shaped(value: object, shape: type[T], what: str) -> T:
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise BadRecord(f"not a usable {what}: {error}") from None


def item_id(fields: Mapping[str, Any]) -> str | None:
    """Never the tool's own number, which could be the id of quite another item in the pool."""
    value = fields.get(ITEM_ID)
    return str(value) if type(value) in (str, int) and value != "" else None


def shown_text(fields: Mapping[str, Any], reading: Reading) -> str | None:
    """The text that annotators saw, or None if the item's id has to do."""
    texts = {key: value for key, value in fields.items() if isinstance(value, str)}
    texts.pop(ITEM_ID, None)
    for name in (reading.columns.text, "text"):
        if name in texts:
            return texts[name]
    if len(texts) == 1:
        return next(iter(texts.values()))
    if item_id(fields) and reading.task != "spans":
        return None
    raise BadRecord(f"cannot tell which of {shown(list(texts))} is the text: set columns.text")


def one_question(names: Collection[str], reading: Reading) -> str | None:
    """Choose among the questions whose answers could be this project's labels."""
    if reading.columns.label in names:
        return reading.columns.label
    if len(names) > 1:
        raise BadRecord(
            f"cannot tell which of {shown(sorted(names))} holds the labels: set columns.label"
        )
    return next(iter(names), None)


def with_classes(blank: Annotation, classes: Sequence[str], task: TaskName) -> Annotation:
    """Finished work with no class is an answer for multi-label, and a skip for single-label."""
    distinct = list(dict.fromkeys(classes))
    if task == "multi-label":
        return replace(blank, labels=distinct)
    if len(distinct) > 1:
        raise BadRecord(f"a single-label task takes one label, got {shown(distinct)}")
    return replace(blank, label=distinct[0]) if distinct else replace(blank, skip=True)
