"""The records of annotation tools, told from our own and from each other by their fields."""

from collections.abc import Mapping
from typing import Any

from aldaemon.formats.reading import Reading
from aldaemon.records import Annotation

TOOL_MARKS: frozenset[str] = frozenset()


def tool_annotations(
    record: Mapping[str, Any], reading: Reading, file_name: str
) -> list[Annotation] | None:
    """The annotations in a tool's record, or None if the record is no tool's."""
    return None
