"""Reads and checks single values: ids, labels, times, spans and an item's content."""

import math
from datetime import UTC, datetime
from typing import Any

from aldaemon.config.limits import MAX_ID_LENGTH, MAX_LABEL_LENGTH
from aldaemon.errors import BadRecord, short_repr
from aldaemon.formats.containers.cells import list_in_cell, name_in_cell
from aldaemon.records import Span

_YES = frozenset(("true", "yes", "y", "x", "1", "1.0", "skip", "skipped", "✓", "✔"))
_NO = frozenset(("", "false", "no", "n", "0", "0.0"))
_LARGEST_OFFSET = 2**31 - 1
_YEAR_9999 = datetime(9999, 1, 1, tzinfo=UTC).timestamp()
_LARGEST_FLOAT32 = 3.4e38


def name_of(value: object, field: str, limit: int = MAX_ID_LENGTH) -> str:
    """Return text or a number as a stripped name, which is empty if there is no value."""
    if isinstance(value, str):
        name = value.strip()
    elif value is None:
        return ""
    elif type(value) is int:
        name = str(value)
    elif isinstance(value, float):
        if abs(value) >= 2**53:
            raise BadRecord(f"{field} {value} has lost digits as a number; store it as text")
        name = str(int(value)) if value.is_integer() else repr(value)
    else:
        raise BadRecord(f"{field} should be text or a number, got {short_repr(value)}")
    if len(name) > limit:
        raise BadRecord(
            f"{field} is longer than the limit of {limit} characters: {short_repr(name)}"
        )
    return name


def name_in(value: object, field: str, cells: bool) -> str:
    """Do as `name_of` does, for a value that may be a table's cell."""
    return name_of(name_in_cell(value) if cells and isinstance(value, str) else value, field)


def label_of(value: object) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if label := name_of(value, "a label", MAX_LABEL_LENGTH):
        return label
    raise BadRecord("a label is empty")


def flag_of(value: object, field: str) -> bool:
    if value is None:
        return False
    word = str(value).strip().casefold()
    if word not in _YES and word not in _NO:
        raise BadRecord(
            f"{field} should be true or false (in a cell, x or empty), got {short_repr(value)}"
        )
    return word in _YES


def time_of(value: object) -> float | None:
    """Convert ISO 8601 to seconds since the epoch. A time without a zone is UTC."""
    if value is None or (isinstance(value, str) and not value.strip()):
        return None
    try:
        moment = datetime.fromisoformat(value.strip().upper() if isinstance(value, str) else "")
        seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        raise BadRecord(
            f"at should be an ISO 8601 time such as 2026-03-01T09:30:00Z, got {short_repr(value)}"
        ) from None
    check_time(seconds)
    return seconds


def check_time(seconds: float | None) -> None:
    if seconds is not None and not 0 <= seconds < _YEAR_9999:
        raise BadRecord("the annotation's time should lie between the years 1970 and 9998")


def span_of(value: object) -> Span:
    level = None
    if isinstance(value, dict) and value.keys() >= {"start", "end", "label"}:
        start, end, label, level = value["start"], value["end"], value["label"], value.get("level")
    elif isinstance(value, list) and len(value) == 3:
        start, end, label = value
    else:
        raise BadRecord(f"a span should have start, end and label, got {short_repr(value)}")
    start, end = (int(at) if type(at) is float and at.is_integer() else at for at in (start, end))
    if type(start) is not int or type(end) is not int or not 0 <= start < end <= _LARGEST_OFFSET:
        raise BadRecord(
            f"a span needs whole numbers with 0 <= start < end, got {short_repr(value)}"
        )
    return Span(start, end, label_of(label), name_of(level, "level", MAX_LABEL_LENGTH) or None)


def text_of(value: object) -> str | None:
    """Return an item's text unchanged, or None if it is blank."""
    if isinstance(value, str):
        return value if value and not value.isspace() else None
    if value is None:
        return None
    if isinstance(value, int | float) and not isinstance(value, bool):
        return str(value)
    raise BadRecord(f"text should be a string, got {short_repr(value)}")


def words_of(value: object, field: str, cells: bool) -> list[str]:
    """Read a list of strings: tokens, their parts of speech or their tags."""
    words = value
    if cells and isinstance(value, str) and (words := list_in_cell(value)) is None:
        words = value.split()
    if not isinstance(words, list) or set(map(type, words)) != {str}:
        raise BadRecord(f"{field} should be a list of one or more strings, got {short_repr(value)}")
    return words


def vector_of(value: Any, cells: bool) -> list[float]:
    try:
        if cells and isinstance(value, str):
            # Only one separator is used, so that decimal commas are rejected and not misread.
            separator = "," if "," in value else ";" if ";" in value else None
            numbers = value.strip().strip("[]()").split(separator)
        elif isinstance(value, list) and set(map(type, value)) <= {int, float}:
            numbers = value
        else:
            numbers = []
        vector = list(map(float, numbers))
    except (ValueError, OverflowError):
        vector = []
    if not vector or not math.isfinite(sum(vector)) or max(map(abs, vector)) > _LARGEST_FLOAT32:
        raise BadRecord(f"vector should be a list of finite numbers, got {short_repr(value)}")
    return vector
